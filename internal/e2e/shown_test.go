package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// These tests hold an apply to what its plan showed.

func TestATagThatCameAfterThePlanStays(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(1), `volume_tags = { a = "a" }`)
		id := w.ids()["0"]
		tag := func(key string) {
			w.Edit(id, func(i *sim.Instance) {
				i.Tags[key] = "x"
				i.Volumes[0].Tags = fleet.Tags(i.Volumes[0].Tags).With(fleet.Tags{"disk-" + key: "x"})
			})
		}
		tag("early")
		plan := w.plan(count(1), `volume_tags = { a = "b" }`)
		says(t, plan.Warnings, `will be removed: "disk-early", "early"`)
		tag("late")
		w.applySaved(plan)
		equal(t, "tags", userTags(w.Instance(id).Tags), map[string]string{"late": "x"})
		equal(t, "volume tags", w.Instance(id).Volumes[0].Tags, map[string]string{"a": "b", "disk-late": "x"})
		says(t, w.apply(), `will be removed: "disk-late", "late"`)
		w.finish(1)
	})
}

func TestVolumeTagsThatNoRefreshHasReadStayUntilAPlanShowsThem(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(1))
		w.Edit(w.ids()["0"], func(i *sim.Instance) { i.Volumes[0].Tags = map[string]string{"Backup": "daily"} })
		says(t, w.apply(count(1), `volume_tags = { a = "b" }`, rootOf(20)), `they were kept: "Backup"`)
		says(t, w.apply(), `will be removed: "Backup"`)
		w.finish(1)
	})
}

func TestAMemberThatWasStartedAfterThePlanIsNotStopped(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(1))
		id := w.ids()["0"]
		w.Edit(id, func(i *sim.Instance) { i.Stopped = true })
		plan := w.plan(count(1), bigger)
		w.Edit(id, func(i *sim.Instance) { i.Stopped = false })
		w.keepsRunning(func() { w.applySaved(plan) })
		w.apply()
		equal(t, "type", w.Instance(id).Type, "m5.4xlarge")
		w.finish(1)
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
		"tags":                   {[]string{membersWith(3, withVolume), `tags = later({ a = "b" })`}, ""},
		"a new image":            {[]string{membersWith(3, withVolume), ami(newAMI)}, "terminate=3"},
		"all three":              {[]string{membersWith(2), bigger}, "detach=2 stop=2 terminate=1"},
		"parked":                 {[]string{membersWith(3, withVolume), parked}, "stop=3"},
		"an unknown image":       {[]string{membersWith(3, withVolume), `ami = later("` + oldAMI + `")`}, "terminate=unknown"},
		"and a key that is gone": {[]string{membersWith(2, withVolume), `ami = later("` + newAMI + `")`}, "terminate=unknown"},
		"unknown user data":      {[]string{membersWith(3, withVolume), `user_data = later("#new")`}, "stop=unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				w.putNamed(3)
				equal(t, "disruptions of a create", disruptionsIn(w.plan(membersWith(3, withVolume), subnet).Planned), "")
				w.apply()
				plan := w.plan(append(c.lines, subnet)...)
				equal(t, "disruptions", disruptionsIn(plan.Planned), c.want)
				w.applySaved(plan)
				w.Resource = strings.ReplaceAll(w.Resource, "later(", "(")
				w.settled(len(w.ids()))
			})
		})
	}
}

func TestAPlanSaysThatAParkedBatchMayStopWhatItAdopts(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(1), parked)
		id := w.Put(sim.Instance{AMI: oldAMI, Type: "m5.large", Subnet: "subnet-a"})
		plan := w.plan(count(2), parked, `adopt_instance_ids = { 1 = "`+id+`" }`)
		equal(t, "disruptions", disruptionsIn(plan.Planned), "erase=unknown stop=unknown")
		says(t, plan.Warnings, "may stop the instances that it adopts")
		w.applySaved(plan)
		equal(t, "state", w.Instance(id).State(), "stopped")
	})
}

func TestACountThatIsStillOpenAsTheApplyBeginsStaysInDisruptions(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(1))
		id := w.Put(sim.Instance{AMI: oldAMI, Type: "m5.large", Subnet: "subnet-a"})
		w.apply(count(2), parked, `adopt_instance_ids = { 1 = "`+id+`" }`)
		equal(t, "members by state", w.liveBy((*sim.Instance).State), map[string]int{"stopped": 2})
		w.finish(2)
	})
}

func TestOutputsThatTheConfigurationFixesStayKnown(t *testing.T) {
	inZone := func(int) string { return `availability_zone = "sim-1b"` }
	for name, c := range map[string]struct {
		own     func(int) string
		outputs []string
	}{
		"a zone":       {inZone, []string{"availability_zones"}},
		"an address":   {withAddress, []string{"availability_zones", "private_ips", "private_dns_names"}},
		"an interface": {withInterface, []string{"availability_zones", "private_ips", "private_dns_names"}},
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				w.putNamed(2)
				w.apply(membersWith(2, c.own))
				before := *w.State
				w.Reclaim(w.ids()["0"])
				time.Sleep(time.Hour)
				for _, image := range []string{ami(oldAMI), ami(newAMI), `ami = later("` + newAMI + `")`} {
					plan := w.plan(membersWith(2, c.own), image)
					for _, output := range c.outputs {
						equal(t, output+" with "+image, plan.Planned.Strings(output), before.Strings(output))
					}
				}
				w.apply()
				for _, output := range c.outputs {
					equal(t, output+" after the apply", w.State.Strings(output), before.Strings(output))
				}
			})
		})
	}
}
