package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Imported is a batch as EC2 shows it.
type Imported struct {
	fleet.Identity
	Record *fleet.Record
	Specs  map[string]fleet.Spec // by the hash that members carry
	// Skipped is the reads that the credentials do not permit.
	Skipped []error
}

// Import finds a batch, and reads each of its launch specs from one member.
func (r Runner) Import(ctx context.Context, nameOrID string) (*Imported, error) {
	identity, instances, err := r.Find(ctx, nameOrID)
	if err != nil {
		return nil, err
	}
	record, samples := fleet.Import(instances), map[string]*fleet.Member{}
	record.Location = fleet.Location{Region: r.Cloud.Region(), Account: instances[0].Account}
	// An adopted member has its spec only on trust, and only a running one shows all.
	tells := func(m *fleet.Member) bool { return m.ShowsOurToken() && m.State == fleet.Running }
	for _, m := range record.Members {
		if sample := samples[m.SpecHash]; sample == nil || !tells(sample) && (tells(m) || m.ShowsOurToken() && !sample.ShowsOurToken()) {
			samples[m.SpecHash] = m
		}
	}
	byID, skipped, err := r.Cloud.Specs(ctx, slices.Sorted(slices.Values(fleet.IDs(slices.Collect(maps.Values(samples))))))
	if err != nil {
		return nil, err
	}
	volumes, err := r.readVolumes(ctx, record)
	if errors.Is(err, fleet.ErrDenied) {
		skipped = append(skipped, fmt.Errorf("the import left out the block devices: %w", err))
	} else if err != nil {
		return nil, err
	}
	imported := &Imported{identity, record, map[string]fleet.Spec{}, skipped}
	record.Specs = map[string]fleet.Settings{}
	for hash, m := range samples {
		if spec, listed := byID[m.ID]; listed {
			imported.Specs[hash] = spec.WithDisksOf(m.Volumes, volumes)
		}
	}
	// A resize that was cut short may have grown the sample's volumes, and not yet the others'.
	for _, m := range record.Members {
		if spec, listed := imported.Specs[m.SpecHash]; listed && m.ShowsOurToken() {
			imported.Specs[m.SpecHash] = spec.NoLargerThan(m.Volumes)
		}
	}
	for hash, spec := range imported.Specs {
		record.Specs[hash] = spec.Settings()
	}
	return imported, nil
}

// readVolumes also gives the members' volumes their tags and sizes.
func (r Runner) readVolumes(ctx context.Context, record *fleet.Record) (map[string]fleet.VolumeDetail, error) {
	volumes := map[string]*fleet.Volume{}
	for _, m := range record.Members {
		for _, v := range m.Volumes {
			volumes[v.ID] = v
		}
	}
	listed, err := r.Cloud.Volumes(ctx, slices.Sorted(maps.Keys(volumes)))
	for id, v := range listed {
		volumes[id].Tags, volumes[id].SizeGiB = v.Tags, v.SizeGiB
	}
	return listed, err
}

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
		return finished[ids[0]], slices.DeleteFunc(instances, func(i *fleet.Instance) bool { return i.Identity().ID != ids[0] }), nil
	default:
		return fleet.Identity{}, nil, fmt.Errorf("%w: their IDs are %s", ErrAmbiguous, strings.Join(ids, ", "))
	}
}

func (r Runner) listGenuine(ctx context.Context, tagKey, value string) ([]*fleet.Instance, error) {
	listed, err := r.Cloud.List(ctx, tagKey, value)
	return slices.DeleteFunc(listed, func(i *fleet.Instance) bool { return !i.Live() || !i.Genuine() }), err
}
