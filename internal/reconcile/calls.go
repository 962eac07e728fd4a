package reconcile

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// maxCalls is more than all lanes and the launcher have under way at once.
const maxCalls = 256

// calls runs an operation's launches and writes beside its loop, which alone touches the record.
type calls struct {
	answers  chan answer
	underWay int
}

// answer takes the outcome of a call into the record. It reports whether the diff must be taken again,
// and returns an error only if the operation must end.
type answer func() (diffAgain bool, err error)

func (c *calls) start(call func() answer) {
	c.underWay++
	go func(nth int) {
		// A few nanoseconds make the calls reach the buckets in the order of their start, so that a simulation repeats exactly.
		time.Sleep(time.Duration(nth))
		c.answers <- call()
	}(c.underWay)
}

// await takes answers until one calls for a new diff, and then those that have come already.
// It returns false if the time is up first.
func (c *calls) await(ctx context.Context, limit time.Duration) (diffAgain bool, _ error) {
	timeUp := time.After(limit)
	for !diffAgain || len(c.answers) > 0 {
		if err := context.Cause(ctx); err != nil {
			return false, err
		}
		var next answer
		select {
		case next = <-c.answers: // an answer that has come wins over a time that is up
		default:
			select {
			case next = <-c.answers:
			case <-timeUp:
				return false, nil
			case <-ctx.Done():
				return false, context.Cause(ctx)
			}
		}
		c.underWay--
		outdated, err := next()
		if err != nil {
			return false, err
		}
		diffAgain = diffAgain || outdated
	}
	return true, nil
}

// collect waits for the calls under way, so that the record misses none. It returns the first one's error.
func (c *calls) collect() (first error) {
	for ; c.underWay > 0; c.underWay-- {
		_, err := (<-c.answers)()
		first = cmp.Or(first, err)
	}
	return first
}

// endsOperation is true of an error after which no call can work.
func endsOperation(ctx context.Context, err error) bool {
	return err != nil && (ctx.Err() != nil || errors.Is(err, fleet.ErrCredentials))
}
