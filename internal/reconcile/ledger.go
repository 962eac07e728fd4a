package reconcile

import (
	"context"
	"sync"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Ledger is what the operations of one provider process tell each other. The cloud's tags say
// the same, but a listing can lag by longer than Terraform takes between two operations.
type Ledger struct {
	mu sync.Mutex

	// freed is when an instance that we terminated was last seen gone.
	freed time.Time

	// By batch name.
	turns      map[string]chan struct{}
	created    map[string]bool
	handedOver map[string][]fleet.Member

	// By instance ID.
	terminated map[string]bool
	holders    map[string]string // batch ID
	adopters   map[string]string // batch name
	destroyers map[string]string // batch name
}

// NewLedger returns an empty ledger.
func NewLedger() *Ledger {
	return &Ledger{
		turns: map[string]chan struct{}{}, created: map[string]bool{}, handedOver: map[string][]fleet.Member{},
		terminated: map[string]bool{}, holders: map[string]string{}, adopters: map[string]string{}, destroyers: map[string]string{},
	}
}

// takeTurn waits until no other operation writes under the name. done is never nil.
func (l *Ledger) takeTurn(ctx context.Context, name string) (done func(), err error) {
	l.mu.Lock()
	if l.turns[name] == nil {
		l.turns[name] = make(chan struct{}, 1)
	}
	turn := l.turns[name]
	l.mu.Unlock()
	if ctx.Err() == nil {
		select {
		case turn <- struct{}{}:
			return func() { <-turn }, nil
		case <-ctx.Done():
		}
	}
	return func() {}, context.Cause(ctx)
}

// firstCreate is true once for each name.
func (l *Ledger) firstCreate(name string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	first := !l.created[name]
	l.created[name] = true
	return first
}

// handOver keeps what a Delete has left for the Create of the name.
func (l *Ledger) handOver(name string, members []*fleet.Member) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, m := range members {
		l.handedOver[name] = append(l.handedOver[name], *m)
	}
}

// inheritance returns copies of what was handed over, as spares that remember their keys.
func (l *Ledger) inheritance(name string) (members []*fleet.Member) {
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

// hold notes that state has the record's members under the batch.
func (l *Ledger) hold(batchID string, record *fleet.Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, m := range record.Members {
		l.holders[m.ID] = batchID
	}
}

func (l *Ledger) heldByAnother(instanceID, batchID string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	holder, held := l.holders[instanceID]
	return held && holder != batchID
}

func (l *Ledger) noteTerminated(ids []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, id := range ids {
		l.terminated[id] = true
	}
}

func (l *Ledger) noteFreed() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.freed = time.Now()
}

func (l *Ledger) lastFreed() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.freed
}

func (l *Ledger) isTerminated(id string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.terminated[id]
}

// reserve books an instance for the named batch to adopt. It returns the name of a batch that
// adopts it already, and of one that is planned to be destroyed with it.
func (l *Ledger) reserve(instanceID, name string) (adopter, destroyer string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if first := l.adopters[instanceID]; first != "" && first != name {
		return first, ""
	}
	l.adopters[instanceID] = name
	return "", l.destroyers[instanceID]
}

// PlanDestroy notes that a batch is to be destroyed, and returns the members that another block
// of the plan is to adopt. Nothing orders the two, so the destroy could come first.
func (l *Ledger) PlanDestroy(name, batchID string, record *fleet.Record) (adopted []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, m := range record.Live() {
		// An apply plans again the Delete of a deposed object, whose successor has come already.
		if holder, held := l.holders[m.ID]; held && holder != batchID {
			continue
		}
		if l.destroyers[m.ID] = name; l.adopters[m.ID] != "" {
			adopted = append(adopted, m.ID)
		}
	}
	return adopted
}
