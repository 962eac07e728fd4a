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
	// AssumeRole is for the identity that assumes the role, and GetCallerIdentity needs no permission.
	granted := map[string]bool{"sts:AssumeRole": true, "sts:GetCallerIdentity": true}
	for _, statement := range policy.Statement {
		for _, action := range statement.Action {
			granted[action] = true
		}
	}

	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.Provider = fmt.Sprintf("allowed_account_ids = [\"222222222222\"]\nassume_role { role_arn = %q }", deployRole)
		w.PutTemplate("base", sim.Template{})
		everything := func(securityGroup string) {
			w.apply(count(2), inGroup, `volume_tags = { a = "`+securityGroup+`" }`, strings.Replace(wholeSpec, "sg-1", securityGroup, 1))
		}
		everything("sg-1")
		w.Edit(w.ids()["0"], func(i *sim.Instance) { i.SecondInterface = true })
		everything("sg-2")
		w.finish(2)

		services := map[string]string{"2016-11-15": "ec2", "2015-12-01": "elasticloadbalancing", "2011-06-15": "sts"}
		needed := map[string]bool{}
		// No call can be made without a bucket, so a bucket that stays idle is a call that this test misses.
		idle := awsapi.DefaultLimits()
		for _, call := range w.Log() {
			needed[services[call.Params.Get("Version")]+":"+call.Action] = true
			if call.Params.Has("IamInstanceProfile.Name") {
				needed["iam:PassRole"] = true
			}
			delete(idle, call.Action)
		}
		equal(t, "buckets that no call is named after", slices.Collect(maps.Keys(idle)), []string{"ElasticLoadBalancing"})
		equal(t, "actions in the policy", granted, needed)
	})
}
