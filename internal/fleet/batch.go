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

// Batch is what the user asked for.
type Batch struct {
	Name, ID string
	Slots    []*Slot // in the order of CompareKeys; set by SetSlots
	Min      int     // fewer members than this is an error

	Spec           Spec
	SecurityGroups []string // sorted; none means that they are not managed
	TargetGroups   []string

	Tags, VolumeTags Tags            // with the provider's default tags
	DeviceTags       map[string]Tags // by device name, or RootDevice
	OwnsVolumeTags   bool            // tags on volumes that we did not set are drift
	Ignore           IgnoredTags

	Roll            Roll
	ReplaceOutdated bool
	ForceDestroy    bool

	// KeysUnknown means that Slots is empty because the keys are unknown until apply.
	KeysUnknown bool

	byKey map[string]*Slot
}

// Roll bounds a rolling replacement, in members.
type Roll struct {
	Surge, Unavailable int
	HealthTimeout      time.Duration
}

// Slot is what is wanted under one key.
type Slot struct {
	Key      string
	Tags     Tags     // the member's own
	Subnets  []string // none leaves the choice to EC2
	Types    []string // in order of preference; "" is the launch template's
	Spec     *Spec
	SpecHash string
	Trigger  string // "" if replace_triggers has no entry
	Adopt    string // instance ID

	// TagsKey is true if the member carries its key in a tag.
	TagsKey bool
	// SpecUnknown means that the spec, types or subnets are unknown until apply.
	SpecUnknown bool
	// TriggerUnknown means the same of Trigger or Adopt.
	TriggerUnknown bool
}

// SetSlots gives the batch its slots. A member whose tags are unique needs a tagging call
// of its own anyway, so that call also writes its key.
func (b *Batch) SetSlots(slots []*Slot) {
	b.Slots, b.byKey = slots, make(map[string]*Slot, len(slots))
	alike := map[string][]*Slot{}
	for _, slot := range slots {
		b.byKey[slot.Key] = slot
		if len(slot.Tags) > 0 {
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

// Slot returns nil for a key that is not wanted.
func (b *Batch) Slot(key string) *Slot { return b.byKey[key] }

// AllowsType reports whether a member of the slot may have the instance type.
func (s *Slot) AllowsType(name string) bool {
	return slices.Contains(s.Types, name) || slices.Contains(s.Types, "")
}

// AllowsSubnet reports whether a member of the slot may be in the subnet.
func (s *Slot) AllowsSubnet(id string) bool {
	return len(s.Subnets) == 0 || slices.Contains(s.Subnets, id)
}

// CompareKeys orders keys by length first, so that "9" comes before "10".
func CompareKeys(a, b string) int {
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

// Work measures changes in the units that AWS rations.
type Work struct {
	Launches, LaunchCalls, Terminations int
	TagCalls, ModifyCalls               int
	Waves                               int
}
