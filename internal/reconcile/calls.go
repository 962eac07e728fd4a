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
type answer func() (again bool, err error)

func (c *calls) start(call func() answer) {
	c.underWay++
	go func(nth int) {
		// Calls queue for the buckets in the order in which they were decided, so that a simulation repeats exactly.
		time.Sleep(time.Duration(nth))
		c.answers <- call()
	}(c.underWay)
}

// await takes answers until one calls for a new diff, and reports whether one did before the time was up.
func (c *calls) await(ctx context.Context, most time.Duration) (again bool, err error) {
	for timeUp := time.After(most); err == nil; {
		if len(c.answers) == 0 && again {
			return true, nil
		}
		if err = context.Cause(ctx); err != nil {
			break
		}
		var next answer
		select {
		case next = <-c.answers: // one that has come goes before the time that is up
		default:
			select {
			case next = <-c.answers:
			case <-timeUp:
				return false, nil
			case <-ctx.Done():
				continue
			}
		}
		c.underWay--
		var calledFor bool
		calledFor, err = next()
		again = again || calledFor
	}
	return false, err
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
