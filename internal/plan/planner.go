package plan

import (
	"maps"
	"slices"
)

// Planner leads a record towards a batch. It updates the record's keys and roles as it goes.
type Planner struct {
	batch  *Batch
	record *Record
	slots  map[string]*Slot
	named  map[string]bool // keys whose tags are unique, so that they are tagged singly anyway

	// The limits set by Commit. Until then they are nil, and everything is allowed.
	open   map[string]bool // keys that may get another instance
	doomed map[string]bool // IDs that may be terminated

	kept      map[string]bool // IDs that EC2 refuses to terminate
	inSync    map[*Instance]bool
	launching map[string]bool

	wave    map[string]bool // keys that get a successor in the current wave
	rolling bool
	halted  bool
}

// NewPlanner returns a planner that may fill any slot and terminate any instance of the record.
func NewPlanner(batch *Batch, record *Record) *Planner {
	p := &Planner{
		batch: batch, record: record, slots: make(map[string]*Slot, len(batch.Slots)), named: map[string]bool{},
		kept: map[string]bool{}, inSync: map[*Instance]bool{}, wave: map[string]bool{},
	}
	alike := map[string][]string{}
	for _, slot := range batch.Slots {
		p.slots[slot.Key] = slot
		if len(slot.Tags) > 0 {
			signature := slot.Tags.signature()
			alike[signature] = append(alike[signature], slot.Key)
		}
	}
	for _, keys := range alike {
		p.named[keys[0]] = len(keys) == 1
	}

	// An entry that was removed is forgotten, so that writing it again adopts again.
	adopted := map[string]string{}
	for key, id := range record.Adopted {
		if slot := p.slots[key]; slot != nil && slot.Adopt == id {
			adopted[key] = id
		}
	}
	record.Adopted = adopted
	return p
}

// Steps is what can be done now, and what has to be waited for.
type Steps struct {
	Launch []*Slot
	Load   map[string]int // up-to-date instances in each subnet

	Deregister map[string][]*Instance // by target group
	Terminate  []*Instance
	Untag, Tag []*TagEdit
	Retag      []*Instance // those that Untag and Tag concern
	Regroup    []*Instance
	Register   map[string][]*Instance // by target group

	Await   []*Instance // their state or health has yet to change
	Unready []*Instance // the part of Await that holds up a roll

	Vacant   int // slots that we are to fill and that have no member
	Outdated int // members that we are to replace and have not yet
}

// Next returns the steps that the record calls for, given the keys with a launch under way.
func (p *Planner) Next(launching map[string]bool) Steps {
	p.launching = launching
	s := p.seat()
	p.promote(&s)
	steps := Steps{Load: map[string]int{}, Register: map[string][]*Instance{}, Deregister: map[string][]*Instance{}}
	steps.Unready = p.roll(&s)
	steps.Await = slices.Clone(steps.Unready)

	vacating := map[string]bool{}
	for _, i := range s.leaving {
		if p.mayTerminate(i) {
			vacating[i.Key] = vacating[i.Key] || i.Role == Retiring
			p.retire(i, &steps)
		}
	}
	var edits retagging
	for _, slot := range p.batch.Slots {
		member, successor := s.members[slot.Key], s.successors[slot.Key]
		outdated := member != nil && p.toReplace(slot, member)
		vacant := member == nil && p.isOpen(slot.Key)
		if vacant {
			steps.Vacant++
		}
		if outdated {
			steps.Outdated++
		}
		// A slot is refilled only once its old instance is gone, or the roll would exceed its surge.
		wanted := vacant && !vacating[slot.Key] || outdated && successor == nil && p.wave[slot.Key]
		if wanted && !p.halted && !launching[slot.Key] && !p.adopting(slot) {
			steps.Launch = append(steps.Launch, slot)
		}
		for _, i := range []*Instance{member, successor} {
			if i == nil {
				continue
			}
			if i == successor || !outdated {
				steps.Load[i.Subnet]++
			}
			p.maintain(slot, i, &steps, &edits)
		}
	}
	steps.Tag, steps.Untag = edits.set.list, edits.remove.list
	return steps
}

// retire drains an instance, terminates it and waits until it is gone.
func (p *Planner) retire(i *Instance, steps *Steps) {
	steps.Await = append(steps.Await, i)
	if !i.Live() {
		return
	}
	deregister(i, nil, steps)
	if len(i.Targets) == 0 {
		steps.Terminate = append(steps.Terminate, i)
	}
}

