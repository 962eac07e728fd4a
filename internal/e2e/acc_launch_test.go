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

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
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
func accept(a *Account, steps ...resource.TestStep) {
	a.T.Helper()
	block := fmt.Sprintf("provider \"throttlesafe\" {\nendpoints {\nec2 = %q\nelbv2 = %[1]q\nsts = %[1]q\n}\n}\n", a.Serve())
	for n := range steps {
		steps[n].Config = block + steps[n].Config
	}
	resource.UnitTest(a.T, resource.TestCase{ProtoV6ProviderFactories: factories(), Steps: steps, CheckDestroy: hasLive(a, 0)})
}

func hasLive(a *Account, n int) resource.TestCheckFunc {
	return func(*terraform.State) error {
		if live := len(a.Live()); live != n {
			return fmt.Errorf("%d instances are live, want %d", live, n)
		}
		return nil
	}
}

func launches(a *Account, n int, lines ...string) resource.TestStep {
	return resource.TestStep{
		Config: ResourceBlock(append(lines, Count(n))...),
		Check:  hasLive(a, n),
		ConfigStateChecks: []statecheck.StateCheck{
			statecheck.ExpectKnownValue(Address, tfjsonpath.New("running_count"), knownvalue.Int64Exact(int64(n))),
			statecheck.ExpectKnownValue(Address, tfjsonpath.New("instance_ids"), knownvalue.MapSizeExact(n)),
		},
	}
}

func TestAccHundredInstances(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	c.Declare(Count(100), `subnet_id = "subnet-a"`)
	AtMost(t, "calls of apply", len(c.CallsDuring(func() { c.MustApply() })), 12)
	AtMost(t, "calls of plan", len(c.CallsDuring(func() { c.Must("plan", "-detailed-exitcode") })), 2)
	c.Finish(100)
	Equal(t, "throttles", c.Log().Throttles(), 0)
}

func TestAccCountOnTheResource(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	c.Declare("count = 15", `name = "web-${count.index}"`, Count(1))
	c.MustApply("-parallelism=100")
	Equal(t, "batches", len(c.LiveBy(ByTag("throttlesafe:batch"))), 15)
	c.Must("destroy", "-auto-approve", "-parallelism=100")
	Equal(t, "states", c.Count(), map[string]int{"terminated": 15})
	Equal(t, "throttles", c.Log().Throttles(), 0)
}

func TestAccSiblingsWithOneNameAreRefused(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	c.Declare("count = 2", Count(3))
	Says(t, c.Exits(1, "apply", "-auto-approve"), "has the same name", "count.index")
	c.HoldsExactly(3, c.IDs())
}

func TestSlowAccPastTheInstanceBucket(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	c.Declare(Count(1050))
	c.MustApply()
	c.Finish(1050)
	Equal(t, "throttles", c.Log().Throttles(), 0)
}

func TestSlowAccHalfOfAllCallsThrottled(t *testing.T) {
	t.Parallel()
	a := NewAccount(t, sim.Options{}, sim.Limits{})
	a.ThrottleHalf()
	accept(a, launches(a, 60, ThreeSubnets))
	AtLeast(t, "throttles", a.Log().Throttles(), 3)
	Equal(t, "ever launched", len(a.Instances()), 60)
}

func TestAccGrowAndShrink(t *testing.T) {
	t.Parallel()
	a := NewAccount(t, sim.Options{}, sim.Limits{})
	member := func(key string) tfjsonpath.Path { return tfjsonpath.New("instance_ids").AtMapKey(key) }
	const dependents = `
		resource "terraform_data" "member" {
		  count = length(throttlesafe_instance_batch.web.instance_ids)
		  input = throttlesafe_instance_batch.web.instance_ids[count.index]
		}`
	steps := []resource.TestStep{launches(a, 3), launches(a, 5), launches(a, 2)}
	for n := range steps {
		steps[n].Config += dependents
	}
	untouched := []plancheck.PlanCheck{
		plancheck.ExpectResourceAction(Address, plancheck.ResourceActionUpdate),
		plancheck.ExpectKnownValue(Address, member("1"), knownvalue.NotNull()),
		plancheck.ExpectResourceAction(`terraform_data.member[1]`, plancheck.ResourceActionNoop),
	}
	steps[1].ConfigPlanChecks.PreApply = append([]plancheck.PlanCheck{plancheck.ExpectUnknownValue(Address, member("3"))}, untouched...)
	steps[2].ConfigPlanChecks.PreApply = untouched
	accept(a, steps...)
	Equal(t, "ever launched", len(a.Instances()), 5)
}

func TestAccBadInput(t *testing.T) {
	t.Parallel()
	a := NewAccount(t, sim.Options{}, sim.Limits{})
	refuses := func(message string, lines ...string) resource.TestStep {
		return resource.TestStep{Config: ResourceBlock(lines...), PlanOnly: true, ExpectError: regexp.MustCompile(message)}
	}
	accept(a,
		refuses("Invalid instance_count(?s).*between 0 and 10000", Count(-1)),
		refuses("Invalid instance_count(?s).*between 0 and 10000", Count(10001)),
		refuses("Invalid rolling_update.health_timeout", Count(1), `rolling_update { health_timeout = "long" }`),
		refuses("subnet_ids and subnet_id conflict", Count(1), ThreeSubnets, `subnet_id = "subnet-a"`),
		refuses("Invalid user_data", Count(1), `user_data = "`+strings.Repeat("x", 16385)+`"`),
		refuses("Invalid tags", Count(1), manyTags("t", 45)),
		refuses("Invalid tags", Count(1), `tags = { "throttlesafe:id" = "x" }`),
	)
	Equal(t, "calls", len(a.Log()), 0)
}

func TestAccBadAMI(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	c.PutImage(OldAMI, sim.Image{NotShared: true})
	c.Declare(Count(500), ThreeSubnets)
	Says(t, c.Exits(1, "apply", "-auto-approve"), "AuthFailure: Not authorized for images: ["+OldAMI+"]")
	Equal(t, "launch calls", len(c.Log().Of("RunInstances")), 1)
	Equal(t, "state", c.Must("state", "list"), "")
}

func TestAccAliasesAndEndpoints(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	tokyo := NewAccount(t, sim.Options{}, sim.Limits{})
	c.WriteMain(Required + ResourceBlock(Count(1)) + fmt.Sprintf(`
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
		resource "throttlesafe_instance_batch" "tokyo" {%s}`, DeployRole, tokyo.Serve(), Batch("provider = throttlesafe.tokyo", Count(2), InGroup)))
	c.MustApply()
	Equal(t, "instances in each region", []int{len(c.Live()), len(tokyo.Live())}, []int{1, 2})
	Equal(t, "region of the alias", tokyo.Log().Of("RegisterTargets")[0].Region, "ap-northeast-1")
	Equal(t, "the alias's calls to the default endpoint", len(c.Log().Of("AssumeRole", "GetCallerIdentity", "RegisterTargets")), 0)
}
