package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// attachments reads what a listing of instances lacks: volumes' sizes and tags, status checks and targets' health.
type attachments struct {
	cloud    Cloud
	batch    *fleet.Batch
	record   *fleet.Record
	deleting bool
	// writing is true for a create or an update, which alone need sizes and status checks.
	writing bool

	seenVolumes                 map[string]bool
	missingGroup, checksSkipped error
}

func newAttachments(cloud Cloud, b *fleet.Batch, record *fleet.Record) attachments {
	return attachments{cloud: cloud, batch: b, record: record, seenVolumes: map[string]bool{}}
}

func (a *attachments) read(ctx context.Context) error {
	if err := a.readVolumes(ctx); err != nil {
		return err
	}
	if err := a.readChecks(ctx); err != nil {
		return err
	}
	return a.readTargets(ctx)
}

// readVolumes reads each volume's tags once. After that our own writes are newer than any listing.
// It reads a size for as long as that is to grow.
func (a *attachments) readVolumes(ctx context.Context) error {
	b := a.batch
	tagged, growing := !a.deleting && b.ManagesVolumeTags(a.record), a.writing && b.ResizeInPlace
	if !tagged && !growing {
		return nil
	}
	var volumes []*fleet.Volume
	var ids []string
	for _, m := range a.record.Live() {
		if m.AtRest {
			continue
		}
		slot := b.Slot(m.Key())
		for _, v := range m.Volumes {
			if tagged && b.OwnsVolume(v) && !a.seenVolumes[v.ID] || growing && slot != nil && slot.SpecHash != m.SpecHash && slot.Spec.SizeOf(v) > v.SizeGiB {
				volumes, ids = append(volumes, v), append(ids, v.ID)
			}
		}
	}
	listed, err := a.cloud.Volumes(ctx, ids)
	if err != nil {
		return err
	}
	for _, v := range volumes {
		if current, ok := listed[v.ID]; ok && !a.seenVolumes[v.ID] {
			v.Tags = current.Tags
		}
		a.seenVolumes[v.ID], v.SizeGiB = true, max(v.SizeGiB, listed[v.ID].SizeGiB)
	}
	return nil
}

func (a *attachments) readChecks(ctx context.Context) error {
	wanted := a.batch.WaitForChecks
	if !a.writing || !wanted && a.batch.State != fleet.Stopped {
		return nil
	}
	unproven := slices.DeleteFunc(a.record.Live(), func(m *fleet.Member) bool { return m.State != fleet.Running || m.ChecksPassed || !wanted && !m.Fresh })
	passing, err := a.cloud.PassingChecks(ctx, fleet.IDs(unproven))
	skipped := !wanted && errors.Is(err, fleet.ErrDenied)
	for _, m := range unproven {
		m.ChecksPassed = passing[m.ID] || skipped
	}
	if skipped {
		a.checksSkipped, err = fmt.Errorf("new members were stopped without waiting for their first boot to end: %w", err), nil
	}
	return err
}

// readTargets reads the wanted target groups, and any others that we registered members in.
func (a *attachments) readTargets(ctx context.Context) error {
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
