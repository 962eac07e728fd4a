package reconcile

import (
	"context"
	"errors"
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// attachments reads what a listing of instances lacks: volumes' tags and targets' health.
type attachments struct {
	cloud    Cloud
	batch    *fleet.Batch
	record   *fleet.Record
	deleting bool

	seenVolumes  map[string]bool
	missingGroup error
}

func newAttachments(cloud Cloud, b *fleet.Batch, record *fleet.Record) attachments {
	return attachments{cloud: cloud, batch: b, record: record, seenVolumes: map[string]bool{}}
}

func (a *attachments) read(ctx context.Context) error {
	if err := a.readVolumes(ctx); err != nil {
		return err
	}
	return a.readTargets(ctx)
}

// readVolumes reads each volume once. After that our own writes are newer than any listing.
func (a *attachments) readVolumes(ctx context.Context) error {
	if a.deleting || !a.batch.ManagesVolumeTags(a.record) {
		return nil
	}
	var volumes []*fleet.Volume
	var ids []string
	for _, m := range a.record.Live() {
		for _, v := range m.Volumes {
			if a.batch.OwnsVolume(v) && !a.seenVolumes[v.ID] {
				volumes, ids = append(volumes, v), append(ids, v.ID)
			}
		}
	}
	tags, err := a.cloud.VolumeTags(ctx, ids)
	if err != nil {
		return err
	}
	for _, v := range volumes {
		a.seenVolumes[v.ID] = true
		if current, listed := tags[v.ID]; listed {
			v.Tags = current
		}
	}
	return nil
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
		m.Targets = byInstance[m.ID]
	}
	return nil
}
