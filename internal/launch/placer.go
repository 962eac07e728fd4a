// Package launch decides where each launch goes and how large it is, from how the earlier
// ones went. It does no I/O and reads no clock.
package launch

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

const (
	// Five calls of maxCall spend both of EC2's default bursts together, and a call that
	// fails or must be repeated wastes only a fifth.
	maxCall = 200
	// MaxParallel is the most launches under way at once.
	MaxParallel = 5

	deathsPerKey = 4

	// A terminated instance may count against a quota for up to quotaLag. Meanwhile a launch is tried every quotaRetry.
	quotaLag   = 3 * time.Minute
	quotaRetry = 10 * time.Second
)

// Placer plans the launches of one operation.
type Placer struct {
	pools    pools
	underWay int
	// Until a launch has worked, one runs at a time: a bad argument should cost one call.
	proven bool
	// largest is what EC2 accepts in a call, and quota what the account's quotas may have room for.
	largest          int
	quota            ramp
	deaths           map[string]int // by key
	shortage         error
	freed, notBefore time.Time
	unsupported      map[pairing]bool
}

// pairing is an instance type on an image.
type pairing struct{ instanceType, ami string }

// NewPlacer returns a placer that expects room everywhere.
func NewPlacer() *Placer {
	return &Placer{pools: pools{}, largest: maxCall, deaths: map[string]int{}, unsupported: map[pairing]bool{}}
}

// ramp limits the size of calls after a shortage: one at first, doubling as they succeed.
// Small calls matter because EC2 may charge the instance bucket for all that was asked,
// and may refuse a whole call of which a part would fit. Zero is no limit.
type ramp int

func (r ramp) limit(n int) int { return min(n, cmp.Or(int(r), n)) }

func (r *ramp) double() {
	if *r *= 2; *r >= maxCall {
		*r = 0
	}
}

// Shortage is why launching has stopped, or nil.
func (p *Placer) Shortage() error { return p.shortage }

// Place picks the next launch: some of the slots, and their pool. It returns no slots if none
// can be tried now. load counts the instances in each subnet. Each launch must be reported to Answered.
func (p *Placer) Place(now time.Time, slots []*fleet.Slot, load map[string]int) (fleet.Pool, []*fleet.Slot) {
	parallel := MaxParallel
	if !p.proven || p.quota > 0 {
		parallel = 1
	}
	if p.shortage != nil || p.underWay >= parallel || now.Before(p.notBefore) {
		return fleet.Pool{}, nil
	}
	groups := groupAlike(slots)
	for _, alike := range groups {
		if pool, chosen := p.spread(alike, p.pools.usable(now, alike[0], p.types(alike[0])), load); len(chosen) > 0 {
			p.underWay++
			p.pools.state(pool).underWay++
			return pool, chosen
		}
	}
	if p.underWay == 0 {
		p.shortage = p.pools.exhausted(groups, p.types)
	}
	return fleet.Pool{}, nil
}

// types returns the slot's instance types, less those that EC2 has ruled out.
func (p *Placer) types(slot *fleet.Slot) []string {
	return slices.DeleteFunc(slices.Clone(slot.Types), func(name string) bool { return p.unsupported[pairing{name, slot.Spec.AMI}] })
}

// spread deals the slots to the emptiest pool in turn, and returns the share of the first
// pool that can take a call. Neighbouring keys thus land in different subnets, and removing
// the highest keys keeps the spread even.
func (p *Placer) spread(slots []*fleet.Slot, candidates []fleet.Pool, load map[string]int) (target fleet.Pool, chosen []*fleet.Slot) {
	if len(candidates) == 0 {
		return target, nil
	}
	dealt, most := map[string]int{}, p.quota.limit(p.largest)
	for _, slot := range slots {
		pool := slices.MinFunc(candidates, func(a, b fleet.Pool) int {
			return cmp.Compare(load[a.Subnet]+dealt[a.Subnet], load[b.Subnet]+dealt[b.Subnet])
		})
		dealt[pool.Subnet]++
		if s := p.pools.state(pool); len(chosen) == 0 && (s.size == 0 || s.underWay == 0) {
			target, most = pool, s.size.limit(most)
		} else if len(chosen) == 0 || pool != target {
			continue
		}
		if chosen = append(chosen, slot); len(chosen) == most {
			break
		}
	}
	return target, chosen
}

