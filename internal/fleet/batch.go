// Package fleet holds the nouns and their rules: the desired Batch, the Instance that EC2
// shows, the Member that we make of it, and who owns it. It does no I/O and reads no clock.
package fleet

import (
	"cmp"
	"fmt"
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

// Batch is what the user asked for.
type Batch struct {
	Name, ID string
	Slots    []*Slot // in the order of CompareKeys; set by SetSlots
	// An apply fails if it cannot launch up to Min members, or if fewer than Survivors are left by losses since its plan.
	Min, Survivors int

	Spec         Spec
	TargetGroups []string
	TargetPorts  map[string]int32 // by group; without an entry any port will do
	State        State            // Running, Stopped, or "" to leave members as they are

	Tags, VolumeTags Tags            // with the provider's default tags
	DeviceTags       map[string]Tags // by device name, or RootDevice
	// OwnsTags and OwnsVolumeTags mean that tags which we did not set are drift.
	OwnsTags, OwnsVolumeTags bool
	Ignore                   IgnoredTags

	Roll            Roll
	ReplaceOutdated bool
	UpdateInPlace   bool
	ResizeInPlace   Switch
	UserDataInPlace Switch
	StatusChecks    Switch
	ForceDestroy    bool
	MaxTerminations *int // in one update; nil is no limit

	// KeysUnknown means that Slots is empty because the keys are unknown until apply.
	KeysUnknown bool
	// AnySlot is then what is known of every key.
	AnySlot *Slot
	// Whether these are unknown until apply: instance_state, a switch that chooses between
	// a replacement and a gentler way, and a protection or force_destroy.
	StateUnknown, SwitchUnknown, ProtectionUnknown bool

	byKey, byName    map[string]*Slot
	memberVolumeTags bool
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
	Tags       Tags     // the member's own
	VolumeTags Tags     // the member's own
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

// LaunchKind is equal for launches that EC2 would refuse for the same reason.
// User data is no part of it, as validation has checked that.
type LaunchKind struct {
	// Shared is all but what no other member can have, which is in Unique.
	Shared, Unique string
}

// LaunchKind returns that of a launch for the slot.
func (s *Slot) LaunchKind() LaunchKind {
	if s.kind != nil {
		return *s.kind
	}
	s.kind = &LaunchKind{Shared: fmt.Sprint(s.Subnets, s.Types)}
	for _, row := range MemberRows() {
		switch {
		case row.Unique:
			s.kind.Unique += row.Get(s.Spec)
		case row.Name != UserDataSetting:
			s.kind.Shared += " " + row.Get(s.Spec)
		}
	}
	return *s.kind
}

// SetSlots gives the batch its slots. A member whose tags are unique needs a tagging call
// of its own anyway, so that call also writes its key.
func (b *Batch) SetSlots(slots []*Slot) {
	b.Slots, b.byKey, b.byName = slots, make(map[string]*Slot, len(slots)), map[string]*Slot{}
	alike := map[string][]*Slot{}
	for _, slot := range slots {
		b.byKey[slot.Key] = slot
		for _, name := range slot.Names() {
			b.byName[name] = slot
		}
		b.memberVolumeTags = b.memberVolumeTags || len(slot.VolumeTags) > 0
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

// HasUnknowns reports whether a value that can make a member outdated is unknown until apply.
func (b *Batch) HasUnknowns() bool {
	unknown := func(s *Slot) bool { return s.SpecUnknown() || s.TriggerUnknown }
	return b.KeysUnknown || b.SwitchUnknown || slices.ContainsFunc(b.Slots, unknown)
}

// Slot returns nil for a key that is not wanted.
func (b *Batch) Slot(key string) *Slot { return b.byKey[key] }

// SpecUnknown reports whether the spec, types or subnets are unknown until apply.
func (s *Slot) SpecUnknown() bool { return len(s.Unknown) > 0 }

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
	return i.State == Running && slices.ContainsFunc(i.Targets, func(t Target) bool { return b.Wants(t) && t.Group == group && t.Health == Serving })
}

// Wants reports whether the registration is one that the batch asks for.
func (b *Batch) Wants(t Target) bool {
	return slices.Contains(b.TargetGroups, t.Group) && cmp.Or(b.TargetPorts[t.Group], t.Port) == t.Port
}

// CompareKeys is the natural order, in which "web-9" comes before "web-10".
func CompareKeys(a, b string) int {
	for x, y := a, b; x != "" && y != ""; {
		m, n := leadingDigits(x), leadingDigits(y)
		if m == 0 || n == 0 {
			m, n = 1, 1
		}
		left, right := strings.TrimLeft(x[:m-1], "0")+x[m-1:m], strings.TrimLeft(y[:n-1], "0")+y[n-1:n]
		if order := cmp.Or(cmp.Compare(len(left), len(right)), strings.Compare(left, right)); order != 0 {
			return order
		}
		if x, y = x[m:], y[n:]; (x == "") != (y == "") {
			return cmp.Compare(len(x), len(y))
		}
	}
	return strings.Compare(a, b)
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
