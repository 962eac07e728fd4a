package reconcile

import "github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"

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
