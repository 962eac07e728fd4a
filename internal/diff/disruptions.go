package diff

import (
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Chance is whether something happens, as far as a plan can tell.
type Chance int

// The chances, from the least to the greatest.
const (
	No  Chance = iota
	May        // it depends on values that are unknown until apply
	Will
)

// Disruptions is what an apply takes from a live instance.
type Disruptions struct {
	Terminate, Stop, Detach Chance
	// TerminateSuccessor is for one that an interrupted apply has left.
	TerminateSuccessor Chance
}

// AtRisk returns the instances that the apply will or may terminate.
func (all Outcomes) AtRisk() (members []*fleet.Member) {
	for _, o := range all {
		if o.Terminate != No {
			members = append(members, o.Member)
		}
		if o.TerminateSuccessor != No {
			members = append(members, o.Successor)
		}
	}
	return members
}

// noteDisruptions fills in those of each outcome.
func (c *Changes) noteDisruptions() {
	// Which spare fits where depends on every slot.
	sparesUnsure := c.batch.HasUnknowns()
	// A member whose key is gone may turn out to have what a new key names.
	renamesUnsure := c.Any(func(o *Outcome) bool { return o.Fate == Launched && o.Slot.NamesUnknown() })
	for _, o := range c.Outcomes {
		if o.Member == nil || !o.Member.Live() {
			continue
		}
		o.Terminate = c.chanceOfTermination(o, sparesUnsure)
		if o.Reason == KeyRemoved && renamesUnsure {
			o.Disruptions = Disruptions{Terminate: May, Stop: May, Detach: May}
			continue
		}
		if o.Successor != nil && sparesUnsure {
			o.TerminateSuccessor = May
		}
		if o.Terminate == Will || o.Fate == GivenBack {
			continue
		}
		// If the member may be terminated instead, a stop or a detach is not certain either.
		most := Will
		if o.Terminate == May {
			most = May
		}
		o.Stop = min(c.chanceOfStop(o), most)
		o.Detach = min(c.chanceOfDetach(o), most)
	}
}

func (c *Changes) chanceOfTermination(o *Outcome, sparesUnsure bool) Chance {
	b := c.batch
	keyUnsure := sparesUnsure && (o.Member.Role() == fleet.Spare || c.record.KeysGuessed)
	switch {
	case o.Fate == GivenBack || o.Member.Borrowed:
		return No
	case b.KeysUnknown, keyUnsure, c.readMayReplace(o):
		return May
	case !o.Terminates():
		return No
	case o.Reason == Unknown, o.Reason.isOfSetting() && b.SwitchUnknown:
		return May
	}
	return Will
}

// readMayReplace is false where every setting that has yet to be read would at most be changed in place.
func (c *Changes) readMayReplace(o *Outcome) bool {
	mayCostMore := func(d Difference) bool { return d.Remedy == Read && c.remedyOfEdit(o.Slot, o.Member, d) != Update }
	return o.Unread() && slices.ContainsFunc(o.Differences, mayCostMore)
}

func (c *Changes) chanceOfStop(o *Outcome) Chance {
	b := c.batch
	m := o.Member
	differences := o.Differences
	if b.KeysUnknown {
		differences = c.Differences(b.AnySlot, m)
	}
	surely := func(d Difference) bool { return d.Remedy == Restart && !d.Unknown }
	possibly := func(d Difference) bool {
		refused := d.Remedy == Refuse && !d.Unknown
		return d.Way == fleet.ByRestart && (!d.Remedy.leavesAsIs() && !refused || b.SwitchUnknown)
	}
	switch {
	case m.Off() || m.Spot && o.Power != Stopped:
		return No
	case o.Power == Stopped:
		return Will
	case o.Fate == Restarted && slices.ContainsFunc(differences, surely):
		return Will
	case b.StateUnknown, b.State == fleet.Stopped, slices.ContainsFunc(differences, possibly):
		return May
	}
	return No
}

func (c *Changes) chanceOfDetach(o *Outcome) Chance {
	slot := o.Slot
	if c.batch.KeysUnknown {
		slot = c.batch.AnySlot
	}
	switch {
	case slot == nil || len(c.misplacedVolumes(slot, o.Member)) == 0:
		return No
	case slot.AttachmentsUnknown:
		return May
	}
	return Will
}

// AdopteesToStop returns the slots that may adopt an instance which instance_state then stops.
// The plan does not rely on a lookup of the instances to adopt.
func (c *Changes) AdopteesToStop() []*fleet.Slot {
	b := c.batch
	switch {
	case b.State != fleet.Stopped && !b.StateUnknown:
		return nil
	case b.KeysUnknown && b.AnySlot.AdoptUnknown:
		return []*fleet.Slot{b.AnySlot}
	}
	return c.Where(func(o *Outcome) bool { return o.Adopting || o.Slot != nil && o.Slot.AdoptUnknown }).Slots()
}

// Tally is how many members an apply surely does something to, and to how many more it may.
type Tally struct{ Will, May int }

func (t *Tally) add(chance Chance) {
	switch chance {
	case Will:
		t.Will++
	case May:
		t.May++
	}
}

// Tallies counts the instances that are terminated, are stopped, lose their instance store, and have a volume detached.
type Tallies struct{ Terminate, Stop, Erase, Detach Tally }

// Tallies needs changes that come from Plan.
func (c *Changes) Tallies() (all Tallies) {
	for _, o := range c.Outcomes {
		all.Terminate.add(o.Terminate)
		all.Terminate.add(o.TerminateSuccessor)
		all.Stop.add(o.Stop)
		all.Erase.add(c.Erase(o))
		all.Detach.add(o.Detach)
	}
	for range c.AdopteesToStop() {
		all.Stop.add(May)
		all.Erase.add(May)
	}
	return all
}

// Erase is whether a stop takes the member's instance store. A type that has not been read may have some.
func (c *Changes) Erase(o *Outcome) Chance {
	if o.Stop == No {
		return No
	}
	switch has, read := c.record.InstanceStore[o.Member.Type]; {
	case !read:
		return May
	case has:
		return o.Stop
	}
	return No
}

// ErasedByEdits counts the members that lose their instance store to an edit, with at least that chance.
// A user who writes instance_state = "stopped" has asked for the stop.
func (c *Changes) ErasedByEdits(least Chance) int {
	if c.batch.State == fleet.Stopped {
		return 0
	}
	return len(c.Where(func(o *Outcome) bool { return c.Erase(o) >= least }))
}
