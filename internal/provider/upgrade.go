package provider

import (
	"encoding/json"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/diag"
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

// readMembersV1 reads a typed map, which has no type stored beside it, and a null for each attribute that was not set.
func readMembersV1(stored json.RawMessage) (cty.Value, error) {
	var typed ctyjson.SimpleJSONValue
	if err := json.Unmarshal(stored, &typed); err != nil || typed.IsNull() {
		return cty.NullVal(cty.DynamicPseudoType), err
	}
	var diags diag.Diagnostics
	members := readMembers(value{typed.Value}, &diags)
	if diags.HasError() {
		return cty.NilVal, errors.New(diags.Errors()[0].Detail())
	}
	return membersValue(members).Value, nil
}
