package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func (s *simulation) checkReached() {
	s.holdsExactly(len(s.want.keys), s.ids(), s.others()...)
	s.mayDiffer, s.unsure = s.mayDiffer || s.eventful || s.lenient, s.unsure || s.eventful
	equal(s.t, "a warning of drift without cause", s.left != "" && !s.mayDiffer, false)
	for key, id := range s.ids() {
		i, want := s.Instance(id), s.want.of(key)
		equal(s.t, "tags of "+key, []string{i.Tags["env"], i.Volumes[0].Tags["env"]}, []string{want.env, want.env})
		equal(s.t, "the member is named by its key", i.Tags["Name"] == key, want.named)
		equal(s.t, "the member has its seat's tag", !want.keyTag || i.Tags["seat"] == "seat-"+key, true)
		equal(s.t, "the root volume has its tag", !want.rootTag || i.Volumes[0].Tags["role"] == "root", true)
		equal(s.t, "someone else's tag is left", i.Tags["backup"] != "" && !want.keepsOtherTags && !want.has("launch_template"), false)
		equal(s.t, "the member has its groups", len(want.groups) == 0 || slices.Equal(i.Groups, want.groups), true)
		equal(s.t, "the source/destination check is wrong", want.sourceDestCheck == strconv.FormatBool(i.SourceDestCheckOff), false)
		if want.state != "" || !s.mayBeStopped[id] {
			equal(s.t, "state of "+key, i.State(), cmp.Or(want.state, "running"))
		}
		for _, group := range want.targets {
			equal(s.t, key+" serves in "+group, s.serves(i, group) || i.State() == "stopped", true)
		}
		s.checkUpdated(key, i, want)
		if want.protection != "" && !s.unsure && !i.Spot() {
			equal(s.t, "protections of "+key, fmt.Sprint(i.Protected, i.StopProtected), want.protection+" "+want.protection)
		}
		if want.keepsOutdated {
			continue
		}
		equal(s.t, "image, type and subnet of "+key, fmt.Sprintln(i.AMI, want.allowsType(i.Type), slices.Contains(want.subnets, i.Subnet)), fmt.Sprintln(want.ami, true, true))
		if pin := s.want.pinOf(key); pin != "" && !strings.Contains(pin, `"`+i.Address()+`"`) && !strings.Contains(pin, `"`+i.Interface+`"`) && (i.Interface != "" || want.pin != ownInterface) {
			says(s.t, s.left, strings.Fields(pin)[0]+", ")
		}
		// The rest of an adopted instance is taken on trust.
		if !slices.Contains(s.offered, id) {
			atLeast(s.t, "root volume of "+key, i.Volumes[0].SizeGiB, want.rootGiB)
			equal(s.t, "launch arguments of "+key, s.lenient || s.hasExtras(i, want), true)
		}
	}
}

// entitled returns the members that the coming change gives no cause to replace.
func (s *simulation) entitled() map[string]string {
	members := s.ids()
	maps.DeleteFunc(members, func(key, id string) bool {
		i, trigger := s.Instance(id), s.want.triggers[key]
		kept := s.want.keepsOutdated || !s.lenient && s.want.of(key).keeps(i, s.was.of(key))
		return !i.Live() || !slices.Contains(s.want.keys, key) || !kept || trigger != "" && trigger != s.was.triggers[key]
	})
	return members
}

// hasExtras reports whether the instance has the launch arguments, or the last plan said that it has not.
func (s *simulation) hasExtras(i *sim.Instance, want config) bool {
	wanted := map[string]bool{"UserData": want.oddMember, "IamInstanceProfile.Name": want.oddMember, "Placement.AvailabilityZone": want.oddMember && want.subnets[0] == "subnet-a"}
	for name, extra := range launchExtras() {
		wanted[extra.parameter] = wanted[extra.parameter] || want.has(name)
	}
	for name, extra := range launchExtras() {
		has := i.Setting(extra.parameter) != "" && i.Setting(extra.parameter) != "false"
		if name == "availability_zone" {
			has = wanted[extra.parameter] && i.Zone() == "sim-1a" // however it got there
		}
		// An argument that was removed in place, or that a template may set, can have any value.
		open := !wanted[extra.parameter] && slices.Contains(updatable, name) && (s.updated || want.has("launch_template"))
		ofTheInterface := name == "associate_public_ip_address" && want.pin == ownInterface
		if extra.parameter != "" && has != wanted[extra.parameter] && !open && !ofTheInterface && !strings.Contains(s.left, "- "+name) {
			return false
		}
	}
	return true
}

// keeps reports whether a member of the earlier configuration stays, resized if need be.
func (c config) keeps(i *sim.Instance, was config) bool {
	if was.pin == "" {
		c.pin = "" // it first appears
	}
	if c.updates {
		fixed := func(extras []string) []string {
			return slices.DeleteFunc(slices.Clone(extras), func(name string) bool { return slices.Contains(updatable, name) })
		}
		c.extras, was.extras, c.rootType = fixed(c.extras), fixed(was.extras), was.rootType
	}
	return c.spec() == was.spec() && slices.Contains(c.subnets, i.Subnet) &&
		(c.allowsType(i.Type) && c.rootGiB == was.rootGiB || c.resize && !i.Spot() && c.rootGiB >= was.rootGiB)
}
