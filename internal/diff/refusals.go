package diff

import (
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Refusals is why a plan must fail. Only what is certain counts: the apply plans again once all is known, before it changes anything.
type Refusals struct {
	// Terminated and Erased are how many there are, if together that is more than max_terminations.
	Terminated, Erased int
	// Edits have a difference that only a replacement could remedy, and none is asked for.
	Edits Outcomes
	// Stops are for an edit, though max_unavailable = 0 is written and no switch asks for them.
	Stops Outcomes
	// Spot members are to be stopped, which EC2 cannot do. Validation does not see those of a launch template.
	Spot Outcomes

	ProtectedFromTermination, ProtectedFromStop []*fleet.Member
}

// Refusals says why the plan must fail, if it must. The changes have to come from Plan.
func (c *Changes) Refusals() (r Refusals) {
	b := c.batch
	terminating := c.Where(func(o *Outcome) bool { return o.Terminate == Will })
	stopping := c.Where(func(o *Outcome) bool { return o.Stop == Will })
	erased := c.ErasedByEdits(Will)
	if b.StateUnknown {
		erased = 0
	}
	if b.MaxTerminations != nil && len(terminating)+erased > *b.MaxTerminations {
		r.Terminated = len(terminating)
		r.Erased = erased
	}
	if !b.SwitchUnknown {
		r.Edits = c.Where(func(o *Outcome) bool { return o.Stays() && slices.ContainsFunc(o.Differences, Difference.FailsPlan) })
	}
	if b.Roll.NoneUnavailable && b.State != fleet.Stopped && !b.StateUnknown {
		r.Stops = stopping.Where(func(o *Outcome) bool { return slices.ContainsFunc(o.Differences, c.StopNotAskedFor) })
	}
	r.Spot = stopping.Where(func(o *Outcome) bool { return o.Member.Spot })
	if !b.ProtectionUnknown {
		r.ProtectedFromTermination = b.Protected(terminating.Members(), fleet.Terminate)
		r.ProtectedFromStop = b.Protected(stopping.Members(), fleet.Stop)
	}
	return r
}

// FailsPlan reports whether the difference is an edit that is refused, whatever the unknown values turn out to be.
func (d Difference) FailsPlan() bool { return d.Remedy == Refuse && !d.Unknown }

// StopNotAskedFor reports whether the difference stops the member only by default, with no switch written.
func (c *Changes) StopNotAskedFor(d Difference) bool {
	return d.Remedy == Restart && !d.Unknown && c.restartSwitch(d) == fleet.Unset
}
