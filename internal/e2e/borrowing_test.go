package e2e

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func adopting(key, id string) string { return fmt.Sprintf("adopt_instance_ids = { %s = %q }", key, id) }

func someones(a *Account, edits ...func(*sim.Instance)) string {
	i := sim.Instance{AMI: OldAMI, Type: "m5.large", Subnet: "subnet-a"}
	for _, edit := range edits {
		edit(&i)
	}
	return a.Put(i)
}

func TestOutputsOfAnAdoptionAreKnownAtPlanTime(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		for n, key := range []string{"0", "1"} {
			plan := w.MustPlan(Count(n+1), adopting(key, someones(w.Account)))
			w.ApplySaved(plan)
			for _, output := range []string{"instance_ids", "availability_zones", "private_ips", "private_dns_names"} {
				Equal(t, "planned "+output, plan.Planned.Strings(output), w.State.Strings(output))
			}
		}
		w.Finish(2)
	})
}

func TestAFailedAdoptionIsGivenBack(t *testing.T) {
	hindrances := map[string]func(*Workspace){
		"a mistyped group":     func(w *Workspace) { w.Hide(Group, 3*time.Minute) },
		"CreateTags is denied": func(w *Workspace) { w.Always("CreateTags", Refused("UnauthorizedOperation", "No.")) },
		"it fails later":       func(w *Workspace) { w.Always("RegisterTargets", Refused("AccessDenied", "No.")) },
		"it is killed":         func(w *Workspace) { w.OnCall("RegisterTargets", 1, sim.Fault{Then: w.Kill}) },
	}
	for name, hinder := range hindrances {
		for _, existing := range []bool{false, true} {
			for way, giveUp := range map[string]func(*Workspace){"revert": func(w *Workspace) { w.MustApply(Count(0)) }, "destroy": (*Workspace).MustDestroy} {
				t.Run(fmt.Sprint(name, ", ", way, ", existing batch: ", existing), func(t *testing.T) {
					Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
						if existing {
							w.MustApply(Count(0))
						}
						id := someones(w.Account)
						hinder(w)
						w.ApplyFails(Count(1), InGroup, adopting("0", id))
						w.SetFaults(nil)
						time.Sleep(CaughtUp)
						if w.State == nil && way == "destroy" {
							w.Import(t.Context(), "web")
						}
						giveUp(w)
						Equal(t, "the instance", w.Instance(id).State(), "running")
						Equal(t, "its tags", w.Instance(id).Tags, nil)
					})
				})
			}
		}
	}
}

func TestGivingBackIsAnnounced(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(1))
		id := someones(w.Account)
		w.Always("RegisterTargets", Refused("AccessDenied", "No."))
		w.ApplyFails(Count(2), InGroup, adopting("1", id))
		Says(t, w.MustApply(Count(1), "max_terminations = 0"), "gives back 1 instance", "gave back 1 instance", id)
		w.Finish(1, id)
	})
}

func TestAnAdoptionKeepsTheRollsBounds(t *testing.T) {
	Virtually(t, slowFleet(), func(t *testing.T, w *Workspace) {
		w.MustApply(Count(1), InGroup)
		member, stopped, sick := w.IDs()["0"], someones(w.Account, func(i *sim.Instance) { i.Stopped = true }), someones(w.Account)
		w.Configure(func(o *sim.Options) { o.Unhealthy = func(i *sim.Instance) bool { return i.ID == sick } })
		Says(t, w.ApplyFails(Count(1), InGroup, adopting("0", stopped)), "is stopped, and would take the place")
		Says(t, w.ApplyFails(Count(1), InGroup, adopting("0", sick), Rolling(1, 1)), "did not become healthy", sick)
		Equal(t, "healthy", w.Targets(Group)["healthy"], []string{member})

		w.Configure(func(o *sim.Options) { o.Unhealthy = nil })
		w.MustApply()
		Equal(t, "the member", w.IDs()["0"], sick)
		w.Finish(1, stopped)
	})
}

func TestAdoptionOfWhatOthersManageOrReclaim(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		for tag, manager := range map[string]string{"aws:autoscaling:groupName": "Auto Scaling group", "aws:ec2:fleet-id": "EC2 Fleet"} {
			id := someones(w.Account, func(i *sim.Instance) { i.Tags = map[string]string{tag: "theirs"} })
			Says(t, w.ApplyFails(Count(1), adopting("0", id)), manager+` "theirs"`)
		}
		spot := someones(w.Account, func(i *sim.Instance) { i.Request = url.Values{"InstanceMarketOptions.MarketType": {"spot"}} })
		Says(t, w.MustPlan(Count(1), adopting("0", spot)).Warnings, "spot instances", spot)
	})
}

func TestAccImportAtANewAddressWithoutRemoved(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	c.Declare(Count(2))
	c.MustApply()
	renamed := Required + strings.Replace(ResourceBlock(Count(2)), `"web" {`, `"renamed" {`, 1)
	c.WriteMain(renamed + "import {\nto = throttlesafe_instance_batch.renamed\nid = \"web\"\n}")
	Says(t, c.Exits(1, "apply", "-auto-approve"), "that another block keeps", "moved block")
	c.WriteMain(renamed + "moved {\nfrom = " + Address + "\nto = throttlesafe_instance_batch.renamed\n}")
	c.MustApply()
	Equal(t, "ever launched", len(c.Instances()), 2)
	c.Finish(2)
}

func TestAnAdoptionDoesNotPromiseTheAddressOfTheMemberThatItDisplaces(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		members := MembersWith(1, WithAddress)
		w.MustApply(members)
		adoptee := someones(w.Account)
		w.SetFaults(Refusing(Refused("UnauthorizedOperation", "No."), func(call sim.Call) bool { return call.Names(adoptee) }))
		plan := w.MustPlan(members, adopting("0", adoptee))
		w.SetFaults(nil)
		Equal(t, "planned private_ips", plan.Planned.Strings("private_ips"), nil)
		w.ApplySaved(plan)
		Equal(t, "private_ips", w.State.Strings("private_ips")["0"], w.Instance(adoptee).Address())
	})
}

func TestUserDataThatWasTakenOnTrustIsNoEditWhileTheTagsLag(t *testing.T) {
	Virtually(t, sim.Options{ListLag: 30 * time.Second}, func(t *testing.T, w *Workspace) {
		adoptee := someones(w.Account)
		w.MustApply(Count(1), adopting("0", adoptee), `user_data = "echo one"`, "user_data_replace_on_change = true")
		plan := w.MustPlan()
		Equal(t, "the next plan's instance", plan.Planned.Strings("instance_ids")["0"], adoptee)
	})
}

func TestABatchAtTwoAddressesIsRefusedOnceItsMembersHaveDied(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2))
		w.RenameBlock()
		Equal(t, "errors of import", w.Import(t.Context(), "web").Errors, "")
		w.Reclaim(w.LiveIDs()...)
		Says(t, w.ApplyFails(), "that another block keeps")
		Equal(t, "ever launched", len(w.Instances()), 2)
	})
}
