package faults

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
)

// config is a drawn configuration.
type config struct {
	name      string
	keys      []string
	named     bool // members with their own tags, rather than instance_count
	oddMember bool // the member oddKey overrides the batch
	apart     bool // the member apartKey overrides only the subnet
	// The member oddKey lays these optionalLines, and this size of its root, over the batch's.
	ownLines   []string
	ownRootGiB int

	ami, instanceType string
	fallbacks         []string
	subnets, groups   []string
	rootGiB           int // 0 is unset
	rootType          string
	optional          []string // names of optionalLines
	encryptsRoot      bool
	namesRootKey      bool // by the alias of the key that it has anyway
	sourceDestCheck   optionalBool
	protection        optionalBool // of both kinds
	// guarded means that the protections may be drawn, and so that force_destroy stays on.
	guarded, force bool

	// What the members with even keys name: one of the pins, and a volume.
	pin     pin
	volumes bool
	// swapped has 0 and 2 exchange their volumes, and 4 and 6. restored gives each a volume that no key had.
	swapped, restored bool
	// handedOn gives each volume to the next, odd key instead.
	handedOn bool

	env             string // a tag
	keyTag, rootTag bool
	keepsOtherTags  bool

	targets []string
	// These two last for a whole seed: the guests write a ready tag, and no target group checks health.
	readyTag, uncheckedGroups bool
	port                      int // 0 is unset

	updateInPlace, resizeInPlace, userDataReplaces optionalBool
	replaceOutdated, statusChecks                  optionalBool

	surge, unavailable int
	writesZero         bool // an unavailable of 0 is written, not left unset
	pause, timeouts    bool

	state           string
	triggers, adopt map[string]string
	guard, least    string   // max_terminations and min_instance_count, or "" for none
	unknown         []string // arguments that are unknown at plan time
}

// optionalBool is an argument's HCL.
type optionalBool string

const (
	unset optionalBool = ""
	on    optionalBool = "true"
	off   optionalBool = "false"
)

func (b optionalBool) not() optionalBool { return map[optionalBool]optionalBool{on: off, off: on}[b] }

// mostlyUnset draws a switch. Most users write none.
func (d dice) mostlyUnset() optionalBool {
	return pick(d, []optionalBool{unset, unset, unset, unset, on, off})
}

// pin is what ties a member to its place in the network.
type pin string

const (
	fixedAddress pin = "an address"
	otherAddress pin = "another address"
	ownInterface pin = "an interface"

	// mostNamed is more than any key.
	mostNamed = 22
	// renameBy is what a rename adds to a key. The new key names what the old one did.
	renameBy = 10
)

const (
	oddKey  = "1"
	oddAMI  = "ami-0000000d"
	oddType = "m6i.large"
	// oddProfile stands in config.unknown for that member's own profile.
	oddProfile = "members.iam_instance_profile"
	// adopteeID stands there for the entries of adopt_instance_ids, whose keys are known.
	adopteeID = "adopt_instance_ids.*"

	apartKey    = "3"
	apartSubnet = "subnet-c"
)

const typeWithLocalDisks = "r5d.large"

var instanceTypes = []string{"m5.large", "c5.large", typeWithLocalDisks, "t3.large"}

func (d dice) config() config {
	c := config{name: "web", ami: OldAMI, subnets: []string{"subnet-a", "subnet-b"}}
	c.instanceType = pick(d, instanceTypes)
	c.named = d.oneIn(2)
	c.state = pick(d, []string{"", "", "", "running", "running", "stopped", "stopped"})
	c.force = d.oneIn(3)
	c.guarded = d.oneIn(8)
	c.readyTag = d.oneIn(4)
	c.uncheckedGroups = d.oneIn(6)
	if d.oneIn(4) {
		c.fallbacks = []string{"m5a.large"}
	}
	if d.oneIn(2) {
		c.targets = []string{Group}
		c.port = pick(d, []int{0, 8080})
	}
	if d.oneIn(5) {
		c = d.names(c)
	}
	for range d.IntN(4) {
		c = c.with(d.line())
	}
	c = d.resize(d.rollBounds(d.switches(c)))
	if d.oneIn(3) {
		c.least = strconv.Itoa(d.IntN(len(c.keys) + 1))
	}
	return d.change(c)
}

func (d dice) line() string { return pick(d, slices.Sorted(maps.Keys(optionalLines))) }

// ownLines draws a few for a member.
func (d dice) ownLines() []string {
	var own config
	for range d.IntN(3) {
		own = own.with(pick(d, linesOfAMember))
	}
	return own.optional
}

