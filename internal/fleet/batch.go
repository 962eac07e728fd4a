// Package fleet holds the nouns and their rules: the desired Batch, the Instance that EC2
// shows, the Member that we make of it, and who owns it. It does no I/O and reads no clock.
package fleet

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// MaxMembers is the largest batch.
const MaxMembers = 10_000

// LongestWait is the most that a duration can be set to: a year.
const LongestWait = 8760 * time.Hour

// Times returns n waits of d, or LongestWait if that is less, so that sums of them cannot overflow.
func Times(n int, d time.Duration) time.Duration {
	return time.Duration(min(float64(n)*float64(d), float64(LongestWait)))
}

// Batch is what the user asked for. Nothing edits it once it has its ID, so a plan and its apply diff the same batch.
type Batch struct {
	Name, ID string
	Slots    []*Slot // in the order of CompareKeys; set by SetSlots
	// An apply fails if it cannot launch up to Min members.
	Min int
	// It fails too if members are lost after its plan, and fewer than Survivors are left.
	Survivors int

	// Spec is the batch's own. What a member is to have is its slot's.
	Spec         Spec
	TargetGroups []string
	TargetPorts  map[string]int32 // by group; without an entry any port will do
	State        State            // Running, Stopped, or "" to leave members as they are

	Tags, VolumeTags Tags // with the provider's default tags
	// OwnsTags and OwnsVolumeTags mean that tags which we did not set are drift.
	OwnsTags, OwnsVolumeTags bool
	Ignore                   IgnoredTags

	Roll            Roll
	ReplaceOutdated bool
	UpdateInPlace   bool
	ResizeInPlace   Switch
	UserDataInPlace Switch
	StatusChecks    Switch
	ReadyTag        string // the key under which guests report, or ""; Ignore covers it
	ForceDestroy    bool
	MaxTerminations *int // in one update; nil is no limit

	// KeysUnknown means that Slots is empty because the keys are unknown until apply.
	KeysUnknown bool
	// AnySlot is then what is known of every key.
	AnySlot *Slot
	// StateUnknown means that instance_state is unknown until apply.
	StateUnknown bool
	// SwitchUnknown means the same of a switch that chooses between a replacement and a change in place.
	SwitchUnknown bool
	// ProtectionUnknown means the same of a protection or force_destroy.
	ProtectionUnknown bool

	byKey, byName   map[string]*Slot
	slotsTagVolumes bool
	namesVolumes    bool
	slotsSetCredits bool
	slotsSetDisks   map[string]bool // by attachment point
}

// Switch is a flag for which leaving it out is not the same as writing either value.
type Switch int

// The positions of a switch.
const (
	Unset Switch = iota
	On
	Off
)

// Roll bounds a rolling replacement, in members.
type Roll struct {
	Surge, Unavailable int
	HealthTimeout      time.Duration
	Pause              time.Duration // between waves
	// NoneUnavailable means that max_unavailable = 0 is written, and is not merely the default.
	NoneUnavailable bool
}

// Slot is what is wanted under one key.
type Slot struct {
	Key        string
	Tags       Tags // the member's own
	VolumeTags Tags // the member's own
	// DeviceTags has an entry for each block device that is written, by its name or RootDevice.
	DeviceTags map[string]Tags
	Subnets    []string // none leaves the choice to EC2
	Types      []string // in order of preference; "" is the launch template's
	Spec       *Spec
	SpecHash   string
	Trigger    string // "" if replace_triggers has no entry
	Adopt      string // instance ID
	// Attachments gives an existing volume's ID by device name. It is "" if that is unknown until apply.
	Attachments map[string]string

	// TagsKey is true if the member carries its key in a tag.
	TagsKey bool
	// Unknown is the settings that are unknown until apply. While there are any, SpecHash means nothing.
	Unknown UnknownSettings
	// TriggerUnknown means the same of Trigger or Adopt, and AdoptUnknown of Adopt alone.
	TriggerUnknown, AdoptUnknown bool
	// AttachmentsUnknown means the same of any part of Attachments.
	AttachmentsUnknown bool

	kind *LaunchKind
}

// SetSlots gives the batch its slots. A member whose tags are unique needs a tagging call
// of its own anyway, so that call also writes its key.
func (b *Batch) SetSlots(slots []*Slot) {
	b.Slots = slots
	b.byKey = make(map[string]*Slot, len(slots))
	b.byName = map[string]*Slot{}
	b.slotsSetDisks = map[string]bool{}
	alike := map[string][]*Slot{}
	for _, slot := range slots {
		b.byKey[slot.Key] = slot
		for _, name := range slot.Names() {
			b.byName[name] = slot
		}
		b.slotsTagVolumes = b.slotsTagVolumes || len(slot.volumeTagKeys()) > 0
		b.namesVolumes = b.namesVolumes || len(slot.Attachments) > 0
		b.slotsSetCredits = b.slotsSetCredits || slot.Spec.CPUCredits != ""
		b.slotsSetDisks[RootDevice] = b.slotsSetDisks[RootDevice] || slot.Spec.Root != Disk{}
		for _, disk := range slot.Spec.Disks {
			b.slotsSetDisks[attachmentPoint(disk.Device)] = true
		}
		if len(slot.Tags) > 0 && !slot.TagsKey {
			signature := slot.Tags.Signature()
			alike[signature] = append(alike[signature], slot)
		}
	}
	for _, same := range alike {
		if len(same) == 1 {
			same[0].TagsKey = true
		}
	}
}

