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
	maxCall     = 200
	maxParallel = 5

	deathsPerKey   = 4
	obstaclesShown = 20

	// A terminated instance may count against a quota for up to quotaLag. Meanwhile a launch is tried every quotaRetry.
	quotaLag   = 3 * time.Minute
	quotaRetry = 10 * time.Second
)

// Placer plans the launches of one operation. What stands in one slot's way holds up only the slots that share it.
type Placer struct {
	pools    pools
	underWay int
	// Until a launch has worked, one runs at a time: a bad argument should cost one call.
	proven bool
	// largest is what EC2 accepts in a call, and quota what the account's quotas may have room for.
	largest int
	quota   ramp
	freed   time.Time

	// By instance type, as each class of types has a quota of its own.
	overQuota map[string]error
	notBefore map[string]time.Time

	// held is by key, for an address or interface that was in use.
	held map[string]hold

	unsupported map[pairing]error
	refused     map[fleet.LaunchKind]error
	doomed      map[fleet.LaunchKind]bool
	deaths      map[string]int // by key
	dying       error          // why instances die as they start, once that has kept a slot empty
}

type hold struct{ since, last time.Time }

// pairing is an instance type on an image.
type pairing struct{ instanceType, ami string }

// NewPlacer returns a placer that expects room everywhere.
func NewPlacer() *Placer {
	return &Placer{
		pools: pools{}, largest: maxCall, overQuota: map[string]error{}, notBefore: map[string]time.Time{},
		unsupported: map[pairing]error{}, refused: map[fleet.LaunchKind]error{}, doomed: map[fleet.LaunchKind]bool{}, deaths: map[string]int{}, held: map[string]hold{},
	}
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

// Place picks the next launch: some of the slots, and their pool. It returns no slots if none
// can be tried now. load counts the instances in each subnet. Each launch must be reported to Answered.
func (p *Placer) Place(now time.Time, slots []*fleet.Slot, load map[string]int) (fleet.Pool, []*fleet.Slot) {
	parallel := maxParallel
	if !p.proven || p.quota > 0 {
		parallel = 1
	}
	if p.underWay >= parallel {
		return fleet.Pool{}, nil
	}
	for _, alike := range groupAlike(slots) {
		alike = slices.DeleteFunc(alike, p.dies)
		if len(alike) == 0 || p.refused[alike[0].LaunchKind()] != nil || now.Sub(p.held[alike[0].Key].last) < fleet.ReleaseRetry {
			continue
		}
		usable := p.pools.usable(now, alike[0], p.types(alike[0]))
		if pool, chosen := p.spread(alike, usable, load); len(chosen) > 0 && !now.Before(p.notBefore[pool.Type]) {
			p.underWay++
			p.pools.state(pool).underWay++
			return pool, chosen
		}
	}
	return fleet.Pool{}, nil
}

// types returns the slot's instance types, less those that EC2 has ruled out.
func (p *Placer) types(slot *fleet.Slot) []string {
	return slices.DeleteFunc(slices.Clone(slot.Types), func(name string) bool {
		return p.unsupported[pairing{name, slot.Spec.AMI}] != nil || p.overQuota[name] != nil
	})
}

// GivenUp reports whether nothing that is left to try is worth waiting for.
func (p *Placer) GivenUp(slot *fleet.Slot) bool {
	return p.dies(slot) || p.refused[slot.LaunchKind()] != nil || p.pools.exhausted(slot, p.types(slot))
}

// Refuse takes in that EC2 would not launch for the slot, as a dry run has shown.
func (p *Placer) Refuse(slot *fleet.Slot, err error) { p.refused[slot.LaunchKind()] = err }

// Refused reports whether a launch for the slot fails whatever room there is.
func (p *Placer) Refused(slot *fleet.Slot) bool {
	return len(p.refused) > 0 && p.refused[slot.LaunchKind()] != nil
}

// Dying reports whether instances have died as they started, until a slot was given up.
func (p *Placer) Dying() bool { return p.dying != nil }

// Obstacles says what stands in the way of the slots. A shortage is one that min_instance_count can accept.
func (p *Placer) Obstacles(slots []*fleet.Slot) (shortage, refusal error) {
	var shortages, refusals, empty []error
	keys := map[error][]string{}
	add := func(to *[]error, err error) {
		if err != nil && !slices.Contains(*to, err) && len(*to) < obstaclesShown {
			*to = append(*to, err)
		}
	}
	for _, slot := range slots {
		switch refused := p.refused[slot.LaunchKind()]; {
		case refused != nil:
			add(&refusals, refused)
			keys[refused] = append(keys[refused], slot.Key)
		case p.dies(slot):
			add(&shortages, p.dying)
		default:
			for _, name := range slot.Types {
				add(&shortages, p.overQuota[name])
				for _, pool := range PoolsOf(slot, name) {
					add(&empty, p.pools.state(pool).lastErr)
				}
			}
		}
	}
	for n, err := range refusals {
		refusals[n] = fmt.Errorf("AWS would not launch %s: %w", fleet.Sample(keys[err]), err)
	}
	if len(empty) > 0 {
		shortages = append(shortages, fmt.Errorf("EC2 has %w for these types and subnets:\n%w", fleet.ErrNoCapacity, errors.Join(empty...)))
	}
	return errors.Join(shortages...), errors.Join(refusals...)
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
func (p *Placer) Answered(now time.Time, slot *fleet.Slot, pool fleet.Pool, asked, got int, err error) {
	s := p.pools.state(pool)
	p.underWay--
	s.underWay--
	switch {
	case err == nil:
		p.proven = true
		delete(p.held, slot.Key)
		p.quota.double()
		s.launched(got == asked)
	case errors.Is(err, fleet.ErrSubnetFull) && asked > 1:
		s.size = 1
	case errors.Is(err, fleet.ErrNoCapacity), errors.Is(err, fleet.ErrSubnetFull):
		s.rest(now, pool, err)
	case errors.Is(err, fleet.ErrInUse):
		h := hold{cmp.Or(p.held[slot.Key].since, now), now}
		if p.held[slot.Key] = h; now.Sub(h.since) >= fleet.ReleaseLag {
			p.refused[slot.LaunchKind()] = fmt.Errorf("still after %s: %w", fleet.ReleaseLag, err)
		}
	case errors.Is(err, fleet.ErrTokenSpent):
		// The listing will show the survivors.
	case errors.Is(err, fleet.ErrCallTooLarge) && asked > 1:
		p.largest = min(p.largest, asked/2)
	case errors.Is(err, fleet.ErrQuota):
		if p.quota = 1; asked == 1 && now.Sub(p.freed) < quotaLag {
			p.notBefore[pool.Type] = now.Add(quotaRetry)
		} else if asked == 1 {
			p.overQuota[pool.Type] = err
		}
	case errors.Is(err, fleet.ErrUnsupported):
		p.unsupported[pairing{pool.Type, slot.Spec.AMI}] = err
		if !slices.ContainsFunc(slot.Types, func(name string) bool { return p.unsupported[pairing{name, slot.Spec.AMI}] == nil }) {
			p.refused[slot.LaunchKind()] = fmt.Errorf("as %s: %w", strings.Join(slot.Types, " or "), err)
		}
	default:
		p.refused[slot.LaunchKind()] = err
	}
}

// Freed takes in that an instance of the batch is gone. Its room may be had again, and will soon no longer count against a quota.
func (p *Placer) Freed(at time.Time) {
	p.freed = at
	clear(p.overQuota)
	for _, s := range p.pools {
		s.strikes = min(s.strikes, maxStrikes-1)
	}
}

// Died takes in that EC2 terminated an instance that this operation launched for the slot.
func (p *Placer) Died(now time.Time, slot *fleet.Slot, i *fleet.Instance) {
	reason := cmp.Or(i.StateReason, "it is no longer listed")
	switch {
	case strings.HasPrefix(reason, "Server.InsufficientInstanceCapacity"):
		// The pool is the one that was asked for, which may have left either choice to EC2.
		var pool fleet.Pool
		if len(slot.Subnets) > 0 {
			pool.Subnet = i.Subnet
		}
		if slices.Contains(slot.Types, i.Type) {
			pool.Type = i.Type
		}
		p.pools.state(pool).deceives = true
		p.pools.state(pool).rest(now, pool, errors.New(reason))
		return
	// Client reasons other than a shutdown lie in the launch spec or a quota, and would recur.
	case strings.HasPrefix(reason, "Client.") && !strings.Contains(reason, "InitiatedShutdown"):
		p.doomed[slot.LaunchKind()] = true
	default:
		p.deaths[slot.Key]++
	}
	if p.dies(slot) {
		p.dying = fmt.Errorf("%w; EC2 says of %s: %s", fleet.ErrDying, i.ID, reason)
	}
}

func (p *Placer) dies(slot *fleet.Slot) bool {
	return p.deaths[slot.Key] >= deathsPerKey || len(p.doomed) > 0 && p.doomed[slot.LaunchKind()]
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
	type shape struct {
		spec string
		kind fleet.LaunchKind
	}
	index := map[shape]int{}
	for _, slot := range slots {
		s := shape{slot.SpecHash, slot.LaunchKind()}
		n, seen := index[s]
		if !seen {
			n, index[s], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[n] = append(groups[n], slot)
	}
	return groups
}
