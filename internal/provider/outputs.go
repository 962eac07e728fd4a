package provider

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// surplusCount is how a create's plan permits it to terminate: only an unknown value does.
// Terraform gives a Create nothing else of the plan that the user saw.
const surplusCount = "surplus_count"

// batchOutputs are the computed attributes that do not grow with the batch.
func batchOutputs() []string {
	return []string{"id", "region", "account_id", "running_count", "tags_all", surplusCount, disruptions}
}

// memberOutput is a map by member key.
type memberOutput struct {
	in func(*perMember) *textByKey
	of func(*fleet.Member) string
}

func memberOutputs() []memberOutput {
	return []memberOutput{
		{func(p *perMember) *textByKey { return &p.InstanceIDs }, func(m *fleet.Member) string { return m.ID }},
		{func(p *perMember) *textByKey { return &p.PrivateIPs }, func(m *fleet.Member) string { return m.PrivateIP }},
		{func(p *perMember) *textByKey { return &p.PublicIPs }, func(m *fleet.Member) string { return m.PublicIP }},
		{func(p *perMember) *textByKey { return &p.Zones }, func(m *fleet.Member) string { return m.Zone }},
		{func(p *perMember) *textByKey { return &p.PrivateDNS }, func(m *fleet.Member) string { return m.PrivateDNS }},
		{func(p *perMember) *textByKey { return &p.PublicDNS }, func(m *fleet.Member) string { return m.PublicDNS }},
	}
}

// object is a batch in a configuration, plan or state. values is empty if the object is null.
type object struct {
	values map[string]tftypes.Value
	perMember
}

// observed returns the object with its outputs set to what the record says. A key that
// is no longer wanted stays in the maps for as long as an instance holds it.
func (o object) observed(b *fleet.Batch, record *fleet.Record) object {
	holders := record.Holders()
	for _, output := range memberOutputs() {
		elements := make(map[string]value[string], len(b.Slots))
		for _, slot := range b.Slots {
			elements[slot.Key] = value[string]{}
		}
		for key, m := range holders {
			elements[key] = memberString(output.of(m))
		}
		*output.in(&o.perMember) = known(elements)
	}
	// What depends on an empty key's zone must not be replaced for it.
	for _, slot := range b.Slots {
		o.Zones.is[slot.Key] = cmp.Or(o.Zones.is[slot.Key], memberString(record.FixedFor(slot).Zone))
	}
	running := 0
	for _, m := range holders {
		if m.State == fleet.Running {
			running++
		}
	}
	o.Keys, o.values = known(fleet.KeysOf(b.Slots)), maps.Clone(o.values)
	o.values["id"] = rawString(b.ID)
	o.values["region"], o.values["account_id"] = rawString(record.Location.Region), rawString(record.Location.Account)
	o.values["running_count"] = tftypes.NewValue(tftypes.Number, running)
	o.values[disruptions] = noDisruptions()
	o.values["tags_all"] = tagsValue(diff.ObservedTags(b, record))
	return o
}

// applied returns the state after the plan's apply. Unless that failed, it has every value that
// the plan had as known. What changed meanwhile, such as a member that died, is left for the next refresh.
func (o object) applied(b *fleet.Batch, record *fleet.Record, err error) object {
	result := o.observed(b, record)
	if err != nil {
		return result
	}
	for _, name := range batchOutputs() {
		if o.values[name].IsFullyKnown() {
			result.values[name] = o.values[name]
		}
	}
	for _, output := range memberOutputs() {
		promised, actual := output.in(&o.perMember), output.in(&result.perMember)
		if promised.unknown {
			continue
		}
		for key, element := range promised.is {
			if element.unknown {
				promised.is[key] = actual.is[key]
			}
		}
		*actual = *promised
	}
	return result
}

