package e2e

import (
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// checkedFleet takes 160 s to replace or restart a member.
var checkedFleet = sim.Options{Boot: 20 * time.Second, Shutdown: 20 * time.Second, StatusChecks: 2 * time.Minute}

// guestsFrom has every guest that boots from now on do the acts.
func (w *workspace) guestsFrom(acts ...sim.Act) {
	w.Configure(func(o *sim.Options) { o.Guest = guestThat(acts...) })
}

// untouched counts the instances that run, and have never been stopped.
func (w *workspace) untouched(ids map[string]string) (n int) {
	stops := w.Log().Of("StopInstances")
	for _, id := range ids {
		if w.Instance(id).State() == "running" && !anyNames(stops, id) {
			n++
		}
	}
	return n
}

func TestARollStopsAtTheFirstMemberThatFailsLate(t *testing.T) {
	for name, c := range map[string]struct {
		edit   string
		fails  func(*sim.Instance)
		phrase string
		spared int
	}{
		"an image powers off":  {ami(newAMI), sim.PowerOff, "(Client.InstanceInitiatedShutdown", 27},
		"an image is impaired": {ami(newAMI), sim.TurnImpaired, "not passing its status checks after 10m", 27},
		"an image terminates":  {ami(newAMI), sim.TerminateItself, "is terminated (Client.InstanceInitiatedShutdown", 27},
		"a script is impaired": {script("#new"), sim.TurnImpaired, "not passing its status checks after 10m", 28},
		"a script terminates":  {script("#new"), sim.TerminateItself, "is terminated (Client.InstanceInitiatedShutdown", 28},
		"a script powers off":  {script("#new"), sim.PowerOff, "(Client.InstanceInitiatedShutdown", 28},
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, checkedFleet, func(t *testing.T, w *workspace) {
				w.apply(count(30))
				time.Sleep(time.Hour)
				old := w.ids()
				w.guestsFrom(sim.Act{After: 200 * time.Second, Do: c.fails})
				says(t, w.applyFails(count(30), c.edit), `"0" (i-`, c.phrase)
				equal(t, "old members left", w.untouched(old), c.spared)

				for range 2 {
					w.applyFails()
					equal(t, "old members left after another apply", w.untouched(old), c.spared)
				}

				// To take the change back needs no wait, and nothing done by hand.
				w.guestsFrom()
				time.Sleep(time.Hour)
				w.apply(count(30), "user_data_replace_on_change = true")
				w.finish(30)
			})
		})
	}
}

func TestALargeBatchIsWatchedByFilters(t *testing.T) {
	bothWays(t, "the system check fails", func(t *testing.T, system bool) {
		virtually(t, checkedFleet, func(t *testing.T, w *workspace) {
			w.apply(count(210))
			time.Sleep(time.Hour)
			old := w.ids()
			w.Configure(func(o *sim.Options) { o.ImpairsSystem = system })
			w.guestsFrom(sim.Act{After: 200 * time.Second, Do: sim.TurnImpaired})
			says(t, w.applyFails(count(210), ami(newAMI), rolling(1, 0)), `"0" (i-`, "not passing its status checks")
			equal(t, "old members left", w.untouched(old), 209)
		})
	})
}

func TestARollGoesOnOnceAChangedMemberHasRecovered(t *testing.T) {
	virtually(t, checkedFleet, func(t *testing.T, w *workspace) {
		w.apply(count(4))
		time.Sleep(time.Hour)
		w.guestsFrom(sim.Act{After: 200 * time.Second, Do: sim.TurnImpaired}, sim.Act{After: 8 * time.Minute, Do: sim.Recover})
		w.onCall("RunInstances", 1, sim.Fault{Then: func() { w.guestsFrom() }})
		ends := w.calls(func() { w.apply(count(4), ami(newAMI)) }).Of("TerminateInstances")
		atLeast(t, "time from the first termination to the second", ends[1].At.Sub(ends[0].At), 5*time.Minute+50*time.Second)
		w.finish(4)
	})
}

