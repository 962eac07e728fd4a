// Package plan holds the domain types and decides what to do: from a wanted Batch and a
// Record of what exists it derives the next steps. It does no I/O and reads no clock.
package plan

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
	Slots    []*Slot // in the order of CompareKeys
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
}

// Roll bounds a rolling replacement, in members.
type Roll struct {
	Surge, Unavailable int
	HealthTimeout      time.Duration
}

// Slot is the place of one member.
type Slot struct {
	Key      string
	Tags     Tags     // the member's own
	Subnets  []string // none leaves the choice to EC2
	Types    []string // in order of preference; "" is the launch template's
	UserData []byte
	SpecHash string
	Trigger  string // "" if replace_triggers has no entry
	Adopt    string // instance ID

	// Unsure marks a slot that depends on a value which is unknown until apply.
	Unsure bool
}

// Reason is why a member is replaced. It completes "replaced because".
type Reason string

// The reasons, in the order in which they are reported.
const (
	SpecChanged    Reason = "the launch spec changed"
	TypeDropped    Reason = "the instance type is no longer listed"
	SubnetDropped  Reason = "the subnet is no longer listed"
	TriggerChanged Reason = "replace_triggers changed"
	Displaced      Reason = "adopt_instance_ids names another instance"
	HalfReplaced   Reason = "an earlier apply began to replace them"
	MayChange      Reason = "a value is unknown until apply; if it turns out unchanged they are kept"
)

// Reasons lists every Reason.
func Reasons() []Reason {
	return []Reason{SpecChanged, TypeDropped, SubnetDropped, TriggerChanged, Displaced, HalfReplaced, MayChange}
}

// misfit says why launching for the slot could not have produced the instance, or "".
func (s *Slot) misfit(i *Instance) Reason {
	switch {
	case s.Unsure:
		return MayChange
	case i.Spec != s.SpecHash:
		return SpecChanged
	case !s.allowsType(i.Type):
		return TypeDropped
	case !s.allowsSubnet(i.Subnet):
		return SubnetDropped
	}
	return ""
}

func (s *Slot) allowsType(name string) bool {
	return slices.Contains(s.Types, name) || slices.Contains(s.Types, "")
}

func (s *Slot) allowsSubnet(id string) bool {
	return len(s.Subnets) == 0 || slices.Contains(s.Subnets, id)
}

// SpecHashes is the set of launch specs that the batch's slots call for.
func (b *Batch) SpecHashes() map[string]bool {
	hashes := map[string]bool{}
	for _, slot := range b.Slots {
		if !slot.Unsure {
			hashes[slot.SpecHash] = true
		}
	}
	return hashes
}

// CompareKeys orders keys by length first, so that "9" comes before "10".
func CompareKeys(a, b string) int {
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}
