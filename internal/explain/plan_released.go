package explain

import (
	"fmt"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// LetsGo warns when members stop using a volume, an interface, a subnet or the like.
// If the same plan destroys that resource, it needs create_before_destroy, or Terraform deletes it before it updates the batch.
// The provider sees neither another resource's plan nor its lifecycle block, so it always warns.
// prior is the batch before the edits, or nil if there are none.
func (p *Plan) LetsGo(prior *fleet.Batch) {
	// After an import, prior is what EC2 showed, and refers to no resource.
	if prior == nil || p.Record.KeysGuessed {
		return
	}
	names := p.Released(prior)
	if len(names) == 0 {
		return
	}
	certain := !p.Unknown("instance_count", "members", "subnet_id", "subnet_ids", "vpc_security_group_ids", "placement_group")
	p.warn(fmt.Sprintf(": this apply %s let go of %s", willOrMay(certain), plural(len(names), "resource")),
		"Members use "+fleet.Sample(names)+". Any of these that this plan destroys or replaces needs lifecycle { create_before_destroy = true }, "+
			"or Terraform tries to delete it while it is in use.",
		"If one lacks that, take this edit back, apply the setting, and then make the edit again.")
}