func (d dice) switches(c config) config {
	c.updateInPlace = d.mostlyUnset()
	c.resizeInPlace = d.mostlyUnset()
	c.userDataReplaces = d.mostlyUnset()
	c.statusChecks = d.mostlyUnset()
	return c
}

func (d dice) rollBounds(c config) config {
	c.unavailable = d.IntN(3)
	c.surge = max(d.IntN(4), 1-c.unavailable)
	c.writesZero = d.oneIn(3)
	c.pause = d.oneIn(5)
	return c
}

// forbidsUnavailable is true if max_unavailable = 0 is written.
func (c config) forbidsUnavailable() bool { return c.unavailable == 0 && c.writesZero }

// names draws the addresses, interfaces and volumes that members name.
func (d dice) names(c config) config {
	c.named = true
	c.pin = pick(d, []pin{"", c.pin, fixedAddress, otherAddress, ownInterface})
	c.volumes = !d.oneIn(4)
	c.swapped = d.oneIn(2)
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

// renamed gives every member another key, or its first one back.
func (c config) renamed() config {
	c.keys = slices.Clone(c.keys)
	for k, key := range c.keys {
		n, _ := strconv.Atoi(key) // keys are numbers
		c.keys[k] = strconv.Itoa((n + renameBy) % (2 * renameBy))
	}
	return c
}

// numberOf is the number of the address, interface and volume that a key names. Key 12, which is 2 renamed, has 2.
func numberOf(key string) int {
	n, _ := strconv.Atoi(key) // keys are numbers
	if n/renameBy == 1 {
		return n - renameBy
	}
	return n
}

// change makes a few edits.
func (d dice) change(c config) config {
	c.triggers = maps.Collect(maps.All(c.triggers))
	c.adopt = nil
	c.unknown = nil
	c.guard = ""

	var edits []func()
	add := func(weight int, edit func()) { edits = append(edits, slices.Repeat([]func(){edit}, weight)...) }
	image := func() {
		c = d.rollBounds(c)
		c.ami = fmt.Sprintf("ami-%08x", d.Uint32())
	}
	add(3, image)
	add(3, func() { c.instanceType = pick(d, instanceTypes) })
	add(2, func() { c.rootGiB = pick(d, []int{0, 8, 10, 20, grownByHand, 40}) })
	add(1, func() { c.rootType = pick(d, []string{"", "gp2", "gp3"}) })
	add(4, func() { c = c.with(d.line()) })
	add(2, func() { c = c.toggle(pick(d, []string{withUserData, otherUserData})) })
	add(2, func() { c = c.toggle(pick(d, []string{withProfile, monitored, withIMDSv2, withCredits})) })
	add(3, func() {
		if len(c.optional) > 0 {
			c = c.without(pick(d, c.optional))
		}
	})
	add(1, func() { c = d.switches(c) })
	add(1, func() { c.replaceOutdated = pick(d, []optionalBool{unset, on, off, off}) })
	add(2, func() { c.state = pick(d, []string{"", "running", "stopped"}) })
	add(2, func() { c.targets = pick(d, [][]string{nil, {Group}, {OtherGroup}, {OtherGroup}, {Group, OtherGroup}}) })
	add(1, func() { c.port = pick(d, []int{0, 8080, 9090}) })
	add(1, func() { c = d.names(c) })
	add(1, func() { c = d.resize(c) })
	add(1, func() {
		c.named = true
		c.oddMember = d.oneIn(2)
	})
	add(1, func() { c.subnets = append(d.some("subnet-a", "subnet-b"), "subnet-c") })
	add(3, func() {
		c.named = true
		c.ownLines = d.ownLines()
	})
	add(2, func() {
		c.named = true
		c.ownRootGiB = pick(d, []int{0, 20, 60})
	})
	add(1, func() { c.subnets = []string{FarSubnet} })
	add(1, func() { c.env = strconv.Itoa(d.IntN(3)) })
	add(1, func() {
		c.groups = d.some("sg-1", "sg-2")
		c.sourceDestCheck = pick(d, []optionalBool{unset, on, off})
	})
	add(1, func() { c.triggers[strconv.Itoa(d.IntN(4))] = strconv.Itoa(d.Int()) })
	add(1, func() { clear(c.triggers) })
	add(1, func() {
		c.keyTag = d.oneIn(2)
		c.rootTag = d.oneIn(2)
		c.keepsOtherTags = d.oneIn(2)
	})
	add(1, func() {
		c.force = d.oneIn(2)
		c.timeouts = d.oneIn(2)
	})
	add(1, func() { c.guard = strconv.Itoa(d.IntN(4)) })
	add(1, func() {
		c.fallbacks = d.some("m5a.large", "m5n.large")
		c.least = pick(d, []string{"", "1", "3"})
	})
	add(2, func() { c.unknown = append(c.unknown, pick(d, slices.Sorted(maps.Keys(c.arguments())))) })
	add(1, func() {
		c.instanceType = pick(d, instanceTypes)
		c.unknown = append(c.unknown, pick(d, []string{"ami", "instance_type", resizeSwitch}))
	})
	if c.pinsAny() {
		add(6, func() { c = c.renamed() })
		add(3, func() { c.swapped = !c.swapped })
		add(3, func() { c.restored = !c.restored })
	}
	if c.state == "stopped" && d.oneIn(2) {
		c.state = "running"
		add(20, image)
	}
	if c.guarded {
		c.protection = pick(d, []optionalBool{unset, on, on, off})
	}
	for range 1 + d.IntN(3) {
		pick(d, edits)()
	}
	return c.valid()
}

// valid drops what the rest of the configuration rules out.
func (c config) valid() config {
	gone := func(key, _ string) bool { return !slices.Contains(c.keys, key) }
	c.triggers = maps.Collect(maps.All(c.triggers))
	c.adopt = maps.Collect(maps.All(c.adopt))
	maps.DeleteFunc(c.triggers, gone)
	maps.DeleteFunc(c.adopt, gone)
	if least, err := strconv.Atoi(c.least); err == nil {
		c.least = strconv.Itoa(min(least, len(c.keys)))
	}
	if c.has(onSpot) || slices.Contains(c.ownLines, onSpot) {
		c.state = ""
		c.protection = unset
	}
	c.force = c.force || c.guarded
	if c.has(rootDetails) {
		c.rootType = ""
	}
	if c.has(inZoneA) {
		c.subnets = []string{"subnet-a"}
	}
	if c.has(withCredits) && !slices.Contains(c.fallbacks, "t3.large") {
		c.fallbacks = append(slices.Clone(c.fallbacks), "t3.large")
	}
	c.groups = slices.DeleteFunc(slices.Clone(c.groups), func(group string) bool { return group == FarGroup })
	if c.subnets[0] == FarSubnet {
		c.groups = []string{FarGroup}
		c.targets = nil
		c.pin = ""
		c.volumes = false
	}
	return c
}

// of returns the configuration as it applies to one member.
func (c config) of(key string) config {
	c.oddMember = c.oddMember && key == oddKey
	if c.oddMember {
		c.ami = oddAMI
		c.instanceType = oddType
		c.subnets = c.subnets[:1]
		if c.subnets[0] != FarSubnet {
			c.groups = []string{"sg-odd"}
		}
	}
	if key != oddKey || !c.named {
		c.ownLines = nil
		c.ownRootGiB = 0
	}
	subnetIsFixed := c.subnets[0] == FarSubnet || c.has(inZoneA)
	c.apart = c.apart && key == apartKey && !subnetIsFixed
	if c.apart {
		c.subnets = []string{apartSubnet}
	}
	isOdd := numberOf(key)%2 == 1
	if isOdd || !c.named {
		c.pin = ""
	}
	if isOdd != c.handedOn || !c.named {
		c.volumes = false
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
	n := numberOf(key)
	if c.handedOn {
		n--
	}
	if c.swapped && n < 8 {
		n ^= 2
	}
	if c.restored && n < renameBy {
		n += renameBy
	}
	if !c.of(key).volumes {
		return ""
	}
	return VolumeID(n)
}

// overrides returns the string attributes that a member overrides, other than its image, type and subnet.
func (c config) overrides(key string) map[string]string {
	member := c.of(key)
	n := numberOf(key)
	own := map[string]string{}
	switch member.pin {
	case fixedAddress:
		own["private_ip"] = fmt.Sprint("10.9.0.", 10+n)
	case otherAddress:
		own["private_ip"] = fmt.Sprint("10.9.1.", 10+n)
	case ownInterface:
		own["network_interface_id"] = InterfaceID(n)
	}
	if !member.oddMember {
		return own
	}
	own["user_data"] = "odd one"
	own["iam_instance_profile"] = "odd"
	if c.has(inRacks) {
		own["placement_partition_number"] = "2"
	}
	if member.subnets[0] == "subnet-a" {
		own["availability_zone"] = "sim-1a"
	}
	return own
}

func (c config) pinsAny() bool { return c.named && (c.pin != "" || c.volumes) }
