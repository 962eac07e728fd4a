package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// config is a drawn configuration.
type config struct {
	name                  string
	keys                  []string
	named                 bool // members with their own tags, rather than instance_count
	oddMember             bool // the member oddKey overrides the batch
	ami, env              string
	instanceType, state   string
	fallbacks             []string
	subnets               []string
	groups, targets       []string
	triggers, adopt       map[string]string
	surge, unavailable    int
	rootGiB, port         int // 0 is unset
	resize, checks, pause bool
	keyTag, rootTag       bool
	keepsOtherTags        bool
	keepsOutdated, force  bool
	timeouts              bool
	guard, least          string   // max_terminations and min_instance_count, or "" for none
	sourceDestCheck       string   // or "" for none
	extras                []string // rows of launchExtras
	unknown               []string // arguments that are unknown at plan time
}

const (
	oddKey  = "1"
	oddAMI  = "ami-0000000d"
	oddType = "m6i.large"
)

// launchExtra is a launch argument that is either given or not, and a parameter by which its launch is known.
type launchExtra struct {
	hcl, parameter string
	conflicts      string // with another row
}

func launchExtras() map[string]launchExtra {
	return map[string]launchExtra{
		"key_name":                    {hcl: `= "ops"`, parameter: "KeyName"},
		"iam_instance_profile":        {hcl: `= "web"`, parameter: "IamInstanceProfile.Name"},
		"user_data":                   {hcl: `= "hello"`, parameter: "UserData", conflicts: "user_data_base64"},
		"user_data_base64":            {hcl: `= "aGVsbG8="`, parameter: "UserData", conflicts: "user_data"},
		"associate_public_ip_address": {hcl: "= true", parameter: "NetworkInterface.1.AssociatePublicIpAddress"},
		"monitoring":                  {hcl: "= true", parameter: "Monitoring.Enabled"},
		"ebs_optimized":               {hcl: "= true", parameter: "EbsOptimized"},
		"tenancy":                     {hcl: `= "dedicated"`, parameter: "Placement.Tenancy"},
		"availability_zone":           {hcl: `= "sim-1a"`, parameter: "Placement.AvailabilityZone"},
		"placement_group":             {hcl: "= \"racks\"\nplacement_partition_number = 1", parameter: "Placement.GroupName"},
		"credit_specification":        {hcl: `{ cpu_credits = "standard" }`},
		"launch_template":             {hcl: "{\nname = \"base\"\nversion = \"1\"\n}", parameter: "LaunchTemplate.Version"},
		"instance_market_options": {parameter: "InstanceMarketOptions.MarketType", hcl: `{
			market_type = "spot"
			spot_options {
			  max_price                      = "0.5"
			  spot_instance_type             = "one-time"
			  instance_interruption_behavior = "terminate"
			}
		}`},
		"metadata_options": {parameter: "MetadataOptions.HttpTokens", hcl: `{
			http_endpoint               = "enabled"
			http_protocol_ipv6          = "enabled"
			http_tokens                 = "required"
			instance_metadata_tags      = "enabled"
			http_put_response_hop_limit = 2
		}`},
		"ebs_block_device": {hcl: `{
			device_name           = "/dev/sdf"
			snapshot_id           = "snap-1"
			volume_size           = 50
			tags                  = { role = "data" }
			` + diskDetails + "}"},
		rootDetails: {},
	}
}

const (
	rootDetails = "details of root_block_device"
	diskDetails = `volume_type = "gp3"
		iops                  = 4000
		throughput            = 200
		encrypted             = true
		kms_key_id            = "alias/disks"
		delete_on_termination = false
	`
)

func (c config) has(extra string) bool { return slices.Contains(c.extras, extra) }

func (d dice) config() config {
	c := config{name: "web", ami: oldAMI, instanceType: pick(d, []string{"m5.large", "r5d.large"}), resize: d.oneIn(2), named: d.oneIn(2), subnets: []string{"subnet-a", "subnet-b"}}
	if d.oneIn(4) {
		c.fallbacks = []string{"m5a.large"}
	}
	if d.oneIn(2) {
		c.targets, c.port = []string{group}, pick(d, []int{0, 8080})
	}
	c.state, c.force = pick(d, []string{"", "", "", "running", "running", "stopped", "stopped"}), d.oneIn(3)
	c = d.resize(d.rollBounds(c))
	if d.oneIn(3) {
		c.least = strconv.Itoa(d.IntN(len(c.keys) + 1))
	}
	return d.change(c)
}

func (d dice) rollBounds(c config) config {
	c.unavailable = d.IntN(3)
	c.surge = max(d.IntN(4), 1-c.unavailable)
	return c
}

func (d dice) resize(c config) config {
	c.keys = nil
	for n := range d.IntN(9) {
		if !c.named || !d.oneIn(4) {
			c.keys = append(c.keys, strconv.Itoa(n))
		}
	}
	return c.valid()
}