func deregister(i *Instance, except []string, steps *Steps) (needed bool) {
	for _, t := range i.Targets {
		queue := steps.Deregister[t.Group]
		if t.Health != Draining && !slices.Contains(except, t.Group) && (len(queue) == 0 || queue[len(queue)-1] != i) {
			steps.Deregister[t.Group], needed = append(queue, i), true
		}
	}
	return needed
}

// repairs says which in-place changes an instance needs.
type repairs struct{ tags, groups, targets bool }

func (p *Planner) maintain(slot *Slot, i *Instance, steps *Steps, edits *retagging) (need repairs) {
	// Tags are read once in a run, so an instance that is in sync stays so.
	if !p.inSync[i] {
		if need.tags = p.retag(slot, i, edits); need.tags {
			steps.Retag = append(steps.Retag, i)
		}
		p.inSync[i] = !need.tags && i.State != Pending
	}
	if i.State == Pending {
		steps.Await = append(steps.Await, i)
		return need
	}
	if want := p.batch.SecurityGroups; len(want) > 0 && !slices.Equal(i.Groups, want) {
		steps.Regroup, need.groups = append(steps.Regroup, i), true
	}
	need.targets = deregister(i, p.batch.TargetGroups, steps)
	for _, group := range p.batch.TargetGroups {
		if i.State == Running && !i.registeredIn(group) {
			steps.Register[group], need.targets = append(steps.Register[group], i), true
		}
	}
	return need
}

type retagging struct{ set, remove tagEdits }

func (p *Planner) retag(slot *Slot, i *Instance, edits *retagging) (needed bool) {
	edit := func(resource Tagged, want Tags, ownsAll bool, setByUs []string) {
		set, remove := p.batch.diffTags(*resource.Tags, want, ownsAll, setByUs)
		// A takeover writes the pending tag too: the listing that showed it may be stale.
		if _, takeover := set[TagID]; takeover && p.record.Unfinished {
			set[TagPending] = want[TagPending]
		}
		edits.set.add(resource, set)
		edits.remove.add(resource, remove)
		needed = needed || len(set)+len(remove) > 0
	}
	want := p.batchTags(i.Spec).With(slot.Tags)
	if !i.launchedByUs() {
		want[TagAdopted] = i.ID
	}
	if _, has := i.Tags[TagMember]; has || p.named[slot.Key] || !i.launchedByUs() {
		want[TagMember] = slot.Key
	}
	edit(Tagged{i.ID, &i.Tags}, want, true, p.record.TagKeys)

	if p.batch.ManagesVolumeTags(p.record) {
		for _, v := range p.batch.OwnVolumes(i) {
			edit(Tagged{v.ID, &v.Tags}, p.batch.VolumeTags.With(p.batch.DeviceTags[v.Device]), p.batch.OwnsVolumeTags, p.record.VolumeTagKeys)
		}
	}
	return needed
}

func (p *Planner) batchTags(spec string) Tags {
	tags := p.batch.Tags.With(Tags{TagBatch: p.batch.Name, TagID: p.batch.ID, TagSpec: spec})
	if p.record.Unfinished {
		tags[TagPending] = "true"
	}
	return tags
}

// LaunchTags returns the tags that one call can give to all of the slots.
func (p *Planner) LaunchTags(slots []*Slot) Tags {
	common := slots[0].Tags.With(nil)
	for _, slot := range slots[1:] {
		maps.DeleteFunc(common, func(key, value string) bool { return !slot.Tags.includes(Tags{key: value}) })
	}
	if len(slots) == 1 && p.named[slots[0].Key] {
		common[TagMember] = slots[0].Key
	}
	return p.batchTags(slots[0].SpecHash).With(common)
}

// Finish ends the batch's Create: the only steps left remove the pending tag.
func (p *Planner) Finish() {
	p.record.Unfinished, p.halted = false, true
	clear(p.inSync)
}

// Keep gives up on terminating an instance. It gets its slot back if that is still empty.
func (p *Planner) Keep(i *Instance) {
	p.kept[i.ID] = true
	if i.Role == Retiring && p.record.Holders()[i.Key] == i {
		i.Role = Member
	}
}

func (p *Planner) isOpen(key string) bool { return p.open == nil || p.open[key] }

func (p *Planner) mayTerminate(i *Instance) bool {
	return !p.kept[i.ID] && (p.doomed == nil || p.doomed[i.ID] || i.Fresh)
}
