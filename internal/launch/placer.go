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
	// EC2's default bursts are 5 calls and 1,000 instances. Five calls of 200 use both in full,
	// and one that fails or must be repeated wastes only a fifth.
	maxCall     = 200
	maxParallel = 5

	maxDeathsPerKey   = 4
	maxObstaclesShown = 20

	// A terminated instance may count against a quota for up to quotaLag. Meanwhile a launch is tried every quotaRetry.
	quotaLag   = 3 * time.Minute
	quotaRetry = 10 * time.Second
)

// Placer plans the launches of one operation. What stands in one slot's way holds up only the slots that share it.
type Placer struct {
	pools    pools
	underWay int // calls
	// Until a launch has worked, one runs at a time: a bad argument should cost one call.
	hasLaunched bool

	maxCallSize   int       // lowered when EC2 finds a call too large
	quotaCallSize slowStart // set when a call has hit a quota
	lastFreed     time.Time // when an instance last gave up its room

	overQuota    map[quota]error
	quotaRetryAt map[quota]time.Time

	inUse       map[string]inUse           // by key
	retried     map[fleet.LaunchKind]error // the refusal after which a launch is to be tried again
	unsupported map[pairing]error
	refused     map[fleet.LaunchKind]error
	subnets     map[fleet.LaunchKind][]string // where only some of a slot's will do

	// These are about instances that EC2 terminates as they start.
	alwaysDies map[fleet.LaunchKind]bool
	deaths     map[string]int // by key
	dying      error          // the reason, once it has made us give up a slot
}

// inUse says when launches for a slot found that its address or interface was taken, or too new for EC2 to know.
type inUse struct{ first, last time.Time }

// quota stands for what a launch counts against. Each class of types has its own, and spot instances have others.
type quota struct{ instanceType, supply string }

func quotaOf(slot *fleet.Slot, instanceType string) quota {
	return quota{instanceType, slot.LaunchKind().Supply}
}

// pairing is an instance type with the settings that it may not go with, such as an image.
type pairing struct{ instanceType, settings string }

func pairingOf(slot *fleet.Slot, instanceType string) pairing {
	return pairing{instanceType, slot.LaunchKind().Shared}
}

// NewPlacer returns a placer that expects room everywhere.
func NewPlacer() *Placer {
	return &Placer{
		pools:        pools{},
		maxCallSize:  maxCall,
		overQuota:    map[quota]error{},
		quotaRetryAt: map[quota]time.Time{},
		inUse:        map[string]inUse{},
		retried:      map[fleet.LaunchKind]error{},
		unsupported:  map[pairing]error{},
		refused:      map[fleet.LaunchKind]error{},
		subnets:      map[fleet.LaunchKind][]string{},
		alwaysDies:   map[fleet.LaunchKind]bool{},
		deaths:       map[string]int{},
	}
}

// slowStart limits the size of calls after a shortage: one at first, doubling as they succeed.
// Small calls matter because EC2 may charge the instance bucket for all that was asked,
// and may refuse a whole call of which a part would fit. Zero is no limit.
type slowStart int

func (s slowStart) limit(n int) int { return min(n, cmp.Or(int(s), n)) }

func (s *slowStart) double() {
	*s *= 2
	if *s >= maxCall {
		*s = 0
	}
}

// Place picks the next launch: some of the slots, and their pool. It returns no slots if none
// can be tried now. load counts the instances in each subnet. Each launch must be reported to Answered.
func (p *Placer) Place(now time.Time, slots []*fleet.Slot, load map[string]int) (fleet.Pool, []*fleet.Slot) {
	parallel := maxParallel
	if !p.hasLaunched || p.quotaCallSize > 0 {
		parallel = 1
	}
	if p.underWay >= parallel {
		return fleet.Pool{}, nil
	}
	for _, alike := range groupAlike(slots) {
		alike = slices.DeleteFunc(alike, p.keepsDying)
		if len(alike) == 0 {
			continue
		}
		slot := alike[0]
		awaitsRelease := now.Sub(p.inUse[slot.Key].last) < fleet.ReleaseRetry
		if p.Refused(slot) || awaitsRelease {
			continue
		}
		pool, chosen := p.spread(alike, p.usablePools(now, slot), load)
		if len(chosen) > 0 && !now.Before(p.quotaRetryAt[quotaOf(slot, pool.Type)]) {
			p.underWay++
			p.pools.state(pool).underWay++
			return pool, chosen
		}
	}
	return fleet.Pool{}, nil
}

