//go:build peers

package conformance

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// moto cannot kill a create, so this has the newest Terraform talk to the simulator.
func TestConformanceQueryFindsEveryBatch(t *testing.T) {
	t.Parallel()
	a := NewAccount(t, sim.Options{Verbose: true}, sim.Limits{})
	killed, others := a.NewCLI(Peer("terraform")), a.NewCLI(Peer("terraform"))
	killed.Declare(Count(4), ThreeSubnets, `name = "lost*"`)
	killed.Signalled(os.Kill, 1)
	others.WriteMain(Required + ResourceBlock(NamedMembers(3), `user_data = "hello"`) +
		strings.Replace(ResourceBlock(Count(2), `name = "lost-and-found"`), `"web" {`, `"other" {`, 1))
	others.MustApply()
	instances := a.LiveIDs()

	c := a.NewCLI(Peer("terraform"))
	c.WriteMain(Required)
	query := func(body string, args ...string) string {
		NoError(t, c.Write("all.tfquery.hcl", "list \"throttlesafe_instance_batch\" \"all\" {\nprovider = throttlesafe\n"+body+"\n}"))
		return c.Must(append([]string{"query"}, args...)...)
	}
	guide, err := os.ReadFile(Path("docs/guides/finding.md"))
	NoError(t, err)
	_, fromTheGuide, _ := strings.Cut(string(guide), "```terraform\n")
	fromTheGuide, _, _ = strings.Cut(fromTheGuide, "```")
	NoError(t, c.Write("all.tfquery.hcl", fromTheGuide))
	calls := a.CallsDuring(func() {
		Says(t, c.Must("query"), "lost*: 2 instances, unfinished", "lost-and-found: 2 instances, finished", "web: 3 instances, finished")
	})
	Equal(t, "calls", len(calls), 1)
	Says(t, query("limit = 2"), "Only 2 of 3 batches")
	for filter, want := range map[string]int{`name_prefix = "lost"`: 2, `name_prefix = "lost*"`: 1, "finished = false": 1, "finished = true": 2} {
		Equal(t, "batches with "+filter, strings.Count(query("config { "+filter+" }"), "finished"), want)
	}

	example, err := os.ReadFile(Path("examples/list-resources/throttlesafe_instance_batch/list-resource.tfquery.hcl"))
	NoError(t, errors.Join(err, c.Write("all.tfquery.hcl", string(example))))
	c.Must("query", "-generate-config-out=generated.tf")
	Says(t, c.MustApply(), "3 imported, 0 added")
	Equal(t, "instances after the import", a.LiveIDs(), instances)
	Equal(t, "ever launched", len(a.Instances()), len(instances))
	c.Must("plan", "-detailed-exitcode")
	c.Must("destroy", "-auto-approve")
	Equal(t, "instances after destroy", len(a.Live()), 0)

	generated, err := os.ReadFile(filepath.Join(c.Dir, "generated.tf"))
	NoError(t, errors.Join(err, c.Write("generated.tf", strings.ReplaceAll(string(generated), sim.Account, "222222222222"))))
	Says(t, c.Exits(1, "plan"), "lives in account 222222222222")
}
