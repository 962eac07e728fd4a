package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/knownvalue"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/statecheck"
	"github.com/hashicorp/terraform-plugin-testing/terraform"
	"github.com/hashicorp/terraform-plugin-testing/tfjsonpath"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/provider"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func factories() map[string]func() (tfprotov6.ProviderServer, error) {
	return map[string]func() (tfprotov6.ProviderServer, error){
		"throttlesafe": func() (tfprotov6.ProviderServer, error) { //nolint:unparam // the testing library wants an error
			return provider.New(provider.Options{Version: "test"})(), nil
		},
	}
}

// accept runs steps with terraform-plugin-testing, which also checks that each step's next plan is empty.
func (a *account) accept(steps ...resource.TestStep) {
	a.t.Helper()
	block := fmt.Sprintf("provider \"throttlesafe\" {\nendpoints {\nec2 = %q\nelbv2 = %[1]q\nsts = %[1]q\n}\n}\n", a.serve())
	for n := range steps {
		steps[n].Config = block + steps[n].Config
	}
	resource.UnitTest(a.t, resource.TestCase{ProtoV6ProviderFactories: factories(), Steps: steps, CheckDestroy: a.hasLive(0)})
}

func (a *account) hasLive(n int) resource.TestCheckFunc {
	return func(*terraform.State) error {
		if live := len(a.Live()); live != n {
			return fmt.Errorf("%d instances are live, want %d", live, n)
		}
		return nil
	}
}

func (a *account) launches(n int, lines ...string) resource.TestStep {
	return resource.TestStep{
		Config: resourceBlock(append(lines, count(n))...),
		Check:  a.hasLive(n),
		ConfigStateChecks: []statecheck.StateCheck{
			statecheck.ExpectKnownValue(address, tfjsonpath.New("running_count"), knownvalue.Int64Exact(int64(n))),
			statecheck.ExpectKnownValue(address, tfjsonpath.New("instance_ids"), knownvalue.MapSizeExact(n)),
		},
	}
}

func TestAccHundredInstances(t *testing.T) {
	c := newCLI(t, sim.Options{})
	c.configure(count(100), `subnet_id = "subnet-a"`)
	atMost(t, "calls of apply", len(c.calls(func() { c.apply() })), 12)
	atMost(t, "calls of plan", len(c.calls(func() { c.ok("plan", "-detailed-exitcode") })), 2)
	c.finish(100)
	equal(t, "throttles", c.Log().Throttles(), 0)
}

func TestAccCountOnTheResource(t *testing.T) {
	c := newCLI(t, sim.Options{})
	c.configure("count = 15", `name = "web-${count.index}"`, count(1))
	c.apply("-parallelism=100")
	equal(t, "batches", len(c.liveBy(byTag("throttlesafe:batch"))), 15)
	c.ok("destroy", "-auto-approve", "-parallelism=100")
	equal(t, "states", c.Count(), map[string]int{"terminated": 15})
	equal(t, "throttles", c.Log().Throttles(), 0)
}

func TestAccSiblingsWithOneNameAreRefused(t *testing.T) {
	c := newCLI(t, sim.Options{})
	c.configure("count = 2", count(3))
	says(t, c.exits(1, "apply", "-auto-approve"), "has the same name", "count.index")
	c.holdsExactly(3, c.ids())
}

func TestSlowAccPastTheInstanceBucket(t *testing.T) {
	c := newCLI(t, sim.Options{})
	c.configure(count(1050))
	c.apply()
	c.finish(1050)
	equal(t, "throttles", c.Log().Throttles(), 0)
}

func TestSlowAccHalfOfAllCallsThrottled(t *testing.T) {
	t.Parallel()
	a := newAccount(t, sim.Options{}, sim.Limits{})
	a.throttleHalf()
	a.accept(a.launches(60, threeSubnets))
	atLeast(t, "throttles", a.Log().Throttles(), 3)
	equal(t, "ever launched", len(a.Instances()), 60)
}

