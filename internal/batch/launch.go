package batch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/plan"
)

const (
	parallelLaunches = 5
	deathsPerSlot    = 4
)

// launcher tracks the launches of one run.
type launcher struct {
	tokenPrefix string
	sequence    int
	placer      plan.Placer
	flights     map[string]*flight // by token
	answers     chan *flight

	prepared bool
	// Until a launch has worked, one runs at a time: a bad argument should cost one call.
	proven  bool
	largest int // what EC2 accepts in a call
	// probe is the call size after a quota error, doubling while calls succeed. Zero is no limit.
	probe  int
	deaths map[string]int // by key
	// shortage is why launching has stopped.
	shortage error
}

// flight is a launch under way and, once it is sent on answers, its outcome.
type flight struct {
	launch plan.Launch
	slots  []*plan.Slot

	launched []*plan.Instance
	asked    int
	err      error
}

func newLauncher() launcher {
	return launcher{
		tokenPrefix: plan.TokenPrefix + randomText(),
		placer:      plan.Placer{},
		flights:     map[string]*flight{},
		answers:     make(chan *flight, parallelLaunches),
		largest:     plan.MaxLaunch,
		deaths:      map[string]int{},
	}
}

func (l *launcher) keys() map[string]bool {
	keys := map[string]bool{}
	for _, f := range l.flights {
		for _, slot := range f.slots {
			keys[slot.Key] = true
		}
	}
	return keys
}

// awaits reports whether an instance's token is that of a launch whose reply is still to come.
func (l *launcher) awaits(token string) bool {
	for prefix := range l.flights {
		if strings.HasPrefix(token, prefix) {
			return true
		}
	}
	return false
}

func (l *launcher) active(steps plan.Steps) bool {
	return len(l.flights) > 0 || len(steps.Launch) > 0 && l.shortage == nil
}

func (l *launcher) quotaFreed() {
	if errors.Is(l.shortage, plan.ErrQuota) {
		l.shortage = nil
	}
}

// startLaunches sets going as many launches as may run at once.
func (r *run) startLaunches(ctx context.Context, steps plan.Steps) error {
	l, slots := &r.launches, steps.Launch
	if len(slots) == 0 || l.shortage != nil || len(r.record.Unanswered) > 0 {
		return nil //nolint:nilerr // a shortage stops launches, not the other steps
	}
	if !l.prepared {
		if err := r.Cloud.Prepare(ctx, r.batch.Spec); err != nil {
			return err
		}
		l.prepared = true
	}
	parallel, most := parallelLaunches, l.largest
	if !l.proven {
		parallel = 1
	}
	if l.probe > 0 {
		parallel, most = 1, min(l.probe, most)
	}
	for _, f := range l.flights {
		steps.Load[f.launch.Subnet] += len(f.slots)
	}
	for len(l.flights) < parallel {
		pool, chosen := l.placer.Place(time.Now(), slots, steps.Load, most)
		if len(chosen) == 0 {
			break
		}
		r.startLaunch(ctx, pool, chosen)
		steps.Load[pool.Subnet] += len(chosen)
		launching := l.keys()
		slots = slices.DeleteFunc(slots, func(slot *plan.Slot) bool { return launching[slot.Key] })
	}
	if len(l.flights) == 0 {
		l.shortage = l.placer.Exhausted(slots)
	}
	return nil
}

func (r *run) startLaunch(ctx context.Context, pool plan.Pool, slots []*plan.Slot) {
	l := &r.launches
	l.sequence++
	f := &flight{slots: slots, launch: plan.Launch{
		Pool:           pool,
		Count:          len(slots),
		Token:          fmt.Sprintf("%s-%d-", l.tokenPrefix, l.sequence),
		Spec:           r.batch.Spec,
		SecurityGroups: r.batch.SecurityGroups,
		Tags:           r.planner.LaunchTags(slots),
		VolumeTags:     r.batch.VolumeTags,
	}}
	f.launch.Spec.UserData = slots[0].UserData
	l.flights[f.launch.Token] = f
	go func() {
		f.launched, f.asked, f.err = r.Cloud.Launch(ctx, f.launch)
		l.answers <- f
	}()
}

// receive records a launch's outcome. It returns an error only if the operation must end.
func (r *run) receive(f *flight) error {
	l := &r.launches
	delete(l.flights, f.launch.Token)
	l.placer.Answered(time.Now(), f.launch.Pool, f.asked, len(f.launched), f.err)
	r.needsListing = true
	if len(l.flights) == 0 {
		r.pace.hurry()
	}
	for n, i := range f.launched {
		i.Key, i.Spec = f.slots[n].Key, f.slots[n].SpecHash
		i.Fresh, i.Launched, r.seen[i.ID] = true, time.Now(), true
		r.record.Instances = append(r.record.Instances, i)
	}
	r.progress.launched.Add(int64(len(f.launched)))
	if unanswered, ok := errors.AsType[*plan.UnansweredError](f.err); ok {
		r.record.Unanswered = append(r.record.Unanswered, unanswered.Unanswered)
	}

	switch {
	case f.err == nil:
		l.proven = true
		if l.probe *= 2; l.probe >= l.largest {
			l.probe = 0
		}
	case errors.Is(f.err, plan.ErrNoCapacity), errors.Is(f.err, plan.ErrSubnetFull):
	case errors.Is(f.err, plan.ErrTokenSpent):
		// Launching pauses until the listing shows the survivors.
	case errors.Is(f.err, plan.ErrCallTooLarge) && f.asked > 1:
		l.largest = min(l.largest, f.asked/2)
	case errors.Is(f.err, plan.ErrQuota):
		// EC2 may refuse a whole call of which a part would fit. Only a refusal of one is final.
		if l.probe = 1; f.asked == 1 {
			l.shortage = f.err
		}
	default:
		return f.err
	}
	return nil
}

// collectLaunches waits for the launches under way, so that the record misses none.
func (r *run) collectLaunches() {
	if len(r.launches.flights) == 0 {
		return
	}
	for len(r.launches.flights) > 0 {
		_ = r.receive(<-r.launches.answers) // the operation has its error already
	}
	r.planner.Next(nil)
}

// noteDeath decides whether to try again for an instance of this run that EC2 terminated.
func (r *run) noteDeath(i *plan.Instance, reason string) {
	if !i.Fresh {
		return
	}
	l := &r.launches
	l.deaths[i.Key]++
	if strings.HasPrefix(reason, "Server.InsufficientInstanceCapacity") {
		l.placer.Rest(time.Now(), plan.Pool{Subnet: i.Subnet, Type: i.Type}, errors.New(reason))
	}
	// Client reasons other than a shutdown lie in the launch spec or a quota, and would recur.
	ownFault := strings.HasPrefix(reason, "Client.") && !strings.Contains(reason, "InitiatedShutdown")
	if ownFault || i.Key != "" && l.deaths[i.Key] >= deathsPerSlot {
		l.shortage = fmt.Errorf("%w; EC2 says of %s: %s", ErrDying, i.ID, reason)
	}
}
