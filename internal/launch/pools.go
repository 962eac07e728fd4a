package launch

import (
	"errors"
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
}

// rest keeps launches away from the pool for a while.
func (s *poolState) rest(now time.Time, cause error) {
	s.size, s.lastErr = 1, cause
	// Calls that were under way together count as one strike.
	if s.strikes == 0 || !now.Before(s.restUntil) {
		s.restUntil = now.Add(min(firstRest<<min(s.strikes, 8), longestRest))
		s.strikes++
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

// exhausted returns every pool's error if no pool is left for any of the groups of slots.
func (p pools) exhausted(groups [][]*fleet.Slot, types func(*fleet.Slot) []string) error {
	var errs []error
	listed := map[fleet.Pool]bool{}
	for _, alike := range groups {
		for _, instanceType := range types(alike[0]) {
			for _, pool := range PoolsOf(alike[0], instanceType) {
				s := p.state(pool)
				if s.strikes < maxStrikes {
					return nil
				}
				if !listed[pool] {
					listed[pool] = true
					errs = append(errs, fmt.Errorf("- %s: %w", pool, s.lastErr))
				}
			}
		}
	}
	if len(errs) == 0 {
		return nil
	}
	return fmt.Errorf("EC2 has %w in any subnet for any listed type:\n%w", fleet.ErrNoCapacity, errors.Join(errs...))
}
