package reconcile

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// unknownName stands for the name of a batch while Terraform does not know it.
const unknownName = "(known after apply)"

// Conflicts finds where the batches of one plan contradict each other. Terraform plans each
// resource alone and in any order, so each notes what it intends, and the later one hears of the conflict.
type Conflicts struct {
	instances *instanceLog

	mu sync.Mutex
	// Batch names, by instance ID. An adopter's name is empty while it is unknown.
	adoptedBy, terminatedBy map[string]string
	// Batch names, by the ID of a volume or an interface.
	namedBy, deletedBy map[string]string
	// destroyed says, by instance ID, whether the plan destroys the instance's batch or keeps it.
	destroyed map[string]bool
}

func newConflicts(instances *instanceLog) *Conflicts {
	return &Conflicts{
		instances:    instances,
		adoptedBy:    map[string]string{},
		terminatedBy: map[string]string{},
		namedBy:      map[string]string{},
		deletedBy:    map[string]string{},
		destroyed:    map[string]bool{},
	}
}

// ReserveAdoptions books the slots' instances for the named batch, or says why the rest of the
// plan rules that out. It reads nothing from AWS, so no failed lookup can skip it.
func (c *Conflicts) ReserveAdoptions(name string, slots []*fleet.Slot) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var refusals []error
	for _, slot := range slots {
		var problem string
		switch adopter := c.adoptedBy[slot.Adopt]; {
		case adopter != "" && name != "" && adopter != name:
			problem = fmt.Sprintf("is also to be adopted by the batch %q", adopter)
		case c.terminatedBy[slot.Adopt] != "":
			problem = fmt.Sprintf("is a member of the batch %q, and this plan terminates it; if that block was only renamed, add a moved block", c.terminatedBy[slot.Adopt])
		case c.instances.isTerminated(slot.Adopt):
			problem = "is terminated"
		default:
			c.adoptedBy[slot.Adopt] = cmp.Or(name, adopter)
			continue
		}
		refusals = append(refusals, fmt.Errorf("adopt_instance_ids[%q]: %s %s", slot.Key, slot.Adopt, problem))
	}
	return listRefusals(ErrAdoption, refusals)
}

// NoteTerminations notes that a batch is to terminate the members, and returns those that another
// block of the plan is to adopt.
func (c *Conflicts) NoteTerminations(b *fleet.Batch, members []*fleet.Member) (adopted []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range members {
		// Under create_before_destroy, an apply plans the old batch's Delete again after the new batch has taken members over.
		if c.instances.heldByAnother(m.ID, b.ID) {
			continue
		}
		c.terminatedBy[m.ID] = b.Name
		if _, reserved := c.adoptedBy[m.ID]; reserved {
			adopted = append(adopted, m.ID)
		}
	}
	return adopted
}

// NoteFate notes that a batch is to be destroyed, or else kept. It returns the members that the plan
// both keeps and destroys, as it does when one batch is in state under two addresses.
// A batch without live members is known by its own ID: its Delete would terminate whatever the other address launches.
func (c *Conflicts) NoteFate(batchID string, record *fleet.Record, destroying bool) (both []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ids := fleet.IDs(record.Live())
	if len(ids) == 0 && batchID != "" {
		ids = []string{batchID}
	}
	for _, id := range ids {
		if other, planned := c.destroyed[id]; planned && other != destroying {
			both = append(both, id)
		}
		c.destroyed[id] = destroying
	}
	return both
}

// Loss is a volume or an interface that one batch of a plan names, and that another deletes with a member.
type Loss struct{ ID, NamedBy, DeletedBy string }

// NoteNames notes the volumes and interfaces that the batch names, and those that EC2 will delete
// with the members that it terminates. It returns those that the plan both names and deletes.
func (c *Conflicts) NoteNames(batch string, named, deleted []string) (losses []Loss) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range named {
		c.namedBy[id] = cmp.Or(batch, unknownName)
	}
	for _, id := range deleted {
		c.deletedBy[id] = cmp.Or(batch, unknownName)
	}
	for _, id := range slices.Concat(named, deleted) {
		if c.namedBy[id] != "" && c.deletedBy[id] != "" {
			losses = append(losses, Loss{id, c.namedBy[id], c.deletedBy[id]})
		}
	}
	return losses
}
