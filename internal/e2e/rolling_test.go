package e2e

import (
	"fmt"
	"math"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// extremes are the bounds that a fleet reached, as seen after every call.
type extremes struct{ leastHealthy, mostLive int }

func watch(a *Account) *extremes {
	seen := &extremes{leastHealthy: math.MaxInt}
	a.SetFaults(func(sim.Call) sim.Fault {
		seen.leastHealthy = min(seen.leastHealthy, len(a.Targets(Group)["healthy"]))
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
		{Rolling(7, 0), extremes{30, 37}},
		{Rolling(0, 4), extremes{26, 30}},
		{Rolling(5, 5), extremes{25, 35}},
		{Rolling(100, 0), extremes{30, 60}},
	} {
		t.Run(fmt.Sprint(c.want), func(t *testing.T) {
			Virtually(t, options, func(t *testing.T, w *Workspace) {
				w.MustApply(Count(30), ThreeSubnets, InGroup)
				time.Sleep(time.Minute)
				seen := watch(w.Account)
				Says(t, w.MustApply(Count(30), ThreeSubnets, InGroup, AMI(NewAMI), c.block), "will terminate 30 instances", "a launch setting changed", `"0" (i-`, "and 25 more")
				Equal(t, "fewest healthy", seen.leastHealthy, c.want.leastHealthy)
				Equal(t, "most live", seen.mostLive, c.want.mostLive)
				Equal(t, "images", w.LiveBy(ByAMI), map[string]int{NewAMI: 30})
				Equal(t, "spread", w.LiveBy(BySubnet), map[string]int{"subnet-a": 10, "subnet-b": 10, "subnet-c": 10})
				w.Finish(30)
				drained(w.Account)
			})
		})
	}
}

func TestSlowRollStopsAtAnUnhealthyWave(t *testing.T) {
	Virtually(t, slowFleet(), func(t *testing.T, w *Workspace) {
		w.MustApply(Count(100), InGroup)
		time.Sleep(time.Minute)
		seen, waves := watch(w.Account), map[string]int{}
		w.Configure(func(o *sim.Options) {
			o.Unhealthy = func(i *sim.Instance) bool {
				if i.AMI == NewAMI && waves[i.Token] == 0 {
					waves[i.Token] = len(waves) + 1
				}
				return waves[i.Token] == 3
			}
		})
		Says(t, w.ApplyFails(Count(100), InGroup, AMI(NewAMI), Rolling(10, 0)), "did not become healthy", "Target.FailedHealthChecks) after 10m")
		Equal(t, "images", w.LiveBy(ByAMI), map[string]int{OldAMI: 80, NewAMI: 20})

		Says(t, w.MustApply(), "will terminate 80 instances")
		Equal(t, "images", w.LiveBy(ByAMI), map[string]int{NewAMI: 100})
		Equal(t, "fewest healthy", seen.leastHealthy, 100)
		Equal(t, "most live", seen.mostLive, 110)
		w.Finish(100)
		drained(w.Account)
	})
}

func TestRollResumesAfterACrash(t *testing.T) {
	Virtually(t, slowFleet(), func(t *testing.T, w *Workspace) {
		w.MustApply(NamedMembers(12), InGroup)
		w.OnCall("RunInstances", 2, sim.Fault{Then: w.Kill})
		w.ApplyFails(NamedMembers(12), InGroup, AMI(NewAMI), Rolling(4, 0))
		seen := watch(w.Account)
		w.MustApply()
		Equal(t, "fewest healthy", seen.leastHealthy, 12)
		Equal(t, "most live", seen.mostLive, 16)
		Equal(t, "ever launched", len(w.Instances()), 24)
		Equal(t, "distinct names", len(w.LiveBy(ByTag("Name"))), 12)
		w.Finish(12)
	})
}

func TestRollWithoutRoomKeepsTheOldMembers(t *testing.T) {
	Virtually(t, sim.Options{VCPUQuota: 20}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(10))
		Says(t, w.ApplyFails(Count(10), AMI(NewAMI)), "10 members to go", "max_surge = 0")
		Equal(t, "images", w.LiveBy(ByAMI), map[string]int{OldAMI: 10})
		w.MustApply(Count(10), AMI(NewAMI), Rolling(0, 2))
		Equal(t, "images", w.LiveBy(ByAMI), map[string]int{NewAMI: 10})
		w.Finish(10)
	})
}

func TestNewSpecForNewMembersOnly(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(3))
		Says(t, w.MustApply(Count(5), AMI(NewAMI), "replace_outdated_members = false"), "applies to new members only", "ami, 3 members")
		Equal(t, "images", w.LiveBy(ByAMI), map[string]int{OldAMI: 3, NewAMI: 2})
		w.Settled(5)
		Says(t, w.MustApply(Count(5), AMI(NewAMI)), "will terminate 3 instances")
		w.Finish(5)
	})
}

func TestDroppedSubnetRollsItsMembers(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(12), ThreeSubnets)
		Says(t, w.MustApply(Count(12), `subnet_ids = ["subnet-c", "subnet-a"]`), "4 replaced because the subnet is no longer among")
		Equal(t, "spread", w.LiveBy(BySubnet), map[string]int{"subnet-a": 6, "subnet-c": 6})
		Equal(t, "ever launched", len(w.Instances()), 16)
		w.Finish(12)
	})
}

func TestUnknownLaunchArgumentIsAPossibleRoll(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(4))
		Says(t, w.MustApply(Count(4), `ami = later("`+OldAMI+`")`), "may terminate 4 instances", "unknown until apply")
		Equal(t, "ever launched", len(w.Instances()), 4)
		Says(t, w.MustApply(Count(4), `ami = later("`+NewAMI+`")`), "may terminate 4 instances")
		Equal(t, "images", w.LiveBy(ByAMI), map[string]int{NewAMI: 4})
	})
}

func TestALongRollMakesFewCallsForEachMember(t *testing.T) {
	Virtually(t, sim.Options{Boot: 20 * time.Second, Shutdown: 20 * time.Second}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(20))
		calls := w.CallsDuring(func() { w.MustApply(Count(20), Bigger, "wait_for_status_checks = false") })
		AtMost(t, "listings for each member", len(calls.Of("DescribeInstances"))/20, 16)
	})
}

func TestAPauseIsNotTakenForASlowShutdown(t *testing.T) {
	const waves, pause, turn = 5, time.Minute, 44 * time.Second
	Virtually(t, sim.Options{Boot: 22 * time.Second, Shutdown: 22 * time.Second}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(waves))
		began := time.Now()
		w.MustApply(Count(waves), AMI(NewAMI), "wait_for_status_checks = false", `rolling_update { pause = "1m" }`)
		AtMost(t, "virtual time", time.Since(began), waves*(turn+4*time.Second)+(waves-1)*pause)
	})
}
