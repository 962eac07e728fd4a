package e2e

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/edits"
	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// These tests hold that nothing written is dropped: a value changes what is sent to AWS, or a message names its argument.

// samples gives each argument a value that makes a difference, and whatever it cannot go without.
var samples = func() map[string]edits.ArgumentValues {
	all := map[string]edits.ArgumentValues{}
	for _, row := range edits.Table {
		for _, path := range row.Edited() {
			if row.Kind == edits.Added && (all[path] == nil || row.Path == path) {
				all[path] = row.After
			}
		}
	}
	// Only a member can have these.
	delete(all, "private_ip")
	delete(all, "network_interface_id")
	for path, value := range map[string]any{
		"ami":               "resolve:ssm:/images/web",
		"instance_type":     "t3.micro",
		"subnet_ids":        []string{"subnet-g"},
		"availability_zone": "sim-1a",
		"volume_tags":       map[string]string{"disk": "yes"},
		"member_tags":       map[string]string{"seat": "{key}"},

		"instance_state":    "stopped",
		"target_group_arns": []string{Group},

		"metadata_options.http_endpoint": "disabled",

		"members.ami":                    NewAMI,
		"members.instance_type":          "c5.large",
		"members.subnet_id":              "subnet-d",
		"members.availability_zone":      "sim-1b",
		"members.iam_instance_profile":   "db",
		"members.user_data":              "own",
		"members.user_data_base64":       "b3duIHRvbw==",
		"members.vpc_security_group_ids": []string{"sg-own"},
		"members.tags":                   map[string]string{"own": "yes"},
		"members.volume_tags":            map[string]string{"own": "yes"},
		"members.network_interface_id":   InterfaceID(0),
	} {
		all[path] = edits.ArgumentValues{path: value}
	}
	all["target_ports"] = all["target_group_arns"].With(edits.ArgumentValues{"target_ports": map[string]string{strconv.Quote(Group): "8443"}})
	all["members.placement_partition_number"] = edits.ArgumentValues{"placement_group": "racks", "members.placement_partition_number": 3}
	all["members.private_ip"] = all["members.subnet_id"].With(edits.ArgumentValues{"members.private_ip": "10.9.0.10"})
	all["members.volume_attachments"] = all["members.subnet_id"].With(edits.ArgumentValues{"members.volume_attachments": map[string]string{`"/dev/sdh"`: VolumeID(0)}})
	return all
}()

// interacting is groups of arguments, by the start of their paths, of which one may override or rule out another.
var interacting = [][]string{
	{"subnet_id", "availability_zone", "vpc_security_group_ids", "associate_public_ip_address", "ipv6_address_count", "source_dest_check",
		"members.subnet_id", "members.availability_zone", "members.vpc_security_group_ids", "members.private_ip", "members.network_interface_id", "launch_template.name"},
	{"user_data", "members.user_data", "launch_template.name"},
	{"metadata_options."},
	{edits.SpotOption + "max_price", "disable_api_", "instance_initiated_shutdown_behavior", "instance_state", "tenancy"},
	{"instance_type", "members.instance_type", "credit_specification."},
	{"ami", "members.ami", "root_block_device.volume_size", "root_block_device.tags"},
	{"tags", "member_tags", "members.tags"},
	{"volume_tags", "members.volume_tags", "root_block_device.tags", "members.volume_attachments"},
}

// effect is what a create has sent to AWS, and what it has said.
type effect struct {
	writes, messages string
	failed           bool
}

// The spec hash differs for any value, whether or not the value itself is sent.
var specHash = regexp.MustCompile(`v1-[0-9a-f]+`)

func effectOf(t *testing.T, values edits.ArgumentValues) (e effect) {
	var member string
	values = values.With(nil)
	for _, path := range slices.Sorted(maps.Keys(values)) {
		if name, isOwn := strings.CutPrefix(path, "members."); isOwn {
			member += name + " = " + edits.HCLValue(values[path]) + "\n"
			delete(values, path)
		}
	}
	synctest.Test(t, func(t *testing.T) {
		w := NewAccount(t, sim.Options{}, sim.Limits{}).NewWorkspace()
		w.PutNamed(1)
		w.PutParameter("/images/web", OldAMI)
		for _, template := range []string{"launch_template.id", "launch_template.name"} {
			w.PutTemplate(fmt.Sprint(values[template]), sim.Template{})
		}
		required := edits.ArgumentValues{"name": "web", "ami": OldAMI, "instance_type": "m5.large"}
		w.Resource = required.With(values).HCL() + "members = { a = {\n" + member + "} }"
		outcome := w.TryApply()
		e.messages = outcome.Errors + outcome.Warnings
		e.failed = outcome.Errors != ""
		for _, call := range Writes(w.Log()) {
			e.writes += call.Action + specHash.ReplaceAllString(call.Params.Encode(), "") + "\n"
		}
	})
	return e
}

