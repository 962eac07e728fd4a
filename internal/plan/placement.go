package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// MaxLaunch is the most instances in one call. Five such calls spend both of EC2's default
	// bursts together, and a call that fails or must be repeated wastes only a fifth.
	MaxLaunch = 200

	// An empty pool rests for firstRest, doubling up to longestRest. When every pool of a slot
	// has been found empty poolStrikes times running, the slot is given up.
	firstRest   = 15 * time.Second
	longestRest = 4 * time.Minute
	poolStrikes = 3
)

// Pool is where EC2 may or may not have capacity. An empty field leaves the choice to EC2.
type Pool struct{ Subnet, Type string }

func (p Pool) String() string {
	return cmp.Or(p.Type, "the launch template's type") + " in " + cmp.Or(p.Subnet, "the default subnet")
}

// Launch is one request for instances. It may be answered with fewer than Count.
type Launch struct {
	Pool
	Count            int
	Token            string // starts the client token
	Spec             Spec
	SecurityGroups   []string
	Tags, VolumeTags Tags
}

// shape is equal for slots that can share a launch.
type shape struct{ spec, subnets, types string }

func (s *Slot) shape() shape {
	return shape{s.SpecHash, strings.Join(s.Subnets, ","), strings.Join(s.Types, ",")}
}

func (s *Slot) pools(instanceType string) []Pool {
	if len(s.Subnets) == 0 {
		return []Pool{{Type: instanceType}}
	}
	pools := make([]Pool, len(s.Subnets))
	for n, subnet := range s.Subnets {
		pools[n] = Pool{subnet, instanceType}
	}
	return pools
}

type poolState struct {
	// size limits calls to a pool that has run short, and doubles as they succeed. Zero is no limit.
	// Small calls matter because EC2 may charge the instance bucket for all that was asked.
	size      int
	calls     int // under way
	strikes   int
	restUntil time.Time
	lastErr   error
}

// Placer chooses a subnet and type for each launch, and remembers where capacity ran out.
type Placer map[Pool]*poolState

func (p Placer) state(pool Pool) *poolState {
	if p[pool] == nil {
		p[pool] = &poolState{}
	}
	return p[pool]
}

// Place picks the next launch: up to most of the slots, and their pool. It returns no slots
// if none can be tried now. Every launch that it returns must be reported to Answered.
func (p Placer) Place(now time.Time, slots []*Slot, load map[string]int, most int) (Pool, []*Slot) {
	tried := map[shape]bool{}
	for n, first := range slots {
		if tried[first.shape()] {
			continue
		}
		tried[first.shape()] = true
		if pool, chosen := p.spread(slots[n:], p.usable(now, first), load, most); len(chosen) > 0 {
			p.state(pool).calls++
			return pool, chosen
		}
	}
	return Pool{}, nil
}

// usable returns the pools of the most preferred type that may have capacity anywhere.
func (p Placer) usable(now time.Time, slot *Slot) []Pool {
	for _, instanceType := range slot.Types {
		pools := slices.DeleteFunc(slot.pools(instanceType), func(pool Pool) bool {
			s := p.state(pool)
			return s.strikes > 0 && (now.Before(s.restUntil) || s.calls > 0)
		})
		if len(pools) > 0 {
			return pools
		}
	}
	return nil
}

// spread deals the slots that are like the first to the emptiest pool in turn, and returns
// the share of the first pool that can take a call. Neighbouring keys thus land in
// different subnets, and removing the highest keys keeps the spread even.
func (p Placer) spread(slots []*Slot, pools []Pool, load map[string]int, most int) (target Pool, chosen []*Slot) {
	if len(pools) == 0 {
		return target, nil
	}
	dealt, want := map[string]int{}, slots[0].shape()
	for _, slot := range slots {
		if slot.shape() != want {
			continue
		}
		pool := slices.MinFunc(pools, func(a, b Pool) int {
			return cmp.Compare(load[a.Subnet]+dealt[a.Subnet], load[b.Subnet]+dealt[b.Subnet])
		})
		dealt[pool.Subnet]++
		if s := p.state(pool); len(chosen) == 0 && (s.size == 0 || s.calls == 0) {
			target, most = pool, min(most, cmp.Or(s.size, most))
		} else if len(chosen) == 0 || pool != target {
			continue
		}
		if chosen = append(chosen, slot); len(chosen) == most {
			break
		}
	}
	return target, chosen
}

// Answered records what became of a launch: how many were asked for in the end, and how many came.
func (p Placer) Answered(now time.Time, pool Pool, asked, got int, err error) {
	s := p.state(pool)
	s.calls--
	switch {
	case err == nil && got == asked:
		s.strikes, s.size = 0, 2*s.size
		if s.size >= MaxLaunch {
			s.size = 0
		}
	case err == nil, errors.Is(err, ErrSubnetFull) && asked > 1:
		s.size = 1
	case errors.Is(err, ErrNoCapacity), errors.Is(err, ErrSubnetFull):
		p.Rest(now, pool, err)
	}
}

// Rest keeps launches away from a pool for a while.
func (p Placer) Rest(now time.Time, pool Pool, cause error) {
	s := p.state(pool)
	s.size, s.lastErr = 1, cause
	// Calls that were under way together count as one strike.
	if s.strikes == 0 || !now.Before(s.restUntil) {
		s.restUntil = now.Add(min(firstRest<<min(s.strikes, 8), longestRest))
		s.strikes++
	}
}

// Exhausted returns every pool's error if no pool is left for any of the slots.
func (p Placer) Exhausted(slots []*Slot) error {
	var errs []error
	listed := map[Pool]bool{}
	for _, slot := range slots {
		for _, instanceType := range slot.Types {
			for _, pool := range slot.pools(instanceType) {
				s := p.state(pool)
				if s.strikes < poolStrikes {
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
	return fmt.Errorf("EC2 has %w in any subnet for any listed type:\n%w", ErrNoCapacity, errors.Join(errs...))
}
