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

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// These tests hold that nothing written is dropped: a value changes what is sent to AWS, or a message names its argument.

// samples gives each argument a value that makes a difference, and whatever it cannot go without.
var samples = func() map[string]argumentValues {
	all := map[string]argumentValues{}
	for _, row := range editsTable {
		for _, path := range row.edited() {
			if row.kind == editAdded && (all[path] == nil || row.path == path) {
				all[path] = row.after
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
		"target_group_arns": []string{group},

		"metadata_options.http_endpoint": "disabled",

		"members.ami":                    newAMI,
		"members.instance_type":          "c5.large",
		"members.subnet_id":              "subnet-d",
		"members.availability_zone":      "sim-1b",
		"members.iam_instance_profile":   "db",
		"members.user_data":              "own",
		"members.user_data_base64":       "b3duIHRvbw==",
		"members.vpc_security_group_ids": []string{"sg-own"},
		"members.tags":                   map[string]string{"own": "yes"},
		"members.volume_tags":            map[string]string{"own": "yes"},
		"members.network_interface_id":   interfaceID(0),
	} {
		all[path] = argumentValues{path: value}
	}
	all["target_ports"] = all["target_group_arns"].with(argumentValues{"target_ports": map[string]string{strconv.Quote(group): "8443"}})
	all["members.placement_partition_number"] = argumentValues{"placement_group": "racks", "members.placement_partition_number": 3}
	all["members.private_ip"] = all["members.subnet_id"].with(argumentValues{"members.private_ip": "10.9.0.10"})
	all["members.volume_attachments"] = all["members.subnet_id"].with(argumentValues{"members.volume_attachments": map[string]string{`"/dev/sdh"`: volumeID(0)}})
	return all
}()

// interacting is groups of arguments, by the start of their paths, of which one may override or rule out another.
var interacting = [][]string{
	{"subnet_id", "availability_zone", "vpc_security_group_ids", "associate_public_ip_address", "ipv6_address_count", "source_dest_check",
		"members.subnet_id", "members.availability_zone", "members.vpc_security_group_ids", "members.private_ip", "members.network_interface_id", "launch_template.name"},
	{"user_data", "members.user_data", "launch_template.name"},
	{"metadata_options."},
	{spotOption + "max_price", "disable_api_", "instance_initiated_shutdown_behavior", "instance_state", "tenancy"},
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

func effectOf(t *testing.T, values argumentValues) (e effect) {
	var member string
	values = values.with(nil)
	for _, path := range slices.Sorted(maps.Keys(values)) {
		if name, isOwn := strings.CutPrefix(path, "members."); isOwn {
			member += name + " = " + hclValue(values[path]) + "\n"
			delete(values, path)
		}
	}
	synctest.Test(t, func(t *testing.T) {
		w := newAccount(t, sim.Options{}, sim.Limits{}).workspace()
		w.putNamed(1)
		w.PutParameter("/images/web", oldAMI)
		for _, template := range []string{"launch_template.id", "launch_template.name"} {
			w.PutTemplate(fmt.Sprint(values[template]), sim.Template{})
		}
		required := argumentValues{"name": "web", "ami": oldAMI, "instance_type": "m5.large"}
		w.Resource = required.with(values).hcl() + "members = { a = {\n" + member + "} }"
		outcome := w.try()
		e.messages = outcome.Errors + outcome.Warnings
		e.failed = outcome.Errors != ""
		for _, call := range writes(w.Log()) {
			e.writes += call.Action + specHash.ReplaceAllString(call.Params.Encode(), "") + "\n"
		}
	})
	return e
}

// checkNotDropped compares a create that has the argument with one that lacks it.
func checkNotDropped(t *testing.T, path string, beside argumentValues) {
	with := beside.with(samples[path])
	without := with.with(nil)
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
		t.Errorf("%s makes no difference in:\n%s\nand no message names it:\n%s", path, with.hcl(), got.messages)
	}
}

func TestNoArgumentIsDroppedAlone(t *testing.T) {
	// Other tests show the effect of these.
	steering := slices.Concat(steeringArguments, argumentsWithOneValue)

	w := newAccount(t, sim.Options{}, sim.Limits{}).workspace()
	w.configure([]string{count(1)})
	for path := range w.Arguments(t.Context()) {
		block, _, _ := strings.Cut(path, ".")
		if slices.Contains(steering, path) || slices.Contains(steering, block) {
			continue
		}
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			equal(t, "the argument has a sample", samples[path] != nil, true)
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
func overrides(values argumentValues, path string) bool {
	setting := strings.NewReplacer("_base64", "", "subnet_ids", "subnet_id")
	return slices.ContainsFunc(slices.Collect(maps.Keys(values)), func(own string) bool {
		return setting.Replace(own) == "members."+setting.Replace(path)
	})
}

func TestValuesThatDoNotDoWhatTheySeemToAreNamed(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.putNamed(1)
		says(t, w.plan(count(1), `tags = { Name = "web-{key}" }`).Warnings, `The tag "Name"`, "member_tags")
		equal(t, "warnings for member_tags", w.plan(count(1), `member_tags = { Name = "web-{key}" }`).Warnings, "")

		groups := func(int) string { return `vpc_security_group_ids = ["sg-1"]` }
		says(t, w.applyFails(membersWith(1, withInterface, groups)), `members["0"].vpc_security_group_ids`, "network_interface_id")
		equal(t, "warnings for empty values", w.plan(membersWith(1, withInterface), "vpc_security_group_ids = []", `subnet_id = ""`).Warnings, "")
	})
}

func TestAWarningNamesAnArgumentByItsWholePath(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		const price = spotOption + "max_price"
		w.apply(count(1), argumentValues{price: "0.05"}.hcl())
		says(t, w.plan(count(1), argumentValues{price: "0.06"}.hcl()).Warnings, "instance_market_options.spot_options.max_price")
	})
}
