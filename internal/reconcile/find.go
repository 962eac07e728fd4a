package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Found is a batch that has live instances.
type Found struct {
	fleet.Identity
	Instances []*fleet.Instance
}

// FindAll returns the batches whose names start with the prefix, by name and then by age.
// Each attempt at a create counts as a batch.
func (r Runner) FindAll(ctx context.Context, namePrefix string) (all []Found, err error) {
	listed, err := r.Cloud.ListByPrefix(ctx, fleet.TagBatch, namePrefix)
	byID := map[string]Found{}
	for _, i := range slices.DeleteFunc(listed, isNoMember) {
		identity := i.Identity()
		before, known := byID[identity.ID]
		if known && !before.Pending {
			identity.Pending = false // one instance without the pending tag shows that the create has finished
		}
		byID[identity.ID] = Found{identity, append(before.Instances, i)}
	}
	byNameAndAge := func(a, b Found) int {
		return cmp.Or(fleet.CompareKeys(a.Name, b.Name), strings.Compare(a.ID, b.ID))
	}
	return slices.SortedFunc(maps.Values(byID), byNameAndAge), err
}

func isNoMember(i *fleet.Instance) bool { return !i.Live() || !i.Genuine() }

// Find returns the identity and the live instances of the batch with a name or, failing that, an ID.
// A finished batch is preferred to unfinished attempts, which count as one.
func (r Runner) Find(ctx context.Context, nameOrID string) (fleet.Identity, []*fleet.Instance, error) {
	instances, err := r.listGenuine(ctx, fleet.TagBatch, nameOrID)
	if err == nil && len(instances) == 0 && fleet.IsID(nameOrID) {
		instances, err = r.listGenuine(ctx, fleet.TagID, nameOrID)
	}
	if err != nil {
		return fleet.Identity{}, nil, err
	}
	if len(instances) == 0 {
		return fleet.Identity{}, nil, ErrNotFound
	}
	var newest fleet.Identity
	finished := map[string]fleet.Identity{}
	for _, i := range instances {
		identity := i.Identity()
		if identity.ID > newest.ID {
			newest = identity
		}
		if !identity.Pending {
			finished[identity.ID] = identity
		}
	}
	switch ids := slices.Sorted(maps.Keys(finished)); len(ids) {
	case 0:
		return newest, instances, nil
	case 1:
		ofFinished := func(i *fleet.Instance) bool { return i.Identity().ID == ids[0] }
		return finished[ids[0]], where(instances, ofFinished), nil
	default:
		return fleet.Identity{}, nil, fmt.Errorf("%w: their IDs are %s", ErrAmbiguous, strings.Join(ids, ", "))
	}
}

func (r Runner) listGenuine(ctx context.Context, tagKey, value string) ([]*fleet.Instance, error) {
	listed, err := r.Cloud.List(ctx, tagKey, value)
	return slices.DeleteFunc(listed, isNoMember), err
}