// planOutputs gives the member maps every key, and the prior value of each that the changes leave alone.
func (p *planning) planOutputs() {
	b, planned := p.Batch, &p.planned.perMember
	keyed := p.Outcomes[:len(b.Slots)]
	planned.Keys = value[[]string]{is: fleet.KeysOf(b.Slots), set: true, unknown: b.KeysUnknown}
	for _, output := range memberOutputs() {
		elements, before := make(map[string]value[string], len(keyed)), output.in(&p.prior.perMember).is
		for _, o := range keyed {
			element, had := before[o.Key]
			if !had || o.GetsInstance() {
				element = value[string]{unknown: true}
			}
			elements[o.Key] = element
		}
		*output.in(planned) = textByKey{is: elements, set: true, unknown: b.KeysUnknown}
	}
	for _, o := range keyed {
		// A stop or a start changes a public address.
		switched := o.SwitchesPower() || o.Unfinished || o.Stop != diff.No || b.StateUnknown
		if switched {
			planned.leavePublicAddressOpen(o.Key)
		}
		if switched || o.GetsInstance() {
			p.planFixedOutputs(o)
		}
	}
	// A create would otherwise print a line for each member of these too.
	if p.creating() && len(p.Adopting()) == 0 {
		for _, output := range []*textByKey{&planned.Zones, &planned.PrivateDNS, &planned.PublicDNS} {
			output.unknown = !slices.ContainsFunc(keyed, func(o *diff.Outcome) bool { return output.is[o.Key].set })
		}
	}
}

// planFixedOutputs keeps known what the configuration fixes, so that what depends on it stays as it is.
func (p *planning) planFixedOutputs(o *diff.Outcome) {
	if o.Adopting || o.Slot.AdoptUnknown {
		return // an adopted instance brings its own
	}
	fixed, has := p.Record.FixedFor(o.Slot), p.Record.FixedFor(o.Slot)
	if o.Member != nil && o.Terminate != diff.Will {
		has = o.Member.Addresses()
	}
	// Where the member may stay, a value is known only if it is the same either way.
	keep := func(output *textByKey, fixed, has string) {
		if fixed != "" && fixed == has {
			output.is[o.Key] = known(fixed)
		}
	}
	planned := &p.planned.perMember
	keep(&planned.Zones, fixed.Zone, has.Zone)
	keep(&planned.PrivateIPs, fixed.PrivateIP, has.PrivateIP)
	keep(&planned.PrivateDNS, fixed.PrivateDNS, has.PrivateDNS)
	keep(&planned.PublicIPs, fixed.PublicIP, has.PublicIP)
	keep(&planned.PublicDNS, fixed.PublicDNS, has.PublicDNS)
}

// planAdoptedOutputs keeps what depends on adopted instances, such as a volume in their zone, from being replaced.
func (p *planning) planAdoptedOutputs(slots []*fleet.Slot, adoptees []*fleet.Member) {
	planned := &p.planned.perMember
	for n, slot := range slots {
		if planned.InstanceIDs.is[slot.Key] = known(slot.Adopt); adoptees == nil {
			continue
		}
		m := adoptees[n]
		for _, output := range memberOutputs() {
			output.in(planned).is[slot.Key] = memberString(output.of(m))
		}
		settled := m.State == cmp.Or(p.Batch.State, m.State) && (m.State == fleet.Running || m.State == fleet.Stopped)
		if !settled || m.MidResize() || p.args.unknown.within("instance_state") {
			planned.leavePublicAddressOpen(slot.Key)
		}
	}
}

func (p *perMember) leavePublicAddressOpen(key string) {
	p.PublicIPs.is[key], p.PublicDNS.is[key] = value[string]{unknown: true}, value[string]{unknown: true}
}

// addLaterOutputs gives state from before an output existed its keys, so that the plan shows no change.
func (p *perMember) addLaterOutputs() {
	if !p.InstanceIDs.set {
		return
	}
	if !p.Keys.set {
		p.Keys = known(append([]string{}, slices.SortedFunc(maps.Keys(p.InstanceIDs.is), fleet.CompareKeys)...))
	}
	for _, output := range memberOutputs() {
		if elements := output.in(p); !elements.set {
			*elements = known(map[string]value[string]{})
			for key := range p.InstanceIDs.is {
				elements.is[key] = value[string]{}
			}
		}
	}
}

// memberString is null for "".
func memberString(s string) value[string] { return value[string]{is: s, set: s != ""} }

func tagsValue(tags fleet.Tags) tftypes.Value {
	elements := make(map[string]tftypes.Value, len(tags))
	for key, value := range tags {
		elements[key] = tftypes.NewValue(tftypes.String, value)
	}
	return tftypes.NewValue(tftypes.Map{ElementType: tftypes.String}, elements)
}

// rawString is null for "".
func rawString(s string) tftypes.Value {
	if s == "" {
		return tftypes.NewValue(tftypes.String, nil)
	}
	return tftypes.NewValue(tftypes.String, s)
}

// stringOf is "" for a null or unknown value.
func stringOf(value tftypes.Value) (s string) {
	_ = value.As(&s)
	return s
}

func unknownValue(of tftypes.Type) tftypes.Value { return tftypes.NewValue(of, tftypes.UnknownValue) }
