package plan

import (
	"maps"
	"slices"
)

// Changes is what an apply will do, by member key.
type Changes struct {
	Launch  []string // empty slots
	Recover []string // slots that go to an instance which runs already
	Adopt   []string
	Replace map[Reason][]string
	Remove  []string
	Surplus []string // instance IDs: these hold no key

	Retag, Regroup, Retarget []string

	// Open is the keys whose instance may change. All others keep theirs.
	Open map[string]bool
	// Doomed is the IDs of the instances that may be terminated.
	Doomed map[string]bool
	// Any is false if there is nothing to do.
	Any bool

	Work Work
}

// Work measures changes in the units that AWS rations.
type Work struct {
	Launches, LaunchCalls, Terminations int
	TagCalls, GroupCalls                int
	Waves                               int
}

// Commit works out the changes that the record calls for, and from then on confines the
// planner to them, whatever else it comes to see. The same batch and record always give
// the same changes, so an apply does no more than its plan showed.
func (p *Planner) Commit() Changes {
	c := Changes{Replace: map[Reason][]string{}, Open: map[string]bool{}, Doomed: map[string]bool{}}
	before := p.record.Holders()
	c.Any = p.record.Imported || p.record.Unfinished
	if p.record.Imported {
		p.meetConfiguration()
	}
	s := p.seat()

	for _, i := range s.leaving {
		if !i.Live() {
			continue
		}
		c.Doomed[i.ID] = true
		switch {
		case before[i.Key] != i || i.Role == Spare:
			c.Surplus = append(c.Surplus, i.ID)
		case p.slots[i.Key] == nil:
			c.Remove = append(c.Remove, i.Key)
		case s.members[i.Key] != nil && s.members[i.Key].ID == p.slots[i.Key].Adopt:
			c.Replace[Displaced] = append(c.Replace[Displaced], i.Key)
		default:
			c.Replace[HalfReplaced] = append(c.Replace[HalfReplaced], i.Key)
		}
	}
	slices.SortFunc(c.Remove, CompareKeys)
	c.Work.Terminations = len(c.Doomed)

	var launches []*Slot
	var edits retagging
	steps := Steps{Register: map[string][]*Instance{}, Deregister: map[string][]*Instance{}}
	for _, slot := range p.batch.Slots {
		member, successor := s.members[slot.Key], s.successors[slot.Key]
		needsInstance := p.previewSlot(slot, member, before[slot.Key], &c)
		switch {
		case successor != nil:
			c.Doomed[successor.ID] = true // if it never comes to serve
		case needsInstance && !p.adopting(slot):
			launches = append(launches, slot)
		case member != nil && !needsInstance:
			c.noteRepairs(slot.Key, p.maintain(slot, member, &steps, &edits))
		}
	}
	p.measure(&c, launches, edits)
	c.Any = c.Any || len(c.Open)+len(c.Doomed)+len(c.Retag)+len(c.Regroup)+len(c.Retarget) > 0

	p.open, p.doomed = maps.Clone(c.Open), maps.Clone(c.Doomed)
	p.rolling = len(c.Replace[HalfReplaced]) > 0
	clear(p.inSync)
	return c
}

// previewSlot notes what becomes of a slot, and reports whether it needs another instance.
func (p *Planner) previewSlot(slot *Slot, member, before *Instance, c *Changes) bool {
	if p.adopting(slot) {
		c.Adopt = append(c.Adopt, slot.Key)
	}
	if member == nil {
		c.Open[slot.Key] = true
		if !p.adopting(slot) {
			c.Launch = append(c.Launch, slot.Key)
		}
		return true
	}
	if reason := p.outdated(slot, member); reason != "" {
		c.Open[slot.Key], c.Doomed[member.ID] = true, true
		c.Replace[reason] = append(c.Replace[reason], slot.Key)
		c.Work.Terminations++
		return true
	}
	if member != before {
		c.Open[slot.Key] = true
		c.Recover = append(c.Recover, slot.Key)
	}
	return false
}

func (c *Changes) noteRepairs(key string, need repairs) {
	if need.tags {
		c.Retag = append(c.Retag, key)
	}
	if need.groups {
		c.Regroup = append(c.Regroup, key)
	}
	if need.targets {
		c.Retarget = append(c.Retarget, key)
	}
}

func (p *Planner) measure(c *Changes, launches []*Slot, edits retagging) {
	w := &c.Work
	w.Launches, w.GroupCalls, w.TagCalls = len(launches), len(c.Regroup), len(edits.set.list)+len(c.Adopt)
	alike := map[shape][]*Slot{}
	for _, slot := range launches {
		alike[slot.shape()] = append(alike[slot.shape()], slot)
	}
	for _, slots := range alike {
		w.LaunchCalls += ceilDiv(len(slots), MaxLaunch)
		for _, slot := range slots {
			if len(slots) > 1 && p.named[slot.Key] {
				w.TagCalls++
			}
		}
	}
	replaced := 0
	for _, keys := range c.Replace {
		replaced += len(keys)
	}
	w.Waves = ceilDiv(replaced, max(p.batch.Roll.Surge+p.batch.Roll.Unavailable, 1))
	w.LaunchCalls = max(w.LaunchCalls, w.Waves)
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
