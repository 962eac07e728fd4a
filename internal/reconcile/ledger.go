package reconcile

import (
	"context"
	"sync"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Ledger is what the plans and operations of one provider process share. Each part is safe for concurrent use.
type Ledger struct {
	Conflicts *Conflicts
	names     *nameLocks
	instances *instanceLog
}

// NewLedger returns an empty ledger.
func NewLedger() *Ledger {
	instances := &instanceLog{
		terminated: map[string]bool{},
		holders:    map[string]string{},
		handedOver: map[string][]fleet.Member{},
	}
	return &Ledger{
		Conflicts: newConflicts(instances),
		names:     &nameLocks{locks: map[string]chan struct{}{}, created: map[string]bool{}},
		instances: instances,
	}
}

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

// instanceLog is what the operations of this process have done to instances. Listings say the same,
// but they can lag by longer than Terraform takes between two operations.
type instanceLog struct {
	mu         sync.Mutex
	terminated map[string]bool           // by instance ID
	holders    map[string]string         // batch IDs, by instance ID
	handedOver map[string][]fleet.Member // by batch name
	freed      time.Time
}

// handOver keeps the members that a Delete has left running, for the next Create of the name.
func (l *instanceLog) handOver(name string, members []*fleet.Member) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, m := range members {
		l.handedOver[name] = append(l.handedOver[name], *m)
	}
}

// inheritance returns copies of what was handed over, as spares that remember their keys.
func (l *instanceLog) inheritance(name string) (members []*fleet.Member) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, m := range l.handedOver[name] {
		if l.terminated[m.ID] {
			continue
		}
		key := m.Key()
		if m.Role() != fleet.Current {
			key = ""
		}
		m.Assign(fleet.Spare, key)
		m.Origin = fleet.Inherited
		members = append(members, &m)
	}
	return members
}

// hold notes that Terraform's state has the record's members under the batch.
func (l *instanceLog) hold(batchID string, record *fleet.Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, m := range record.Members {
		l.holders[m.ID] = batchID
	}
}

func (l *instanceLog) heldByAnother(instanceID, batchID string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	holder, held := l.holders[instanceID]
	return held && holder != batchID
}

func (l *instanceLog) noteTerminated(id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.terminated[id] = true
}

// noteFreed notes that an instance has gone, and no longer counts against a quota.
func (l *instanceLog) noteFreed() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.freed = time.Now()
}

func (l *instanceLog) lastFreed() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.freed
}

func (l *instanceLog) isTerminated(id string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.terminated[id]
}