func TestAccGrowAndShrink(t *testing.T) {
	t.Parallel()
	a := newAccount(t, sim.Options{}, sim.Limits{})
	member := func(key string) tfjsonpath.Path { return tfjsonpath.New("instance_ids").AtMapKey(key) }
	const dependents = `
		resource "terraform_data" "member" {
		  count = length(throttlesafe_instance_batch.web.instance_ids)
		  input = throttlesafe_instance_batch.web.instance_ids[count.index]
		}`
	steps := []resource.TestStep{a.launches(3), a.launches(5), a.launches(2)}
	for n := range steps {
		steps[n].Config += dependents
	}
	untouched := []plancheck.PlanCheck{
		plancheck.ExpectResourceAction(address, plancheck.ResourceActionUpdate),
		plancheck.ExpectKnownValue(address, member("1"), knownvalue.NotNull()),
		plancheck.ExpectResourceAction(`terraform_data.member[1]`, plancheck.ResourceActionNoop),
	}
	steps[1].ConfigPlanChecks.PreApply = append([]plancheck.PlanCheck{plancheck.ExpectUnknownValue(address, member("3"))}, untouched...)
	steps[2].ConfigPlanChecks.PreApply = untouched
	a.accept(steps...)
	equal(t, "ever launched", len(a.Instances()), 5)
}

func TestAccBadInput(t *testing.T) {
	t.Parallel()
	a := newAccount(t, sim.Options{}, sim.Limits{})
	refuses := func(message string, lines ...string) resource.TestStep {
		return resource.TestStep{Config: resourceBlock(lines...), PlanOnly: true, ExpectError: regexp.MustCompile(message)}
	}
	a.accept(
		refuses("Invalid instance_count(?s).*between 0 and 10000", count(-1)),
		refuses("Invalid instance_count(?s).*between 0 and 10000", count(10001)),
		refuses("Invalid rolling_update.health_timeout", count(1), `rolling_update { health_timeout = "long" }`),
		refuses("subnet_ids and subnet_id conflict", count(1), threeSubnets, `subnet_id = "subnet-a"`),
		refuses("Invalid user_data", count(1), `user_data = "`+strings.Repeat("x", 16385)+`"`),
		refuses("Invalid tags", count(1), manyTags("t", 45)),
		refuses("Invalid tags", count(1), `tags = { "throttlesafe:id" = "x" }`),
	)
	equal(t, "calls", len(a.Log()), 0)
}

func TestAccBadAMI(t *testing.T) {
	c := newCLI(t, sim.Options{})
	c.PutImage(oldAMI, sim.Image{NotShared: true})
	c.configure(count(500), threeSubnets)
	says(t, c.exits(1, "apply", "-auto-approve"), "AuthFailure: Not authorized for images: ["+oldAMI+"]")
	equal(t, "launch calls", len(c.Log().Of("RunInstances")), 1)
	equal(t, "state", c.ok("state", "list"), "")
}

func TestAccAliasesAndEndpoints(t *testing.T) {
	c := newCLI(t, sim.Options{})
	tokyo := newAccount(t, sim.Options{}, sim.Limits{})
	c.write(required + resourceBlock(count(1)) + fmt.Sprintf(`
		provider "throttlesafe" {
		  alias               = "tokyo"
		  region              = "ap-northeast-1"
		  allowed_account_ids = ["222222222222"]
		  assume_role { role_arn = %q }
		  endpoints {
		    ec2   = %q
		    elbv2 = %[2]q
		    sts   = %[2]q
		  }
		}
		resource "throttlesafe_instance_batch" "tokyo" {%s}`, deployRole, tokyo.serve(), batch("provider = throttlesafe.tokyo", count(2), inGroup)))
	c.apply()
	equal(t, "instances in each region", []int{len(c.Live()), len(tokyo.Live())}, []int{1, 2})
	equal(t, "region of the alias", tokyo.Log().Of("RegisterTargets")[0].Region, "ap-northeast-1")
	equal(t, "the alias's calls to the default endpoint", len(c.Log().Of("AssumeRole", "GetCallerIdentity", "RegisterTargets")), 0)
}
