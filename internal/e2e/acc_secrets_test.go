package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// secret is in the user data of the member "a", in each release's stored state.
const secret = "hunter2"

func TestAccAMembersSecretIsNeverPrinted(t *testing.T) {
	t.Parallel()
	checkSecretsStayHidden(t, terraformPath, "v1-sensitive", "v2-sensitive")
}

// checkSecretsStayHidden makes each edit the first after an upgrade.
func checkSecretsStayHidden(t *testing.T, terraform string, releases ...string) {
	const memberA = `a = { user_data = "password=${var.secret}", tags = { n = 1 } }`
	const inOneShape = `members = tomap({
		a = { user_data = "password=${var.secret}", tags = { n = 1 } }
		b = { user_data = null, tags = { n = 2 } }
	})`
	edits := map[string]func(config string) string{
		"none":            func(config string) string { return config },
		"the member goes": func(config string) string { return strings.Replace(config, memberA, "", 1) },
		"tomap": func(config string) string {
			before, _, _ := strings.Cut(config, "members = {")
			return before + inOneShape + "\n}"
		},
	}
	for _, release := range releases {
		for name, edit := range edits {
			t.Run(release+"/"+name, func(t *testing.T) {
				t.Parallel()
				c := newAccount(t, sim.Options{}, sim.Limits{}).cli(terraform)
				c.restore(filepath.Join(storedDir, release))
				before := c.ids()
				printed := c.ok("plan", "-destroy")

				config, err := os.ReadFile(filepath.Join(c.Dir, "main.tf"))
				noError(t, err)
				c.write(edit(string(config)))
				printed += c.apply() + c.ok("plan", "-detailed-exitcode") + c.ok("show")

				equal(t, "the secret is printed", strings.Contains(printed, secret), false)
				equal(t, "the other member", c.ids()["b"], before["b"])
				equal(t, "writes but for a termination", len(writes(c.Log())), len(c.Log().Of("TerminateInstances")))
			})
		}
	}
}