// checkNotDropped compares a create that has the argument with one that lacks it.
func checkNotDropped(t *testing.T, path string, beside edits.ArgumentValues) {
	with := beside.With(samples[path])
	without := with.With(nil)
	delete(without, path)
	if path == "ebs_block_device.device_name" {
		without = beside // the block cannot go without it
	}
	got := effectOf(t, with)
	named := slices.ContainsFunc(strings.Split(strings.TrimPrefix(path, "members."), "."), func(name string) bool {
		return strings.Contains(got.messages, name)
	})
	pairIsRefused := len(beside) > 0 && got.failed
	if !named && !pairIsRefused && got.writes == effectOf(t, without).writes {
		t.Errorf("%s makes no difference in:\n%s\nand no message names it:\n%s", path, with.HCL(), got.messages)
	}
}

func TestNoArgumentIsDroppedAlone(t *testing.T) {
	// Other tests show the effect of these.
	steering := slices.Concat(edits.SteeringArguments, edits.ArgumentsWithOneValue)

	w := NewAccount(t, sim.Options{}, sim.Limits{}).NewWorkspace()
	w.Declare([]string{Count(1)})
	for path := range w.Arguments(t.Context()) {
		block, _, _ := strings.Cut(path, ".")
		if slices.Contains(steering, path) || slices.Contains(steering, block) {
			continue
		}
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			Equal(t, "the argument has a sample", samples[path] != nil, true)
			checkNotDropped(t, path, nil)
		})
	}
}

func TestSlowNoArgumentIsDroppedBesideAnother(t *testing.T) {
	for _, prefixes := range interacting {
		paths := slices.DeleteFunc(slices.Sorted(maps.Keys(samples)), func(path string) bool {
			return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
		})
		for _, path := range paths {
			for _, other := range paths {
				if other != path && !overrides(samples[other], path) {
					t.Run(path+" beside "+other, func(t *testing.T) {
						t.Parallel()
						checkNotDropped(t, path, samples[other])
					})
				}
			}
		}
	}
}

// overrides reports whether the values give the member its own in place of the batch's argument, which is what they are for.
func overrides(values edits.ArgumentValues, path string) bool {
	setting := strings.NewReplacer("_base64", "", "subnet_ids", "subnet_id")
	return slices.ContainsFunc(slices.Collect(maps.Keys(values)), func(own string) bool {
		return setting.Replace(own) == "members."+setting.Replace(path)
	})
}

func TestValuesThatDoNotDoWhatTheySeemToAreNamed(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.PutNamed(1)
		Says(t, w.MustPlan(Count(1), `tags = { Name = "web-{key}" }`).Warnings, `The tag "Name"`, "member_tags")
		Equal(t, "warnings for member_tags", w.MustPlan(Count(1), `member_tags = { Name = "web-{key}" }`).Warnings, "")

		groups := func(int) string { return `vpc_security_group_ids = ["sg-1"]` }
		Says(t, w.ApplyFails(MembersWith(1, WithInterface, groups)), `members["0"].vpc_security_group_ids`, "network_interface_id")
		Equal(t, "warnings for empty values", w.MustPlan(MembersWith(1, WithInterface), "vpc_security_group_ids = []", `subnet_id = ""`).Warnings, "")
	})
}

func TestAWarningNamesAnArgumentByItsWholePath(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		const price = edits.SpotOption + "max_price"
		w.MustApply(Count(1), edits.ArgumentValues{price: "0.05"}.HCL())
		Says(t, w.MustPlan(Count(1), edits.ArgumentValues{price: "0.06"}.HCL()).Warnings, "instance_market_options.spot_options.max_price")
	})
}
