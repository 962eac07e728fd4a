package provider

import (
	"encoding/json"
	"maps"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
)

// takeOutOfState returns the per-member attributes of stored state, and leaves the rest for the framework.
// Terraform asks for this before every refresh, whatever the state's version.
func takeOutOfState(req *tfprotov6.UpgradeResourceStateRequest) (taken object, err error) {
	var attributes map[string]json.RawMessage
	if err := json.Unmarshal(req.RawState.JSON, &attributes); err != nil {
		return nil, err
	}
	taken = object{}
	for _, name := range perMemberAttributes() {
		if stored, found := attributes[name]; found {
			decoded, err := readStored(name, stored, req.Version)
			if err != nil {
				return nil, err
			}
			taken[name] = value{decoded}
		}
		delete(attributes, name)
	}
	taken.addLaterOutputs()
	// Those in state were the last update's, and must not show as drift.
	attributes[disruptions] = must(ctyjson.Marshal(noDisruptions().Value, noDisruptions().Type()))
	req.RawState.JSON, err = json.Marshal(attributes)
	if req.Version == 1 {
		req.Version = schemaVersion // it differs in nothing but members
	}
	return taken, err
}

func readStored(name string, stored json.RawMessage, version int64) (cty.Value, error) {
	of := batchType().AttributeType(name)
	switch {
	case of.IsMapType():
		return readStoredOutput(stored)
	case name == "members" && version == 1:
		return readMembersV1(stored)
	}
	return ctyjson.Unmarshal(stored, of)
}

// readStoredOutput is several times quicker than cty, which makes a JSON decoder for each element.
func readStoredOutput(stored json.RawMessage) (cty.Value, error) {
	var texts map[string]string
	if err := json.Unmarshal(stored, &texts); err != nil || texts == nil {
		return cty.NullVal(cty.Map(cty.String)), err
	}
	elements := make(object, len(texts))
	for key, text := range texts {
		elements[key] = textValue(text)
	}
	return mapValue(elements).Value, nil
}

// readMembersV1 reads a typed map, which has no type stored beside it. It leaves out the attributes that no member sets.
// The result is a map too: Terraform finds sensitive values by their paths, and a path into a map matches nothing in an object.
func readMembersV1(stored json.RawMessage) (cty.Value, error) {
	var members map[string]map[string]any
	if err := json.Unmarshal(stored, &members); err != nil || members == nil {
		return cty.NullVal(cty.DynamicPseudoType), err
	}
	attributes := map[string]cty.Type{}
	for _, member := range members {
		maps.DeleteFunc(member, func(_ string, v any) bool { return v == nil })
		for name := range member {
			attributes[name] = memberArguments()[name].of
		}
	}
	return ctyjson.Unmarshal(must(json.Marshal(members)), cty.Map(cty.Object(attributes)))
}
