package e2e

import (
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// checkedFleet takes 160 s to replace or restart a member.
var checkedFleet = sim.Options{Boot: 20 * time.Second, Shutdown: 20 * time.Second, StatusChecks: 2 * time.Minute}

// guestsFrom has every guest that boots from now on do the acts.
func guestsFrom(w *Workspace, acts ...sim.Act) {
	w.Configure(func(o *sim.Options) { o.Guest = GuestThat(acts...) })
}

// untouched counts the instances that run, and have never been stopped.
func untouched(w *Workspace, ids map[string]string) (n int) {
	stops := w.Log().Of("StopInstances")
	for _, id := range ids {
		if w.Instance(id).State() == "running" && !AnyNames(stops, id) {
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
		"an image powers off":                            {AMI(NewAMI), sim.PowerOff, "(Client.InstanceInitiatedShutdown", 27},
		"a script powers off, in a batch that is to run": {script("#new") + "\n" + Awake, sim.PowerOff, "(Client.InstanceInitiatedShutdown", 28},

		"an image is impaired": {AMI(NewAMI), sim.TurnImpaired, "not passing its status checks after 10m", 27},
		"an image terminates":  {AMI(NewAMI), sim.TerminateItself, "is terminated (Client.InstanceInitiatedShutdown", 27},
		"a script is impaired": {script("#new"), sim.TurnImpaired, "not passing its status checks after 10m", 28},
		"a script terminates":  {script("#new"), sim.TerminateItself, "is terminated (Client.InstanceInitiatedShutdown", 28},
		"a script powers off":  {script("#new"), sim.PowerOff, "(Client.InstanceInitiatedShutdown", 28},
	} {
		t.Run(name, func(t *testing.T) {
			Virtually(t, checkedFleet, func(t *testing.T, w *Workspace) {
				w.MustApply(Count(30))
				time.Sleep(time.Hour)
				old := w.IDs()
				guestsFrom(w, sim.Act{After: 200 * time.Second, Do: c.fails})
				Says(t, w.ApplyFails(Count(30), c.edit), `"0" (i-`, c.phrase)
				Equal(t, "old members left", untouched(w, old), c.spared)

				for range 2 {
					w.ApplyFails()
					Equal(t, "old members left after another apply", untouched(w, old), c.spared)
				}

				// To take the change back needs no wait, and nothing done by hand.
				guestsFrom(w)
				time.Sleep(time.Hour)
				w.MustApply(Count(30), "user_data_replace_on_change = true")
				w.Finish(30)
			})
		})
	}
}

func TestANewMemberThatPowersOffInARollIsNotStartedAgain(t *testing.T) {
	Virtually(t, checkedFleet, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(5), Awake)
		guestsFrom(w, sim.Act{After: 200 * time.Second, Do: sim.PowerOff})
		Says(t, w.ApplyFails(Count(5), Awake, AMI(NewAMI)), "(Client.InstanceInitiatedShutdown")
		Equal(t, "starts", len(w.Log().Of("StartInstances")), 0)
	})
}

func TestALargeBatchIsWatchedByFilters(t *testing.T) {
	BothWays(t, "the system check fails", func(t *testing.T, system bool) {
		Virtually(t, checkedFleet, func(t *testing.T, w *Workspace) {
			w.MustApply(Count(210))
			time.Sleep(time.Hour)
			old := w.IDs()
			w.Configure(func(o *sim.Options) { o.ImpairsSystem = system })
			guestsFrom(w, sim.Act{After: 200 * time.Second, Do: sim.TurnImpaired})
			Says(t, w.ApplyFails(Count(210), AMI(NewAMI), Rolling(1, 0)), `"0" (i-`, "not passing its status checks")
			Equal(t, "old members left", untouched(w, old), 209)
		})
	})
}

func TestARollGoesOnOnceAChangedMemberHasRecovered(t *testing.T) {
	Virtually(t, checkedFleet, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(4))
		time.Sleep(time.Hour)
		guestsFrom(w, sim.Act{After: 200 * time.Second, Do: sim.TurnImpaired}, sim.Act{After: 8 * time.Minute, Do: sim.Recover})
		w.OnCall("RunInstances", 1, sim.Fault{Then: func() { guestsFrom(w) }})
		ends := w.CallsDuring(func() { w.MustApply(Count(4), AMI(NewAMI)) }).Of("TerminateInstances")
		AtLeast(t, "time from the first termination to the second", ends[1].At.Sub(ends[0].At), 5*time.Minute+50*time.Second)
		w.Finish(4)
	})
}

