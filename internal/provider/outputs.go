package provider

import (
	"maps"

	"github.com/zclconf/go-cty/cty"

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
	name string
	of   func(id string, at fleet.Addresses) string
	// public means that a stop or a start changes it.
	public bool
}

func memberOutputs() []memberOutput {
	return []memberOutput{
		{"instance_ids", func(id string, _ fleet.Addresses) string { return id }, false},
		{"availability_zones", func(_ string, at fleet.Addresses) string { return at.Zone }, false},
		{"private_ips", func(_ string, at fleet.Addresses) string { return at.PrivateIP }, false},
		{"private_dns_names", func(_ string, at fleet.Addresses) string { return at.PrivateDNS }, false},
		{"public_ips", func(_ string, at fleet.Addresses) string { return at.PublicIP }, true},
		{"public_dns_names", func(_ string, at fleet.Addresses) string { return at.PublicDNS }, true},
	}
}

// observed returns the object with its outputs set to what the record says. A key that
// is no longer wanted stays in the maps for as long as an instance holds it.
func (o object) observed(b *fleet.Batch, record *fleet.Record) object {
	o = maps.Clone(o)
	holders := record.Holders()
	for _, output := range memberOutputs() {
		elements := make(object, len(b.Slots))
		for key, m := range holders {
			elements[key] = textValue(output.of(m.ID, m.Addresses()))
		}
		for _, slot := range b.Slots {
			if holders[slot.Key] == nil {
				// What depends on an empty key's zone must not be replaced for it.
				elements[slot.Key] = textValue(output.of("", fleet.Addresses{Zone: record.FixedFor(slot).Zone}))
			}
		}
		o[output.name] = mapValue(elements)
	}
	running := 0
	for _, m := range holders {
		if m.State == fleet.Running {
			running++
		}
	}
	o["member_keys"] = listValue(fleet.KeysOf(b.Slots))
	o["id"] = textValue(b.ID)
	o["region"] = textValue(record.Location.Region)
	o["account_id"] = textValue(record.Location.Account)
	o["running_count"] = intValue(running)
	o["tags_all"] = tagsValue(diff.ObservedTags(b, record))
	o[disruptions] = noDisruptions()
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
		if !o[name].unknown() {
			result[name] = o[name]
		}
	}
	// A count that was left open has to become something.
	result[disruptions] = value{cty.UnknownAsNull(o[disruptions].Value)}
	for _, output := range memberOutputs() {
		if !o[output.name].IsKnown() {
			continue
		}
		promised := o[output.name].entries()
		actual := result[output.name].entries()
		for key, element := range promised {
			if element.unknown() {
				promised[key] = textValue(actual[key].text())
			}
		}
		result[output.name] = mapValue(promised)
	}
	return result
}

// addLaterOutputs gives state from before an output existed its keys, so that the plan shows no change.
func (o object) addLaterOutputs() {
	if !o["instance_ids"].given() {
		return
	}
	nulls := o["instance_ids"].entries()
	for key := range nulls {
		nulls[key] = textValue("")
	}
	if !o["member_keys"].given() {
		o["member_keys"] = listValue(nulls.keys())
	}
	for _, output := range memberOutputs() {
		if !o[output.name].given() {
			o[output.name] = mapValue(nulls)
		}
	}
}