// change edits a few arguments. An edit that is listed twice is twice as likely.
func (d dice) change(c config) config {
	c.triggers, c.adopt, c.unknown, c.guard = maps.Collect(maps.All(c.triggers)), nil, nil, ""
	image := func() { c = d.rollBounds(c); c.ami = fmt.Sprintf("ami-%08x", d.Uint32()) }
	instanceType := func() { c.instanceType = pick(d, []string{"m5.large", "c5.large", "r5d.large"}) }
	state := func() { c.state = pick(d, []string{"", "running", "stopped"}) }
	targets := func() { c.targets = pick(d, [][]string{nil, {group}, {otherGroup}, {otherGroup}, {group, otherGroup}}) }
	unknown := func() { c.unknown = append(c.unknown, pick(d, slices.Sorted(maps.Keys(c.arguments())))) }
	extra := func() {
		name := pick(d, slices.Sorted(maps.Keys(launchExtras())))
		had := c.has(name)
		c.extras = slices.DeleteFunc(slices.Clone(c.extras), func(other string) bool { return other == name || other == launchExtras()[name].conflicts })
		if !had {
			c.extras = slices.Sorted(slices.Values(append(c.extras, name)))
		}
	}
	edits := []func(){
		image, image, image, instanceType, instanceType, instanceType, state, state, targets, targets, unknown, unknown, extra, extra, extra,
		func() { c = d.resize(c) },
		func() { c.named, c.oddMember = true, d.oneIn(2) },
		func() { c.subnets = append(d.some("subnet-a", "subnet-b"), "subnet-c") },
		func() { c.subnets, c.groups = []string{farSubnet}, nil },
		func() { c.env = strconv.Itoa(d.IntN(3)) },
		func() { c.groups, c.sourceDestCheck = d.some("sg-1", "sg-2"), pick(d, []string{"", "true", "false"}) },
		func() { c.triggers[strconv.Itoa(d.IntN(4))] = strconv.Itoa(d.Int()) },
		func() { c.rootGiB = 10 * (1 + d.IntN(4)) },
		func() { c.port = pick(d, []int{0, 8080, 9090}) },
		func() { c.checks, c.keyTag, c.keepsOtherTags = d.oneIn(2), d.oneIn(2), d.oneIn(2) },
		func() { c.force, c.pause, c.timeouts, c.rootTag = d.oneIn(2), d.oneIn(2), d.oneIn(2), d.oneIn(2) },
		func() { c.guard = strconv.Itoa(d.IntN(4)) },
		func() { c.fallbacks, c.least = d.some("m5a.large", "m5n.large"), pick(d, []string{"", "1", "3"}) },
		func() { c.keepsOutdated = !c.keepsOutdated },
		func() {
			instanceType()
			c.unknown = append(c.unknown, pick(d, []string{"ami", "instance_type", "resize_in_place"}))
		},
	}
	if c.state == "stopped" && d.oneIn(2) {
		c.state, edits = "running", append(edits, slices.Repeat([]func(){image}, 20)...)
	}
	for range 1 + d.IntN(3) {
		pick(d, edits)()
	}
	return c.valid()
}

// valid drops what the rest of the configuration rules out.
func (c config) valid() config {
	gone := func(key, _ string) bool { return !slices.Contains(c.keys, key) }
	c.triggers, c.adopt = maps.Collect(maps.All(c.triggers)), maps.Collect(maps.All(c.adopt))
	maps.DeleteFunc(c.triggers, gone)
	maps.DeleteFunc(c.adopt, gone)
	if least, err := strconv.Atoi(c.least); err == nil {
		c.least = strconv.Itoa(min(least, len(c.keys)))
	}
	if c.has("instance_market_options") {
		c.state = ""
	}
	if c.has("availability_zone") {
		c.subnets = []string{"subnet-a"}
	}
	if c.has("credit_specification") && !slices.Contains(c.fallbacks, "t3.large") {
		c.fallbacks = append(slices.Clone(c.fallbacks), "t3.large")
	}
	c.groups = slices.DeleteFunc(slices.Clone(c.groups), func(group string) bool { return group == farGroup })
	if c.subnets[0] == farSubnet {
		c.groups, c.targets = []string{farGroup}, nil
	}
	return c
}

// of returns the configuration as it applies to one member.
func (c config) of(key string) config {
	if c.oddMember = c.oddMember && key == oddKey; c.oddMember {
		c.ami, c.instanceType, c.subnets = oddAMI, oddType, c.subnets[:1]
	}
	return c
}

// spec is equal for configurations that launch alike, type, subnet and root size aside.
func (c config) spec() string {
	extras := slices.DeleteFunc(slices.Clone(c.extras), func(name string) bool { return c.oddMember && strings.HasPrefix(name, "user_data") })
	return strings.ReplaceAll(fmt.Sprint(c.ami, extras, c.oddMember), "_base64", "")
}

func (c config) allowsType(name string) bool {
	return name == c.instanceType || slices.Contains(c.fallbacks, name)
}

