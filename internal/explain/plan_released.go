package explain

import (
	"fmt"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// LetsGo says what a resource needs that the batch stops using, since the provider can see neither its destroy nor its lifecycle.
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
	verb := "will"
	if p.Unknown("instance_count", "members", "subnet_id", "subnet_ids", "vpc_security_group_ids", "placement_group") {
		verb = "may"
	}
	p.warn(fmt.Sprintf(": this apply %s let go of %s", verb, plural(len(names), "resource")),
		"Members use "+fleet.Sample(names)+". Any of these that this plan destroys or replaces needs lifecycle { create_before_destroy = true }, "+
			"or Terraform tries to delete it while it is in use.",
		"If one lacks that, take this edit back, apply the setting, and then make the edit again.")
}
