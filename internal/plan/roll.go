package plan

import "slices"

// outdated says why a member should be replaced, or "".
func (p *Planner) outdated(slot *Slot, member *Instance) Reason {
	switch {
	case member.Fresh:
		return ""
	case p.adopting(slot):
		return Displaced
	case slot.Unsure:
		return MayChange
	case slot.Trigger != "" && slot.Trigger != member.Trigger:
		return TriggerChanged
	case p.batch.ReplaceOutdated:
		return slot.misfit(member)
	}
	return ""
}

func (p *Planner) toReplace(slot *Slot, member *Instance) bool {
	return p.outdated(slot, member) != "" && p.isOpen(slot.Key) && p.mayTerminate(member)
}

// promote hands a slot to its successor as soon as that serves.
func (p *Planner) promote(s *seating) {
	for _, slot := range p.batch.Slots {
		if successor := s.successors[slot.Key]; successor != nil && successor.serves(p.batch.TargetGroups) {
			s.unseat(slot.Key)
			successor.Role, s.members[slot.Key] = Member, successor
			delete(s.successors, slot.Key)
		}
	}
}

func (s *seating) unseat(key string) {
	s.members[key].Role = Retiring
	s.leaving = append(s.leaving, s.members[key])
	delete(s.members, key)
}

// roll starts a wave if the last one is complete, and returns the instances whose health holds it up.
func (p *Planner) roll(s *seating) (unready []*Instance) {
	if p.halted {
		return nil
	}
	var outdated, sick []*Instance
	busy := slices.ContainsFunc(s.leaving, p.mayTerminate)
	empty := 0
	for _, slot := range p.batch.Slots {
		member := s.members[slot.Key]
		switch {
		case member == nil:
			empty++
			busy = busy || p.isOpen(slot.Key)
		case p.toReplace(slot, member):
			outdated = append(outdated, member)
			busy = busy || p.wave[slot.Key]
			if successor := s.successors[slot.Key]; successor != nil {
				unready = append(unready, successor)
			}
		case member.stopped() || member.serves(p.batch.TargetGroups):
		case member.Fresh:
			unready = append(unready, member)
		default:
			sick = append(sick, member)
		}
	}
	p.rolling = p.rolling || len(outdated) > 0
	if !p.rolling {
		return nil
	}
	if busy || len(unready) > 0 || len(outdated) == 0 {
		return unready
	}

	// Members that are unavailable already go first, as losing them costs least.
	queue := slices.SortedStableFunc(slices.Values(outdated), func(a, b *Instance) int { return p.absences(b) - p.absences(a) })

	limits := p.batch.Roll
	down := min(max(limits.Unavailable-empty-len(sick), 0), len(queue))
	surge := min(max(len(p.batch.Slots)+limits.Surge-len(p.record.Live()), 0), limits.Surge, len(queue)-down)
	if down+surge == 0 {
		return sick
	}
	for _, i := range queue[:down] {
		s.unseat(i.Key)
	}
	clear(p.wave)
	for _, i := range queue[down : down+surge] {
		p.wave[i.Key] = true
	}
	return nil
}

// absences counts the target groups that a member does not serve. Being stopped is not an absence.
func (p *Planner) absences(i *Instance) (n int) {
	if i.stopped() {
		return 0
	}
	if i.State == Pending {
		n++
	}
	for _, group := range p.batch.TargetGroups {
		if !i.serves([]string{group}) {
			n++
		}
	}
	return n
}

// AbandonRoll stops launching, and retires the successors that never came to serve.
func (p *Planner) AbandonRoll() {
	for _, i := range p.seat().successors {
		i.Role, i.Key = Retiring, ""
	}
	p.halted = true
}
