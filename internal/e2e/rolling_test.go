package e2e

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func rolling(surge, unavailable int) string {
	return fmt.Sprintf("rolling_update {\nmax_surge = %d\nmax_unavailable = %d\n}", surge, unavailable)
}

// extremes are the bounds that a fleet reached, as seen after every call.
type extremes struct{ leastHealthy, mostLive int }

func (a *account) watch() *extremes {
	seen := &extremes{leastHealthy: math.MaxInt}
	a.SetFaults(func(sim.Call) sim.Fault {
		seen.leastHealthy = min(seen.leastHealthy, len(a.Targets(group)["healthy"]))
		seen.mostLive = max(seen.mostLive, len(a.Live()))
		return sim.Fault{}
	})
	return seen
}

func slowFleet() sim.Options {
	return sim.Options{Boot: 20 * time.Second, Shutdown: 30 * time.Second, HealthDelay: 30 * time.Second, Drain: time.Minute, TargetQuota: 500}
}

func TestRollKeepsItsBounds(t *testing.T) {
	options := sim.Options{Boot: 4 * time.Second, Shutdown: 6 * time.Second, HealthDelay: 6 * time.Second, Drain: 12 * time.Second}
	for _, c := range []struct {
		block string
		want  extremes
	}{
		{"", extremes{30, 33}},
		{rolling(7, 0), extremes{30, 37}},
		{rolling(0, 4), extremes{26, 30}},
		{rolling(5, 5), extremes{25, 35}},
		{rolling(100, 0), extremes{30, 60}},
	} {
		t.Run(fmt.Sprint(c.want), func(t *testing.T) {
			virtually(t, options, func(t *testing.T, w *workspace) {
				w.apply(count(30), threeSubnets, inGroup)
				time.Sleep(time.Minute)
				seen := w.watch()
				says(t, w.apply(count(30), threeSubnets, inGroup, ami(newAMI), c.block), "will terminate 30 instances", "a launch setting changed", `"0" (i-`, "and 25 more")
				equal(t, "fewest healthy", seen.leastHealthy, c.want.leastHealthy)
				equal(t, "most live", seen.mostLive, c.want.mostLive)
				equal(t, "images", w.liveBy(byAMI), map[string]int{newAMI: 30})
				equal(t, "spread", w.liveBy(bySubnet), map[string]int{"subnet-a": 10, "subnet-b": 10, "subnet-c": 10})
				w.finish(30)
				w.drained()
			})
		})
	}
}

func TestSlowRollStopsAtAnUnhealthyWave(t *testing.T) {
	virtually(t, slowFleet(), func(t *testing.T, w *workspace) {
		w.apply(count(100), inGroup)
		time.Sleep(time.Minute)
		seen, waves := w.watch(), map[string]int{}
		w.Configure(func(o *sim.Options) {
			o.Unhealthy = func(i *sim.Instance) bool {
				if i.AMI == newAMI && waves[i.Token] == 0 {
					waves[i.Token] = len(waves) + 1
				}
				return waves[i.Token] == 3
			}
		})
		says(t, w.applyFails(count(100), inGroup, ami(newAMI), rolling(10, 0)), "did not become healthy", "Target.FailedHealthChecks) after 10m")
		equal(t, "images", w.liveBy(byAMI), map[string]int{oldAMI: 80, newAMI: 20})

		says(t, w.apply(), "will terminate 80 instances")
		equal(t, "images", w.liveBy(byAMI), map[string]int{newAMI: 100})
		equal(t, "fewest healthy", seen.leastHealthy, 100)
		equal(t, "most live", seen.mostLive, 110)
		w.finish(100)
		w.drained()
	})
}

func TestRollResumesAfterACrash(t *testing.T) {
	virtually(t, slowFleet(), func(t *testing.T, w *workspace) {
		w.apply(namedMembers(12), inGroup)
		w.onCall("RunInstances", 2, sim.Fault{Then: w.kill})
		w.applyFails(namedMembers(12), inGroup, ami(newAMI), rolling(4, 0))
		seen := w.watch()
		w.apply()
		equal(t, "fewest healthy", seen.leastHealthy, 12)
		equal(t, "most live", seen.mostLive, 16)
		equal(t, "ever launched", len(w.Instances()), 24)
		equal(t, "distinct names", len(w.liveBy(byTag("Name"))), 12)
		w.finish(12)
	})
}

func TestRollWithoutRoomKeepsTheOldMembers(t *testing.T) {
	virtually(t, sim.Options{VCPUQuota: 20}, func(t *testing.T, w *workspace) {
		w.apply(count(10))
		says(t, w.applyFails(count(10), ami(newAMI)), "10 members to go", "max_surge = 0")
		equal(t, "images", w.liveBy(byAMI), map[string]int{oldAMI: 10})
		w.apply(count(10), ami(newAMI), rolling(0, 2))
		equal(t, "images", w.liveBy(byAMI), map[string]int{newAMI: 10})
		w.finish(10)
	})
}

func TestNewSpecForNewMembersOnly(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(3))
		says(t, w.apply(count(5), ami(newAMI), "replace_outdated_members = false"), "applies to new members only", "ami, 3 members")
		equal(t, "images", w.liveBy(byAMI), map[string]int{oldAMI: 3, newAMI: 2})
		w.settled(5)
		says(t, w.apply(count(5), ami(newAMI)), "will terminate 3 instances")
		w.finish(5)
	})
}

func TestDroppedSubnetRollsItsMembers(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(12), threeSubnets)
		says(t, w.apply(count(12), `subnet_ids = ["subnet-c", "subnet-a"]`), "4 replaced because the subnet is no longer among")
		equal(t, "spread", w.liveBy(bySubnet), map[string]int{"subnet-a": 6, "subnet-c": 6})
		equal(t, "ever launched", len(w.Instances()), 16)
		w.finish(12)
	})
}

func TestUnknownLaunchArgumentIsAPossibleRoll(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(4))
		says(t, w.apply(count(4), `ami = later("`+oldAMI+`")`), "may terminate 4 instances", "unknown until apply")
		equal(t, "ever launched", len(w.Instances()), 4)
		says(t, w.apply(count(4), `ami = later("`+newAMI+`")`), "may terminate 4 instances")
		equal(t, "images", w.liveBy(byAMI), map[string]int{newAMI: 4})
	})
}

func TestALongRollMakesFewCallsForEachMember(t *testing.T) {
	virtually(t, sim.Options{Boot: 20 * time.Second, Shutdown: 20 * time.Second}, func(t *testing.T, w *workspace) {
		w.apply(count(20))
		calls := w.calls(func() { w.apply(count(20), bigger, "wait_for_status_checks = false") })
		atMost(t, "listings for each member", len(calls.Of("DescribeInstances"))/20, 16)
	})
}

func TestAPauseIsNotTakenForASlowShutdown(t *testing.T) {
	const waves, pause, turn = 5, time.Minute, 44 * time.Second
	virtually(t, sim.Options{Boot: 22 * time.Second, Shutdown: 22 * time.Second}, func(t *testing.T, w *workspace) {
		w.apply(count(waves))
		began := time.Now()
		w.apply(count(waves), ami(newAMI), "wait_for_status_checks = false", `rolling_update { pause = "1m" }`)
		atMost(t, "virtual time", time.Since(began), waves*(turn+4*time.Second)+(waves-1)*pause)
	})
}
