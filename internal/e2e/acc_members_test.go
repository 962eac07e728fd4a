package e2e

import (
	"strings"
	"testing"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestAccValidateRefusesAMisspeltAttributeOfAMember(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	c.Declare(`members = { db = { subnet_id = "subnet-a", volume_attachment = { "/dev/sdh" = "vol-00000001" } } }`)
	Says(t, c.Exits(1, "validate"), `members["db"].volume_attachment`, `Did you mean "volume_attachments"?`)
	Equal(t, "calls", len(c.Log()), 0)
}

func TestAccMembersInEveryFormThatTerraformCanWrite(t *testing.T) {
	const inputs = `
		variable "typed" {
		  type    = map(object({ instance_type = optional(string), private_ip = optional(string), tags = optional(map(string), {}) }))
		  default = { typed = { instance_type = "c5.large", tags = { form = "typed" } } }
		}
		variable "secret" {
		  sensitive = true
		  default   = "hunter2"
		}
		resource "terraform_data" "later" { input = "unknown" }
	`
	const members = `members = merge(
		var.typed,
		{ for key in ["for"] : key => { tags = { form = key } } },
		jsondecode("{\"json\": {\"tags\": {\"form\": \"json\"}, \"ami\": null}}"),
		yamldecode("yaml: {tags: {form: 1}, vpc_security_group_ids: [sg-1]}"),
		{ nothing = null },
		{ secret = { user_data = var.secret, tags = { form = "sensitive" } } },
		{ later = { tags = { form = terraform_data.later.output } } },
	)`
	c := NewCLI(t, sim.Options{})
	c.WriteMain(Required + inputs + ResourceBlock(members))
	Equal(t, "the secret is printed", strings.Contains(c.MustApply(), "hunter2"), false)
	Equal(t, "forms", c.LiveBy(ByTag("form")), map[string]int{"typed": 1, "for": 1, "json": 1, "1": 1, "": 1, "sensitive": 1, "unknown": 1})
	Equal(t, "the secret user data", string(c.Instance(c.IDs()["secret"]).UserData), "hunter2")
	c.Finish(7)
}
