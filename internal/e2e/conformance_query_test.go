//go:build peers

package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// moto cannot kill a create, so this has the newest Terraform talk to the simulator.
func TestConformanceQueryFindsEveryBatch(t *testing.T) {
	t.Parallel()
	a := newAccount(t, sim.Options{Verbose: true}, sim.Limits{})
	killed, others := a.cli(peer("terraform")), a.cli(peer("terraform"))
	killed.configure(count(4), threeSubnets, `name = "lost*"`)
	killed.signalled(os.Kill, 1)
	others.write(required + resourceBlock(namedMembers(3), `user_data = "hello"`) +
		strings.Replace(resourceBlock(count(2), `name = "lost-and-found"`), `"web" {`, `"other" {`, 1))
	others.apply()
	instances := a.liveIDs()

	c := a.cli(peer("terraform"))
	c.write(required)
	query := func(body string, args ...string) string {
		noError(t, c.Write("all.tfquery.hcl", "list \"throttlesafe_instance_batch\" \"all\" {\nprovider = throttlesafe\n"+body+"\n}"))
		return c.ok(append([]string{"query"}, args...)...)
	}
	guide, err := os.ReadFile("../../docs/guides/finding.md")
	noError(t, err)
	_, fromTheGuide, _ := strings.Cut(string(guide), "```terraform\n")
	fromTheGuide, _, _ = strings.Cut(fromTheGuide, "```")
	noError(t, c.Write("all.tfquery.hcl", fromTheGuide))
	calls := a.calls(func() {
		says(t, c.ok("query"), "lost*: 2 instances, unfinished", "lost-and-found: 2 instances, finished", "web: 3 instances, finished")
	})
	equal(t, "calls", len(calls), 1)
	says(t, query("limit = 2"), "Only 2 of 3 batches")
	for filter, want := range map[string]int{`name_prefix = "lost"`: 2, `name_prefix = "lost*"`: 1, "finished = false": 1, "finished = true": 2} {
		equal(t, "batches with "+filter, strings.Count(query("config { "+filter+" }"), "finished"), want)
	}

	example, err := os.ReadFile("../../examples/list-resources/throttlesafe_instance_batch/list-resource.tfquery.hcl")
	noError(t, errors.Join(err, c.Write("all.tfquery.hcl", string(example))))
	c.ok("query", "-generate-config-out=generated.tf")
	says(t, c.apply(), "3 imported, 0 added")
	equal(t, "instances after the import", a.liveIDs(), instances)
	equal(t, "ever launched", len(a.Instances()), len(instances))
	c.ok("plan", "-detailed-exitcode")
	c.ok("destroy", "-auto-approve")
	equal(t, "instances after destroy", len(a.Live()), 0)

	generated, err := os.ReadFile(filepath.Join(c.Dir, "generated.tf"))
	noError(t, errors.Join(err, c.Write("generated.tf", strings.ReplaceAll(string(generated), sim.Account, "222222222222"))))
	says(t, c.exits(1, "plan"), "lives in account 222222222222")
}
