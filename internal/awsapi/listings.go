package awsapi

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/retry"
)

const (
	// A listing waits for others only if more operations are under way, or one was a moment ago. It waits
	// longer the more there are, so a batch that is alone loses nothing, and the last of many very little.
	company                 = time.Second
	gatherEach              = 10 * time.Millisecond
	leastGather, mostGather = 50 * time.Millisecond, 600 * time.Millisecond
)

// listings lets the batches of one process share their DescribeInstances calls.
type listings struct {
	mu        sync.Mutex
	gathering map[listingKind]*listing
	// askers holds the context of each operation that has listed, until it ends.
	askers    map[context.Context]bool
	lastValue string
	lastAsked time.Time
}

// listingKind is what listings must have in common to share a call.
type listingKind struct {
	tagKey string
	policy retry.Policy
}

type listing struct {
	values  []string
	waiting int
	cancel  func(error)

	done      chan struct{}
	instances []*fleet.Instance
	err       error
}

// List returns every instance with the tag, or an error: never a part. The listing begins after this call does.
func (s *Session) List(ctx context.Context, tagKey, value string) ([]*fleet.Instance, error) {
	l := s.listings.join(ctx, s, listingKind{tagKey, s.Policy}, value)
	select {
	case <-l.done:
	case <-ctx.Done():
		// The last to leave ends the call, and hears what it was waiting for.
		if !s.listings.leave(l, context.Cause(ctx)) {
			return nil, context.Cause(ctx)
		}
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
	return s.describe(ctx, types.Filter{Name: aws.String("tag:" + tagKey), Values: []string{literal.Replace(prefix) + "*"}})
}

func (all *listings) join(ctx context.Context, s *Session, kind listingKind, value string) *listing {
	all.mu.Lock()
	defer all.mu.Unlock()
	maps.DeleteFunc(all.askers, func(asker context.Context, _ bool) bool { return asker.Err() != nil })
	var gather time.Duration
	if all.askers[ctx] = true; all.lastValue != value && time.Since(all.lastAsked) < company || len(all.askers) > 1 {
		gather = min(max(time.Duration(len(all.askers))*gatherEach, leastGather), mostGather)
	}
	all.lastValue, all.lastAsked = value, time.Now()

	// Callers edit what they get, so two that want the same instances do not share.
	if l := all.gathering[kind]; l != nil && l.waiting > 0 && len(l.values) < valuesPerFilter && !slices.Contains(l.values, value) {
		l.values, l.waiting = append(l.values, value), l.waiting+1
		return l
	}
	shared, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	l := &listing{values: []string{value}, waiting: 1, cancel: cancel, done: make(chan struct{})}
	all.gathering[kind] = l
	go func() {
		defer close(l.done)
		defer cancel(nil)
		time.Sleep(gather)
		filter := types.Filter{Name: aws.String("tag:" + kind.tagKey)}
		all.mu.Lock()
		maps.DeleteFunc(all.gathering, func(_ listingKind, other *listing) bool { return other == l })
		for _, value := range l.values {
			filter.Values = append(filter.Values, literal.Replace(value))
		}
		all.mu.Unlock()
		l.instances, l.err = s.describe(shared, filter)
	}()
	return l
}

// leave reports whether nobody waits for the listing any more.
func (all *listings) leave(l *listing, cause error) (last bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if l.waiting--; l.waiting == 0 {
		l.cancel(cause)
	}
	return l.waiting == 0
}

// literal keeps a filter's value from being read as a pattern.
var literal = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`)
