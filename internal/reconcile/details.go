package reconcile

import (
	"context"
	"errors"
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// details reads what a listing of instances lacks: volumes' settings and tags, CPU credits, status checks and targets' health.
type details struct {
	cloud    Cloud
	batch    *fleet.Batch
	record   *fleet.Record
	deleting bool
	// writing is true for a create or an update, and inspecting for a plan that has to know every setting.
	writing, inspecting bool

	// By the ID of a volume or an instance. Each is read once, and again while a change of ours has yet to show.
	wasRead, unshown map[string]bool
	missingGroup     error
}

func newDetails(cloud Cloud, b *fleet.Batch, record *fleet.Record) details {
	return details{cloud: cloud, batch: b, record: record, wasRead: map[string]bool{}, unshown: map[string]bool{}}
}

func (a *details) read(ctx context.Context) error {
	if err := a.readVolumes(ctx); err != nil {
		return err
	}
	if err := a.readCredits(ctx); err != nil {
		return err
	}
	if err := a.readChecks(ctx); err != nil {
		return err
	}
	return a.readTargets(ctx)
}

// forget drops what an earlier run has read on request, so that no plan speaks of a stale value.
func (a *details) forget() {
	for _, m := range a.record.Members {
		m.Shown.CPUCredits = ""
		for _, v := range m.Volumes {
			v.NoteDisk(fleet.Disk{})
		}
	}
}

// Inspect reads the members' settings that no listing shows, for a plan that depends on them.
func (r Runner) Inspect(ctx context.Context, b *fleet.Batch, record *fleet.Record, members []*fleet.Member) error {
	a := newDetails(r.Cloud, b, &fleet.Record{Members: members, VolumeTagKeys: record.VolumeTagKeys})
	a.inspecting = true
	if err := a.readVolumes(ctx); err != nil {
		return err
	}
	return a.readCredits(ctx)
}

// compares reports whether the member's settings that are read on request have a bearing on the operation.
func (a *details) compares(m *fleet.Member) bool {
	if a.deleting || m.Origin == fleet.Launched {
		return false
	}
	slot := a.batch.Slot(m.Key())
	return a.inspecting || a.batch.UpdateInPlace || a.writing && a.batch.ResizeInPlace && (slot == nil || slot.SpecHash != m.SpecHash)
}

// readVolumes takes a volume's tags only once. After that our own writes are newer than any listing.
func (a *details) readVolumes(ctx context.Context) error {
	b, tagged := a.batch, !a.deleting && a.batch.ManagesVolumeTags(a.record)
	owners := map[string]*fleet.Member{}
	var ids []string
	for _, m := range a.record.Members {
		for _, v := range m.Volumes {
			if !m.AtRest && m.Live() && (a.unshown[v.ID] ||
				!a.wasRead[v.ID] && (tagged && b.OwnsVolume(v) || b.Spec.Disk(v.Device).Silent() != fleet.Disk{} && a.compares(m))) {
				owners[v.ID], ids = m, append(ids, v.ID)
			}
		}
	}
	listed, err := a.cloud.Volumes(ctx, ids)
	if err != nil {
		return err
	}
	for id, m := range owners {
		if current, ok := listed[id]; ok {
			if m.Volume(id).NoteDisk(current.Disk); !a.wasRead[id] {
				m.Volume(id).Tags = current.Tags
			}
			m.Learnt()
		}
		a.wasRead[id] = true
	}
	return nil
}

func (a *details) readCredits(ctx context.Context) error {
	if a.batch.Spec.CPUCredits == "" {
		return nil
	}
	members := slices.DeleteFunc(a.record.Live(), func(m *fleet.Member) bool {
		matters := a.compares(m) || a.writing && m.Resized()
		due := a.unshown[m.ID] || matters && !a.wasRead[m.ID]
		return !due || !fleet.Burstable(m.Type)
	})
	options, err := a.cloud.Credits(ctx, fleet.IDs(members))
	for _, m := range members {
		if option, listed := options[m.ID]; listed {
			m.Shown.CPUCredits, a.wasRead[m.ID] = option, true
			m.Learnt()
		}
	}
	return err
}

func (a *details) readChecks(ctx context.Context) error {
	wanted := a.batch.WaitForChecks
	if !a.writing || !wanted && a.batch.State != fleet.Stopped {
		return nil
	}
	unproven := slices.DeleteFunc(a.record.Live(), func(m *fleet.Member) bool { return m.State != fleet.Running || m.ChecksPassed || !wanted && !m.Fresh })
	passing, err := a.cloud.PassingChecks(ctx, fleet.IDs(unproven))
	for _, m := range unproven {
		m.ChecksPassed = passing[m.ID]
	}
	return err
}

// readTargets reads the wanted target groups, and any others that we registered members in.
func (a *details) readTargets(ctx context.Context) error {
	groups := slices.Clone(a.batch.TargetGroups)
	for _, m := range a.record.Members {
		for _, t := range m.Targets {
			if !slices.Contains(groups, t.Group) {
				groups = append(groups, t.Group)
			}
		}
	}
	byInstance := map[string][]fleet.Target{}
	for _, group := range groups {
		targets, err := a.cloud.Targets(ctx, group)
		// A deleted group must not block a refresh or a destroy.
		if err != nil && !errors.Is(err, fleet.ErrNoTargetGroup) {
			return err
		}
		if err != nil && slices.Contains(a.batch.TargetGroups, group) {
			a.missingGroup = err
		}
		for _, t := range targets {
			byInstance[t.InstanceID] = append(byInstance[t.InstanceID], t)
		}
	}
	for _, m := range a.record.Members {
		if len(m.Busy) == 0 && !slices.Equal(m.Targets, byInstance[m.ID]) {
			m.Targets, m.AtRest = byInstance[m.ID], false
		}
	}
	return nil
}
