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
	Displaced // by an adoption
	Unknown   // a value is unknown until apply
	KeyRemoved
	Surplus
)

// Changes is everything in which the record differs from the batch, as far as the permit reaches.
// The other fields describe the record as it is once Assign has been carried out.
type Changes struct {
	Assign  []Assignment
	Adopted map[string]string // the record's new Adopted

	// All that is to be done, which a plan shows.
	Adopt   []*fleet.Slot // wait for the instance that they name
	Recover []Kept        // get a key, and run already
	Launch  []*fleet.Slot // have no member
	Replace []Replacement // go as the roll reaches them
	Remove  []Termination // go at once
	Keep    []Kept
	// Dealt is the imported members that nothing ties to their key rather than another.
	Dealt []Kept
	// GiveBack is the borrowed instances that no slot names any more.
	GiveBack []*fleet.Member

	Rehash []Kept // have their slot's spec, under another hash
	Resize []Kept // get a new type or user data; those that run, as the roll reaches them
	Park   []Kept // are stopped for instance_state
	Wake   []Kept // are started for it, or after a resize that was cut short
	Finish []Kept // were launched or started, and have yet to be seen through

	// What can be done now.
	Launches []*fleet.Slot
	Edits    []fleet.Edit
	// Begun counts the members whose turn in the roll has come, and Waiting those whose turn has not.
	Begun, Waiting int

	// Await is the members whose state or ownership has yet to settle.
	Await []*fleet.Member
	// Unready is those that have health_timeout to become ready, and Failed those that no longer can.
	Unready, Failed []*fleet.Member
	// Sick is the members that the roll has not touched, and that use up max_unavailable.
	Sick []*fleet.Member
	// Idle is the live instances that no key needs, and that the permit does not let go.
	Idle []*fleet.Member

	*settings
	atRest []*fleet.Member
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
	Successor *fleet.Member // nil until one is launched; takes the key once the member is gone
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
	c := Changes{Assign: a.assignments, Adopted: a.adopted, Dealt: a.dealt, Keep: make([]Kept, 0, len(b.Slots)), settings: a.settings}
	repair := newRepairer(b, r, permit, &c)

	// A key is refilled only once its old instance is gone, or the roll would exceed its surge.
	vacating, extra := map[string]bool{}, 0
	for _, t := range a.leaving {
		switch m := t.Member; {
		case permit.MayTerminate(m) && standsInFor(b, m, a.members[m.Key()]):
			c.Unready = append(c.Unready, a.members[m.Key()])
			extra++
		case permit.MayTerminate(m):
			c.Remove = append(c.Remove, t)
			repair.retire(m)
			if t.Reason == none && a.members[t.Key] == nil {
				vacating[t.Key] = true
			} else {
				extra++
			}
		case m.Live():
			c.Idle = append(c.Idle, m)
			if repair.putBack(m); t.Reason != KeyRemoved {
				extra++
			}
			if r.Unfinished && len(b.Slots) > 0 {
				repair.claim(m) // so that it can stand in for one of our launches: see assignSpares
			}
		}
	}
	for _, m := range a.unwanted {
		if permit.Except == nil || !permit.Except(m) {
			c.GiveBack = append(c.GiveBack, m)
			repair.edit(m, m.ID, fleet.Change{Action: fleet.GiveBack, Tags: fleet.OwnTags()})
		}
	}
	places := make([]place, len(b.Slots))
	for n, slot := range b.Slots {
		places[n] = c.list(a, slot)
		if m := a.byID[slot.Adopt]; a.adopting(slot) && m != places[n].Member && m != places[n].successor {
			repair.claimAdopted(slot, m)
		}
	}
	// If there is not room for all, a key that has just lost its member goes before one that had none.
	for _, first := range []bool{true, false} {
		for _, slot := range c.Launch {
			if permit.Replaced[slot.Key] == first && !vacating[slot.Key] {
				c.Launches = append(c.Launches, slot)
			}
		}
	}
	c.roll(b, permit, places, extra)
	repair.rolling = r.Rolling || len(c.Replace) > 0 || c.Begun+c.Waiting > 0
	for _, p := range places {
		repair.visit(p)
	}
	return c
}

