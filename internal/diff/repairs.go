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
	Register   []Registration
}

// Registration is a member's place in a target group.
type Registration struct {
	Member *fleet.Member
	Group  string
	Port   int32 // 0 is the group's own
}

func (r *Repairs) empty() bool {
	return len(r.Deregister)+len(r.Untag)+len(r.Tag)+len(r.Regroup)+len(r.Register) == 0
}

// repairer adds to the changes what each member needs.
type repairer struct {
	*Changes
	batch  *fleet.Batch
	record *fleet.Record
	tagger
}

func newRepairer(b *fleet.Batch, r *fleet.Record, c *Changes) *repairer {
	return &repairer{c, b, r, newTagger(b, r, &c.Repairs)}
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
		r.tagInstance(slot, m)
	}
}

// retire drains an instance, and then terminates it.
func (r *repairer) retire(m *fleet.Member) {
	if !m.Live() || !r.claim(m) {
		return
	}
	r.deregister(m, nil)
	if len(m.Targets) == 0 {
		r.Terminate = append(r.Terminate, m)
	}
}

func (r *repairer) maintain(slot *fleet.Slot, m *fleet.Member) {
	if m.State == fleet.Pending {
		r.Await = append(r.Await, m)
	}
	if !r.claim(m) {
		return
	}
	r.tagInstance(slot, m)
	r.tagVolumes(m)
	if m.State == fleet.Pending {
		return
	}
	if want := r.batch.SecurityGroups; len(want) > 0 && !slices.Equal(m.Groups, want) {
		r.Regroup = append(r.Regroup, m)
	}
	r.deregister(m, r.batch.TargetGroups)
	for _, group := range r.batch.TargetGroups {
		registered := slices.ContainsFunc(m.Targets, func(t fleet.Target) bool { return t.Group == group && t.Health != fleet.Draining })
		if m.State == fleet.Running && !registered {
			r.Register = append(r.Register, Registration{Member: m, Group: group})
		}
	}
}

func (r *repairer) deregister(m *fleet.Member, except []string) {
	for _, t := range m.Targets {
		if t.Health != fleet.Draining && !slices.Contains(except, t.Group) {
			r.Deregister = append(r.Deregister, Registration{m, t.Group, t.Port})
		}
	}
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
