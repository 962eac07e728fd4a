package reconcile

import (
	"context"
	"maps"
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Imported is a batch as EC2 shows it.
type Imported struct {
	fleet.Identity
	Record *fleet.Record
	Specs  map[*fleet.Member]fleet.Spec
}

// Import finds a batch and reads it. The region and the account in at, where given, must be the provider's.
func (r Runner) Import(ctx context.Context, nameOrID string, at fleet.Location) (*Imported, error) {
	if err := CheckRegion(&fleet.Record{Location: at}, r.Cloud.Region()); err != nil {
		return nil, err
	}
	if at.Account != "" {
		account, err := r.Cloud.AccountID(ctx)
		if err != nil {
			return nil, err
		}
		if account != at.Account {
			at.Region = r.Cloud.Region()
			return nil, &ElsewhereError{at, fleet.Location{Region: at.Region, Account: account}}
		}
	}
	identity, instances, err := r.Find(ctx, nameOrID)
	if err != nil {
		return nil, err
	}
	return r.Inventory(ctx, Found{identity, instances})
}

// Inventory reads what each member of a batch has.
func (r Runner) Inventory(ctx context.Context, found Found) (*Imported, error) {
	record := fleet.Import(found.Instances)
	record.Location = fleet.Location{Region: r.Cloud.Region(), Account: found.Instances[0].Account}
	if err := r.importVolumes(ctx, record); err != nil {
		return nil, err
	}
	if err := r.importCredits(ctx, record.Members); err != nil {
		return nil, err
	}
	// User data costs a call for each member, so one stands for all that we launched with its hash.
	samples := chooseSamples(record.Members)
	sourceOfUserData := func(m *fleet.Member) string {
		if m.ShowsOurToken() {
			return samples[m.SpecTag()].ID
		}
		return m.ID
	}
	userData, err := r.Cloud.UserData(ctx, fleet.Distinct(fleet.Map(record.Members, sourceOfUserData)))
	specs := map[*fleet.Member]fleet.Spec{}
	for _, m := range record.Members {
		specs[m] = launchedWith(&m.Instance, userData[sourceOfUserData(m)])
	}
	for hash, m := range samples {
		record.NoteSpec(hash, fleet.RecordedSpec{Settings: specs[m].AllSettings()})
	}
	return &Imported{Identity: found.Identity, Record: record, Specs: specs}, err
}

// chooseSamples returns, for each spec hash, the member that best shows what it stands for.
func chooseSamples(members []*fleet.Member) map[string]*fleet.Member {
	rank := func(m *fleet.Member) int {
		switch {
		case !m.ShowsOurToken():
			return 0 // it was adopted, and has its spec only on trust
		case m.State != fleet.Running:
			return 1 // only a running instance shows every setting
		}
		return 2
	}
	samples := map[string]*fleet.Member{}
	for _, m := range members {
		if best := samples[m.SpecTag()]; best == nil || rank(m) > rank(best) {
			samples[m.SpecTag()] = m
		}
	}
	return samples
}

// launchedWith returns the instance's settings, with the disks that go with it.
// Nothing tells whether one that outlives it was made by its launch, or is a named volume.
func launchedWith(i *fleet.Instance, userData []byte) fleet.Spec {
	spec := i.Observed
	spec.UserData = userData
	for _, v := range i.Volumes {
		if v.Device == fleet.RootDevice {
			spec.Root = v.Disk
			// The image decides these two.
			spec.Root.Device = ""
			spec.Root.Snapshot = ""
		} else if !v.Keep {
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

func (r Runner) importCredits(ctx context.Context, members []*fleet.Member) error {
	burstable := where(members, func(m *fleet.Member) bool { return fleet.Burstable(m.Type) })
	options, err := r.Cloud.Credits(ctx, fleet.IDs(burstable))
	for _, m := range burstable {
		m.Observed.CPUCredits = options[m.ID]
	}
	return err
}