// arguments gives the HCL of each argument that can be unknown, those in blocks too.
func (c config) arguments() map[string]string {
	arguments := map[string]string{
		"name": strconv.Quote(c.name), "ami": strconv.Quote(c.ami), "instance_type": strconv.Quote(c.instanceType),
		"subnet_ids": hclList(c.subnets), "vpc_security_group_ids": hclList(c.groups), "target_group_arns": hclList(c.targets),
		"tags": fmt.Sprintf("{ env = %q }", c.env), "volume_tags": fmt.Sprintf("{ env = %q }", c.env),
		"replace_triggers": hclMap(c.triggers), "adopt_instance_ids": hclMap(c.adopt), "fallback_instance_types": hclList(c.fallbacks),
		"resize_in_place": strconv.FormatBool(c.resize), "wait_for_status_checks": strconv.FormatBool(c.checks),
		"remove_other_tags": strconv.FormatBool(!c.keepsOtherTags), "replace_outdated_members": strconv.FormatBool(!c.keepsOutdated),
		"force_destroy": strconv.FormatBool(c.force), "max_terminations": c.guard, "min_instance_count": c.least, "source_dest_check": c.sourceDestCheck,
		"rolling_update.max_surge": strconv.Itoa(c.surge), "rolling_update.max_unavailable": strconv.Itoa(c.unavailable),
		"rolling_update.health_timeout": `"2m"`,
	}
	set := func(given bool, name, value string) {
		if given {
			arguments[name] = value
		}
	}
	set(c.state != "", "instance_state", strconv.Quote(c.state))
	set(c.keyTag, "member_tags", `{ seat = "seat-{key}" }`)
	set(c.namesPort(), "target_ports", fmt.Sprintf("{ %q = %d }", group, c.port))
	set(c.pause, "rolling_update.pause", `"20s"`)
	set(c.rootGiB > 0, "root_block_device.volume_size", strconv.Itoa(c.rootGiB))
	set(c.rootTag, "root_block_device.tags", `{ role = "root" }`)
	set(c.has("availability_zone"), "subnet_ids", "")
	set(c.has("availability_zone"), "subnet_id", `"subnet-a"`)
	set(!c.named, "instance_count", strconv.Itoa(len(c.keys)))
	set(c.named, "members", c.members())
	for _, name := range c.extras {
		value, isAttribute := strings.CutPrefix(launchExtras()[name].hcl, "= ")
		set(isAttribute && !strings.Contains(value, "\n"), name, value)
	}
	maps.DeleteFunc(arguments, func(_, value string) bool { return value == "" })
	return arguments
}

func (c config) members() string {
	var members string
	for _, key := range c.keys {
		var own string
		if odd := c.of(key); odd.oddMember {
			own = fmt.Sprintf(`ami = %q, instance_type = %q, subnet_id = %q, user_data = "odd one", volume_tags = { odd = "yes" }`, odd.ami, odd.instanceType, odd.subnets[0])
			if c.has("placement_group") {
				own += ", placement_partition_number = 2"
			}
		}
		members += fmt.Sprintf("%s = { tags = { Name = %[1]q }, %s }, ", key, own)
	}
	return "{ " + members + "}"
}

func (c config) lines() (lines []string) {
	arguments, blocks := c.arguments(), map[string]string{}
	for name, value := range arguments {
		if slices.Contains(c.unknown, name) {
			value = "later(" + value + ")"
		}
		if block, inner, nested := strings.Cut(name, "."); nested {
			blocks[block] += inner + " = " + value + "\n"
		} else {
			lines = append(lines, name+" = "+value)
		}
	}
	for _, name := range c.extras {
		if name == rootDetails {
			blocks["root_block_device"] += diskDetails
		} else if arguments[name] == "" {
			lines = append(lines, name+" "+launchExtras()[name].hcl)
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

func hclMap(entries map[string]string) string {
	var text string
	for key, value := range entries {
		text += fmt.Sprintf("%s = %q, ", key, value)
	}
	return "{ " + text + "}"
}

func TestEveryArgumentIsDrawn(t *testing.T) {
	excused := map[string]string{
		"launch_template.id": "it names the same template as launch_template.name, and differs only on the wire",
	}
	w, d := newAccount(t, sim.Options{}, sim.Limits{}).workspace(), dice{rand.New(rand.NewPCG(1, 0))}
	drawn := map[string]bool{}
	for range 150 {
		c := d.config()
		for range 8 {
			c = d.change(c)
		}
		w.configure(c.lines())
		for argument, given := range w.Arguments(t.Context()) {
			drawn[argument] = drawn[argument] || given
		}
	}
	atLeast(t, "arguments in the schema", len(drawn), 43)
	maps.DeleteFunc(drawn, func(_ string, given bool) bool { return given })
	equal(t, "arguments that are never drawn", slices.Sorted(maps.Keys(drawn)), slices.Sorted(maps.Keys(excused)))
}