// Answered takes in how many a launch for the slot and its like asked for in the end, and how many came.
// It returns the error if that is not one which another launch can get around.
func (p *Placer) Answered(now time.Time, slot *fleet.Slot, pool fleet.Pool, asked, got int, err error) error {
	s := p.pools.state(pool)
	p.underWay--
	s.underWay--
	switch {
	case err == nil:
		p.proven = true
		p.quota.double()
		if got < asked {
			s.size = 1
		} else {
			s.strikes = 0
			s.size.double()
		}
	case errors.Is(err, fleet.ErrSubnetFull) && asked > 1:
		s.size = 1
	case errors.Is(err, fleet.ErrNoCapacity), errors.Is(err, fleet.ErrSubnetFull):
		s.rest(now, err)
	case errors.Is(err, fleet.ErrTokenSpent):
		// The listing will show the survivors.
	case errors.Is(err, fleet.ErrCallTooLarge) && asked > 1:
		p.largest = min(p.largest, asked/2)
	case errors.Is(err, fleet.ErrQuota):
		if p.quota = 1; asked == 1 && now.Sub(p.freed) < quotaLag {
			p.notBefore = now.Add(quotaRetry)
		} else if asked == 1 {
			p.shortage = err
		}
	case errors.Is(err, fleet.ErrUnsupported):
		if p.unsupported[pairing{pool.Type, slot.Spec.AMI}] = true; len(p.types(slot)) == 0 {
			return fmt.Errorf("launching %s: %w", strings.Join(slot.Types, " or "), err)
		}
	default:
		return err
	}
	return nil
}

// Freed takes in that an instance of the batch is gone, and will soon no longer count against a quota.
func (p *Placer) Freed(at time.Time) {
	p.freed = at
	if errors.Is(p.shortage, fleet.ErrQuota) {
		p.shortage = nil
	}
}

// Died takes in that EC2 terminated an instance that this operation launched for the key.
func (p *Placer) Died(now time.Time, key string, i *fleet.Instance) {
	p.deaths[key]++
	reason := cmp.Or(i.StateReason, "it is no longer listed")
	if strings.HasPrefix(reason, "Server.InsufficientInstanceCapacity") {
		p.pools.state(fleet.Pool{Subnet: i.Subnet, Type: i.Type}).rest(now, errors.New(reason))
	}
	// Client reasons other than a shutdown lie in the launch spec or a quota, and would recur.
	ownFault := strings.HasPrefix(reason, "Client.") && !strings.Contains(reason, "InitiatedShutdown")
	if ownFault || key != "" && p.deaths[key] >= deathsPerKey {
		p.shortage = fmt.Errorf("%w; EC2 says of %s: %s", fleet.ErrDying, i.ID, reason)
	}
}

// Calls returns the least number of calls that launch the slots, and how many of the slots
// share a call, so that what is theirs alone has to be tagged afterwards.
func Calls(slots []*fleet.Slot) (launches, taggings int) {
	for _, alike := range groupAlike(slots) {
		launches += (len(alike) + maxCall - 1) / maxCall
		for _, slot := range alike {
			if len(alike) > 1 && slot.TagsKey {
				taggings++
			}
		}
	}
	return launches, taggings
}

// groupAlike gathers the slots that can share a launch, in the order of their first.
func groupAlike(slots []*fleet.Slot) (groups [][]*fleet.Slot) {
	type shape struct{ spec, subnets, types string }
	index := map[shape]int{}
	for _, slot := range slots {
		s := shape{slot.SpecHash, strings.Join(slot.Subnets, ","), strings.Join(slot.Types, ",")}
		n, seen := index[s]
		if !seen {
			n, index[s], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[n] = append(groups[n], slot)
	}
	return groups
}
