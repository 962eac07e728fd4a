package batch

import (
	"sync"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/plan"
)

// Ledger is what the operations of one provider tell each other. The cloud's tags say the
// same, but a listing can lag by longer than Terraform takes between two operations.
type Ledger struct {
	mu        sync.Mutex
	names     map[string]bool
	bequests  map[string][]*plan.Instance // by batch name
	claimedBy map[string]string           // instance ID to batch ID
}

// NewLedger returns an empty ledger.
func NewLedger() *Ledger {
	return &Ledger{names: map[string]bool{}, bequests: map[string][]*plan.Instance{}, claimedBy: map[string]string{}}
}

// claimName succeeds once for each name, and returns what a Delete left for it.
func (l *Ledger) claimName(name string) (inherited []*plan.Instance, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.names[name] {
		return nil, false
	}
	l.names[name] = true
	return l.bequests[name], true
}

func (l *Ledger) bequeath(name string, instances []*plan.Instance) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, i := range instances {
		i.Inherited, i.Role = i.Role == plan.Member, plan.Spare
	}
	l.bequests[name] = append(l.bequests[name], instances...)
}

func (l *Ledger) claimInstances(batchID string, instances []*plan.Instance) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, i := range instances {
		l.claimedBy[i.ID] = batchID
	}
}

func (l *Ledger) claimedByOthers(batchID string) (instanceIDs []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for id, owner := range l.claimedBy {
		if owner != batchID {
			instanceIDs = append(instanceIDs, id)
		}
	}
	return instanceIDs
}
