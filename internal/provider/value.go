package provider

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// value is a part of a configuration, plan or state. The zero value is null.
// What is unknown until apply reads as unset, and only unknown tells the two apart.
type value struct{ cty.Value }

// unknown reports whether the value, or any part of it, is unknown until apply.
func (v value) unknown() bool { return !v.IsWhollyKnown() }

// given reports whether the value is neither null nor, as a whole, unknown.
func (v value) given() bool { return v.IsKnown() && !v.IsNull() }

// set reports whether the value has a text other than "", or may have one at apply.
func (v value) set() bool { return v.text() != "" || v.unknown() }

// empty reports whether a value that is given is "", or has no elements.
func (v value) empty() bool {
	if v.CanIterateElements() {
		return v.LengthInt() == 0
	}
	return v.text() == ""
}

// get returns an object's attribute or a map's element. Every part of an unknown value is unknown.
func (v value) get(name string) value {
	switch {
	case !v.given():
		return v
	case v.Type().IsObjectType() && v.Type().HasAttribute(name):
		return value{v.GetAttr(name)}
	case v.Type().IsMapType() && v.HasIndex(cty.StringVal(name)).True():
		return value{v.Index(cty.StringVal(name))}
	}
	return value{}
}

// block returns the one instance of an optional block. A member has that as an object already.
func (v value) block() value {
	if !v.given() || v.Type().IsObjectType() {
		return v
	}
	if v.LengthInt() == 0 {
		return value{}
	}
	return v.elements()[0]
}

// elements returns those of a list, a set or a map.
func (v value) elements() []value {
	if !v.given() {
		return nil
	}
	return fleet.Map(v.AsValueSlice(), func(element cty.Value) value { return value{element} })
}

// entries returns an object's attributes or a map's elements.
func (v value) entries() object {
	if !v.given() {
		return nil
	}
	entries := make(object, v.LengthInt())
	for name, element := range v.Elements() {
		entries[name.AsString()] = value{element}
	}
	return entries
}

// text spells a value as fleet.Settings does.
func (v value) text() string {
	switch {
	case v.IsNull() || v.unknown():
		return ""
	case v.Type() == cty.String:
		return v.AsString()
	case v.Type().IsSetType():
		return strings.Join(v.sorted(), ",")
	}
	text, _ := convert.Convert(v.Value, cty.String) // it is a number or a bool
	return text.AsString()
}

// texts drops nulls, empty strings and repeats, and keeps the order.
func (v value) texts() (texts []string) {
	for _, element := range v.elements() {
		if text := element.text(); text != "" && !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
	}
	return texts
}

func (v value) sorted() []string { return slices.Sorted(slices.Values(v.texts())) }

// tags drops the entries that are null or unknown.
func (v value) tags() fleet.Tags {
	tags := fleet.Tags{}
	for key, element := range v.entries() {
		if element.given() {
			tags[key] = element.AsString()
		}
	}
	return tags
}

func (v value) is(flag bool) bool { return v.given() && v.True() == flag }

func (v value) intOr(unset int) int {
	if !v.given() {
		return unset
	}
	n, _ := v.AsBigFloat().Int64() // validation refuses what is no whole number
	return int(n)
}

func (v value) floatOr(unset float64) float64 {
	if !v.given() {
		return unset
	}
	n, _ := v.AsBigFloat().Float64()
	return n
}

// duration is zero for a value that is unset, or that validation refuses.
func (v value) duration() time.Duration {
	d, _ := time.ParseDuration(v.text())
	return d
}

// object is the attributes of a batch, or of one of its members.
type object map[string]value

// at follows a path such as "cpu_options.core_count" through optional blocks.
func (o object) at(path string) value {
	name, rest, inBlock := strings.Cut(path, ".")
	v := o[name]
	for inBlock {
		name, rest, inBlock = strings.Cut(rest, ".")
		v = v.block().get(name)
	}
	return v
}

// unknown reports whether any of the attributes holds a value that is unknown until apply.
func (o object) unknown(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return o[name].unknown() })
}

// keys returns the names in natural order.
func (o object) keys() []string { return slices.SortedFunc(maps.Keys(o), fleet.CompareKeys) }

// values is for building a cty object or map.
func (o object) values() map[string]cty.Value {
	values := make(map[string]cty.Value, len(o))
	for name, v := range o {
		values[name] = v.Value
	}
	return values
}

// textValue is null for "".
func textValue(text string) value {
	if text == "" {
		return value{cty.NullVal(cty.String)}
	}
	return value{cty.StringVal(text)}
}

func intValue(n int) value { return value{cty.NumberIntVal(int64(n))} }

func nullValue(of cty.Type) value    { return value{cty.NullVal(of)} }
func unknownValue(of cty.Type) value { return value{cty.UnknownVal(of)} }

// mapValue takes elements that are strings.
func mapValue(elements object) value {
	if len(elements) == 0 {
		return value{cty.MapValEmpty(cty.String)}
	}
	return value{cty.MapVal(elements.values())}
}

func tagsValue(tags fleet.Tags) value {
	elements := make(object, len(tags))
	for key, text := range tags {
		elements[key] = value{cty.StringVal(text)}
	}
	return mapValue(elements)
}

func listValue(texts []string) value {
	if len(texts) == 0 {
		return value{cty.ListValEmpty(cty.String)}
	}
	return value{cty.ListVal(fleet.Map(texts, cty.StringVal))}
}
