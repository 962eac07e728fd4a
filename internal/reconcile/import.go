package reconcile

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Imported is a batch as EC2 shows it.
type Imported struct {
	fleet.Identity
	Record *fleet.Record
	Specs  map[string]fleet.Spec // by the hash that members carry
}

// Import finds a batch that is expected at a location, of which either part may be empty, and reads it.
func (r Runner) Import(ctx context.Context, nameOrID string, at fleet.Location) (*Imported, error) {
	if err := CheckRegion(&fleet.Record{Location: at}, r.Cloud.Region()); err != nil {
		return nil, err
	}
	if at.Account != "" {
		account, err := r.Cloud.AccountID(ctx)
		if at.Region = r.Cloud.Region(); err != nil || account != at.Account {
			return nil, cmp.Or[error](err, &ElsewhereError{at, fleet.Location{Region: at.Region, Account: account}})
		}
	}
	identity, instances, err := r.Find(ctx, nameOrID)
	if err != nil {
		return nil, err
	}
	return r.Inventory(ctx, Found{identity, instances})
}

// Inventory reads each launch spec of a batch from one member.
func (r Runner) Inventory(ctx context.Context, found Found) (*Imported, error) {
	identity, instances := found.Identity, found.Instances
	record, samples := fleet.Import(instances), map[string]*fleet.Member{}
	record.Location = fleet.Location{Region: r.Cloud.Region(), Account: instances[0].Account}
	// An adopted member has its spec only on trust, and only a running one shows all.
	tells := func(m *fleet.Member) bool { return m.ShowsOurToken() && m.State == fleet.Running }
	for _, m := range record.Members {
		if sample := samples[m.SpecTag()]; sample == nil || !tells(sample) && (tells(m) || m.ShowsOurToken() && !sample.ShowsOurToken()) {
			samples[m.SpecTag()] = m
		}
	}
	imported := &Imported{Identity: identity, Record: record, Specs: map[string]fleet.Spec{}}
	sampled := slices.DeleteFunc(slices.Clone(record.Members), func(m *fleet.Member) bool { return samples[m.SpecTag()] != m })
	if err := r.importVolumes(ctx, record); err != nil {
		return nil, err
	}
	if err := r.importUserData(ctx, sampled); err != nil {
		return nil, err
	}
	if err := r.importCredits(ctx, sampled); err != nil {
		return nil, err
	}
	for hash, m := range samples {
		imported.Specs[hash], m.Observed.UserData = launchedWith(&m.Instance), nil
	}
	// A resize that was cut short may have grown the sample's volumes, and not yet the others'.
	for _, m := range record.Members {
		spec := imported.Specs[m.SpecTag()]
		for _, v := range m.Volumes {
			if disk := spec.Disk(v.Device); v.SizeGiB > 0 && !v.Later && m.ShowsOurToken() {
				disk.SizeGiB = min(disk.SizeGiB, v.SizeGiB)
			}
		}
		imported.Specs[m.SpecTag()] = spec
	}
	for hash, spec := range imported.Specs {
		record.NoteSpec(hash, fleet.RecordedSpec{Settings: spec.AllSettings()})
	}
	return imported, nil
}

// launchedWith returns the instance's settings, with the disks that a launch needs to make its volumes.
func launchedWith(i *fleet.Instance) fleet.Spec {
	spec := i.Observed
	for _, v := range i.Volumes {
		if v.Device == fleet.RootDevice {
			spec.Root = v.Disk
			spec.Root.Device, spec.Root.Snapshot = "", "" // the image's
		} else if !v.Later {
			spec.Disks = append(spec.Disks, v.Disk)
		}
	}
	return spec
}

// importVolumes reads those of every member, for their tags.
func (r Runner) importVolumes(ctx context.Context, record *fleet.Record) error {
	volumes := map[string]*fleet.Volume{}
	for _, m := range record.Members {
		for _, v := range m.Volumes {
			volumes[v.ID] = v
		}
	}
	listed, err := r.Cloud.Volumes(ctx, slices.Sorted(maps.Keys(volumes)))
	for id, v := range listed {
		volumes[id].Tags = v.Tags
		volumes[id].NoteDisk(v.Disk)
	}
	return err
}

func (r Runner) importUserData(ctx context.Context, samples []*fleet.Member) error {
	userData, err := r.Cloud.UserData(ctx, fleet.IDs(samples))
	for _, m := range samples {
		m.Observed.UserData = userData[m.ID]
	}
	return err
}

func (r Runner) importCredits(ctx context.Context, samples []*fleet.Member) error {
	samples = slices.DeleteFunc(samples, func(m *fleet.Member) bool { return !fleet.Burstable(m.Type) })
	options, err := r.Cloud.Credits(ctx, fleet.IDs(samples))
	for _, m := range samples {
		m.Observed.CPUCredits = options[m.ID]
	}
	return err
}
