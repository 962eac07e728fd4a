package diff

import (
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Outcome is what becomes of one key, or of one instance that has none.
type Outcome struct {
	Key  string      // "" for an instance that never had one
	Slot *fleet.Slot // nil unless the batch wants the key
	// Member is nil for an empty key. Successor, once one is launched, takes the key when Member is gone.
	Member, Successor *fleet.Member

	Fate Fate
	// Reason is why the member goes, or would if the permit allowed that.
	Reason      Reason
	Differences []Difference
	Power       Power

	// Swaps means that the member gives up a named volume for another, or to another key, as the roll reaches it.
	Swaps bool
	// Adopting means that the key waits for the instance that adopt_instance_ids names.
	Adopting bool
	// Recovered means that the member runs already, and only now gets the key.
	Recovered bool
	// Guessed means that nothing ties the imported member to this key rather than another.
	Guessed bool
	// Unfinished means that the member was launched or started, and has yet to be seen ready.
	Unfinished bool

	// Only a plan fills these in.
	Disruptions
}

// Fate is the main thing that happens to a key or an instance.
type Fate int

// The fates.
const (
	Empty     Fate = iota // the key has no member, and nothing is launched for it
	Launched              // the key has no member, and gets a new one
	Kept                  // the member stays
	Restarted             // the member is stopped, changed and started, as the roll reaches it
	Replaced              // the member is terminated as the roll reaches it, and another gets its key
	Removed               // the instance is terminated at once, or is shutting down already
	Idle                  // no key needs the instance, and the permit does not let it go
	GivenBack             // the instance is borrowed, and no key names it any more
)

// Reason is why an instance is terminated.
type Reason int

// The reasons, in the order in which they are reported.
const (
	none Reason = iota
	SpecChanged
	TypeDropped
	SubnetDropped
	TriggerChanged
	Displaced // by an adoption
	Unknown   // a value is unknown until apply
	KeyRemoved
	Surplus
)

func (r Reason) isOfSetting() bool { return r == SpecChanged || r == TypeDropped || r == SubnetDropped }

// Power is a stop or a start that is no part of a restart.
type Power int

// A member is stopped for instance_state. It is started for that too, or after a restart that was cut short.
const (
	Unswitched Power = iota
	Stopped
	Started
)

// Stays reports whether the member keeps its key.
func (o *Outcome) Stays() bool { return o.Fate == Kept || o.Fate == Restarted }

// HoldsKey reports whether a member has the key for now, whether it stays or not.
func (o *Outcome) HoldsKey() bool { return o.Stays() || o.Fate == Replaced }

// Terminates reports whether a live instance is terminated.
func (o *Outcome) Terminates() bool {
	return o.Fate == Replaced || o.Fate == Removed && o.Member.Live()
}

// SuccessorComesFirst reports whether the member can go on serving until the one that replaces it is ready.
// It cannot if its slot names an address, an interface or a volume.
func (o *Outcome) SuccessorComesFirst() bool { return o.Fate == Replaced && !o.Slot.Pinned() }

// GoesFirst reports whether the member is replaced, and has to be terminated before another can come.
func (o *Outcome) GoesFirst() bool { return o.Fate == Replaced && !o.SuccessorComesFirst() }

// AwaitsTurn reports whether the roll has yet to replace or restart the member, or to swap a volume of it.
func (o *Outcome) AwaitsTurn() bool { return o.Fate == Replaced || o.Fate == Restarted || o.Swaps }

// Launches reports whether an instance has yet to be launched for the key.
func (o *Outcome) Launches() bool {
	if o.Fate == Replaced {
		return o.Successor == nil && o.Reason != Displaced
	}
	return o.Fate == Launched
}

// GetsInstance reports whether the key may end with another instance than state shows.
func (o *Outcome) GetsInstance() bool {
	return o.Fate == Launched || o.Fate == Replaced || o.Adopting || o.Recovered
}

// SwitchesPower reports whether the member is stopped or started.
func (o *Outcome) SwitchesPower() bool { return o.Fate == Restarted || o.Power != Unswitched }

// Needs reports whether any of the member's differences has the remedy.
func (o *Outcome) Needs(remedy Remedy) bool { return anyHas(o.Differences, remedy) }

// GetsType reports whether the member stays, and gets another instance type that is known.
func (o *Outcome) GetsType() bool {
	return o.Fate == Restarted && o.restartsFor(fleet.Retype) && !o.Slot.Unknown.Has(fleet.InstanceType.Name)
}

// Outdated reports whether the member lacks an edit that is meant for it.
func (o *Outcome) Outdated() bool {
	lacksEdit := func(d Difference) bool { return d.Edited && !d.Remedy.leavesAsIs() }
	return o.Fate == Replaced || o.Stays() && slices.ContainsFunc(o.Differences, lacksEdit)
}

// Unread reports whether the member's fate depends on a setting that has not been read.
func (o *Outcome) Unread() bool { return o.Stays() && o.Needs(Read) }

// Outcomes is a list of them.
type Outcomes []*Outcome

// Where returns those that pass the test.
func (all Outcomes) Where(test func(*Outcome) bool) (some Outcomes) {
	for _, o := range all {
		if test(o) {
			some = append(some, o)
		}
	}
	return some
}

// With returns those that have one of the fates.
func (all Outcomes) With(fates ...Fate) Outcomes {
	return all.Where(func(o *Outcome) bool { return slices.Contains(fates, o.Fate) })
}

// Any reports whether one of them passes the test.
func (all Outcomes) Any(test func(*Outcome) bool) bool { return slices.ContainsFunc(all, test) }

// Count returns how many have one of the fates.
func (all Outcomes) Count(fates ...Fate) (n int) {
	for _, o := range all {
		if slices.Contains(fates, o.Fate) {
			n++
		}
	}
	return n
}

// Adopting returns the keys that wait for an instance to adopt.
func (all Outcomes) Adopting() Outcomes {
	return all.Where(func(o *Outcome) bool { return o.Adopting })
}

// Slots returns the slot of each.
func (all Outcomes) Slots() []*fleet.Slot {
	return fleet.Map(all, func(o *Outcome) *fleet.Slot { return o.Slot })
}

// Members returns the member of each.
func (all Outcomes) Members() []*fleet.Member {
	return fleet.Map(all, func(o *Outcome) *fleet.Member { return o.Member })
}
