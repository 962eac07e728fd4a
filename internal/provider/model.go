package provider

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

const defaultHealthTimeout = 10 * time.Minute

// keyPlaceholder stands for the member's key in the values of member_tags.
const keyPlaceholder = "{key}"

// arguments is what the user wrote, in a configuration, plan or state.
type arguments struct {
	object
	members map[string]object // nil if it is null or unknown

	shared *launchValues
	// launches is by key, for each entry of members.
	launches map[string]*launchValues
}

func readArguments(o object, diags *diag.Diagnostics) *arguments {
	a := &arguments{object: o, members: readMembers(o["members"], diags), shared: readBatchLaunch(o), launches: map[string]*launchValues{}}
	for key, member := range a.members {
		a.launches[key] = a.shared.of(member)
	}
	return a
}

// protectionUnknown reports whether force_destroy or a protection, a member's too, is unknown until apply.
func (a *arguments) protectionUnknown() bool {
	unknown := a.unknown("force_destroy", "disable_api_termination", "disable_api_stop")
	for _, member := range a.members {
		unknown = unknown || member.unknown("disable_api_termination", "disable_api_stop")
	}
	return unknown
}

func (a *arguments) keysKnown() bool {
	return a.at("instance_count").IsKnown() && a.at("members").IsKnown()
}

func (a *arguments) memberKeys() []string {
	if len(a.members) > 0 {
		return slices.SortedFunc(maps.Keys(a.members), fleet.CompareKeys)
	}
	return countedKeys(min(max(a.at("instance_count").intOr(0), 0), fleet.MaxMembers))
}

func countedKeys(count int) []string {
	keys := make([]string, count)
	for n := range keys {
		keys[n] = strconv.Itoa(n)
	}
	return keys
}

func areCounted(keys []string) bool { return slices.Equal(keys, countedKeys(len(keys))) }

// subnets returns those of the batch, in order.
func (a *arguments) subnets() []string {
	subnets := a.at("subnet_ids").texts()
	if one := a.at("subnet_id").text(); one != "" {
		subnets = append(subnets, one)
	}
	return fleet.Distinct(subnets)
}

// types returns those of the batch, in order of preference.
func (a *arguments) types() []string {
	return append([]string{a.at("instance_type").text()}, a.at("fallback_instance_types").texts()...)
}

// batch turns arguments into what the diff works from.
func (a *arguments) batch(provider *account) *fleet.Batch {
	ownsTags := !a.at("remove_other_tags").is(false)
	volumeTags := a.at("volume_tags").tags()
	b := &fleet.Batch{
		Name:         a.at("name").text(),
		ID:           a.at("id").text(),
		Spec:         a.shared.spec,
		TargetGroups: a.at("target_group_arns").sorted(),
		TargetPorts:  map[string]int32{},
		State:        fleet.State(a.at("instance_state").text()),

		Tags:           provider.defaultTags.With(a.at("tags").tags()),
		VolumeTags:     provider.defaultTags.With(volumeTags),
		OwnsTags:       ownsTags,
		OwnsVolumeTags: ownsTags && len(volumeTags) > 0,
		Ignore:         provider.ignoredTags,

		ReplaceOutdated: !a.at("replace_outdated_members").is(false),
		UpdateInPlace:   inPlace(a.at("update_in_place"), true) != fleet.Off,
		ResizeInPlace:   inPlace(a.at("resize_in_place"), true),
		UserDataInPlace: inPlace(a.at("user_data_replace_on_change"), false),
		StatusChecks:    toSwitch(a.at("wait_for_status_checks"), true),
		ReadyTag:        a.at("ready_tag").text(),
		ForceDestroy:    a.at("force_destroy").is(true),

		KeysUnknown:       !a.keysKnown(),
		StateUnknown:      a.unknown("instance_state"),
		SwitchUnknown:     a.unknown("replace_outdated_members", "resize_in_place", "update_in_place", "user_data_replace_on_change"),
		ProtectionUnknown: a.protectionUnknown(),
	}
	if b.ReadyTag != "" {
		b.Ignore.Keys = append(slices.Clip(b.Ignore.Keys), b.ReadyTag)
	}
	for group, port := range a.at("target_ports").entries() {
		if port.given() {
			b.TargetPorts[group] = int32(port.intOr(0))
		}
	}
	if most := a.at("max_terminations"); most.given() {
		b.MaxTerminations = new(most.intOr(0))
	}
	if b.KeysUnknown {
		b.AnySlot = a.slots(b, []string{""})[0]
		b.AnySlot.AdoptUnknown = a.unknown("adopt_instance_ids") || len(a.at("adopt_instance_ids").entries()) > 0
	} else {
		b.SetSlots(a.slots(b, a.memberKeys()))
	}

	size := len(b.Slots)
	b.Min = a.at("min_instance_count").intOr(size)
	b.Survivors = a.at("min_instance_count").intOr(min(size, 1))
	b.Roll = fleet.Roll{
		Surge:           a.at("rolling_update.max_surge").intOr(max(size/10, 1)),
		Unavailable:     a.at("rolling_update.max_unavailable").intOr(0),
		NoneUnavailable: a.at("rolling_update.max_unavailable").intOr(1) == 0,
		HealthTimeout:   cmp.Or(a.at("rolling_update.health_timeout").duration(), defaultHealthTimeout),
		Pause:           a.at("rolling_update.pause").duration(),
	}
	return b
}

