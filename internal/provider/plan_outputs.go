package provider

import (
	"cmp"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// planOutputs gives the member maps every key, and keeps each value known that the outcomes allow.
// adoptees is by key, and lacks those that could not be looked up.
func (p *planning) planOutputs(adoptees map[string]*fleet.Member) {
	b := p.Batch
	p.planned["member_keys"] = listValue(fleet.KeysOf(b.Slots))
	if b.KeysUnknown {
		p.planned["member_keys"] = unknownValue(cty.List(cty.String))
	}
	for _, output := range memberOutputs() {
		before, elements := p.prior[output.name].entries(), make(object, len(b.Slots))
		anyKnown := false
		for _, o := range p.Outcomes[:len(b.Slots)] {
			prior, had := before[o.Key]
			switch changes := o.GetsInstance() || output.public && p.maySwitch(o); {
			case o.Adopting:
				elements[o.Key] = p.adoptedOutput(output, o, adoptees[o.Key])
			case had && !changes:
				elements[o.Key] = prior
			default:
				elements[o.Key] = p.fixedOutput(output, o)
			}
			anyKnown = anyKnown || elements[o.Key].IsKnown()
		}
		p.planned[output.name] = mapValue(elements)
		// A create would otherwise print a line for each member of these too.
		brief := slices.Contains([]string{"availability_zones", "private_dns_names", "public_dns_names"}, output.name)
		if b.KeysUnknown || p.creating() && brief && !anyKnown && len(p.Adopting()) == 0 {
			p.planned[output.name] = unknownValue(cty.Map(cty.String))
		}
	}
}

func (p *planning) maySwitch(o *diff.Outcome) bool {
	return o.SwitchesPower() || o.Unfinished || o.Stop != diff.No || p.Batch.StateUnknown
}

// fixedOutput keeps known what the configuration fixes, so that what depends on it stays as it is.
func (p *planning) fixedOutput(output memberOutput, o *diff.Outcome) value {
	fixed := output.of("", p.Record.FixedFor(o.Slot))
	// Where the member may stay, a value is known only if it is the same either way.
	mayStay := o.Member != nil && o.Terminate != diff.Will
	if fixed == "" || o.Slot.AdoptUnknown || mayStay && fixed != output.of(o.Member.ID, o.Member.Addresses()) {
		return unknownValue(cty.String)
	}
	return textValue(fixed)
}

// adoptedOutput keeps what depends on an adopted instance, such as a volume in its zone, from being replaced.
func (p *planning) adoptedOutput(output memberOutput, o *diff.Outcome, adoptee *fleet.Member) value {
	if adoptee == nil {
		if id := output.of(o.Slot.Adopt, fleet.Addresses{}); id != "" {
			return textValue(id)
		}
		return unknownValue(cty.String)
	}
	atRest := adoptee.State == fleet.Running || adoptee.State == fleet.Stopped
	asWanted := adoptee.State == cmp.Or(p.Batch.State, adoptee.State) && !p.Batch.StateUnknown
	if output.public && (!atRest || !asWanted || adoptee.MidResize()) {
		return unknownValue(cty.String)
	}
	return textValue(output.of(adoptee.ID, adoptee.Addresses()))
}
