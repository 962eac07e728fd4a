// Package diff turns the desired batch and the record into an outcome for each member, and into the next
// step towards those. It edits neither, does no I/O and reads no clock, so a plan and its apply come to the same result.
package diff

import (
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Changes is everything in which the record differs from the batch, as far as the permit reaches.
// It describes the record as it is once AssignIn has been called.
type Changes struct {
	// Outcomes has the keys in their order, and then the instances without one.
	Outcomes
	Step

	*settings
	assignments []assignment
	adopted     map[string]string // the record's new Adopted
	rehash      []*Outcome        // have their slot's spec, under another hash
	atRest      []*fleet.Member   // needed nothing
}

// Step is what can be done now, and what has to be waited for.
type Step struct {
	Launch []*fleet.Slot
	Edits  []fleet.Edit
	// Begun counts the members whose turn in the roll has come, and Waiting those whose turn has not.
	Begun, Waiting int

	// Await is the members whose state or ownership has yet to settle.
	Await []*fleet.Member
	// Unready is those that have health_timeout to become ready, and Failed those that no longer can.
	Unready, Failed []*fleet.Member
	// Sick is the members that the roll has not touched, and that use up max_unavailable.
	Sick []*fleet.Member
}

// Round is what a running operation knows besides the record. The zero value begins no roll.
type Round struct {
	// Roll lets replacements and restarts begin.
	Roll bool
	// Stopped means that the change is in doubt. Not even a member whose turn has come gets it, or makes way for it.
	Stopped bool
	// HoldBack is how many members at the end of the line must wait all the same, for a later wave.
	HoldBack int
	// Launching is the keys for which a launch is under way.
	Launching map[string]bool
	// NoRoom, if set, is true of a slot for which there is no capacity or quota at present.
	NoRoom func(*fleet.Slot) bool
	// Refused, if set, is true of a slot whose launch EC2 refuses.
	Refused func(*fleet.Slot) bool
	// Memo, if set, lets the rounds of one operation share their comparisons.
	Memo Memo
}

// Plan returns all that an apply is to do.
func Plan(b *fleet.Batch, r *fleet.Record) *Changes {
	c := Next(b, r, Everything(), Round{})
	c.noteDisruptions()
	return c
}

// Next is Plan within a permit. Each round of an apply calls it, with the permit that its plan gave.
func Next(b *fleet.Batch, r *fleet.Record, permit Permit, round Round) *Changes {
	a := assign(b, r, permit, round.Memo)
	c := &Changes{settings: a.settings, assignments: a.assignments, adopted: a.adopted}
	repair := newRepairer(permit, c)

	for _, o := range a.leaving {
		repair.dismiss(o, a.members[o.Member.Key()])
	}
	turns := make([]turn, len(b.Slots))
	outcomes := make([]Outcome, len(b.Slots)) // one allocation for all
	c.Outcomes = make(Outcomes, len(b.Slots), len(b.Slots)+len(a.leaving))
	for n, slot := range b.Slots {
		outcomes[n] = a.outcome(slot)
		o := &outcomes[n]
		c.Outcomes[n] = o
		turns[n] = turn{Outcome: o, restarts: o.Fate == Restarted && !o.cannotRestart() && !round.Stopped}
		adoptee := a.byID[slot.Adopt]
		if o.Adopting && adoptee != o.Member && adoptee != o.Successor {
			repair.claimAdopted(slot, adoptee)
		}
	}
	c.Outcomes = append(c.Outcomes, a.leaving...)

	c.fillEmptyKeys(permit, a.vacating())
	repair.holders = c.volumeHolders(permit)
	c.roll(round, turns, repair.holders, a.extra())
	for _, t := range turns {
		repair.visit(t)
	}
	return c
}

// outcome says what becomes of the slot's key.
func (a *assigner) outcome(slot *fleet.Slot) Outcome {
	m := a.members[slot.Key]
	o := Outcome{Key: slot.Key, Slot: slot, Member: m, Successor: a.successors[slot.Key], Adopting: a.adopting(slot)}
	if m == nil {
		if a.permit.MayFill(slot.Key) && !o.Adopting {
			o.Fate = Launched
		}
		return o
	}

	o.Differences = a.Differences(slot, m)
	o.Reason = a.outdated(slot, m)
	o.Guessed = a.guessed[m]
	switch {
	case o.Reason != none && a.permit.MayFill(slot.Key) && a.permit.MayTerminate(m):
		o.Fate = Replaced
	case o.Reason == none && o.Needs(Restart) && a.permit.mayHaveStopped(slot.Key, m):
		o.Fate = Restarted
	default:
		o.Fate = Kept
	}
	o.Swaps = o.Stays() && a.swaps(slot, m)
	o.Recovered = o.Stays() && (m.Role() != fleet.Current || m.Key() != slot.Key)
	return o
}

// fillEmptyKeys asks for the launches that wait for no roll. If there is not room
// for all, a key that has just lost its member goes before one that had none.
func (c *Changes) fillEmptyKeys(permit Permit, vacating map[string]bool) {
	empty := c.Where(func(o *Outcome) bool { return o.Fate == Launched && !vacating[o.Key] })
	var later []*fleet.Slot
	for _, o := range empty {
		if permit.Replaces(o.Key) {
			c.Launch = append(c.Launch, o.Slot)
		} else {
			later = append(later, o.Slot)
		}
	}
	c.Launch = append(c.Launch, later...)
}

// Edited returns the member of each edit with one of the actions.
func (c *Changes) Edited(actions ...*fleet.Action) (members []*fleet.Member) {
	for _, e := range c.Edits {
		if slices.Contains(actions, e.Action) {
			members = append(members, e.Member)
		}
	}
	return members
}

// InLine returns the members that stay, and wait for their turn to be restarted or to swap a volume.
func (c *Changes) InLine() Outcomes {
	return c.Where(func(o *Outcome) bool { return o.Fate == Restarted && stopNeedsTurn(c.batch, o.Member) || o.Swaps })
}

// Rolls reports whether members are to be replaced, restarted or given other volumes, or are in the middle of that.
func (c *Changes) Rolls() bool {
	return c.record.Rolling || c.Any(func(o *Outcome) bool { return o.AwaitsTurn() || o.Stays() && o.Member.MidResize() })
}

// RollGoesByChecks reports whether a roll of the members waits for status checks, as far as a plan can tell.
func (c *Changes) RollGoesByChecks() bool {
	inRoll := (&fleet.Record{Rolling: true}).Readiness(c.batch)
	return c.Any(func(o *Outcome) bool { return o.AwaitsTurn() && inRoll.GoesByChecks(o.Member) })
}

// Rehashes reports whether AssignIn gives a member another spec hash. The diff must then be taken again.
func (c *Changes) Rehashes() bool { return len(c.rehash) > 0 }

// Empty reports whether there is nothing to do.
func (c *Changes) Empty() bool {
	acts := func(o *Outcome) bool {
		return o.GetsInstance() || o.Terminates() || o.SwitchesPower() || o.Swaps || o.Unfinished
	}
	return len(c.Edits) == 0 && !c.Rehashes() && !c.Any(acts)
}

// AssignIn writes the members' keys and spec hashes in the record, which a diff itself never edits.
func (c *Changes) AssignIn(r *fleet.Record) {
	for _, a := range c.assignments {
		a.carryOut()
	}
	for _, o := range c.rehash {
		o.Member.SpecHash = o.Slot.SpecHash
		o.Member.Given = nil
	}
	r.Adopted = c.adopted
	r.KeysGuessed = false
	r.UnfinishedGuessed = false
}

// FillEmptyKeysIn carries out only the assignments that take a key from nobody.
func (c *Changes) FillEmptyKeysIn(r *fleet.Record) {
	holders := r.Holders()
	for _, a := range c.assignments {
		if a.role == fleet.Current && holders[a.key] == nil {
			a.carryOut()
		}
	}
}

// NoteAtRest lets the next rounds of the same operation pass over the members that needed nothing.
func (c *Changes) NoteAtRest() {
	for _, m := range c.atRest {
		m.AtRest = true
	}
}
