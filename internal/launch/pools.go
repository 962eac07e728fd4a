package launch

import (
	"fmt"
	"slices"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// A pool without capacity is left alone for firstRest, doubling up to longestRest. A slot is
// given up when each of its pools has had no capacity maxStrikes times in a row.
const (
	firstRest   = 15 * time.Second
	longestRest = 4 * time.Minute
	maxStrikes  = 3
)

type poolState struct {
	callSize  slowStart
	underWay  int // calls
	strikes   int // times in a row that it had no capacity
	restUntil time.Time
	lastErr   error
	// failsLate means that EC2 has accepted a launch here, and then terminated the instance for
	// lack of capacity. From then on, an accepted launch does not show that there is capacity.
	failsLate bool
}

// rest keeps launches away from the pool for a while.
func (s *poolState) rest(now time.Time, pool fleet.Pool, cause error) {
	s.callSize = 1
	s.lastErr = fmt.Errorf("- %s: %w", pool, cause)
	// Calls that were under way together count as one strike.
	if s.strikes == 0 || !now.Before(s.restUntil) {
		s.restUntil = now.Add(min(firstRest<<min(s.strikes, 8), longestRest))
		s.strikes++
	}
}

// launched records a call that got all, or only some, of the instances that it asked for.
func (s *poolState) launched(all bool) {
	if !all {
		s.callSize = 1
		return
	}
	s.callSize.double()
	if !s.failsLate {
		s.strikes = 0
		s.lastErr = nil
	}
}

// pools remembers where capacity ran out.
type pools map[fleet.Pool]*poolState

func (p pools) state(pool fleet.Pool) *poolState {
	if p[pool] == nil {
		p[pool] = &poolState{}
	}
	return p[pool]
}

// KeepTo rules out the other subnets, for the slot and those of its kind.
func (p *Placer) KeepTo(slot *fleet.Slot, subnets []string) { p.subnets[slot.LaunchKind()] = subnets }

func (p *Placer) subnetsOf(slot *fleet.Slot) []string {
	if subnets, narrowed := p.subnets[slot.LaunchKind()]; narrowed {
		return subnets
	}
	return slot.Subnets
}

// ruleOut takes a subnet from the slot and those of its kind. If it was their last, they are refused.
func (p *Placer) ruleOut(slot *fleet.Slot, subnet string, cause error) {
	others := slices.DeleteFunc(slices.Clone(p.subnetsOf(slot)), func(id string) bool { return id == subnet })
	if len(others) == 0 {
		p.Refuse(slot, cause)
		return
	}
	p.KeepTo(slot, others)
}

// PoolsOf returns where the slot may be launched with the instance type.
func (p *Placer) PoolsOf(slot *fleet.Slot, instanceType string) []fleet.Pool {
	subnets := p.subnetsOf(slot)
	if len(subnets) == 0 {
		subnets = []string{""}
	}
	return fleet.Map(subnets, func(subnet string) fleet.Pool {
		return fleet.Pool{Subnet: subnet, Type: instanceType, Supply: slot.LaunchKind().Supply}
	})
}

// usablePools returns the pools of the most preferred type that may have capacity anywhere.
func (p *Placer) usablePools(now time.Time, slot *fleet.Slot) []fleet.Pool {
	for _, instanceType := range p.types(slot) {
		usable := slices.DeleteFunc(p.PoolsOf(slot, instanceType), func(pool fleet.Pool) bool {
			s := p.pools.state(pool)
			// After a rest, one call at a time finds out whether capacity is back.
			return s.strikes > 0 && (now.Before(s.restUntil) || s.underWay > 0)
		})
		if len(usable) > 0 {
			return usable
		}
	}
	return nil
}

// exhausted reports whether no pool is left for the slot.
func (p *Placer) exhausted(slot *fleet.Slot) bool {
	for _, instanceType := range p.types(slot) {
		for _, pool := range p.PoolsOf(slot, instanceType) {
			if p.pools.state(pool).strikes < maxStrikes {
				return false
			}
		}
	}
	return true
}
