package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/awsapi"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/edits"
	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestIAMPolicyCoversExactlyWhatIsCalled(t *testing.T) {
	var policy struct{ Statement []struct{ Action []string } }
	NoError(t, json.Unmarshal([]byte(ExamplePolicy(t)), &policy))
	// Assuming a role is for the identity that does it, and GetCallerIdentity needs no permission.
	granted := map[string]bool{"sts:AssumeRole": true, "sts:AssumeRoleWithWebIdentity": true, "sts:GetCallerIdentity": true}
	for _, statement := range policy.Statement {
		for _, action := range statement.Action {
			granted[action] = true
		}
	}

	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.Provider = fmt.Sprintf("allowed_account_ids = [\"222222222222\"]\nassume_role { role_arn = %q }", DeployRole)
		w.Provider += "\n" + webIdentity(`web_identity_token = "token"`)
		w.UnderExamplePolicy()
		w.PutTemplate("base", sim.Template{TagsInterfaces: true})
		everything := func(securityGroup string) {
			w.MustApply(Count(2), InGroup, `volume_tags = { a = "`+securityGroup+`" }`, strings.Replace(wholeSpec, "sg-1", securityGroup, 1))
		}
		everything("sg-1")
		w.Edit(w.IDs()["0"], func(i *sim.Instance) { i.SecondInterface = true })
		everything("sg-2")
		w.Finish(2)
		for _, change := range []string{"", `instance_state = "stopped"`, "instance_state = \"running\"\nroot_block_device { volume_size = 9 }"} {
			w.MustApply(Count(1), InGroup, `instance_type = "t3.micro"`, "resize_in_place = true\nwait_for_status_checks = true", change)
		}
		w.MustApply(Count(1), InGroup, `instance_type = "t3.micro"`, onPort(8080))
		Equal(t, "errors of import", w.Import(t.Context(), "web").Errors, "")
		for _, settings := range []string{Unhardened, Hardened, "", Unhardened} {
			w.MustApply(Count(1), Burstable, Updating, settings)
		}
		w.PutNamed(1)
		w.MustApply(MembersWith(1, WithInterface, WithVolume), `replace_triggers = { 0 = "x" }`)
		w.MustApply(MembersWith(1, WithInterface))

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
		Equal(t, "buckets that no call is named after", slices.Collect(maps.Keys(idle)), []string{"ElasticLoadBalancing"})
		Equal(t, "actions in the policy", granted, needed)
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
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				NoError(t, w.SetPolicy([]byte(strings.ReplaceAll(ExamplePolicy(t), c.granted, c.instead))))
				w.PutTemplate("base", sim.Template{TagsInterfaces: true})
				always := []string{Count(1), InGroup, `iam_instance_profile = "web"`, `launch_template { name = "base" }`}
				errors := w.TryApply(append(always, `vpc_security_group_ids = ["sg-1"]`)...).Errors
				errors += w.TryApply(append(always, `vpc_security_group_ids = ["sg-2"]`, `instance_state = "stopped"`)...).Errors
				Says(t, errors, c.denied, "Grant the action")
			})
		})
	}
}

func TestThePolicyLetsMembersStartWithALicenceOrAReservationGroup(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.UnderExamplePolicy()
		reserved := "capacity_reservation_specification {\ncapacity_reservation_target { capacity_reservation_resource_group_arn = \"" + edits.ReservationGroupARN + "one\" }\n}"
		w.MustApply(Count(2), reserved)
		w.Edit(w.IDs()["1"], func(i *sim.Instance) { i.Licensed = true })
		w.MustApply(Count(2), reserved, Bigger)
		Equal(t, "states", w.Count(), map[string]int{"running": 2})
		w.Finish(2)
	})
}

func TestUnderThePolicyAMemberThatLostOurTagsGetsThemBackFirst(t *testing.T) {
	commands := map[string]func(w *Workspace){
		"destroy":   (*Workspace).MustDestroy,
		"shrinking": func(w *Workspace) { w.MustApply(Count(1)) },
		"a roll":    func(w *Workspace) { w.MustApply(Count(2), AMI(NewAMI)) },
		"an edit":   func(w *Workspace) { w.MustApply(Count(2), "monitoring = true", `instance_state = "stopped"`) },
	}
	losses := map[string]func(*sim.Instance){
		"all":      func(i *sim.Instance) { clear(i.Tags) },
		"the name": func(i *sim.Instance) { delete(i.Tags, "throttlesafe:batch") },
	}
	for name, command := range commands {
		for lost, lose := range losses {
			t.Run(name+" without "+lost, func(t *testing.T) {
				BothWays(t, "lag", func(t *testing.T, lags bool) {
					Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
						w.UnderExamplePolicy()
						w.MustApply(Count(2))
						w.Edit(w.IDs()["1"], lose)
						time.Sleep(time.Hour)
						if lags {
							w.Configure(func(o *sim.Options) { o.WriteLag = 20 * time.Second })
						}
						calls := w.CallsDuring(func() { command(w) })
						Equal(t, "a call was refused", slices.ContainsFunc(calls, failed), lags)
					})
				})
			})
		}
	}
}

func TestThePolicyDeniesAnInstanceThatIsTooNewOrForgotten(t *testing.T) {
	t.Run("too new", func(t *testing.T) {
		Virtually(t, sim.Options{IDLag: 45 * time.Second}, func(_ *testing.T, w *Workspace) {
			w.UnderExamplePolicy()
			w.MustApply(Count(20), "source_dest_check = false")
			w.MustApply(Count(40))
			w.Finish(40)
		})
	})
	t.Run("forgotten", func(t *testing.T) {
		Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
			w.UnderExamplePolicy()
			w.MustApply(Count(4))
			time.Sleep(time.Hour)
			gone := w.IDs()["2"]
			w.SetFaults(func(call sim.Call) sim.Fault {
				if call.Action == "TerminateInstances" {
					w.Purge(gone)
				}
				return sim.Fault{}
			})
			w.MustDestroy()
			Equal(t, "live instances", len(w.Live()), 0)
		})
	})
}

func TestAnImportThatMayNotReadASettingFails(t *testing.T) {
	for _, action := range []string{"DescribeVolumes", "DescribeInstanceAttribute", "DescribeInstanceCreditSpecifications"} {
		t.Run(action, func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				w.MustApply(Count(2), Burstable)
				w.State = nil
				w.Always(action, Refused("UnauthorizedOperation", "No."))
				Says(t, w.Import(t.Context(), "web").Errors, action, "Grant the action")
			})
		})
	}
}
