package provider

import (
	"encoding/json"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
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
			decoded, err := ctyjson.Unmarshal(stored, batchType().AttributeType(name))
			if err != nil {
				return nil, err
			}
			taken[name] = value{decoded}
		}
		delete(attributes, name)
	}
	taken.addLaterOutputs()
	delete(attributes, disruptions) // they were the last update's, and must not show as drift
	req.RawState.JSON, err = json.Marshal(attributes)
	return taken, err
}
