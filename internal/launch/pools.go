package launch

import (
	"fmt"
	"slices"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// An empty pool rests for firstRest, doubling up to longestRest. When every pool of a slot
// has been found empty maxStrikes times running, the slot is given up.
const (
	firstRest   = 15 * time.Second
	longestRest = 4 * time.Minute
	maxStrikes  = 3
)

type poolState struct {
	size      ramp
	underWay  int
	strikes   int
	restUntil time.Time
	lastErr   error
	// deceives is true once a launch was accepted, and then died for lack of capacity.
	deceives bool
}

// rest keeps launches away from the pool for a while.
func (s *poolState) rest(now time.Time, pool fleet.Pool, cause error) {
	s.size, s.lastErr = 1, fmt.Errorf("- %s: %w", pool, cause)
	// Calls that were under way together count as one strike.
	if s.strikes == 0 || !now.Before(s.restUntil) {
		s.restUntil = now.Add(min(firstRest<<min(s.strikes, 8), longestRest))
		s.strikes++
	}
}

func (s *poolState) launched(all bool) {
	if s.size.double(); !all {
		s.size = 1
	} else if !s.deceives {
		s.strikes, s.lastErr = 0, nil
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

// PoolsOf returns where the slot may be launched with the instance type.
func PoolsOf(slot *fleet.Slot, instanceType string) []fleet.Pool {
	if len(slot.Subnets) == 0 {
		return []fleet.Pool{{Type: instanceType}}
	}
	all := make([]fleet.Pool, len(slot.Subnets))
	for n, subnet := range slot.Subnets {
		all[n] = fleet.Pool{Subnet: subnet, Type: instanceType}
	}
	return all
}

// usable returns the pools of the most preferred type that may have capacity anywhere.
func (p pools) usable(now time.Time, slot *fleet.Slot, types []string) []fleet.Pool {
	for _, instanceType := range types {
		usable := slices.DeleteFunc(PoolsOf(slot, instanceType), func(pool fleet.Pool) bool {
			s := p.state(pool)
			return s.strikes > 0 && (now.Before(s.restUntil) || s.underWay > 0)
		})
		if len(usable) > 0 {
			return usable
		}
	}
	return nil
}

// exhausted reports whether no pool of the types is left for the slot.
func (p pools) exhausted(slot *fleet.Slot, types []string) bool {
	return !slices.ContainsFunc(types, func(instanceType string) bool {
		return slices.ContainsFunc(PoolsOf(slot, instanceType), func(pool fleet.Pool) bool { return p.state(pool).strikes < maxStrikes })
	})
}
