package reconcile

import (
	"cmp"
	"context"
	"fmt"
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

// Inventory reads each launch spec of a batch from one member.
func (r Runner) Inventory(ctx context.Context, found Found) (*Imported, error) {
	record := fleet.Import(found.Instances)
	record.Location = fleet.Location{Region: r.Cloud.Region(), Account: found.Instances[0].Account}
	if err := r.importVolumes(ctx, record); err != nil {
		return nil, err
	}
	samples := chooseSamples(record.Members)
	sampled := where(record.Members, func(m *fleet.Member) bool { return samples[m.SpecTag()] == m })
	if err := r.importUserData(ctx, sampled); err != nil {
		return nil, err
	}
	if err := r.importCredits(ctx, sampled); err != nil {
		return nil, err
	}
	specs := map[string]fleet.Spec{}
	for hash, m := range samples {
		specs[hash] = launchedWith(&m.Instance)
		m.Observed.UserData = nil
	}
	for _, m := range record.Members {
		spec := specs[m.SpecTag()]
		shrinkDisksTo(m, &spec)
		specs[m.SpecTag()] = spec
	}
	for hash, spec := range specs {
		record.NoteSpec(hash, fleet.RecordedSpec{Settings: spec.AllSettings()})
	}
	return &Imported{Identity: found.Identity, Record: record, Specs: specs}, nil
}

// chooseSamples returns the member to read for each spec hash. Members of one hash can have unlike
// disks, as a deleted line leaves each with what it had, so the commonest disks break a tie.
func chooseSamples(members []*fleet.Member) map[string]*fleet.Member {
	alike := map[string]int{}
	for _, m := range members {
		alike[hashAndDisks(m)]++
	}
	samples := map[string]*fleet.Member{}
	for _, m := range members {
		best := cmp.Or(samples[m.SpecTag()], m)
		byRank := cmp.Compare(sampleRank(m), sampleRank(best))
		byDisks := cmp.Compare(alike[hashAndDisks(m)], alike[hashAndDisks(best)])
		if cmp.Or(byRank, byDisks) > 0 {
			best = m
		}
		samples[m.SpecTag()] = best
	}
	return samples
}

// hashAndDisks leaves out the sizes, of which an import takes the smallest.
func hashAndDisks(m *fleet.Member) string {
	text := m.SpecTag()
	for _, v := range m.Volumes {
		if !v.Later {
			text += fmt.Sprintf(" %s %s %d %d", v.Device, v.Type, v.IOPS, v.Throughput)
		}
	}
	return text
}

// sampleRank says how well a member shows the spec that it was launched with.
func sampleRank(m *fleet.Member) int {
	switch {
	case !m.ShowsOurToken():
		return 0 // it was adopted, and has its spec only on trust
	case m.State != fleet.Running:
		return 1 // only a running instance shows every setting
	}
	return 2
}

// shrinkDisksTo makes none of the spec's disks larger than the member's volume.
// A resize that was cut short may have grown the sample's volumes, and not yet this member's.
func shrinkDisksTo(m *fleet.Member, spec *fleet.Spec) {
	for _, v := range m.Volumes {
		disk := spec.Disk(v.Device)
		if v.SizeGiB > 0 && !v.Later && m.ShowsOurToken() {
			disk.SizeGiB = min(disk.SizeGiB, v.SizeGiB)
		}
	}
}

// launchedWith returns the instance's settings, with the disks that a launch needs to make its volumes.
func launchedWith(i *fleet.Instance) fleet.Spec {
	spec := i.Observed
	for _, v := range i.Volumes {
		if v.Device == fleet.RootDevice {
			spec.Root = v.Disk
			// The image decides these two.
			spec.Root.Device = ""
			spec.Root.Snapshot = ""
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
	samples = where(samples, func(m *fleet.Member) bool { return fleet.Burstable(m.Type) })
	options, err := r.Cloud.Credits(ctx, fleet.IDs(samples))
	for _, m := range samples {
		m.Observed.CPUCredits = options[m.ID]
	}
	return err
}
