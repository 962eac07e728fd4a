package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// These tests hold an apply to what its plan showed.

func TestATagThatCameAfterThePlanStays(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(1), `volume_tags = { a = "a" }`)
		id := w.IDs()["0"]
		tag := func(key string) {
			w.Edit(id, func(i *sim.Instance) {
				i.Tags[key] = "x"
				i.Volumes[0].Tags = fleet.Tags(i.Volumes[0].Tags).With(fleet.Tags{"disk-" + key: "x"})
			})
		}
		tag("early")
		plan := w.MustPlan(Count(1), `volume_tags = { a = "b" }`)
		Says(t, plan.Warnings, `will be removed: "disk-early", "early"`)
		tag("late")
		w.ApplySaved(plan)
		Equal(t, "tags", UserTags(w.Instance(id).Tags), map[string]string{"late": "x"})
		Equal(t, "volume tags", w.Instance(id).Volumes[0].Tags, map[string]string{"a": "b", "disk-late": "x"})
		Says(t, w.MustApply(), `will be removed: "disk-late", "late"`)
		w.Finish(1)
	})
}

func TestVolumeTagsThatNoRefreshHasReadStayUntilAPlanShowsThem(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(1))
		w.Edit(w.IDs()["0"], func(i *sim.Instance) { i.Volumes[0].Tags = map[string]string{"Backup": "daily"} })
		Says(t, w.MustApply(Count(1), `volume_tags = { a = "b" }`, rootOf(20)), `they were kept: "Backup"`)
		Says(t, w.MustApply(), `will be removed: "Backup"`)
		w.Finish(1)
	})
}

func TestAMemberThatWasStartedAfterThePlanIsNotStopped(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(1))
		id := w.IDs()["0"]
		w.Edit(id, func(i *sim.Instance) { i.Stopped = true })
		plan := w.MustPlan(Count(1), Bigger)
		w.Edit(id, func(i *sim.Instance) { i.Stopped = false })
		keepsRunning(w, func() { w.ApplySaved(plan) })
		w.MustApply()
		Equal(t, "type", w.Instance(id).Type, "m5.4xlarge")
		w.Finish(1)
	})
}

// disruptionsIn spells the counts that are not null.
func disruptionsIn(o tfcore.Object) string {
	var counts []string
	for key, n := range o.Value.GetAttr("disruptions").AsValueMap() {
		switch {
		case !n.IsKnown():
			counts = append(counts, key+"=unknown")
		case !n.IsNull():
			counts = append(counts, key+"="+n.AsBigFloat().String())
		}
	}
	slices.Sort(counts)
	return strings.Join(counts, " ")
}

func TestAPlanCarriesItsDisruptions(t *testing.T) {
	const subnet = `subnet_id = "subnet-a"`
	for name, c := range map[string]struct {
		lines []string
		want  string
	}{
		"tags":                   {[]string{MembersWith(3, WithVolume), `tags = later({ a = "b" })`}, ""},
		"a new image":            {[]string{MembersWith(3, WithVolume), AMI(NewAMI)}, "terminate=3"},
		"all three":              {[]string{MembersWith(2), Bigger}, "detach=2 stop=2 terminate=1"},
		"parked":                 {[]string{MembersWith(3, WithVolume), Parked}, "stop=3"},
		"an unknown image":       {[]string{MembersWith(3, WithVolume), `ami = later("` + OldAMI + `")`}, "terminate=unknown"},
		"and a key that is gone": {[]string{MembersWith(2, WithVolume), `ami = later("` + NewAMI + `")`}, "terminate=unknown"},
		"unknown user data":      {[]string{MembersWith(3, WithVolume), `user_data = later("#new")`}, "stop=unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				w.PutNamed(3)
				Equal(t, "disruptions of a create", disruptionsIn(w.MustPlan(MembersWith(3, WithVolume), subnet).Planned), "")
				w.MustApply()
				plan := w.MustPlan(append(c.lines, subnet)...)
				Equal(t, "disruptions", disruptionsIn(plan.Planned), c.want)
				w.ApplySaved(plan)
				w.Resource = strings.ReplaceAll(w.Resource, "later(", "(")
				w.Settled(len(w.IDs()))
			})
		})
	}
}

func TestAPlanSaysThatAParkedBatchMayStopWhatItAdopts(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(1), Parked)
		id := w.Put(sim.Instance{AMI: OldAMI, Type: "m5.large", Subnet: "subnet-a"})
		plan := w.MustPlan(Count(2), Parked, `adopt_instance_ids = { 1 = "`+id+`" }`)
		Equal(t, "disruptions", disruptionsIn(plan.Planned), "erase=unknown stop=unknown")
		Says(t, plan.Warnings, "may stop the instances that it adopts")
		w.ApplySaved(plan)
		Equal(t, "state", w.Instance(id).State(), "stopped")
	})
}

func TestAParkedBatchOfUnknownSizeMayStopWhatItAdopts(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(1), Parked)
		id := w.Put(sim.Instance{AMI: OldAMI, Type: "m5.large", Subnet: "subnet-a"})
		Says(t, w.MustApply("instance_count = later(2)", Parked, `adopt_instance_ids = { 1 = "`+id+`" }`), "may stop the instances that it adopts")
		Equal(t, "state", w.Instance(id).State(), "stopped")
	})
}

func TestACountThatIsStillOpenAsTheApplyBeginsStaysInDisruptions(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(1))
		id := w.Put(sim.Instance{AMI: OldAMI, Type: "m5.large", Subnet: "subnet-a"})
		w.MustApply(Count(2), Parked, `adopt_instance_ids = { 1 = "`+id+`" }`)
		Equal(t, "members by state", w.LiveBy((*sim.Instance).State), map[string]int{"stopped": 2})
		w.Finish(2)
	})
}

func TestOutputsThatTheConfigurationFixesStayKnown(t *testing.T) {
	inZone := func(int) string { return `availability_zone = "sim-1b"` }
	for name, c := range map[string]struct {
		own     func(int) string
		outputs []string
	}{
		"a zone":       {inZone, []string{"availability_zones"}},
		"an address":   {WithAddress, []string{"availability_zones", "private_ips", "private_dns_names"}},
		"an interface": {WithInterface, []string{"availability_zones", "private_ips", "private_dns_names"}},
	} {
		t.Run(name, func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				w.PutNamed(2)
				w.MustApply(MembersWith(2, c.own))
				before := *w.State
				w.Reclaim(w.IDs()["0"])
				time.Sleep(time.Hour)
				for _, image := range []string{AMI(OldAMI), AMI(NewAMI), `ami = later("` + NewAMI + `")`} {
					plan := w.MustPlan(MembersWith(2, c.own), image)
					for _, output := range c.outputs {
						Equal(t, output+" with "+image, plan.Planned.Strings(output), before.Strings(output))
					}
				}
				w.MustApply()
				for _, output := range c.outputs {
					Equal(t, output+" after the apply", w.State.Strings(output), before.Strings(output))
				}
			})
		})
	}
}

func TestASavedPlanOfUserDataOutlastsAMemberThatEC2HasForgotten(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(3), `user_data = "old"`)
		plan := w.MustPlan(Count(3), `user_data = "new"`, Rolling(0, 3))
		w.Purge(w.IDs()["2"])
		w.ApplySaved(plan)
		Equal(t, "user data", w.LiveBy(func(i *sim.Instance) string { return string(i.UserData) })["old"], 0)
	})
}
