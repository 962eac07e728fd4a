package reconcile

import (
	"context"
	"errors"
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// details reads what a listing of instances lacks: volumes' settings and tags, CPU credits, user data, status checks and targets' health.
type details struct {
	cloud    Cloud
	batch    *fleet.Batch
	record   *fleet.Record
	deleting bool
	// writing is true for a create or an update.
	writing     bool
	withoutTags bool

	// Each detail is read once in an operation, and again while readBacks asks for it.
	alreadyRead  map[detail]bool
	readBacks    readBacks
	missingGroup error
}

// detail is one thing that has to be read of a volume or an instance.
type detail struct {
	kind detailKind
	id   string
}

type detailKind int

const (
	volumeDetail detailKind = iota
	creditsDetail
	userDataDetail
)

// readBacks is the changes that EC2 has accepted, and that no read has shown yet.
type readBacks struct {
	awaited       map[string]bool // by the ID of a volume or an instance
	modifications modifications
}

func newDetails(cloud Cloud, b *fleet.Batch, record *fleet.Record) details {
	return details{
		cloud:       cloud,
		batch:       b,
		record:      record,
		alreadyRead: map[detail]bool{},
		readBacks:   readBacks{awaited: map[string]bool{}, modifications: modifications{}},
	}
}

func (a *details) read(ctx context.Context) error {
	if err := a.readSettings(ctx); err != nil {
		return err
	}
	if err := a.readUserData(ctx, slices.DeleteFunc(a.record.Live(), a.trustsUserData)); err != nil {
		return err
	}
	if err := a.readChecks(ctx); err != nil {
		return err
	}
	return a.readTargets(ctx)
}

// forget drops what an earlier run has read on request, so that no plan speaks of a stale value.
func (a *details) forget() {
	a.record.Template = fleet.ResolvedTemplate{}
	for _, m := range a.record.Members {
		m.Observed.CPUCredits = ""
		m.UserDataRead = false
		for _, v := range m.Volumes {
			v.NoteDisk(fleet.Disk{})
		}
	}
}

// Inspect reads what no listing shows of instances that a plan is to adopt.
func (r Runner) Inspect(ctx context.Context, b *fleet.Batch, record *fleet.Record, members []*fleet.Member) error {
	a := newDetails(r.Cloud, b, &fleet.Record{Members: members, VolumeTagKeys: record.VolumeTagKeys})
	return a.readSettings(ctx)
}

func (a *details) readSettings(ctx context.Context) error {
	if err := a.readVolumes(ctx); err != nil {
		return err
	}
	return a.readCredits(ctx)
}

// ReadUnread asks EC2 for each setting on which the changes are waiting.
func (r Runner) ReadUnread(ctx context.Context, b *fleet.Batch, record *fleet.Record, c *diff.Changes) error {
	var inBulk, singly []*fleet.Member
	var template bool
	for _, o := range c.Where((*diff.Outcome).Unread) {
		for _, d := range o.Differences {
			switch {
			case d.Remedy != diff.Read:
			case d.Setting == fleet.LaunchTemplate:
				template = true
			case d.Source == fleet.Singly:
				singly = append(singly, o.Member)
			default:
				inBulk = append(inBulk, o.Member)
			}
		}
	}
	if template {
		resolved, err := r.Cloud.ResolveTemplate(ctx, b.Spec.Template)
		if err != nil {
			return err
		}
		record.Template = fleet.ResolvedTemplate{Written: b.Spec.Template, Is: resolved}
	}
	// The apply plans again, and would take a tag that it then reads for one that the user has seen.
	a := newDetails(r.Cloud, b, &fleet.Record{Members: slices.Compact(inBulk)})
	a.withoutTags = true
	if err := a.readSettings(ctx); err != nil {
		return err
	}
	a.record = record
	return a.readUserData(ctx, singly)
}

// compares reports whether the member's settings that are read on request have a bearing on the operation.
func (a *details) compares(m *fleet.Member) bool { return !a.deleting && m.Origin != fleet.Launched }

// needsRead reports whether to ask EC2 about the volume in this round.
func (a *details) needsRead(m *fleet.Member, v *fleet.Volume) bool {
	switch {
	case a.readBacks.awaited[v.ID]:
		return true
	case a.alreadyRead[detail{volumeDetail, v.ID}] || a.deleting:
		return false
	}
	managesTags := a.batch.ManagesVolumeTags(a.record) && a.batch.OwnsVolume(v)
	managesSettings := *a.batch.Spec.DiskOf(v) != fleet.Disk{} && a.compares(m)
	return managesTags || managesSettings
}

// readVolumes takes a volume's tags only once. After that our own writes are newer than any listing.
func (a *details) readVolumes(ctx context.Context) error {
	owners := map[string]*fleet.Member{}
	var ids []string
	for _, m := range a.record.Members {
		if m.AtRest || !m.Live() {
			continue
		}
		for _, v := range m.Volumes {
			if a.needsRead(m, v) {
				owners[v.ID] = m
				ids = append(ids, v.ID)
			}
		}
	}
	if err := a.readBacks.modifications.read(ctx, a.cloud, ids); err != nil {
		return err
	}
	listed, err := a.cloud.Volumes(ctx, slices.DeleteFunc(ids, a.readBacks.modifications.has))
	if err != nil {
		return err
	}
	for id, m := range owners {
		if current, ok := listed[id]; ok {
			if m.Volume(id).NoteDisk(current.Disk); !a.alreadyRead[detail{volumeDetail, id}] && !a.withoutTags {
				m.Volume(id).Tags = current.Tags
			}
			m.Invalidate()
		}
		a.alreadyRead[detail{volumeDetail, id}] = true
	}
	return nil
}

func (a *details) readCredits(ctx context.Context) error {
	if a.batch.Spec.CPUCredits == "" {
		return nil
	}
	members := slices.DeleteFunc(a.record.Live(), func(m *fleet.Member) bool {
		due := a.readBacks.awaited[m.ID] || a.compares(m) && !a.alreadyRead[detail{creditsDetail, m.ID}]
		return !due || !fleet.Burstable(m.Type)
	})
	options, err := a.cloud.Credits(ctx, fleet.IDs(members))
	for _, m := range members {
		if option, listed := options[m.ID]; listed {
			m.Observed.CPUCredits, a.alreadyRead[detail{creditsDetail, m.ID}] = option, true
			m.Invalidate()
		}
	}
	return err
}

func (a *details) trustsUserData(m *fleet.Member) bool {
	// After the first look, the spec tag differs from the hash only through this operation's own work.
	lookedAt := a.alreadyRead[detail{userDataDetail, m.ID}]
	a.alreadyRead[detail{userDataDetail, m.ID}] = true
	return lookedAt || !a.compares(m) || !a.record.DoubtsUserData(m)
}

func (a *details) readUserData(ctx context.Context, members []*fleet.Member) error {
	userData, err := a.cloud.UserData(ctx, fleet.IDs(members))
	for _, m := range members {
		if data, listed := userData[m.ID]; listed {
			a.record.NoteUserData(m, data)
		}
	}
	return err
}

func (a *details) readChecks(ctx context.Context) error {
	wanted := a.batch.StatusChecks == fleet.On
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
