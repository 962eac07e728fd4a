package diff

import (
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Repairs are the calls that can be made now, other than launches.
type Repairs struct {
	Deregister []Registration
	Terminate  []*fleet.Member // the part of Changes.Remove that has drained
	Untag, Tag []*TagEdit
	Regroup    []*fleet.Member
	Recheck    []*fleet.Member // need the batch's source/destination check
	Enlarge    []Enlargement
	Stop       []*fleet.Member
	Retype     []Kept
	Start      []*fleet.Member
	Register   []Registration
}

// Registration is a member's place in a target group.
type Registration struct {
	Member *fleet.Member
	Group  string
	Port   int32 // 0 is the group's own
}

func (r *Repairs) empty() bool {
	return len(r.Deregister)+len(r.Untag)+len(r.Tag)+len(r.Regroup)+len(r.Recheck)+len(r.Register) == 0
}

// repairer adds to the changes what each member needs.
type repairer struct {
	*Changes
	batch  *fleet.Batch
	record *fleet.Record
	permit Permit
	tagger
}

func newRepairer(b *fleet.Batch, r *fleet.Record, permit Permit, c *Changes) *repairer {
	return &repairer{c, b, r, permit, newTagger(b, r, &c.Repairs)}
}

// claim reports whether the member is surely ours, and otherwise sees that it becomes so.
func (r *repairer) claim(m *fleet.Member) bool {
	if r.batch.MustClaim(m) {
		r.set.add(Resource{Member: m}, fleet.Tags{fleet.TagID: r.batch.ID})
	}
	if m.Unconfirmed != nil {
		r.Await = append(r.Await, m)
	}
	return r.batch.MayChange(m)
}

// claimAdopted gives an instance without an owner all of its tags at once. m is nil until it has been looked up.
func (r *repairer) claimAdopted(slot *fleet.Slot, m *fleet.Member) {
	switch {
	case m == nil || !m.Live():
	case m.Genuine():
		r.claim(m)
	default:
		r.tagInstance(slot, m, false)
	}
}

// retire drains an instance, and then terminates it.
func (r *repairer) retire(m *fleet.Member) {
	if !m.Live() || !r.claim(m) {
		return
	}
	if r.drain(m, m.Targets) {
		r.Terminate = append(r.Terminate, m)
	}
}

// maintain looks after a member. One that does not stay is about to be replaced, and is not resized.
func (r *repairer) maintain(slot *fleet.Slot, m *fleet.Member, stays bool) {
	if m.State == fleet.Pending {
		r.Await = append(r.Await, m)
	}
	p := r.planPower(Kept{slot, m}, stays)
	if stays {
		r.respec(Kept{slot, m})
	}
	if !r.claim(m) {
		return
	}
	r.tagInstance(slot, m, p.marked)
	r.tagVolumes(slot, m)
	if m.State == fleet.Pending {
		return
	}
	if want := r.batch.SecurityGroups; len(want) > 0 && !slices.Equal(m.Groups, want) {
		r.Regroup = append(r.Regroup, m)
	}
	if want := r.batch.SourceDestCheck; want != nil && *want == m.SourceDestCheckOff {
		r.Recheck = append(r.Recheck, m)
	}
	if r.switchPower(Kept{slot, m}, p); !p.off {
		r.register(m)
	}
}

// register puts the member in the wanted groups. It leaves a former port of ours once it serves on the new one.
func (r *repairer) register(m *fleet.Member) {
	b := r.batch
	for _, t := range m.Targets {
		switch {
		case t.Health == fleet.Draining || b.Wants(t) || !r.record.OwnsTarget(t):
		case !slices.Contains(b.TargetGroups, t.Group) || m.Off() || b.Serves(&m.Instance, t.Group):
			r.Deregister = append(r.Deregister, Registration{m, t.Group, t.Port})
		default:
			r.Unready = append(r.Unready, m)
		}
	}
	for _, group := range b.TargetGroups {
		registered := slices.ContainsFunc(m.Targets, func(t fleet.Target) bool { return t.Group == group && b.Wants(t) && t.Health != fleet.Draining })
		if m.State == fleet.Running && !registered {
			r.Register = append(r.Register, Registration{m, group, b.TargetPorts[group]})
		}
	}
}

// drain ends the member's registrations, and reports whether they are gone.
func (r *repairer) drain(m *fleet.Member, targets []fleet.Target) bool {
	for _, t := range targets {
		if t.Health != fleet.Draining {
			r.Deregister = append(r.Deregister, Registration{m, t.Group, t.Port})
		}
	}
	return len(targets) == 0
}

// Retagged returns the members whose tags, or whose volumes' tags, are to change. It may repeat one.
func (r *Repairs) Retagged() (members []*fleet.Member) {
	for _, edit := range slices.Concat(r.Untag, r.Tag) {
		for _, resource := range edit.Resources {
			members = append(members, resource.Member)
		}
	}
	return members
}

// MembersOf returns the member of each registration.
func MembersOf(registrations []Registration) (members []*fleet.Member) {
	for _, r := range registrations {
		members = append(members, r.Member)
	}
	return members
}