func TestAReclaimedSpotMemberIsNoEvidenceAgainstTheChange(t *testing.T) {
	virtually(t, checkedFleet, func(t *testing.T, w *workspace) {
		const spot = "instance_market_options {}"
		w.apply(count(4), spot)
		time.Sleep(time.Hour)
		w.guestsFrom(sim.Act{After: 200 * time.Second, Do: sim.BeReclaimed})
		w.onCall("RunInstances", 1, sim.Fault{Then: func() { w.guestsFrom() }})
		w.apply(count(4), spot, ami(newAMI))
		equal(t, "images", w.liveBy(byAMI), map[string]int{newAMI: 4})
		w.finish(4)
	})
}

func TestAMemberThatIsDrainingGoesBackIntoServiceIfTheRollStops(t *testing.T) {
	for _, edit := range []string{ami(newAMI), bigger} {
		for name, fails := range map[string]func(*sim.Instance){"powers off": sim.PowerOff, "turns unhealthy": sim.TurnUnhealthy} {
			t.Run(edit+" "+name, func(t *testing.T) {
				virtually(t, sim.Options{Drain: 5 * time.Minute}, func(t *testing.T, w *workspace) {
					w.apply(count(3), inGroup)
					old := w.ids()
					// The first to change fails a minute before the second has drained.
					after := map[string]time.Duration{ami(newAMI): 9 * time.Minute, bigger: 4 * time.Minute}[edit]
					w.guestsFrom(sim.Act{After: after, Do: fails})
					says(t, w.applyFails(count(3), inGroup, edit), `"0" (i-`)
					equal(t, "old members left", w.untouched(old), 2)
					equal(t, "the second member's registration", w.Registrations(group, old["1"]), map[int]string{80: "healthy"})
				})
			})
		}
	}
}

func TestATerminationThatIsThrottledWaitsForFreshEvidence(t *testing.T) {
	virtually(t, checkedFleet, func(t *testing.T, w *workspace) {
		w.apply(count(3))
		time.Sleep(time.Hour)
		old := w.ids()
		w.guestsFrom(sim.Act{After: 200 * time.Second, Do: sim.TurnImpaired})
		until := time.Now().Add(5 * time.Minute)
		w.SetFaults(refusing(refused("RequestLimitExceeded", "Wait."), func(call sim.Call) bool {
			return call.Action == "TerminateInstances" && time.Now().Before(until)
		}))
		w.applyFails(count(3), ami(newAMI))
		equal(t, "old members left", w.untouched(old), 3)
	})
}

func TestAGroupThatChecksNobodyIsNoEvidence(t *testing.T) {
	for _, why := range []sim.Unchecked{sim.NoLoadBalancer, sim.ChecksOff} {
		t.Run(string(why), func(t *testing.T) {
			virtually(t, sim.Options{Impaired: func(i *sim.Instance) bool { return i.AMI == newAMI }}, func(t *testing.T, w *workspace) {
				w.StopChecking(group, why)
				w.apply(count(3), inGroup)
				says(t, w.applyFails(count(3), inGroup, ami(newAMI)), "not passing its status checks")
				equal(t, "images", w.liveBy(byAMI), map[string]int{oldAMI: 3})
				w.apply(count(3), inGroup, ami(newAMI), "wait_for_status_checks = false")
				w.finish(3)
			})
		})
	}
}

func TestListingsThatGoBackFailNoResize(t *testing.T) {
	virtually(t, sim.Options{Boot: 5 * time.Second, ListLag: 30 * time.Second, ListingsGoBack: true, Guest: reporting.Guest}, func(t *testing.T, w *workspace) {
		w.apply(count(8), readyTag)
		time.Sleep(time.Hour)
		equal(t, "fewest ready", w.fewestReady(func() { w.apply(count(8), readyTag, bigger) }), 7)
		time.Sleep(time.Hour)
		w.finish(8)
	})
}
