package reconcile

import (
	"context"
	"errors"
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// purpose is the kind of operation that reads, which decides what it needs to know.
type purpose int

const (
	forPlan  purpose = iota // a refresh or a plan
	forApply                // a Create or an Update
	forDelete
)

// details reads what a listing of instances lacks: volumes' settings and tags, CPU credits, user data, status checks and targets' health.
type details struct {
	cloud          Cloud
	batch          *fleet.Batch
	record         *fleet.Record
	purpose        purpose
	skipVolumeTags bool

	// Each detail is read once in an operation, and again while readBacks asks for it.
	alreadyRead map[detail]bool
	readBacks   readBacks
	// groupPorts gives the own port of each target group for which that has been looked up.
	groupPorts map[string]int32
	// missingGroup is the error of a wanted target group that ELB does not know.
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
		groupPorts:  map[string]int32{},
		readBacks:   readBacks{awaited: map[string]bool{}, modifications: modifications{}},
	}
}

// read reads the details of the members, which are the record's or some of them.
func (d *details) read(ctx context.Context, members []*fleet.Member) error {
	if err := d.readSettings(ctx); err != nil {
		return err
	}
	if err := d.readUserData(ctx, d.doubtfulUserData(members)); err != nil {
		return err
	}
	// The targets tell whose status checks count.
	if err := d.readTargets(ctx, members); err != nil {
		return err
	}
	return d.readChecks(ctx, members)
}

// forget drops the details that an earlier run has read, so that no plan shows a stale value.
func (d *details) forget() {
	d.record.Template = fleet.ResolvedTemplate{}
	for _, m := range d.record.Members {
		m.Observed.CPUCredits = ""
		m.UserDataRead = false
		for _, v := range m.Volumes {
			v.NoteDisk(fleet.Disk{})
		}
	}
}

// Inspect reads what no listing shows of instances that a plan is to adopt.
func (r Runner) Inspect(ctx context.Context, b *fleet.Batch, record *fleet.Record, members []*fleet.Member) error {
	d := newDetails(r.Cloud, b, &fleet.Record{Members: members, VolumeTagKeys: record.VolumeTagKeys})
	return d.readSettings(ctx)
}

func (d *details) readSettings(ctx context.Context) error {
	if err := d.readVolumes(ctx); err != nil {
		return err
	}
	return d.readCredits(ctx)
}