// list notes what becomes of the slot's member.
func (c *Changes) list(a *assigner, slot *fleet.Slot) place {
	p := place{Kept: Kept{slot, a.members[slot.Key]}, successor: a.successors[slot.Key]}
	if a.adopting(slot) {
		c.Adopt = append(c.Adopt, slot)
	}
	m := p.Member
	if m == nil {
		if a.permit.MayFill(slot.Key) && !a.adopting(slot) {
			c.Launch = append(c.Launch, slot)
		}
		return p
	}
	p.outdated = a.outdated(slot, m)
	if p.replace = p.outdated != none && a.permit.MayFill(slot.Key) && a.permit.MayTerminate(m); p.replace {
		c.Replace = append(c.Replace, Replacement{Termination{m, slot.Key, p.outdated}, slot, p.successor})
		return p
	}
	if c.Keep = append(c.Keep, p.Kept); m.Role() != fleet.Current || m.Key() != slot.Key {
		c.Recover = append(c.Recover, p.Kept)
	}
	if p.outdated == none && a.needs(Restart, slot, m) && a.permit.MaySwitch(slot.Key) {
		c.Resize = append(c.Resize, p.Kept)
		p.resize = !m.Refused(fleet.Drain, fleet.Stop, fleet.Retype, fleet.SetUserData) && !a.cannotMark(p.Kept)
	}
	return p
}

// Terminations returns the live instances that the changes end.
func (c *Changes) Terminations() []Termination {
	all := slices.DeleteFunc(slices.Clone(c.Remove), func(t Termination) bool { return !t.Member.Live() })
	for _, r := range c.Replace {
		all = append(all, r.Termination)
	}
	return all
}

// Members returns those that hold a key, whether they stay or not.
func (c *Changes) Members() []Kept {
	return append(fleet.Each(c.Replace, func(r Replacement) Kept { return Kept{r.Slot, r.Member} }), c.Keep...)
}

// OpenKeys returns the keys whose instance may change. All others keep theirs.
func (c *Changes) OpenKeys() map[string]bool {
	open := map[string]bool{}
	for _, slot := range slices.Concat(c.Adopt, c.Launch) {
		open[slot.Key] = true
	}
	for _, k := range c.Recover {
		open[k.Slot.Key] = true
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

// InLine returns the members that wait for their turn to be restarted.
func (c *Changes) InLine() []Kept {
	return slices.DeleteFunc(slices.Clone(c.Resize), func(k Kept) bool { return !inLine(c.batch, k.Member) })
}

// Rolls reports whether members are to be replaced or restarted a few at a time, or are in the middle of that.
func (c *Changes) Rolls() bool {
	midway := func(k Kept) bool { return k.Member.MidResize() }
	return len(c.Replace)+len(c.InLine()) > 0 || c.record.Rolling || slices.ContainsFunc(c.Keep, midway)
}

// Empty reports whether there is nothing to do.
func (c *Changes) Empty() bool {
	return len(c.OpenKeys())+len(c.PowerKeys())+len(c.Terminations())+len(c.Rehash)+len(c.Finish)+len(c.Edits) == 0
}

// AssignIn carries out the assignments. It is the caller's edit of its own record.
func (c *Changes) AssignIn(r *fleet.Record) {
	for _, a := range c.Assign {
		a.carryOut()
	}
	for _, k := range c.Rehash {
		k.Member.SpecHash = k.Slot.SpecHash
		k.Member.Given = nil
	}
	r.Adopted, r.KeysGuessed = c.Adopted, false
}

// NoteAtRest lets the next diffs of the same operation pass over the members that needed nothing.
func (c *Changes) NoteAtRest() {
	for _, m := range c.atRest {
		m.AtRest = true
	}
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
