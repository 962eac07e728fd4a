package awsapi

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/retry"
)

// Batches of one provider configuration share their DescribeInstances calls. A listing is held back for
// a moment, so that others can add their tag values to its filter. The delay grows with the number of
// operations under way: none for one, 50ms for three, 200ms for 20, and 600ms for 60 or more.
const (
	delayPerOperation = 10 * time.Millisecond
	minListingDelay   = 50 * time.Millisecond
	maxListingDelay   = 600 * time.Millisecond
	// For this long after one batch has listed, the next expects more to follow, and waits for them.
	recentListing = time.Second
)

// listings is the shared listings of one client.
type listings struct {
	mu sync.Mutex
	// unsent holds the listings that others may still join.
	unsent map[listingKind]*listing
	// operations holds each session that has listed. It is under way until its context ends.
	operations map[*Session]context.Context
	// The tag value that was last asked for, and when.
	lastValue string
	lastTime  time.Time
}

// listingKind is what callers must have in common to share a listing.
type listingKind struct {
	tagKey string
	policy retry.Policy
}

// listing is one paged DescribeInstances request, for the tag values of one or more callers.
type listing struct {
	values  []string
	callers int // those that still wait for it
	cancel  context.CancelCauseFunc

	done      chan struct{} // closed once instances and err are set
	instances []*fleet.Instance
	err       error
}

// List returns every instance with the tag, or an error: never a part.
// The request is sent after List is called, so the answer is never one that was cached.
func (s *Session) List(ctx context.Context, tagKey, value string) ([]*fleet.Instance, error) {
	l := s.listings.join(ctx, s, listingKind{tagKey, s.Policy}, value)
	select {
	case <-l.done:
	case <-ctx.Done():
		wasLast := s.listings.leave(l, context.Cause(ctx))
		if !wasLast {
			return nil, context.Cause(ctx)
		}
		// The call is cancelled now. Its own error says more than ours: that it was throttled, for example.
		<-l.done
	}
	var own []*fleet.Instance
	for _, i := range l.instances {
		if i.Tags[tagKey] == value {
			own = append(own, i)
		}
	}
	return own, l.err
}

// ListByPrefix is List for the values that start with the prefix.
func (s *Session) ListByPrefix(ctx context.Context, tagKey, prefix string) ([]*fleet.Instance, error) {
	return s.describe(ctx, filterBy("tag:"+tagKey, wildcardEscaper.Replace(prefix)+"*"))
}

// ListDown is List for the instances that are stopped or terminated, or on their way there.
func (s *Session) ListDown(ctx context.Context, tagKey, value string) ([]*fleet.Instance, error) {
	down := filterBy("instance-state-name", string(fleet.Stopping), string(fleet.Stopped), string(fleet.ShuttingDown), string(fleet.Terminated))
	return s.describe(ctx, append(filterBy("tag:"+tagKey, wildcardEscaper.Replace(value)), down...))
}

// join adds the value to a listing that is yet to be sent, or else starts a new one.
func (all *listings) join(ctx context.Context, s *Session, kind listingKind, value string) *listing {
	all.mu.Lock()
	defer all.mu.Unlock()
	maps.DeleteFunc(all.operations, func(_ *Session, operation context.Context) bool { return operation.Err() != nil })
	all.operations[s] = ctx
	delay := all.delay(value)
	all.lastValue = value
	all.lastTime = time.Now()

	if l := all.unsent[kind]; l != nil && l.accepts(value) {
		l.values = append(l.values, value)
		l.callers++
		return l
	}
	// The listing must outlive this caller if others have joined it.
	shared, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	l := &listing{values: []string{value}, callers: 1, cancel: cancel, done: make(chan struct{})}
	all.unsent[kind] = l
	go func() {
		defer close(l.done)
		defer cancel(nil)
		time.Sleep(delay)
		values := all.closeToOthers(l)
		l.instances, l.err = s.describe(shared, filterBy("tag:"+kind.tagKey, values...))
	}()
	return l
}

// delay is how long a new listing of the value waits for others to join it. The caller holds mu.
func (all *listings) delay(value string) time.Duration {
	followsAnotherBatch := all.lastValue != value && time.Since(all.lastTime) < recentListing
	if len(all.operations) == 1 && !followsAnotherBatch {
		return 0
	}
	delay := time.Duration(len(all.operations)) * delayPerOperation
	return min(max(delay, minListingDelay), maxListingDelay)
}

// accepts reports whether a caller that wants the value may join.
// Callers edit the instances that they get, so two that want the same value do not share.
func (l *listing) accepts(value string) bool {
	return l.callers > 0 && len(l.values) < valuesPerFilter && !slices.Contains(l.values, value)
}

// closeToOthers lets nobody else join the listing, and returns the values for its filter.
func (all *listings) closeToOthers(l *listing) []string {
	all.mu.Lock()
	defer all.mu.Unlock()
	maps.DeleteFunc(all.unsent, func(_ listingKind, other *listing) bool { return other == l })
	return fleet.Map(l.values, wildcardEscaper.Replace)
}

// leave takes one caller off the listing. The last to leave cancels it.
func (all *listings) leave(l *listing, cause error) (wasLast bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	l.callers--
	if l.callers > 0 {
		return false
	}
	l.cancel(cause)
	return true
}

// wildcardEscaper keeps EC2 from reading a filter's value as a pattern.
var wildcardEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`)