// ReadUnread reads the settings that the diff needs and has no value for.
func (r Runner) ReadUnread(ctx context.Context, b *fleet.Batch, record *fleet.Record, c *diff.Changes) error {
	var inBulk, singly []*fleet.Member
	var template bool
	for _, o := range c.Where((*diff.Outcome).Unread) {
		for _, difference := range o.Differences {
			if difference.Remedy != diff.Read {
				continue
			}
			switch {
			case difference.Setting == fleet.LaunchTemplate, difference.Setting == fleet.InstanceType:
				template = true
			case difference.Source == fleet.Singly:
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
		record.Template = resolved
	}
	d := newDetails(r.Cloud, b, &fleet.Record{Members: slices.Compact(inBulk)})
	// Terraform plans again during an apply. A tag first read then would pass for one that the approved plan showed.
	d.skipVolumeTags = true
	if err := d.readSettings(ctx); err != nil {
		return err
	}
	d.record = record
	if err := d.readUserData(ctx, singly); err != nil {
		return err
	}
	// EC2 may have forgotten a member since a saved plan was made. Going by its hash keeps that plan valid.
	for _, m := range singly {
		if !record.DoubtsUserData(m) {
			m.UserDataRead = true
			m.Invalidate()
		}
	}
	return nil
}

// comparesSettings reports whether the operation needs the member's settings. One that it has launched has the wanted ones.
func (d *details) comparesSettings(m *fleet.Member) bool {
	return d.purpose != forDelete && m.Origin != fleet.Launched
}

// needsRead reports whether to ask EC2 about the volume in this round.
func (d *details) needsRead(m *fleet.Member, v *fleet.Volume) bool {
	switch {
	case d.readBacks.awaited[v.ID]:
		return true
	case d.alreadyRead[detail{volumeDetail, v.ID}] || d.purpose == forDelete:
		return false
	}
	managesTags := d.batch.ManagesVolumeTags(d.record) && d.batch.MayOwnVolume(v)
	managesSettings := d.batch.SetsDiskOf(v) && d.comparesSettings(m)
	return managesTags || managesSettings
}

func (d *details) readVolumes(ctx context.Context) error {
	owners := map[string]*fleet.Member{}
	var ids []string
	for _, m := range d.record.Members {
		if m.AtRest || !m.Live() {
			continue
		}
		for _, v := range m.Volumes {
			if d.needsRead(m, v) {
				owners[v.ID] = m
				ids = append(ids, v.ID)
			}
		}
	}
	if err := d.readBacks.modifications.read(ctx, d.cloud, ids); err != nil {
		return err
	}
	settled := slices.DeleteFunc(ids, d.readBacks.modifications.has)
	listed, err := d.cloud.Volumes(ctx, settled)
	if err != nil {
		return err
	}
	for id, m := range owners {
		key := detail{volumeDetail, id}
		if current, ok := listed[id]; ok {
			v := m.Volume(id)
			v.NoteDisk(current.Disk)
			// Tags are taken only once. After that, our own writes are newer than any listing.
			if !d.alreadyRead[key] && !d.skipVolumeTags {
				v.Tags = current.Tags
			}
			m.Invalidate()
		}
		d.alreadyRead[key] = true
	}
	return nil
}

func (d *details) readCredits(ctx context.Context) error {
	if !d.batch.SetsCredits() {
		return nil
	}
	members := where(d.record.Live(), func(m *fleet.Member) bool {
		firstRead := d.comparesSettings(m) && !d.alreadyRead[detail{creditsDetail, m.ID}]
		return fleet.Burstable(m.Type) && (firstRead || d.readBacks.awaited[m.ID])
	})
	options, err := d.cloud.Credits(ctx, fleet.IDs(members))
	for _, m := range members {
		if option, listed := options[m.ID]; listed {
			m.Observed.CPUCredits = option
			m.Invalidate()
			d.alreadyRead[detail{creditsDetail, m.ID}] = true
		}
	}
	return err
}

// doubtfulUserData returns the members whose user data an interrupted run may have changed, as their spec tag tells.
// Each member is judged once: if its tag changes later, that is this operation's own work.
func (d *details) doubtfulUserData(among []*fleet.Member) (members []*fleet.Member) {
	for _, m := range among {
		key := detail{userDataDetail, m.ID}
		if !d.alreadyRead[key] && m.Live() && d.comparesSettings(m) && d.record.DoubtsUserData(m) {
			members = append(members, m)
		}
		d.alreadyRead[key] = true
	}
	return members
}

// readUserData notes what the members have. What its launch template gives a member counts as none, unless its slot has some.
func (d *details) readUserData(ctx context.Context, members []*fleet.Member) error {
	userData, err := d.cloud.UserData(ctx, fleet.IDs(members))
	ofTemplates := map[fleet.Template]string{{}: ""}
	for _, m := range members {
		data, listed := userData[m.ID]
		template := m.Observed.Template
		if slot := d.batch.Slot(m.Key()); slot != nil && len(slot.Spec.UserData) > 0 {
			template = fleet.Template{}
		}
		if _, read := ofTemplates[template]; !read {
			// A version that has been deleted must not block a refresh, and so a destroy.
			resolved, err := d.cloud.ResolveTemplate(ctx, template)
			if endsOperation(ctx, err) {
				return err
			}
			ofTemplates[template] = resolved.UserData
		}
		if string(data) == ofTemplates[template] {
			data = nil
		}
		if listed {
			d.record.NoteUserData(m, data)
		}
	}
	return err
}

// readChecks reads the status checks that an apply waits for.
func (d *details) readChecks(ctx context.Context, members []*fleet.Member) error {
	if d.purpose != forApply {
		return nil
	}
	readiness := d.record.Readiness(d.batch)
	unproven := where(members, func(m *fleet.Member) bool {
		return m.State == fleet.Running && !m.PassesChecks && readiness.AwaitsChecks(m)
	})
	passing, err := d.cloud.PassingChecks(ctx, fleet.IDs(unproven))
	for _, m := range unproven {
		m.PassesChecks = passing[m.ID]
	}
	return err
}

// readTargets reads the wanted target groups, and any others that we registered members in.
// A roll polls a few members many times, so it asks only for their registrations.
func (d *details) readTargets(ctx context.Context, members []*fleet.Member) error {
	var groups []string
	narrow := d.record.Rolling && len(members) < min(len(d.record.Members), fleet.Register.PerCall)
	if !narrow {
		members = d.record.Members
		groups = slices.Clone(d.batch.TargetGroups)
	}
	asked := map[string][]fleet.Target{}
	for _, m := range members {
		for _, t := range m.Targets {
			if !slices.Contains(groups, t.Group) {
				groups = append(groups, t.Group)
			}
			if narrow {
				asked[t.Group] = append(asked[t.Group], t)
			}
		}
	}

	byInstance := map[string][]fleet.Target{}
	for _, group := range groups {
		targets, err := d.cloud.Targets(ctx, group, asked[group]...)
		// A deleted group must not block a refresh or a destroy.
		if err != nil && !errors.Is(err, fleet.ErrNoTargetGroup) {
			return err
		}
		if err != nil && slices.Contains(d.batch.TargetGroups, group) {
			d.missingGroup = err
		}
		for _, t := range targets {
			t.GroupPort = d.groupPorts[group]
			byInstance[t.InstanceID] = append(byInstance[t.InstanceID], t)
		}
	}
	for _, m := range members {
		if len(m.Busy) == 0 && !slices.Equal(m.Targets, byInstance[m.ID]) {
			m.Targets = byInstance[m.ID]
			m.AtRest = false
		}
	}
	return nil
}
