package reconcile

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const parallelWrites = 10

// inOrder delays the nth of several goroutines by a trifle, so that their calls queue for the
// buckets in the order in which they were decided, and a simulation repeats exactly.
func inOrder(n int) { time.Sleep(time.Duration(n)) }

// each calls write for a few items at a time and, one at a time, done for those that
// worked. After an error it starts no more, but lets those under way finish.
func each[T any](ctx context.Context, items []T, write func(T) error, done func(T)) (progressed bool, err error) {
	group, failed := errgroup.WithContext(context.WithoutCancel(ctx))
	group.SetLimit(parallelWrites)
	var mu sync.Mutex
	for n, item := range items {
		if failed.Err() != nil {
			break
		}
		group.Go(func() error {
			inOrder(n)
			if err := write(item); err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			done(item)
			progressed = true
			return nil
		})
	}
	err = group.Wait()
	return progressed, err
}