// SetsDiskOf reports whether any slot has settings for the volume's device. It goes by all, as a member may get another key.
func (b *Batch) SetsDiskOf(v *Volume) bool {
	return b.slotsSetDisks[attachmentPoint(v.Device)] || b.slotsSetDisks[attachmentPoint(v.Mapping)]
}

// SetsCredits is SetsDiskOf for the CPU credit option.
func (b *Batch) SetsCredits() bool { return b.slotsSetCredits }

// HasUnknowns reports whether a value that can make a member outdated is unknown until apply.
func (b *Batch) HasUnknowns() bool {
	unknown := func(s *Slot) bool { return s.SpecUnknown() || s.TriggerUnknown }
	return b.KeysUnknown || b.SwitchUnknown || slices.ContainsFunc(b.Slots, unknown)
}

// Slot returns nil for a key that is not wanted.
func (b *Batch) Slot(key string) *Slot { return b.byKey[key] }

// SpecUnknown reports whether the spec, types or subnets are unknown until apply.
func (s *Slot) SpecUnknown() bool { return len(s.Unknown) > 0 }

// Revision is the same for as long as a roll would give the slot's member the same launch settings and type.
func (s *Slot) Revision() string { return s.SpecHash + " " + s.Types[0] }

// AllowsType reports whether a member of the slot may have the instance type.
func (s *Slot) AllowsType(name string) bool {
	return slices.Contains(s.Types, name) || slices.Contains(s.Types, "") && !s.Unknown.Has(InstanceType.Name)
}

// AllowsSubnet reports whether a member of the slot may be in the subnet.
func (s *Slot) AllowsSubnet(id string) bool {
	return slices.Contains(s.Subnets, id) || len(s.Subnets) == 0 && !s.Unknown.Has(Subnet.Name)
}

// Serves reports whether the instance runs, and is healthy in the target group on the wanted port.
func (b *Batch) Serves(i *Instance, group string) bool {
	serves := func(t Target) bool { return t.Group == group && t.Health.Serves() && b.Wants(t) }
	return i.State == Running && slices.ContainsFunc(i.Targets, serves)
}

// Wants reports whether the registration is one that the batch asks for.
func (b *Batch) Wants(t Target) bool {
	return slices.Contains(b.TargetGroups, t.Group) && cmp.Or(b.TargetPorts[t.Group], t.GroupPort, t.Port) == t.Port
}

// CompareKeys is the natural order, in which "web-9" comes before "web-10".
func CompareKeys(a, b string) int {
	restA := a
	restB := b
	for restA != "" && restB != "" {
		// Compare a whole number if both go on with one, and otherwise one byte.
		lenA := leadingDigits(restA)
		lenB := leadingDigits(restB)
		if lenA == 0 || lenB == 0 {
			lenA = 1
			lenB = 1
		}
		if order := compareNumbers(restA[:lenA], restB[:lenB]); order != 0 {
			return order
		}
		restA = restA[lenA:]
		restB = restB[lenB:]
	}
	// Of keys that differ only in leading zeros, such as "01" and "1", the text decides.
	return cmp.Or(cmp.Compare(len(restA), len(restB)), strings.Compare(a, b))
}

// compareNumbers orders two runs of digits, of any length, by value. It orders single bytes as text.
func compareNumbers(a, b string) int {
	width := max(len(a), len(b))
	return strings.Compare(strings.Repeat("0", width-len(a))+a, strings.Repeat("0", width-len(b))+b)
}

func leadingDigits(s string) (n int) {
	for n < len(s) && '0' <= s[n] && s[n] <= '9' {
		n++
	}
	return n
}

// Work measures changes in the units that AWS rations.
type Work struct {
	Launches, LaunchCalls, Terminations int
	Stops, Starts                       int
	Reads                               int // of one instance's attribute each
	Calls                               map[*Action]int
	Waves                               int
	// WaveTime is what the waves take, with the pauses between them.
	WaveTime time.Duration
}

// KeysOf returns the slots' keys.
func KeysOf(slots []*Slot) []string {
	return Map(slots, func(slot *Slot) string { return slot.Key })
}
