package e2e

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func adopting(key, id string) string { return fmt.Sprintf("adopt_instance_ids = { %s = %q }", key, id) }

func (a *account) someones(edits ...func(*sim.Instance)) string {
	i := sim.Instance{AMI: oldAMI, Type: "m5.large", Subnet: "subnet-a"}
	for _, edit := range edits {
		edit(&i)
	}
	return a.Put(i)
}

func TestOutputsOfAnAdoptionAreKnownAtPlanTime(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		for n, key := range []string{"0", "1"} {
			plan := w.plan(count(n+1), adopting(key, w.someones()))
			w.applySaved(plan)
			for _, output := range []string{"instance_ids", "availability_zones", "private_ips", "private_dns_names"} {
				equal(t, "planned "+output, plan.Planned.Strings(output), w.State.Strings(output))
			}
		}
		w.finish(2)
	})
}

func TestAFailedAdoptionIsGivenBack(t *testing.T) {
	hindrances := map[string]func(*workspace){
		"a mistyped group":     func(w *workspace) { w.Hide(group, 3*time.Minute) },
		"CreateTags is denied": func(w *workspace) { w.always("CreateTags", refused("UnauthorizedOperation", "No.")) },
		"it fails later":       func(w *workspace) { w.always("RegisterTargets", refused("AccessDenied", "No.")) },
		"it is killed":         func(w *workspace) { w.onCall("RegisterTargets", 1, sim.Fault{Then: w.kill}) },
	}
	for name, hinder := range hindrances {
		for _, existing := range []bool{false, true} {
			for way, giveUp := range map[string]func(*workspace){"revert": func(w *workspace) { w.apply(count(0)) }, "destroy": (*workspace).destroy} {
				t.Run(fmt.Sprint(name, ", ", way, ", existing batch: ", existing), func(t *testing.T) {
					virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
						if existing {
							w.apply(count(0))
						}
						id := w.someones()
						hinder(w)
						w.applyFails(count(1), inGroup, adopting("0", id))
						w.SetFaults(nil)
						time.Sleep(caughtUp)
						if w.State == nil && way == "destroy" {
							w.Import(t.Context(), "web")
						}
						giveUp(w)
						equal(t, "the instance", w.Instance(id).State(), "running")
						equal(t, "its tags", w.Instance(id).Tags, nil)
					})
				})
			}
		}
	}
}

func TestGivingBackIsAnnounced(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(1))
		id := w.someones()
		w.always("RegisterTargets", refused("AccessDenied", "No."))
		w.applyFails(count(2), inGroup, adopting("1", id))
		says(t, w.apply(count(1), "max_terminations = 0"), "gives back 1 instance", "gave back 1 instance", id)
		w.finish(1, id)
	})
}

func TestAnAdoptionKeepsTheRollsBounds(t *testing.T) {
	virtually(t, slowFleet(), func(t *testing.T, w *workspace) {
		w.apply(count(1), inGroup)
		member, stopped, sick := w.ids()["0"], w.someones(func(i *sim.Instance) { i.Stopped = true }), w.someones()
		w.Configure(func(o *sim.Options) { o.Unhealthy = func(i *sim.Instance) bool { return i.ID == sick } })
		says(t, w.applyFails(count(1), inGroup, adopting("0", stopped)), "is stopped, and would take the place")
		says(t, w.applyFails(count(1), inGroup, adopting("0", sick), rolling(1, 1)), "did not become healthy", sick)
		equal(t, "healthy", w.Targets(group)["healthy"], []string{member})

		w.Configure(func(o *sim.Options) { o.Unhealthy = nil })
		w.apply()
		equal(t, "the member", w.ids()["0"], sick)
		w.finish(1, stopped)
	})
}

func TestAdoptionOfWhatOthersManageOrReclaim(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		for tag, manager := range map[string]string{"aws:autoscaling:groupName": "Auto Scaling group", "aws:ec2:fleet-id": "EC2 Fleet"} {
			id := w.someones(func(i *sim.Instance) { i.Tags = map[string]string{tag: "theirs"} })
			says(t, w.applyFails(count(1), adopting("0", id)), manager+` "theirs"`)
		}
		spot := w.someones(func(i *sim.Instance) { i.Request = url.Values{"InstanceMarketOptions.MarketType": {"spot"}} })
		says(t, w.plan(count(1), adopting("0", spot)).Warnings, "spot instances", spot)
	})
}

func TestAccImportAtANewAddressWithoutRemoved(t *testing.T) {
	c := newCLI(t, sim.Options{})
	c.configure(count(2))
	c.apply()
	renamed := required + strings.Replace(resourceBlock(count(2)), `"web" {`, `"renamed" {`, 1)
	c.write(renamed + "import {\nto = throttlesafe_instance_batch.renamed\nid = \"web\"\n}")
	says(t, c.exits(1, "apply", "-auto-approve"), "that another block keeps", "moved block")
	c.write(renamed + "moved {\nfrom = " + address + "\nto = throttlesafe_instance_batch.renamed\n}")
	c.apply()
	equal(t, "ever launched", len(c.Instances()), 2)
	c.finish(2)
}

func TestAnAdoptionDoesNotPromiseTheAddressOfTheMemberThatItDisplaces(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		members := membersWith(1, withAddress)
		w.apply(members)
		adoptee := w.someones()
		w.SetFaults(refusing(refused("UnauthorizedOperation", "No."), func(call sim.Call) bool { return call.Names(adoptee) }))
		plan := w.plan(members, adopting("0", adoptee))
		w.SetFaults(nil)
		equal(t, "planned private_ips", plan.Planned.Strings("private_ips"), nil)
		w.applySaved(plan)
		equal(t, "private_ips", w.State.Strings("private_ips")["0"], w.Instance(adoptee).Address())
	})
}

func TestUserDataThatWasTakenOnTrustIsNoEditWhileTheTagsLag(t *testing.T) {
	virtually(t, sim.Options{ListLag: 30 * time.Second}, func(t *testing.T, w *workspace) {
		adoptee := w.someones()
		w.apply(count(1), adopting("0", adoptee), `user_data = "echo one"`, "user_data_replace_on_change = true")
		plan := w.plan()
		equal(t, "the next plan's instance", plan.Planned.Strings("instance_ids")["0"], adoptee)
	})
}

func TestABatchAtTwoAddressesIsRefusedOnceItsMembersHaveDied(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(2))
		w.RenameBlock()
		equal(t, "errors of import", w.Import(t.Context(), "web").Errors, "")
		w.Reclaim(w.liveIDs()...)
		says(t, w.applyFails(), "that another block keeps")
		equal(t, "ever launched", len(w.Instances()), 2)
	})
}