// inPlace takes a switch that is unknown until apply to be off, so that the plan shows the worst that may happen.
func inPlace(v value, on bool) fleet.Switch {
	if v.unknown() {
		return fleet.Off
	}
	return toSwitch(v, on)
}

// toSwitch is given the value that turns the switch on.
func toSwitch(v value, on bool) fleet.Switch {
	switch {
	case v.is(on):
		return fleet.On
	case v.is(!on):
		return fleet.Off
	}
	return fleet.Unset
}

func (a *arguments) slots(b *fleet.Batch, keys []string) (slots []*fleet.Slot) {
	memberTags := a.at("member_tags").tags()
	shared := fleet.Slot{
		Subnets:    a.subnets(),
		Types:      a.types(),
		Spec:       &b.Spec,
		SpecHash:   b.Spec.Hash(),
		Unknown:    a.shared.unknown,
		DeviceTags: a.shared.deviceTags,
		TagsKey:    len(memberTags) > 0,
	}
	for _, key := range keys {
		slot := shared
		member := a.members[key]
		own := cmp.Or(a.launches[key], a.shared)
		if !a.at("members").IsKnown() {
			member = unknownMember()
			own = a.shared.of(member)
		}
		if own != a.shared {
			slot.Spec = &own.spec
			slot.SpecHash = own.spec.Hash()
			slot.Unknown = own.unknown
			slot.DeviceTags = own.deviceTags
		}
		adopt := a.at("adopt_instance_ids").get(key)
		trigger := a.at("replace_triggers").get(key)
		slot.Key = key
		slot.Adopt = adopt.text()
		slot.AdoptUnknown = adopt.unknown()
		slot.TriggerUnknown = adopt.unknown() || trigger.unknown()
		if trigger.given() {
			// A digest keeps long or secret triggers out of private state.
			slot.Trigger = fmt.Sprintf("%.8x", sha256.Sum256([]byte(trigger.text())))
		}
		if len(memberTags) > 0 || member["tags"].given() {
			slot.Tags = withKey(memberTags, key).With(member["tags"].tags())
		}
		if len(member) > 0 {
			layOver(&slot, member)
		}
		slots = append(slots, &slot)
	}
	return slots
}

// withKey returns member_tags as one member has them.
func withKey(memberTags fleet.Tags, key string) fleet.Tags {
	tags := make(fleet.Tags, len(memberTags))
	for name, text := range memberTags {
		tags[name] = strings.ReplaceAll(text, keyPlaceholder, key)
	}
	return tags
}

// layOver puts in place of the batch's the member's own values that are no part of a spec, but for its tags.
func layOver(slot *fleet.Slot, member object) {
	if member["volume_tags"].given() {
		slot.VolumeTags = member["volume_tags"].tags()
	}
	attachments := member["volume_attachments"]
	slot.AttachmentsUnknown = attachments.unknown()
	for device, volume := range attachments.entries() {
		if volume.set() {
			slot.Attachments = fleet.Tags(slot.Attachments).With(fleet.Tags{device: volume.text()})
		}
	}

	if member["network_interface_id"].text() != "" {
		slot.Subnets = nil
		slot.Unknown = slot.Unknown.With(fleet.Subnet.Name, false)
	}
	if subnet := member["subnet_id"]; subnet.set() {
		slot.Subnets = []string{subnet.text()}
		slot.Unknown = slot.Unknown.With(fleet.Subnet.Name, subnet.unknown())
	}
	if own := member["instance_type"]; own.set() {
		slot.Types = append([]string{own.text()}, slot.Types[1:]...)
		slot.Unknown = slot.Unknown.With(fleet.InstanceType.Name, own.unknown() || slot.Unknown.Has(fleet.InstanceType.Name))
	}
}
