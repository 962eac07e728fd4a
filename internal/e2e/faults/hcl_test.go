package faults

import (
	"encoding/base64"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// arguments gives the HCL of each argument that can be unknown, those in blocks too.
func (c config) arguments() map[string]string {
	arguments := map[string]string{
		"name":                          strconv.Quote(c.name),
		"ami":                           strconv.Quote(c.ami),
		"instance_type":                 strconv.Quote(c.instanceType),
		"subnet_ids":                    HCLList(c.subnets),
		"vpc_security_group_ids":        HCLList(c.groups),
		"target_group_arns":             HCLList(c.targets),
		"tags":                          fmt.Sprintf("{ env = %q }", c.env),
		"volume_tags":                   fmt.Sprintf("{ env = %q }", c.env),
		"replace_triggers":              HCLMap(c.triggers),
		"adopt_instance_ids":            HCLMap(c.adopt),
		"fallback_instance_types":       HCLList(c.fallbacks),
		"remove_other_tags":             strconv.FormatBool(!c.keepsOtherTags),
		"force_destroy":                 strconv.FormatBool(c.force),
		"max_terminations":              c.guard,
		"min_instance_count":            c.least,
		"source_dest_check":             string(c.sourceDestCheck),
		"disable_api_termination":       string(c.protection),
		"disable_api_stop":              string(c.protection),
		"rolling_update.max_surge":      strconv.Itoa(c.surge),
		"rolling_update.health_timeout": `"2m"`,

		updateSwitch:               string(c.updateInPlace),
		resizeSwitch:               string(c.resizeInPlace),
		userDataSwitch:             string(c.userDataReplaces),
		"replace_outdated_members": string(c.replaceOutdated),
		"wait_for_status_checks":   string(c.statusChecks),
	}
	set := func(given bool, name, value string) {
		if given {
			arguments[name] = value
		}
	}
	set(c.state != "", "instance_state", strconv.Quote(c.state))
	set(c.readyTag, "ready_tag", strconv.Quote(readyKey))
	set(c.keyTag, "member_tags", `{ seat = "seat-{key}" }`)
	set(c.namesPort(), "target_ports", fmt.Sprintf("{ %q = %d }", Group, c.port))
	set(c.unavailable > 0 || c.writesZero, "rolling_update.max_unavailable", strconv.Itoa(c.unavailable))
	set(c.pause, "rolling_update.pause", strconv.Quote(rollPause.String()))
	set(c.rootGiB > 0, "root_block_device.volume_size", strconv.Itoa(c.rootGiB))
	set(c.rootType != "", "root_block_device.volume_type", strconv.Quote(c.rootType))
	set(c.encryptsRoot, "root_block_device.encrypted", "true")
	set(c.namesRootKey, "root_block_device.kms_key_id", `"alias/aws/ebs"`)
	set(slices.Contains(c.unknown, adopteeID), "adopt_instance_ids", HCLMapOf("later(%q)", c.adopt))
	set(c.protection == on, "instance_initiated_shutdown_behavior", `"stop"`)
	set(c.rootTag, "root_block_device.tags", `{ role = "root" }`)
	set(c.has(inZoneA), "subnet_ids", "")
	set(c.has(inZoneA), "subnet_id", `"subnet-a"`)
	set(!c.named, "instance_count", strconv.Itoa(len(c.keys)))
	set(c.named, "members", c.members())
	for _, name := range c.optional {
		line := optionalLines[name]
		value, isAttribute := strings.CutPrefix(line.hcl, "= ")
		set(isAttribute && !strings.Contains(value, "\n"), line.argument, value)
	}
	maps.DeleteFunc(arguments, func(_, value string) bool { return value == "" })
	return arguments
}

func (c config) members() string {
	var members string
	for _, key := range c.keys {
		member := c.of(key)
		own := member.ownSettings()
		if member.oddMember {
			own += fmt.Sprintf(`ami = %q, instance_type = %q, volume_tags = { odd = "yes" }, `, member.ami, member.instanceType)
			own += "vpc_security_group_ids = " + HCLList(member.groups) + ", "
		}
		pinned := member.pin != "" || member.volumes
		if member.oddMember || member.apart || pinned {
			own += fmt.Sprintf("subnet_id = %q, ", member.subnets[0])
		}
		if member.volumes {
			own += fmt.Sprintf("volume_attachments = { %q = %q }, ", namedDevice, c.volumeOf(key))
		}
		for name, value := range c.overrides(key) {
			batchHasText := c.has(withUserData) || c.has(otherUserData)
			if name == "user_data" && !batchHasText {
				name = "user_data_base64"
				value = base64.StdEncoding.EncodeToString([]byte(value))
			}
			value = strconv.Quote(value)
			if slices.Contains(c.unknown, "members."+name) {
				value = "later(" + value + ")"
			}
			own += fmt.Sprintf("%s = %s, ", name, value)
		}
		members += fmt.Sprintf("%s = { tags = { Name = %[1]q }, %s }, ", key, own)
	}
	return "{ " + members + "}"
}

// ownSettings writes a member's ownLines and ownRootGiB, with each block as an object.
func (c config) ownSettings() (own string) {
	var root string
	if c.ownRootGiB > 0 {
		root = fmt.Sprintln("volume_size =", c.ownRootGiB)
	}
	for _, name := range c.ownLines {
		line := optionalLines[name]
		value := strings.ReplaceAll(strings.TrimPrefix(line.hcl, "= "), "spot_options {", "spot_options = {")
		switch name {
		case rootDetails:
			root += diskDetails
		case withDataDisk:
			own += line.argument + " = [" + value + "], "
		default:
			own += line.argument + " = " + value + ", "
		}
	}
	if root != "" {
		own += "root_block_device = {\n" + root + "}, "
	}
	return own
}

func (c config) lines() (lines []string) {
	arguments := c.arguments()
	blocks := map[string]string{}
	for name, value := range arguments {
		if slices.Contains(c.unknown, name) {
			value = "later(" + value + ")"
		}
		block, inner, nested := strings.Cut(name, ".")
		if nested {
			blocks[block] += inner + " = " + value + "\n"
		} else {
			lines = append(lines, name+" = "+value)
		}
	}
	for _, name := range c.optional {
		line := optionalLines[name]
		if name == rootDetails {
			blocks[line.argument] += diskDetails
		} else if arguments[line.argument] == "" {
			lines = append(lines, line.argument+" "+line.hcl)
		}
	}
	if c.timeouts {
		blocks["timeouts"] = "create = \"1h\"\nread = \"1h\"\nupdate = \"1h\"\ndelete = \"1h\"\n"
	}
	for name, body := range blocks {
		lines = append(lines, name+" {\n"+body+"}")
	}
	return lines
}

func TestEveryArgumentIsDrawn(t *testing.T) {
	excused := map[string]string{
		"launch_template.id": "it names the same template as launch_template.name, and differs only on the wire",

		"capacity_reservation_specification.capacity_reservation_target.capacity_reservation_resource_group_arn": "it conflicts with the reservation's ID, and differs from it only on the wire",
	}
	w := NewAccount(t, sim.Options{}, sim.Limits{}).NewWorkspace()
	d := dice{rand.New(rand.NewPCG(1, 0))}
	drawn := map[string]bool{}
	for range 400 {
		c := d.config()
		for range 8 {
			c = d.change(c)
		}
		w.Declare(c.lines())
		for argument, given := range w.Arguments(t.Context()) {
			drawn[argument] = drawn[argument] || given
		}
	}
	AtLeast(t, "arguments in the schema", len(drawn), 43)
	maps.DeleteFunc(drawn, func(_ string, given bool) bool { return given })
	Equal(t, "arguments that are never drawn", slices.Sorted(maps.Keys(drawn)), slices.Sorted(maps.Keys(excused)))
}
