package reconcile

import (
	"context"
	"sync"
)

// nameLocks lets only one operation at a time write under a batch name.
type nameLocks struct {
	mu sync.Mutex
	// Each lock is a channel, so that the wait for it can be cancelled.
	locks   map[string]chan struct{}
	created map[string]bool
}

// lock waits until no other operation writes under the name. unlock is never nil.
func (n *nameLocks) lock(ctx context.Context, name string) (unlock func(), err error) {
	n.mu.Lock()
	if n.locks[name] == nil {
		n.locks[name] = make(chan struct{}, 1)
	}
	lock := n.locks[name]
	n.mu.Unlock()
	if ctx.Err() == nil {
		select {
		case lock <- struct{}{}:
			return func() { <-lock }, nil
		case <-ctx.Done():
		}
	}
	return func() {}, context.Cause(ctx)
}

// firstCreate is true once for each name.
func (n *nameLocks) firstCreate(name string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	first := !n.created[name]
	n.created[name] = true
	return first
}
