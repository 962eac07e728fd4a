package provider

import (
	"fmt"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// warnOfLikelyMistakes is for input that is valid, and does not do what it seems to.
func (a *arguments) warnOfLikelyMistakes(diags *diag.Diagnostics) {
	for _, argument := range []string{"replace_triggers", "adopt_instance_ids"} {
		if stray := a.strayKeys(a.at(argument).entries()); len(stray) > 0 {
			diags.AddAttributeWarning(path.Root(argument), argument+" names no member",
				fmt.Sprintf("The batch has no member with the key %s, so that entry does nothing. Correct or remove it.", fleet.Sample(stray)))
		}
	}
	types := a.types()
	for _, member := range a.members {
		types = append(types, member["instance_type"].text())
	}
	spec := a.spec
	if spec.CPUCredits != "" && spec.Template == (fleet.Template{}) && !slices.ContainsFunc(types, fleet.Burstable) && !a.unknown("instance_type", "fallback_instance_types", "members") {
		diags.AddAttributeWarning(path.Root("credit_specification"), "credit_specification does nothing", "None of the instance types is burstable.")
	}
	if spec.ImageIsAlias() && spec.Root != (fleet.Disk{}) && spec.Root.Silent() == (fleet.Disk{}) {
		diags.AddAttributeWarning(path.Root("root_block_device"), "root_block_device is not sent",
			"It needs the image's root device, which EC2 does not give for an SSM parameter, so the image's own settings apply. "+resolveFirst)
	}
}

// strayKeys returns those of the entries that no member has.
func (a *arguments) strayKeys(entries object) []string {
	if len(entries) == 0 {
		return nil
	}
	keys := a.memberKeys()
	return slices.DeleteFunc(entries.keys(), func(key string) bool {
		_, found := slices.BinarySearchFunc(keys, key, fleet.CompareKeys)
		return found || entries[key].IsNull() || !a.keysKnown()
	})
}
