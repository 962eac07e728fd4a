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
		p.planned[output.name] = p.plannedMap(output, adoptees)
	}
}

func (p *planning) plannedMap(output memberOutput, adoptees map[string]*fleet.Member) value {
	if p.Batch.KeysUnknown {
		return unknownValue(cty.Map(cty.String))
	}
	before := p.prior[output.name].entries()
	elements := make(object, len(p.Batch.Slots))
	anyKnown := false
	for _, o := range p.Outcomes[:len(p.Batch.Slots)] {
		prior, had := before[o.Key]
		changes := o.GetsInstance() || output.public && p.mayStopOrStart(o)
		switch {
		case o.Adopting:
			elements[o.Key] = p.adoptedOutput(output, o, adoptees[o.Key])
		case had && !changes:
			elements[o.Key] = prior
		default:
			elements[o.Key] = p.fixedOutput(output, o)
		}
		anyKnown = anyKnown || elements[o.Key].IsKnown()
	}
	// These would make a create print three more lines for each member, and say nothing in them.
	minor := slices.Contains([]string{"availability_zones", "private_dns_names", "public_dns_names"}, output.name)
	launchesAll := p.creating() && len(p.Adopting()) == 0
	if minor && launchesAll && !anyKnown {
		return unknownValue(cty.Map(cty.String))
	}
	return mapValue(elements)
}

func (p *planning) mayStopOrStart(o *diff.Outcome) bool {
	return o.SwitchesPower() || o.Unfinished || o.Stop != diff.No || p.Batch.StateUnknown
}

// fixedOutput keeps known what the configuration fixes, so that what depends on it stays as it is.
func (p *planning) fixedOutput(output memberOutput, o *diff.Outcome) value {
	fixed := output.of("", p.Record.FixedFor(o.Slot))
	// Where the member may stay, a value is known only if it is the same either way.
	mayStay := o.Member != nil && o.Terminate != diff.Will
	dependsOnFate := mayStay && fixed != output.of(o.Member.ID, o.Member.Addresses())
	if fixed == "" || o.Slot.AdoptUnknown || dependsOnFate {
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
	keepsItsPower := atRest && asWanted && !adoptee.MidResize()
	if output.public && !keepsItsPower {
		return unknownValue(cty.String)
	}
	return textValue(output.of(adoptee.ID, adoptee.Addresses()))
}