func TestAReclaimedSpotMemberIsNoEvidenceAgainstTheChange(t *testing.T) {
	Virtually(t, checkedFleet, func(t *testing.T, w *Workspace) {
		const spot = "instance_market_options {}"
		w.MustApply(Count(4), spot)
		time.Sleep(time.Hour)
		guestsFrom(w, sim.Act{After: 200 * time.Second, Do: sim.BeReclaimed})
		w.OnCall("RunInstances", 1, sim.Fault{Then: func() { guestsFrom(w) }})
		w.MustApply(Count(4), spot, AMI(NewAMI))
		Equal(t, "images", w.LiveBy(ByAMI), map[string]int{NewAMI: 4})
		w.Finish(4)
	})
}

func TestAMemberThatIsDrainingGoesBackIntoServiceIfTheRollStops(t *testing.T) {
	for _, edit := range []string{AMI(NewAMI), Bigger} {
		for name, fails := range map[string]func(*sim.Instance){"powers off": sim.PowerOff, "turns unhealthy": sim.TurnUnhealthy} {
			t.Run(edit+" "+name, func(t *testing.T) {
				Virtually(t, sim.Options{Drain: 5 * time.Minute}, func(t *testing.T, w *Workspace) {
					w.MustApply(Count(3), InGroup)
					old := w.IDs()
					// The first to change fails a minute before the second has drained.
					after := map[string]time.Duration{AMI(NewAMI): 9 * time.Minute, Bigger: 4 * time.Minute}[edit]
					guestsFrom(w, sim.Act{After: after, Do: fails})
					Says(t, w.ApplyFails(Count(3), InGroup, edit), `"0" (i-`)
					Equal(t, "old members left", untouched(w, old), 2)
					Equal(t, "the second member's registration", w.Registrations(Group, old["1"]), map[int]string{80: "healthy"})
				})
			})
		}
	}
}

func TestATerminationThatIsThrottledWaitsForFreshEvidence(t *testing.T) {
	Virtually(t, checkedFleet, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(3))
		time.Sleep(time.Hour)
		old := w.IDs()
		guestsFrom(w, sim.Act{After: 200 * time.Second, Do: sim.TurnImpaired})
		until := time.Now().Add(5 * time.Minute)
		w.SetFaults(Refusing(Refused("RequestLimitExceeded", "Wait."), func(call sim.Call) bool {
			return call.Action == "TerminateInstances" && time.Now().Before(until)
		}))
		w.ApplyFails(Count(3), AMI(NewAMI))
		Equal(t, "old members left", untouched(w, old), 3)
	})
}

func TestAGroupThatChecksNobodyIsNoEvidence(t *testing.T) {
	for _, why := range []sim.Unchecked{sim.NoLoadBalancer, sim.ChecksOff} {
		t.Run(string(why), func(t *testing.T) {
			Virtually(t, sim.Options{Impaired: func(i *sim.Instance) bool { return i.AMI == NewAMI }}, func(t *testing.T, w *Workspace) {
				w.StopChecking(Group, why)
				w.MustApply(Count(3), InGroup)
				Says(t, w.ApplyFails(Count(3), InGroup, AMI(NewAMI)), "not passing its status checks")
				Equal(t, "images", w.LiveBy(ByAMI), map[string]int{OldAMI: 3})
				w.MustApply(Count(3), InGroup, AMI(NewAMI), "wait_for_status_checks = false")
				w.Finish(3)
			})
		})
	}
}

func TestListingsThatGoBackFailNoResize(t *testing.T) {
	Virtually(t, sim.Options{Boot: 5 * time.Second, ListLag: 30 * time.Second, ListingsGoBack: true, Guest: reporting.Guest}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(8), ReadyTag)
		time.Sleep(time.Hour)
		Equal(t, "fewest ready", fewestReady(w.Account, func() { w.MustApply(Count(8), ReadyTag, Bigger) }), 7)
		time.Sleep(time.Hour)
		w.Finish(8)
	})
}
