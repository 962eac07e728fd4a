package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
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
	adopters   map[string]string // batch name, empty while unknown
	doomed     map[string]string // name of the batch that is planned to terminate it
	destroyed  map[string]bool   // true if its batch is planned to be destroyed, false if to be kept

	// By the ID of a volume or an interface: the name of the batch that names it, and of the one that is planned to delete it.
	namedBy, deletedBy map[string]string
}

// NewLedger returns an empty ledger.
func NewLedger() *Ledger {
	return &Ledger{
		turns: map[string]chan struct{}{}, created: map[string]bool{}, handedOver: map[string][]fleet.Member{},
		terminated: map[string]bool{}, holders: map[string]string{}, adopters: map[string]string{}, doomed: map[string]string{}, destroyed: map[string]bool{},
		namedBy: map[string]string{}, deletedBy: map[string]string{},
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

func (l *Ledger) noteTerminated(id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.terminated[id] = true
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

// ReserveAdoptions books the slots' instances for the named batch, or says why the rest of the
// plan rules that out. It reads nothing from AWS, so no failed lookup can skip it.
func (l *Ledger) ReserveAdoptions(name string, slots []*fleet.Slot) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var refusals []error
	for _, slot := range slots {
		var problem string
		switch adopter := l.adopters[slot.Adopt]; {
		case adopter != "" && name != "" && adopter != name:
			problem = fmt.Sprintf("is also to be adopted by the batch %q", adopter)
		case l.doomed[slot.Adopt] != "":
			problem = fmt.Sprintf("is a member of the batch %q, and this plan terminates it; if that block was only renamed, add a moved block", l.doomed[slot.Adopt])
		case l.terminated[slot.Adopt]:
			problem = "is terminated"
		default:
			l.adopters[slot.Adopt] = cmp.Or(name, adopter)
			continue
		}
		refusals = append(refusals, fmt.Errorf("adopt_instance_ids[%q]: %s %s", slot.Key, slot.Adopt, problem))
	}
	return listRefusals(ErrAdoption, refusals)
}

// PlanTerminations notes that a batch is to terminate the members, and returns those that another
// block of the plan is to adopt.
func (l *Ledger) PlanTerminations(b *fleet.Batch, members []*fleet.Member) (adopted []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, m := range members {
		// An apply plans again the Delete of a deposed object, whose successor has come already.
		if holder, held := l.holders[m.ID]; held && holder != b.ID {
			continue
		}
		l.doomed[m.ID] = b.Name
		if _, reserved := l.adopters[m.ID]; reserved {
			adopted = append(adopted, m.ID)
		}
	}
	return adopted
}

// PlanFate notes that a batch is to be destroyed, or else kept, and returns the members for which the plan says both.
// If none lives it returns the batch's ID, since a Delete would terminate whatever the other address launches under that.
func (l *Ledger) PlanFate(batchID string, record *fleet.Record, destroying bool) (both []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	ids := fleet.IDs(record.Live())
	if len(ids) == 0 && batchID != "" {
		ids = []string{batchID}
	}
	for _, id := range ids {
		if other, planned := l.destroyed[id]; planned && other != destroying {
			both = append(both, id)
		}
		l.destroyed[id] = destroying
	}
	return both
}

// Loss is a volume or an interface that one batch of a plan names, and that another deletes with a member.
type Loss struct{ ID, NamedBy, DeletedBy string }

// PlanNames notes what the batch names, and what goes with the members that it terminates. It returns what the plan says both of.
func (l *Ledger) PlanNames(batch string, named, deleted []string) (losses []Loss) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, id := range named {
		l.namedBy[id] = cmp.Or(batch, unknownName)
	}
	for _, id := range deleted {
		l.deletedBy[id] = cmp.Or(batch, unknownName)
	}
	for _, id := range slices.Concat(named, deleted) {
		if l.namedBy[id] != "" && l.deletedBy[id] != "" {
			losses = append(losses, Loss{id, l.namedBy[id], l.deletedBy[id]})
		}
	}
	return losses
}

const unknownName = "(known after apply)"
