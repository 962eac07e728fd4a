// Package diff turns the desired batch and the record into changes. It edits neither, does
// no I/O and reads no clock, so a plan and its apply come to the same result.
package diff

import (
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Reason is why an instance is terminated.
type Reason int

// The reasons, in the order in which they are reported. Those up to Unknown are for replacing a member.
const (
	none Reason = iota
	SpecChanged
	TypeDropped
	SubnetDropped
	TriggerChanged
	Displaced    // by an adoption
	HalfReplaced // by an earlier apply
	Unknown      // a value is unknown until apply
	KeyRemoved
	Surplus
)

// Changes is everything in which the record differs from the batch, as far as the permit reaches.
// The other fields describe the record as it is once Assign has been carried out.
type Changes struct {
	Assign  []Assignment
	Adopted map[string]string // the record's new Adopted

	Adopt   []*fleet.Slot // wait for the instance that they name
	Recover []string      // keys that go to an instance which runs already
	Launch  []*fleet.Slot // have no member
	Replace []Replacement // go in waves: see NextWave
	Remove  []Termination // go at once
	Keep    []Kept

	// Of the members that stay:
	Respec []Kept // have their slot's spec, under another hash
	Grow   []Kept // get larger volumes
	Resize []Kept // get a new type; those that run go in waves
	Park   []Kept // are stopped for instance_state
	Wake   []Kept // are started for it, or after a resize that was cut short

	// Edits are the writes that can be made now, other than launches.
	Edits []fleet.Edit

	// Await is the members whose state or ownership has yet to settle.
	Await []*fleet.Member
	// Idle is the live instances that no key needs, and that the permit does not let go.
	Idle []*fleet.Member
	// Unready is the members whose status checks, or whose health on a new port, the operation waits for.
	Unready []*fleet.Member

	specs *specs
}

// Assignment is a new role, key or trigger for a member.
type Assignment struct {
	Member       *fleet.Member
	Role         fleet.Role
	Key, Trigger string
}

// Termination is an instance that is to go. It may be shutting down already.
type Termination struct {
	Member *fleet.Member
	Key    string // "" for Surplus
	Reason Reason
}

// Replacement is an outdated member.
type Replacement struct {
	Termination
	Slot      *fleet.Slot
	Successor *fleet.Member // nil until one is launched; takes the key once it is ready
}

// Kept is a member that stays.
type Kept struct {
	Slot   *fleet.Slot
	Member *fleet.Member
}

// Compute is the one diff. A plan calls it with Everything, and each round of the apply with
// the permit that the plan's changes give.
func Compute(b *fleet.Batch, r *fleet.Record, permit Permit) Changes {
	a := assign(b, r, permit)
	c := Changes{Assign: a.assignments, Adopted: a.adopted, specs: a.specs}
	repair := newRepairer(b, r, permit, &c)

	for _, t := range a.leaving {
		switch m := t.Member; {
		case permit.MayTerminate(m):
			c.Remove = append(c.Remove, t)
			repair.retire(m)
		case m.Live() && a.members[t.Key] != m:
			c.Idle = append(c.Idle, m)
			repair.putBack(m)
			if r.Unfinished && len(b.Slots) > 0 {
				repair.claim(m) // so that it can stand in for one of our launches: see assign
			}
		}
	}
	for _, slot := range b.Slots {
		member, successor := a.members[slot.Key], a.successors[slot.Key]
		if a.adopting(slot) {
			c.Adopt = append(c.Adopt, slot)
			repair.claimAdopted(slot, a.byID[slot.Adopt])
		}
		if member == nil {
			if permit.MayFill(slot.Key) && !a.adopting(slot) {
				c.Launch = append(c.Launch, slot)
			}
			continue
		}
		if reason := a.toReplace(slot, member); reason != none {
			c.Replace = append(c.Replace, Replacement{Termination{member, slot.Key, reason}, slot, successor})
			repair.maintain(slot, member, false)
		} else {
			c.Keep = append(c.Keep, Kept{slot, member})
			if member != a.holders[slot.Key] {
				c.Recover = append(c.Recover, slot.Key)
			}
			repair.maintain(slot, member, true)
		}
		if successor != nil {
			repair.maintain(slot, successor, true)
		}
	}
	return c
}

// Terminations returns the live instances that the changes end.
func (c *Changes) Terminations() []Termination {
	all := slices.DeleteFunc(slices.Clone(c.Remove), func(t Termination) bool { return !t.Member.Live() })
	for _, r := range c.Replace {
		all = append(all, r.Termination)
	}
	return all
}

// OpenKeys returns the keys whose instance may change. All others keep theirs.
func (c *Changes) OpenKeys() map[string]bool {
	open := map[string]bool{}
	for _, slot := range slices.Concat(c.Adopt, c.Launch) {
		open[slot.Key] = true
	}
	for _, key := range c.Recover {
		open[key] = true
	}
	for _, r := range c.Replace {
		open[r.Key] = true
	}
	return open
}

// PowerKeys returns the keys whose member may be stopped or started.
func (c *Changes) PowerKeys() map[string]bool {
	keys := map[string]bool{}
	for _, k := range slices.Concat(c.Resize, c.Park, c.Wake) {
		keys[k.Slot.Key] = true
	}
	return keys
}

// Edited returns the member of each edit with one of the actions.
func (c *Changes) Edited(actions ...fleet.Action) (members []*fleet.Member) {
	for _, e := range c.Edits {
		if slices.Contains(actions, e.Action) {
			members = append(members, e.Member)
		}
	}
	return members
}

// Empty reports whether there is nothing to do.
func (c *Changes) Empty() bool {
	return len(c.OpenKeys())+len(c.PowerKeys())+len(c.Terminations())+len(c.Respec)+len(c.Grow)+len(c.Edits) == 0
}

// AssignIn carries out the assignments. It is the caller's edit of its own record.
func (c *Changes) AssignIn(r *fleet.Record) {
	for _, a := range c.Assign {
		a.carryOut()
	}
	for _, k := range c.Respec {
		k.Member.SpecHash = k.Slot.SpecHash
	}
	if r.Imported {
		// What is left of the specs that were read is spelt as the slots are, so that it differs where it did.
		for _, k := range c.Grow {
			r.Specs[k.Member.SpecHash] = c.specs.settingsOf(k.Slot).Before(c.Differences(k.Slot, k.Member))
		}
	}
	r.Adopted, r.Imported = c.Adopted, false
}

// FillEmptyKeysIn carries out only the assignments that take a key from nobody.
func (c *Changes) FillEmptyKeysIn(r *fleet.Record) {
	holders := r.Holders()
	for _, a := range c.Assign {
		if a.Role == fleet.Current && holders[a.Key] == nil {
			a.carryOut()
		}
	}
}

func (a Assignment) carryOut() {
	a.Member.Assign(a.Role, a.Key)
	a.Member.Trigger = a.Trigger
}
