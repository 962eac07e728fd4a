package diff

import (
	"slices"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Permit bounds an operation by what its plan showed. An operation may narrow it, and never widens it.
// The zero value allows nothing but to terminate what the operation itself has launched.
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
	// allowances is by instance ID. It has none for an instance that came after the plan.
	allowances map[string]allowance
}

// allowance is what may be taken from an instance, other than by a termination.
type allowance struct {
	stop   bool
	detach []*fleet.Volume
	// tags is what the instance and each of its volumes had at the plan, by ID. Only these may be removed.
	tags map[string]fleet.Tags
}

func (c *Changes) allowanceOf(o *Outcome) allowance {
	m := o.Member
	a := allowance{stop: o.Stop != No || o.Terminate != No, tags: map[string]fleet.Tags{m.ID: m.Tags}}
	for _, v := range m.Volumes {
		a.tags[v.ID] = v.Tags
	}
	if o.Detach != No {
		a.detach = c.misplacedVolumes(o.Slot, m)
	}
	return a
}

// Everything sets no bound. It is for working out a plan, which changes nothing.
func Everything() Permit { return Permit{AnyKey: true, AnyInstance: true} }

// Permit is for the apply of these changes, and allows exactly them.
func (c *Changes) Permit() Permit {
	p := Permit{
		Keys:       map[string]bool{},
		Power:      map[string]bool{},
		Instances:  map[string]bool{},
		replaced:   map[string]bool{},
		allowances: map[string]allowance{},
	}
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
			p.allowances[o.Member.ID] = c.allowanceOf(o)
		}
	}
	return p
}

// TagsOnly returns the permit for the end of an operation, when nothing is launched, stopped or terminated any more.
func (p Permit) TagsOnly() Permit { return Permit{allowances: p.allowances} }

// Keeping returns the permit less the termination of these members. It replaces Except, and so is not for a Delete.
func (p Permit) Keeping(members []*fleet.Member) Permit {
	kept := map[*fleet.Member]bool{}
	for _, m := range members {
		kept[m] = true
	}
	p.Except = func(m *fleet.Member) bool { return kept[m] }
	return p
}

// Replaces reports whether the plan takes a member from the key.
func (p Permit) Replaces(key string) bool { return p.replaced[key] }

// mayStop reports whether a member may be stopped, given that its key's power may be switched.
func (p Permit) mayStop(m *fleet.Member) bool {
	a, known := p.allowances[m.ID]
	return a.stop || !known
}

// mayHaveStopped reports whether the key's member may be stopped, or is stopped already and may be started.
func (p Permit) mayHaveStopped(key string, m *fleet.Member) bool {
	return p.MaySwitch(key) && (m.Off() || p.mayStop(m))
}

func (p Permit) mayDetach(m *fleet.Member, volume string) bool {
	planned := slices.ContainsFunc(p.allowances[m.ID].detach, func(v *fleet.Volume) bool { return v.ID == volume })
	return planned || p.AnyKey || m.Origin == fleet.Launched
}

// mayUntag reports whether the tag may be removed from the member, or from a volume of it.
func (p Permit) mayUntag(m *fleet.Member, resource, key string) bool {
	had, known := p.allowances[m.ID].tags[resource]
	_, planned := had[key]
	return planned || !known || strings.HasPrefix(key, fleet.TagPrefix)
}

// MayFill reports whether the key may get another instance.
func (p Permit) MayFill(key string) bool { return p.AnyKey || p.Keys[key] }

// MaySwitch reports whether the key's member may be stopped or started.
func (p Permit) MaySwitch(key string) bool { return p.Power[key] || p.MayFill(key) }

// MayTerminate reports whether the member may be terminated. The diff asks for no termination without it.
func (p Permit) MayTerminate(m *fleet.Member) bool {
	// It stays if AWS would not drain or terminate it, or not keep a named volume or interface from going with it.
	refused := m.Live() && m.Refused(fleet.Drain, fleet.Terminate, fleet.SetDeletion, fleet.KeepInterface)
	if m.Borrowed || refused || p.excepts(m) {
		return false
	}
	return p.AnyInstance || p.Instances[m.ID] || m.Origin == fleet.Launched
}

func (p Permit) excepts(m *fleet.Member) bool { return p.Except != nil && p.Except(m) }
