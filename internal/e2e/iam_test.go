package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/awsapi"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestIAMPolicyCoversExactlyWhatIsCalled(t *testing.T) {
	var policy struct{ Statement []struct{ Action []string } }
	content, err := os.ReadFile("../../examples/iam/policy.json")
	noError(t, err)
	noError(t, json.Unmarshal(content, &policy))
	// Assuming a role is for the identity that does it, and GetCallerIdentity needs no permission.
	granted := map[string]bool{"sts:AssumeRole": true, "sts:AssumeRoleWithWebIdentity": true, "sts:GetCallerIdentity": true}
	for _, statement := range policy.Statement {
		for _, action := range statement.Action {
			granted[action] = true
		}
	}

	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.Provider = fmt.Sprintf("allowed_account_ids = [\"222222222222\"]\nassume_role { role_arn = %q }", deployRole)
		w.Provider += "\n" + webIdentity(`web_identity_token = "token"`)
		w.PutTemplate("base", sim.Template{})
		everything := func(securityGroup string) {
			w.apply(count(2), inGroup, `volume_tags = { a = "`+securityGroup+`" }`, strings.Replace(wholeSpec, "sg-1", securityGroup, 1))
		}
		everything("sg-1")
		w.Edit(w.ids()["0"], func(i *sim.Instance) { i.SecondInterface = true })
		everything("sg-2")
		w.finish(2)
		for _, change := range []string{"", `instance_state = "stopped"`, "instance_state = \"running\"\nroot_block_device { volume_size = 9 }"} {
			w.apply(count(1), inGroup, `instance_type = "t3.micro"`, "resize_in_place = true\nwait_for_status_checks = true", change)
		}
		w.apply(count(1), inGroup, `instance_type = "t3.micro"`, onPort(8080))
		equal(t, "errors of import", w.Import(t.Context(), "web").Errors, "")
		for _, settings := range []string{unhardened, hardened, "", unhardened} {
			w.apply(count(1), burstable, updating, settings)
		}
		w.putNamed(1)
		w.apply(membersWith(1, withInterface, withVolume), `replace_triggers = { 0 = "x" }`)
		w.apply(membersWith(1, withInterface))

		services := map[string]string{"2016-11-15": "ec2", "2015-12-01": "elasticloadbalancing", "2011-06-15": "sts"}
		needed := map[string]bool{}
		// No call can be made without a bucket, so a bucket that stays idle is a call that this test misses.
		idle := awsapi.DefaultLimits()
		for _, call := range w.Log() {
			needed[services[call.Params.Get("Version")]+":"+call.Action] = true
			if call.Params.Has("IamInstanceProfile.Name") {
				needed["iam:PassRole"] = true
			}
			if call.Params.Has("InstanceMarketOptions.MarketType") {
				needed["iam:CreateServiceLinkedRole"] = true
			}
			delete(idle, call.Action)
		}
		equal(t, "buckets that no call is named after", slices.Collect(maps.Keys(idle)), []string{"ElasticLoadBalancing"})
		equal(t, "actions in the policy", granted, needed)
	})
}

func TestAnImportThatMayNotReadASettingFails(t *testing.T) {
	for _, action := range []string{"DescribeVolumes", "DescribeInstanceAttribute", "DescribeInstanceCreditSpecifications"} {
		t.Run(action, func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				w.apply(count(2), burstable)
				w.State = nil
				w.always(action, refused("UnauthorizedOperation", "No."))
				says(t, w.Import(t.Context(), "web").Errors, action, "Grant the action")
			})
		})
	}
}