// types returns the slot's instance types, less those that EC2 has ruled out.
func (p *Placer) types(slot *fleet.Slot) []string {
	return slices.DeleteFunc(slices.Clone(slot.Types), func(instanceType string) bool {
		return p.unsupported[pairingOf(slot, instanceType)] != nil || p.overQuota[quotaOf(slot, instanceType)] != nil
	})
}

// GivenUp reports whether there is no point in trying to launch for the slot again.
func (p *Placer) GivenUp(slot *fleet.Slot) bool {
	return p.keepsDying(slot) || p.Refused(slot) || p.exhausted(slot)
}

// Refuse records that EC2 will not launch for the slot, or for others of its kind.
func (p *Placer) Refuse(slot *fleet.Slot, err error) { p.refused[slot.LaunchKind()] = err }

// Refused reports whether a launch for the slot fails whatever room there is.
func (p *Placer) Refused(slot *fleet.Slot) bool {
	return len(p.refused) > 0 && p.refused[slot.LaunchKind()] != nil
}

// Dying reports whether a slot was given up because its instances die as they start.
func (p *Placer) Dying() bool { return p.dying != nil }

// Obstacles says what stands in the way of the slots. min_instance_count can excuse a shortage, but not a refusal.
func (p *Placer) Obstacles(slots []*fleet.Slot) (shortage, refusal error) {
	var shortages, refusals, noCapacity []error
	refusedKeys := map[error][]string{}
	addOnce := func(to *[]error, err error) {
		if err != nil && !slices.Contains(*to, err) && len(*to) < maxObstaclesShown {
			*to = append(*to, err)
		}
	}
	for _, slot := range slots {
		refused := p.refused[slot.LaunchKind()]
		switch {
		case refused != nil:
			addOnce(&refusals, refused)
			refusedKeys[refused] = append(refusedKeys[refused], slot.Key)
		case p.keepsDying(slot):
			addOnce(&shortages, p.dying)
		default:
			addOnce(&shortages, p.retried[slot.LaunchKind()])
			for _, instanceType := range slot.Types {
				addOnce(&shortages, p.overQuota[quotaOf(slot, instanceType)])
				for _, pool := range p.PoolsOf(slot, instanceType) {
					addOnce(&noCapacity, p.pools.state(pool).lastErr)
				}
			}
		}
	}
	for n, err := range refusals {
		refusals[n] = fmt.Errorf("AWS would not launch %s: %w", fleet.Sample(refusedKeys[err]), err)
	}
	if len(noCapacity) > 0 {
		shortages = append(shortages, fmt.Errorf("EC2 has %w for these types and subnets:\n%w", fleet.ErrNoCapacity, errors.Join(noCapacity...)))
	}
	return errors.Join(shortages...), errors.Join(refusals...)
}

// spread assigns each slot in turn to the pool whose subnet has the fewest instances. It returns
// the first pool that can take a call, with its slots. Neighbouring keys thus land in different
// subnets, and removing the highest keys keeps the spread even.
func (p *Placer) spread(slots []*fleet.Slot, candidates []fleet.Pool, load map[string]int) (target fleet.Pool, chosen []*fleet.Slot) {
	if len(candidates) == 0 {
		return target, nil
	}
	assigned := map[string]int{}
	callSize := p.quotaCallSize.limit(p.maxCallSize)
	for _, slot := range slots {
		pool := slices.MinFunc(candidates, func(a, b fleet.Pool) int {
			return cmp.Compare(load[a.Subnet]+assigned[a.Subnet], load[b.Subnet]+assigned[b.Subnet])
		})
		assigned[pool.Subnet]++
		if len(chosen) == 0 {
			state := p.pools.state(pool)
			if state.callSize > 0 && state.underWay > 0 {
				continue // a pool in slow start takes one call at a time
			}
			target = pool
			callSize = state.callSize.limit(callSize)
		}
		if pool == target {
			chosen = append(chosen, slot)
		}
		if len(chosen) == callSize {
			break
		}
	}
	return target, chosen
}

