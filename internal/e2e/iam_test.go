package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/awsapi"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// examplePolicy is examples/iam/policy.json, filled in as a user would.
func examplePolicy(t *testing.T) string {
	content, err := os.ReadFile("../../examples/iam/policy.json")
	noError(t, err)
	return strings.NewReplacer("YOUR-TARGET-GROUP", "web", "YOUR-INSTANCE-ROLE", "*").Replace(string(content))
}

// underExamplePolicy refuses from now on whatever the example policy does not allow. An account on moto has no simulator to do that.
func (a *account) underExamplePolicy() {
	if a.Cloud != nil {
		noError(a.t, a.SetPolicy([]byte(examplePolicy(a.t))))
	}
}

func TestIAMPolicyCoversExactlyWhatIsCalled(t *testing.T) {
	var policy struct{ Statement []struct{ Action []string } }
	noError(t, json.Unmarshal([]byte(examplePolicy(t)), &policy))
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
		w.underExamplePolicy()
		w.PutTemplate("base", sim.Template{TagsInterfaces: true})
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

func TestTheSimulatorHoldsCallsToAPolicy(t *testing.T) {
	for _, c := range []struct{ granted, instead, denied string }{
		{`"ec2:StopInstances", `, "", "ec2:StopInstances"},
		{`"arn:*:ec2:*:*:security-group/*"`, `"arn:*:ec2:*:*:subnet/*"`, "security-group/sg-2"},
		{"ResourceTag/throttlesafe:batch", "ResourceTag/other", "instance/i-"},
		{`"ec2:CreateAction": "RunInstances"`, `"ec2:CreateAction": "CreateFleet"`, "ec2:CreateTags"},
		{"targetgroup/web/", "targetgroup/api/", "elasticloadbalancing:RegisterTargets"},
		{"role/*", "role/other", "iam:PassRole"},
	} {
		t.Run(c.denied, func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				noError(t, w.SetPolicy([]byte(strings.ReplaceAll(examplePolicy(t), c.granted, c.instead))))
				w.PutTemplate("base", sim.Template{TagsInterfaces: true})
				always := []string{count(1), inGroup, `iam_instance_profile = "web"`, `launch_template { name = "base" }`}
				errors := w.try(append(always, `vpc_security_group_ids = ["sg-1"]`)...).Errors
				errors += w.try(append(always, `vpc_security_group_ids = ["sg-2"]`, `instance_state = "stopped"`)...).Errors
				says(t, errors, c.denied, "Grant the action")
			})
		})
	}
}

func TestThePolicyLetsMembersStartWithALicenceOrAReservationGroup(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.underExamplePolicy()
		reserved := "capacity_reservation_specification {\ncapacity_reservation_target { capacity_reservation_resource_group_arn = \"" + reservationGroupARN + "one\" }\n}"
		w.apply(count(2), reserved)
		w.Edit(w.ids()["1"], func(i *sim.Instance) { i.Licensed = true })
		w.apply(count(2), reserved, bigger)
		equal(t, "states", w.Count(), map[string]int{"running": 2})
		w.finish(2)
	})
}

func TestUnderThePolicyAMemberThatLostOurTagsGetsThemBackFirst(t *testing.T) {
	commands := map[string]func(w *workspace){
		"destroy":   (*workspace).destroy,
		"shrinking": func(w *workspace) { w.apply(count(1)) },
		"a roll":    func(w *workspace) { w.apply(count(2), ami(newAMI)) },
		"an edit":   func(w *workspace) { w.apply(count(2), "monitoring = true", `instance_state = "stopped"`) },
	}
	losses := map[string]func(*sim.Instance){
		"all":      func(i *sim.Instance) { clear(i.Tags) },
		"the name": func(i *sim.Instance) { delete(i.Tags, "throttlesafe:batch") },
	}
	for name, command := range commands {
		for lost, lose := range losses {
			t.Run(name+" without "+lost, func(t *testing.T) {
				bothWays(t, "lag", func(t *testing.T, lags bool) {
					virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
						w.underExamplePolicy()
						w.apply(count(2))
						w.Edit(w.ids()["1"], lose)
						time.Sleep(time.Hour)
						if lags {
							w.Configure(func(o *sim.Options) { o.WriteLag = 20 * time.Second })
						}
						calls := w.calls(func() { command(w) })
						equal(t, "a call was refused", slices.ContainsFunc(calls, failed), lags)
					})
				})
			})
		}
	}
}

func TestThePolicyDeniesAnInstanceThatIsTooNewOrForgotten(t *testing.T) {
	t.Run("too new", func(t *testing.T) {
		virtually(t, sim.Options{IDLag: 45 * time.Second}, func(_ *testing.T, w *workspace) {
			w.underExamplePolicy()
			w.apply(count(20), "source_dest_check = false")
			w.apply(count(40))
			w.finish(40)
		})
	})
	t.Run("forgotten", func(t *testing.T) {
		virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
			w.underExamplePolicy()
			w.apply(count(4))
			time.Sleep(time.Hour)
			gone := w.ids()["2"]
			w.SetFaults(func(call sim.Call) sim.Fault {
				if call.Action == "TerminateInstances" {
					w.Purge(gone)
				}
				return sim.Fault{}
			})
			w.destroy()
			equal(t, "live instances", len(w.Live()), 0)
		})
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
