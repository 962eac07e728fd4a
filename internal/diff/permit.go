package diff

import "github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"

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
}

// Everything is the permit of a plan, which only looks.
func Everything() Permit { return Permit{AnyKey: true, AnyInstance: true} }

// Permit allows exactly these changes.
func (c *Changes) Permit() Permit {
	p := Permit{Keys: map[string]bool{}, Power: map[string]bool{}, Instances: map[string]bool{}, replaced: map[string]bool{}}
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
	}
	return p
}

// MayFill reports whether the key may get another instance.
func (p Permit) MayFill(key string) bool { return p.AnyKey || p.Keys[key] }

// MaySwitch reports whether the key's member may be stopped or started.
func (p Permit) MaySwitch(key string) bool { return p.Power[key] || p.MayFill(key) }

// MayTerminate reports whether the member may be terminated. A borrowed one never may, and one stays
// that AWS would not drain or terminate, or part from what has to outlive it.
func (p Permit) MayTerminate(m *fleet.Member) bool {
	if m.Borrowed() || m.Live() && m.Refused(fleet.Drain, fleet.Terminate, fleet.SetDeletion, fleet.KeepInterface) {
		return false
	}
	return (p.AnyInstance || p.Instances[m.ID] || m.Origin == fleet.Launched) && (p.Except == nil || !p.Except(m))
}
