package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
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
	guard, least          string // max_terminations and min_instance_count, or "" for none
	sourceDestCheck       string // or "" for none
	updates               bool
	rootType              string
	// guarded means that the protections may be drawn, and so that force_destroy stays on.
	guarded    bool
	protection string // of both kinds, or "" for unset
	// What the members with even keys name: one of the pins, and a volume, which 0 and 2 may have swapped.
	pin              pin
	volumes, swapped bool
	extras           []string // rows of launchExtras
	unknown          []string // arguments that are unknown at plan time
}

type pin string

const (
	fixedAddress pin = "an address"
	otherAddress pin = "another address"
	ownInterface pin = "an interface"

	// mostNamed is more than any key.
	mostNamed = 22
)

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
		"ipv6_address_count":          {hcl: "= 1"},
		"cpu_options":                 {hcl: "{\ncore_count = 1\nthreads_per_core = 1\namd_sev_snp = \"enabled\"\n}", parameter: "CpuOptions.CoreCount"},
		"capacity_reservation_specification": {parameter: "CapacityReservationSpecification.CapacityReservationTarget.CapacityReservationId", hcl: `{
			capacity_reservation_preference = "capacity-reservations-only"
			capacity_reservation_target { capacity_reservation_id = "cr-1" }
		}`},
		"credit_specification": {hcl: `{ cpu_credits = "standard" }`},
		"launch_template":      {hcl: "{\nname = \"base\"\nversion = \"1\"\n}", parameter: "LaunchTemplate.Version"},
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
	c.updates, c.guarded = d.oneIn(3), d.oneIn(8)
	if d.oneIn(5) {
		c = d.names(c)
	}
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

func (d dice) names(c config) config {
	c.named, c.pin, c.volumes, c.swapped = true, pick(d, []pin{"", c.pin, fixedAddress, otherAddress, ownInterface}), !d.oneIn(4), d.oneIn(2)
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
	extra := func() { c = c.toggle(pick(d, slices.Sorted(maps.Keys(launchExtras())))) }
	setting := func() { c = c.toggle(pick(d, updatable)); c.rootType = pick(d, []string{c.rootType, "gp2", "gp3"}) }
	protection := func() { c.protection = pick(d, []string{"", "true", "true", "false"}) }
	edits := []func(){
		image, image, image, instanceType, instanceType, instanceType, state, state, targets, targets, unknown, unknown, extra, extra, extra, setting, setting,
		func() { c = d.names(c) },
		func() { c.updates = !c.updates },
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
	if c.guarded {
		protection()
	}
	for range 1 + d.IntN(3) {
		pick(d, edits)()
	}
	return c.valid()
}

// updatable is the rows of launchExtras that update_in_place can change.
var updatable = []string{"iam_instance_profile", "monitoring", "metadata_options", "credit_specification"}

// toggle adds a row of launchExtras, or removes it.
func (c config) toggle(name string) config {
	had := c.has(name)
	c.extras = slices.DeleteFunc(slices.Clone(c.extras), func(other string) bool { return other == name || other == launchExtras()[name].conflicts })
	if !had {
		c.extras = slices.Sorted(slices.Values(append(c.extras, name)))
	}
	return c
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
		c.state, c.protection = "", ""
	}
	if c.force = c.force || c.guarded; c.has(rootDetails) {
		c.rootType = ""
	}
	if c.has("availability_zone") {
		c.subnets = []string{"subnet-a"}
	}
	if c.has("credit_specification") && !slices.Contains(c.fallbacks, "t3.large") {
		c.fallbacks = append(slices.Clone(c.fallbacks), "t3.large")
	}
	c.groups = slices.DeleteFunc(slices.Clone(c.groups), func(group string) bool { return group == farGroup })
	if c.subnets[0] == farSubnet {
		c.groups, c.targets, c.pin, c.volumes = []string{farGroup}, nil, "", false
	}
	return c
}

// of returns the configuration as it applies to one member.
func (c config) of(key string) config {
	if c.oddMember = c.oddMember && key == oddKey; c.oddMember {
		c.ami, c.instanceType, c.subnets = oddAMI, oddType, c.subnets[:1]
		if c.subnets[0] != farSubnet {
			c.groups = []string{"sg-odd"}
		}
	}
	if n, _ := strconv.Atoi(key); n%2 == 1 || !c.named {
		c.pin, c.volumes = "", false
	}
	if c.pin != "" || c.volumes {
		c.subnets = []string{"subnet-a"}
	}
	if c.pin == ownInterface {
		c.groups = nil
	}
	return c
}

// volumeOf is "" for a member that names none.
func (c config) volumeOf(key string) string {
	n, _ := strconv.Atoi(key) // keys are numbers
	if c.swapped && n <= 2 {
		n = 2 - n
	}
	if !c.of(key).volumes {
		return ""
	}
	return volumeID(n)
}

// pinOf is the HCL of a member's address or interface.
func (c config) pinOf(key string) string {
	n, _ := strconv.Atoi(key) // keys are numbers
	return map[pin]string{
		fixedAddress: fmt.Sprintf(`private_ip = "10.9.0.%d"`, 10+n), otherAddress: fmt.Sprintf(`private_ip = "10.9.1.%d"`, 10+n), ownInterface: withInterface(n),
	}[c.of(key).pin]
}

func (c config) pinsAny() bool { return c.named && (c.pin != "" || c.volumes) }

// spec is equal for configurations that launch alike, type, subnet and root size aside.
func (c config) spec() string {
	extras := slices.DeleteFunc(slices.Clone(c.extras), func(name string) bool { return c.oddMember && strings.HasPrefix(name, "user_data") })
	return strings.ReplaceAll(fmt.Sprint(c.ami, extras, c.oddMember, c.pin, c.rootType, c.oddMember && c.subnets[0] == "subnet-a"), "_base64", "")
}

func (c config) allowsType(name string) bool {
	return name == c.instanceType || slices.Contains(c.fallbacks, name)
}