// Answered records how a launch ended. slot is any of its slots, and asked is the count in its last attempt.
func (p *Placer) Answered(now time.Time, slot *fleet.Slot, pool fleet.Pool, asked, got int, err error) {
	state := p.pools.state(pool)
	p.underWay--
	state.underWay--
	delete(p.retried, slot.LaunchKind())
	switch {
	case err == nil:
		p.hasLaunched = true
		delete(p.inUse, slot.Key)
		p.quotaCallSize.double()
		state.launched(got == asked)
	case errors.Is(err, fleet.ErrSubnetFull) && asked > 1:
		state.callSize = 1
	case errors.Is(err, fleet.ErrNoCapacity), errors.Is(err, fleet.ErrSubnetFull):
		state.rest(now, pool, err)
	case errors.Is(err, fleet.ErrOtherZone):
		p.ruleOut(slot, pool.Subnet, err)
	case errors.Is(err, fleet.ErrInUse), errors.Is(err, fleet.ErrNotVisible):
		first := cmp.Or(p.inUse[slot.Key].first, now)
		p.inUse[slot.Key] = inUse{first, now}
		p.retried[slot.LaunchKind()] = err
		if now.Sub(first) >= fleet.ReleaseLag {
			p.Refuse(slot, fmt.Errorf("still after %s: %w", fleet.ReleaseLag, err))
		}
	case errors.Is(err, fleet.ErrTokenSpent):
		// An earlier attempt did launch. A listing will show which of its instances still live.
	case errors.Is(err, fleet.ErrCallTooLarge) && asked > 1:
		p.maxCallSize = min(p.maxCallSize, asked/2)
	case errors.Is(err, fleet.ErrQuota):
		p.quotaCallSize = 1
		switch {
		case asked != 1: // a smaller call may still fit
		case now.Sub(p.lastFreed) < quotaLag:
			p.quotaRetryAt[quotaOf(slot, pool.Type)] = now.Add(quotaRetry)
			p.retried[slot.LaunchKind()] = err
		default:
			p.overQuota[quotaOf(slot, pool.Type)] = err
		}
	case errors.Is(err, fleet.ErrUnsupported):
		p.unsupported[pairingOf(slot, pool.Type)] = err
		supported := func(instanceType string) bool { return p.unsupported[pairingOf(slot, instanceType)] == nil }
		if !slices.ContainsFunc(slot.Types, supported) {
			p.Refuse(slot, fmt.Errorf("as %s: %w", strings.Join(slot.Types, " or "), err))
		}
	default:
		p.Refuse(slot, err)
	}
}

// Freed records that an instance of the batch is gone. Its room may be had again, and will soon no longer count against a quota.
func (p *Placer) Freed(at time.Time) {
	p.lastFreed = at
	clear(p.overQuota)
	for _, state := range p.pools {
		state.strikes = min(state.strikes, maxStrikes-1) // each gets one more try
	}
}

// Died records that EC2 terminated an instance that this operation launched for the slot.
func (p *Placer) Died(now time.Time, slot *fleet.Slot, i *fleet.Instance) {
	reason := cmp.Or(i.StateReason, "it is no longer listed")
	switch {
	case strings.HasPrefix(reason, "Server.InsufficientInstanceCapacity"):
		// Blame the pool that was asked for. Its subnet or type is empty if the request did not name one.
		pool := fleet.Pool{Supply: slot.LaunchKind().Supply}
		if len(slot.Subnets) > 0 {
			pool.Subnet = i.Subnet
		}
		if slices.Contains(slot.Types, i.Type) {
			pool.Type = i.Type
		}
		state := p.pools.state(pool)
		state.failsLate = true
		state.rest(now, pool, errors.New(reason))
		return
	// Client reasons other than a shutdown lie in the launch spec or a quota, and would recur.
	case strings.HasPrefix(reason, "Client.") && !strings.Contains(reason, "InitiatedShutdown"):
		p.alwaysDies[slot.LaunchKind()] = true
	default:
		p.deaths[slot.Key]++
	}
	if p.keepsDying(slot) {
		p.dying = fmt.Errorf("%w; EC2 says of %s: %s", fleet.ErrDying, i.ID, reason)
	}
}

func (p *Placer) keepsDying(slot *fleet.Slot) bool {
	return p.deaths[slot.Key] >= maxDeathsPerKey || len(p.alwaysDies) > 0 && p.alwaysDies[slot.LaunchKind()]
}

// Calls returns the least number of calls that launch the slots, and that tag them afterwards.
// A slot with tags of its own needs a call for those if it shares its launch with others.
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
	type groupKey struct {
		specHash string
		kind     fleet.LaunchKind
	}
	index := map[groupKey]int{}
	for _, slot := range slots {
		key := groupKey{slot.SpecHash, slot.LaunchKind()}
		n, seen := index[key]
		if !seen {
			n = len(groups)
			index[key] = n
			groups = append(groups, nil)
		}
		groups[n] = append(groups[n], slot)
	}
	return groups
}
