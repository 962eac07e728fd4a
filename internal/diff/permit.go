package diff

import (
	"slices"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Permit bounds an operation by what its plan showed, and never changes. The zero value allows nothing but to
// terminate what the operation itself has launched.
type Permit struct {
	AnyKey bool
	Keys   map[string]bool // may get another instance
	Power  map[string]bool // their members may be stopped and started

	AnyInstance bool
	Instances   map[string]bool // may be terminated
	// Except, if set, overrules the above for the instances that must stay.
	Except func(*fleet.Member) bool

	// replaced is the keys that the plan takes a member from.
	replaced map[string]bool
	// shown is by instance ID, for those that the plan knew.
	shown map[string]allowance
}

// allowance is what a plan showed an instance losing, short of its life.
type allowance struct {
	stop   bool
	detach []*fleet.Volume
	// tags is what the instance and each of its volumes had, by ID. A tag that came later was never shown to go.
	tags map[string]fleet.Tags
}

func allowanceOf(m *fleet.Member) allowance {
	a := allowance{tags: map[string]fleet.Tags{m.ID: m.Tags}}
	for _, v := range m.Volumes {
		a.tags[v.ID] = v.Tags
	}
	return a
}

// Everything is the permit of a plan, which only looks.
func Everything() Permit { return Permit{AnyKey: true, AnyInstance: true} }

// Permit allows exactly these changes.
func (c *Changes) Permit() Permit {
	p := Permit{Keys: map[string]bool{}, Power: map[string]bool{}, Instances: map[string]bool{}, replaced: map[string]bool{}, shown: map[string]allowance{}}
	for _, o := range c.Outcomes {
		if o.Slot != nil {
			p.Keys[o.Key] = o.GetsInstance()
			p.Power[o.Key] = o.SwitchesPower()
			p.replaced[o.Key] = o.Fate == Replaced
		}
		if o.Terminates() {
			p.Instances[o.Member.ID] = true
		}
		if o.Fate == Replaced && o.Successor != nil {
			p.Instances[o.Successor.ID] = true // if it never becomes ready
		}
		if o.Member != nil {
			a := allowanceOf(o.Member)
			a.stop = o.Stop != No || o.Terminate != No
			if o.Detach != No {
				a.detach = c.misplacedVolumes(o.Slot, o.Member)
			}
			p.shown[o.Member.ID] = a
		}
	}
	return p
}

// TagsOnly returns the permit for the end of an operation, when nothing is launched, stopped or terminated any more.
func (p Permit) TagsOnly() Permit { return Permit{shown: p.shown} }

// Sparing returns the permit less the termination of these members.
func (p Permit) Sparing(members []*fleet.Member) Permit {
	spared := map[*fleet.Member]bool{}
	for _, m := range members {
		spared[m] = true
	}
	p.Except = func(m *fleet.Member) bool { return spared[m] }
	return p
}

// Replaces reports whether the plan takes a member from the key.
func (p Permit) Replaces(key string) bool { return p.replaced[key] }

// mayStop reports whether a member may be stopped, given that its key's power may be switched.
func (p Permit) mayStop(m *fleet.Member) bool {
	a, known := p.shown[m.ID]
	return a.stop || !known
}

func (p Permit) mayDetach(m *fleet.Member, volume string) bool {
	shown := slices.ContainsFunc(p.shown[m.ID].detach, func(v *fleet.Volume) bool { return v.ID == volume })
	return shown || p.AnyKey || m.Origin == fleet.Launched
}

// mayUntag reports whether the tag may be removed from the member, or from a volume of it.
func (p Permit) mayUntag(m *fleet.Member, resource, key string) bool {
	had, known := p.shown[m.ID].tags[resource]
	_, shown := had[key]
	return shown || !known || strings.HasPrefix(key, fleet.TagPrefix)
}

// MayFill reports whether the key may get another instance.
func (p Permit) MayFill(key string) bool { return p.AnyKey || p.Keys[key] }

// MaySwitch reports whether the key's member may be stopped or started.
func (p Permit) MaySwitch(key string) bool { return p.Power[key] || p.MayFill(key) }

// MayTerminate reports whether the member may be terminated. A borrowed one never may, and one stays
// that AWS would not drain or terminate, or part from what has to outlive it.
func (p Permit) MayTerminate(m *fleet.Member) bool {
	if m.Borrowed || m.Live() && m.Refused(fleet.Drain, fleet.Terminate, fleet.SetDeletion, fleet.KeepInterface) {
		return false
	}
	return (p.AnyInstance || p.Instances[m.ID] || m.Origin == fleet.Launched) && (p.Except == nil || !p.Except(m))
}
