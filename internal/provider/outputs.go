package provider

import (
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Outputs are read and written as protocol values. They hold up to 30,000 strings, and
// the framework's reflection would multiply the time that a plan takes.

// surplusCount is how a create's plan permits it to terminate: only an unknown value does.
// Terraform gives a Create nothing else of the plan that the user saw.
const surplusCount = "surplus_count"

func outputNames() []string {
	return []string{"id", "instance_ids", "private_ips", "public_ips", "running_count", "tags_all", surplusCount}
}

// memberOutputs gives each map by member key, with what it holds.
func memberOutputs() map[string]func(*fleet.Member) string {
	return map[string]func(*fleet.Member) string{
		"instance_ids": func(i *fleet.Member) string { return i.ID },
		"private_ips":  func(i *fleet.Member) string { return i.PrivateIP },
		"public_ips":   func(i *fleet.Member) string { return i.PublicIP },
	}
}

// withOutputs returns the object with its outputs set to what the record says. A key that
// is no longer wanted stays for as long as an instance holds it.
func withOutputs(object tftypes.Value, b *fleet.Batch, record *fleet.Record) tftypes.Value {
	values, holders := entries(object), record.Holders()
	for name, field := range memberOutputs() {
		elements := make(map[string]tftypes.Value, len(b.Slots))
		for _, slot := range b.Slots {
			elements[slot.Key] = stringOrNull("")
		}
		for key, i := range holders {
			elements[key] = stringOrNull(field(i))
		}
		values[name] = stringMap(elements)
	}
	running := 0
	for _, i := range holders {
		if i.State == fleet.Running {
			running++
		}
	}
	values["id"] = stringOrNull(b.ID)
	values["running_count"] = tftypes.NewValue(tftypes.Number, running)
	values["tags_all"] = tagsValue(diff.ObservedTags(b, record))
	return tftypes.NewValue(object.Type(), values)
}

// result is the state after an apply that ended with the given error.
func result(planned tftypes.Value, b *fleet.Batch, record *fleet.Record, err error) tftypes.Value {
	actual := withOutputs(planned, b, record)
	if err != nil {
		return actual
	}
	return keepingPromises(planned, actual)
}

// with returns the object with one attribute replaced.
func with(object tftypes.Value, name string, value tftypes.Value) tftypes.Value {
	values := entries(object)
	values[name] = value
	return tftypes.NewValue(object.Type(), values)
}

// keepingPromises returns the result of an apply with every value that its plan had as
// known. What changed meanwhile, such as a member that died, is left for the next refresh.
func keepingPromises(planned, result tftypes.Value) tftypes.Value {
	values, actual := entries(planned), entries(result)
	for _, name := range outputNames() {
		switch {
		case !values[name].IsKnown():
			values[name] = actual[name]
		case !values[name].IsFullyKnown():
			elements, actualElements := entries(values[name]), entries(actual[name])
			for key, element := range elements {
				if !element.IsKnown() {
					elements[key] = actualElements[key]
				}
			}
			values[name] = stringMap(elements)
		}
	}
	return tftypes.NewValue(planned.Type(), values)
}

// planOutputs sets the member maps of a plan: every key, and the prior value of each that is not open.
func planOutputs(values, prior map[string]tftypes.Value, b *fleet.Batch, open map[string]bool) {
	for name := range memberOutputs() {
		if b.KeysUnknown {
			values[name] = unknownValue(values[name].Type())
			continue
		}
		elements, before := make(map[string]tftypes.Value, len(b.Slots)), entries(prior[name])
		for _, slot := range b.Slots {
			element, had := before[slot.Key]
			if !had || open[slot.Key] {
				element = unknownValue(tftypes.String)
			}
			elements[slot.Key] = element
		}
		values[name] = stringMap(elements)
	}
}

func tagsValue(tags fleet.Tags) tftypes.Value {
	elements := make(map[string]tftypes.Value, len(tags))
	for key, value := range tags {
		elements[key] = tftypes.NewValue(tftypes.String, value)
	}
	return stringMap(elements)
}

func stringMap(elements map[string]tftypes.Value) tftypes.Value {
	return tftypes.NewValue(tftypes.Map{ElementType: tftypes.String}, elements)
}

func stringOrNull(s string) tftypes.Value {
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
