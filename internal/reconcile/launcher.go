package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/launch"
)

// launcher runs the launches that its placer chooses, several at a time.
type launcher struct {
	cloud    Cloud
	calls    *calls
	observer *observer
	placer   *launch.Placer

	tokenPrefix string
	sequence    int
	underWay    map[string]*launchCall // by token
	launching   map[string]bool        // their keys
	launched    int
}

// launchCall is a launch under way and, once it is answered, its outcome.
type launchCall struct {
	request fleet.Launch
	slots   []*fleet.Slot

	launched  []*fleet.Instance
	requested int // fewer than the slots, if a bucket allowed no more
	err       error
}

func newLauncher(r Runner, c *calls, o *observer) *launcher {
	placer := launch.NewPlacer()
	placer.Freed(r.Ledger.instances.lastFreed())
	return &launcher{
		cloud:       r.Cloud,
		calls:       c,
		observer:    o,
		placer:      placer,
		tokenPrefix: fmt.Sprintf("%s%016x", fleet.TokenPrefix, r.Random()),
		underWay:    map[string]*launchCall{},
		launching:   map[string]bool{},
	}
}

func (l *launcher) busy() bool { return len(l.underWay) > 0 }

// willLaunch is true while an answer is to come, or while some slot has a pool that will be tried again.
func (l *launcher) willLaunch(slots []*fleet.Slot) bool {
	return l.busy() || slices.ContainsFunc(slots, func(slot *fleet.Slot) bool { return !l.placer.GivenUp(slot) })
}

func (l *launcher) ownLaunch(token string) (own, awaited bool) {
	for prefix := range l.underWay {
		awaited = awaited || strings.HasPrefix(token, prefix)
	}
	return strings.HasPrefix(token, l.tokenPrefix), awaited
}

// noteEnd tells the placer of a launch that did not survive, or of an old member that has made room under the quota.
func (l *launcher) noteEnd(m *fleet.Member, key string, died bool) {
	launched := m.Origin == fleet.Launched
	slot := l.observer.batch.Slot(key)
	switch {
	case died && launched && slot != nil:
		l.placer.Died(time.Now(), slot, &m.Instance)
	case !died && !launched:
		l.placer.Freed(time.Now())
		l.observer.instanceLog.noteFreed()
	}
}

// start sets going as many launches as may run at once.
func (l *launcher) start(ctx context.Context, c *diff.Changes) error {
	// An unanswered launch may have filled any of the slots, and a takeover may yet find that the name is in use.
	unclaimed := func(o *diff.Outcome) bool {
		return o.Stays() && !l.observer.batch.MayChange(o.Member) && !o.Member.Refused(fleet.Tag)
	}
	if len(c.Launch) == 0 || len(l.observer.record.Unanswered) > 0 || c.Any(unclaimed) {
		return nil
	}
	load := l.loadBySubnet(c)
	slots := slices.Clone(c.Launch)
	for {
		slots = slices.DeleteFunc(slots, func(slot *fleet.Slot) bool { return l.launching[slot.Key] })
		pool, chosen := l.placer.Place(time.Now(), slots, load)
		if len(chosen) == 0 {
			return nil
		}
		switch err := l.cloud.Prepare(ctx, chosen[0].Spec); {
		case endsOperation(ctx, err):
			return err
		case err != nil:
			l.placer.Answered(time.Now(), chosen[0], pool, 0, 0, err)
		default:
			load[pool.Subnet] += len(chosen)
			l.send(ctx, pool, chosen)
		}
	}
}

// loadBySubnet counts the instances that each subnet will keep, with those that are being launched.
func (l *launcher) loadBySubnet(c *diff.Changes) map[string]int {
	load := map[string]int{}
	for _, o := range c.Outcomes {
		switch {
		case o.Stays():
			load[o.Member.Subnet]++
		case o.Successor != nil:
			load[o.Successor.Subnet]++
		}
	}
	for _, call := range l.underWay {
		load[call.request.Subnet] += len(call.slots)
	}
	return load
}

func (l *launcher) send(ctx context.Context, pool fleet.Pool, slots []*fleet.Slot) {
	call := &launchCall{slots: slots, request: l.request(pool, slots)}
	l.underWay[call.request.Token] = call
	l.calls.start(func() answer {
		call.launched, call.requested, call.err = l.cloud.Launch(ctx, call.request)
		return func() (bool, error) { return true, l.receive(ctx, call) }
	})
	for _, slot := range slots {
		l.launching[slot.Key] = true
	}
}

// request is the launch for slots that are alike, with the tags that they all share, and a token of its own.
func (l *launcher) request(pool fleet.Pool, slots []*fleet.Slot) fleet.Launch {
	b := l.observer.batch
	l.sequence++
	common := slots[0].Tags.With()
	onVolumes := slots[0].VolumeTags.With()
	for _, slot := range slots[1:] {
		common.KeepShared(slot.Tags)
		onVolumes.KeepShared(slot.VolumeTags)
	}
	if len(slots) == 1 && slots[0].TagsKey {
		common[fleet.TagMember] = slots[0].Key
	}
	return fleet.Launch{
		Pool:       pool,
		Count:      len(slots),
		Spec:       slots[0].Spec,
		Token:      fmt.Sprintf("%s-%d-", l.tokenPrefix, l.sequence),
		Tags:       b.Tags.With(common, b.OwnershipTags(l.observer.record, slots[0].SpecHash)),
		VolumeTags: b.VolumeTags.With(onVolumes),
	}
}

// receive records a launch's outcome. It returns an error only if the operation must end.
func (l *launcher) receive(ctx context.Context, call *launchCall) error {
	delete(l.underWay, call.request.Token)
	for _, slot := range call.slots {
		delete(l.launching, slot.Key)
	}
	o := l.observer
	o.stale = true
	if !l.busy() {
		o.poller.restart(false)
	}
	for n, i := range call.launched {
		m := o.add(i)
		m.Assign(fleet.Spare, call.slots[n].Key)
		m.Observed.CopyUnlisted(call.request.Spec)
		m.Origin = fleet.Launched
		m.Launched = time.Now()
		m.Fresh = true
	}
	l.launched += len(call.launched)
	// What has the address or the interface may be an instance of ours, launched by a run that died before the reply.
	if errors.Is(call.err, fleet.ErrInUse) {
		o.expectsMore = true
	}
	unanswered, unsure := errors.AsType[*fleet.UnansweredError](call.err)
	if unsure {
		o.record.Unanswered = append(o.record.Unanswered, unanswered.Unanswered)
	}
	if endsOperation(ctx, call.err) || unsure && !errors.Is(call.err, fleet.ErrTokenSpent) {
		return call.err
	}
	l.placer.Answered(time.Now(), call.slots[0], call.request.Pool, call.requested, len(call.launched), call.err)
	return nil
}
