package e2e

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

var reporting = sim.Options{Boot: 20 * time.Second, Shutdown: 20 * time.Second, ListLag: 5 * time.Second, Guest: GuestThat(SaysAfter(time.Minute, "true"))}

// fewestReady returns the least number of members that said they were ready, at any call that do made.
func fewestReady(a *Account, do func()) int {
	fewest := math.MaxInt
	a.SetFaults(func(sim.Call) sim.Fault {
		fewest = min(fewest, len(slices.DeleteFunc(a.Live(), func(i *sim.Instance) bool { return !SaysReady(i) })))
		return sim.Fault{}
	})
	defer a.SetFaults(nil)
	do()
	return fewest
}

func TestEveryBootIsWaitedForByItsReadyTag(t *testing.T) {
	Virtually(t, reporting, func(t *testing.T, w *Workspace) {
		allSayReady := func(n int, after string) {
			t.Helper()
			Equal(t, "reports after "+after, w.LiveBy(ByTag("Ready")), map[string]int{"true": n})
			w.Settled(n)
		}
		w.MustApply(Count(2), ReadyTag)
		allSayReady(2, "a create")
		w.MustApply(Count(3), ReadyTag)
		allSayReady(3, "growth")

		Equal(t, "fewest in a roll", fewestReady(w.Account, func() { w.MustApply(Count(3), ReadyTag, AMI(NewAMI)) }), 3)
		allSayReady(3, "a roll")
		AtLeast(t, "time of a resize", Timed(func() {
			Equal(t, "fewest in a resize", fewestReady(w.Account, func() { w.MustApply(Count(3), ReadyTag, AMI(NewAMI), Bigger) }), 2)
		}), 3*100*time.Second)
		allSayReady(3, "a resize")

		w.MustApply(Count(3), ReadyTag, AMI(NewAMI), Bigger, Parked)
		AtLeast(t, "time of a wake", Timed(func() { w.MustApply(Count(3), ReadyTag, AMI(NewAMI), Bigger, Awake) }), 80*time.Second)
		allSayReady(3, "a wake")

		Equal(t, "reads of status checks", len(w.Log().Of("DescribeInstanceStatus")), 0)
		for _, call := range w.Log().Of("CreateTags", "RunInstances") {
			Equal(t, "the provider wrote the tag", call.Names("Ready"), false)
		}
		w.Finish(3)
	})
}

func TestANewMemberOfAParkedBatchReportsBeforeItIsStopped(t *testing.T) {
	Virtually(t, reporting, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2), ReadyTag, Parked)
		Equal(t, "reports", w.LiveBy(ByTag("Ready")), map[string]int{"true": 2})
		w.Finish(2)
	})
}

func TestAGuestThatIsNotReadyIsQuoted(t *testing.T) {
	for name, c := range map[string]struct {
		acts   []sim.Act
		phrase string
		within time.Duration
	}{
		"silent": {nil, `without its guest's tag "Ready" = "true" after 10m0s`, 12 * time.Minute},
		"late":   {[]sim.Act{SaysAfter(0, "catching up")}, `tagged "Ready" = "catching up" after 10m0s`, 12 * time.Minute},
		"failed": {[]sim.Act{SaysAfter(0, "failed: ディスク\n")}, `tagged "Ready" = "failed: ディスク\n"`, time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			Virtually(t, reporting, func(t *testing.T, w *Workspace) {
				w.MustApply(Count(3), ReadyTag)
				old := w.LiveIDs()
				w.Configure(func(o *sim.Options) { o.Guest = GuestThat(c.acts...) })
				AtMost(t, "time", Timed(func() { Says(t, w.ApplyFails(Count(3), ReadyTag, AMI(NewAMI)), c.phrase) }), c.within)
				Equal(t, "members", w.LiveIDs(), old)
				Says(t, w.ApplyFails(Count(4), ReadyTag), `"3"`, c.phrase)
			})
		})
	}
}

func TestAddingAReadyTagDisturbsNobody(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(3))
		w.Edit(w.IDs()["0"], sim.WriteTag("Ready", "true"))
		Equal(t, "writes", len(Writes(w.CallsDuring(func() { w.MustApply(Count(3), ReadyTag) }))), 0)

		// The members that never spoke count as available, and one that says otherwise does not.
		w.Configure(func(o *sim.Options) { o.Guest = reporting.Guest })
		w.Edit(w.IDs()["2"], sim.WriteTag("Ready", "failed: no quorum"))
		w.Settled(3)
		resizeOne := `members = { 0 = { ` + Bigger + ` }, 1 = {}, 2 = {} }`
		takesNothing(w, func() { Says(t, w.ApplyFails(resizeOne, ReadyTag), "max_unavailable", `"2"`, "failed: no quorum") })
		w.Edit(w.IDs()["2"], sim.DeleteTag("Ready"))
		w.MustApply(resizeOne, ReadyTag)
		w.Finish(3)
	})
}

func TestAReadyTagThatCannotBeRemovedIsNotBelieved(t *testing.T) {
	Virtually(t, reporting, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(3), ReadyTag)
		w.SetFaults(Refusing(Refused("UnauthorizedOperation", "No."), func(call sim.Call) bool { return call.Action == "DeleteTags" && call.Names("Ready") }))
		Says(t, w.ApplyFails(Count(3), ReadyTag, Bigger), `would not remove the ready tag from "0"`)
		Equal(t, "types", w.LiveBy(ByType), map[string]int{"m5.large": 2, "m5.4xlarge": 1})
		Equal(t, "states", w.LiveBy(ByState), map[string]int{"running": 3})
	})
}

func TestAReadyTagThatIsNotTheGuestsAloneIsRefused(t *testing.T) {
	var full []string
	for n := range 44 {
		full = append(full, fmt.Sprintf(`t%d = ""`, n))
	}
	for _, c := range []struct{ provider, line, phrase string }{
		{"", ReadyTag + "\ntags = { Ready = \"true\" }", "only the guest may write"},
		{"", ReadyTag + "\nmember_tags = { Ready = \"{key}\" }", "only the guest may write"},
		{`default_tags { tags = { Ready = "x" } }`, ReadyTag, "only the guest may write"},
		{`ignore_tags { key_prefixes = ["Re"] }`, ReadyTag, "ignore_tags covers"},
		{"", `ready_tag = "aws:ready"`, "reserved"},
		{"", `ready_tag = "throttlesafe:spec"`, "reserved"},
		{"", ReadyTag + "\ntags = { " + strings.Join(full, ", ") + " }", "45 tags"},
	} {
		t.Run(c.phrase, func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				w.Provider = c.provider
				Says(t, w.ApplyFails(Count(1), c.line), "ready_tag", c.phrase)
				Equal(t, "writes", len(Writes(w.Log())), 0)
			})
		})
	}
}
