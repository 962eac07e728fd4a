package e2e

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

const readyTag = `ready_tag = "Ready"`

// guestThat gives every boot the same acts.
func guestThat(acts ...sim.Act) func(*sim.Instance) []sim.Act {
	return func(*sim.Instance) []sim.Act { return acts }
}

// saysAfter writes the ready tag.
func saysAfter(d time.Duration, value string) sim.Act {
	return sim.Act{After: d, Do: sim.WriteTag("Ready", value)}
}

var reporting = sim.Options{Boot: 20 * time.Second, Shutdown: 20 * time.Second, ListLag: 5 * time.Second, Guest: guestThat(saysAfter(time.Minute, "true"))}

func saysReady(i *sim.Instance) bool { return i.State() == "running" && i.Tags["Ready"] == "true" }

// fewestReady returns the least number of members that said they were ready, at any call that do made.
func (a *account) fewestReady(do func()) int {
	fewest := math.MaxInt
	a.SetFaults(func(sim.Call) sim.Fault {
		fewest = min(fewest, len(slices.DeleteFunc(a.Live(), func(i *sim.Instance) bool { return !saysReady(i) })))
		return sim.Fault{}
	})
	defer a.SetFaults(nil)
	do()
	return fewest
}

func TestEveryBootIsWaitedForByItsReadyTag(t *testing.T) {
	virtually(t, reporting, func(t *testing.T, w *workspace) {
		allSayReady := func(n int, after string) {
			t.Helper()
			equal(t, "reports after "+after, w.liveBy(byTag("Ready")), map[string]int{"true": n})
			w.settled(n)
		}
		w.apply(count(2), readyTag)
		allSayReady(2, "a create")
		w.apply(count(3), readyTag)
		allSayReady(3, "growth")

		equal(t, "fewest in a roll", w.fewestReady(func() { w.apply(count(3), readyTag, ami(newAMI)) }), 3)
		allSayReady(3, "a roll")
		atLeast(t, "time of a resize", timed(func() {
			equal(t, "fewest in a resize", w.fewestReady(func() { w.apply(count(3), readyTag, ami(newAMI), bigger) }), 2)
		}), 3*100*time.Second)
		allSayReady(3, "a resize")

		w.apply(count(3), readyTag, ami(newAMI), bigger, parked)
		atLeast(t, "time of a wake", timed(func() { w.apply(count(3), readyTag, ami(newAMI), bigger, awake) }), 80*time.Second)
		allSayReady(3, "a wake")

		equal(t, "reads of status checks", len(w.Log().Of("DescribeInstanceStatus")), 0)
		for _, call := range w.Log().Of("CreateTags", "RunInstances") {
			equal(t, "the provider wrote the tag", call.Names("Ready"), false)
		}
		w.finish(3)
	})
}

func TestANewMemberOfAParkedBatchReportsBeforeItIsStopped(t *testing.T) {
	virtually(t, reporting, func(t *testing.T, w *workspace) {
		w.apply(count(2), readyTag, parked)
		equal(t, "reports", w.liveBy(byTag("Ready")), map[string]int{"true": 2})
		w.finish(2)
	})
}

func TestAGuestThatIsNotReadyIsQuoted(t *testing.T) {
	for name, c := range map[string]struct {
		acts   []sim.Act
		phrase string
		within time.Duration
	}{
		"silent": {nil, `without its guest's tag "Ready" = "true" after 10m0s`, 12 * time.Minute},
		"late":   {[]sim.Act{saysAfter(0, "catching up")}, `tagged "Ready" = "catching up" after 10m0s`, 12 * time.Minute},
		"failed": {[]sim.Act{saysAfter(0, "failed: ディスク\n")}, `tagged "Ready" = "failed: ディスク\n"`, time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, reporting, func(t *testing.T, w *workspace) {
				w.apply(count(3), readyTag)
				old := w.liveIDs()
				w.Configure(func(o *sim.Options) { o.Guest = guestThat(c.acts...) })
				atMost(t, "time", timed(func() { says(t, w.applyFails(count(3), readyTag, ami(newAMI)), c.phrase) }), c.within)
				equal(t, "members", w.liveIDs(), old)
				says(t, w.applyFails(count(4), readyTag), `"3"`, c.phrase)
			})
		})
	}
}

func TestAddingAReadyTagDisturbsNobody(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(3))
		w.Edit(w.ids()["0"], sim.WriteTag("Ready", "true"))
		equal(t, "writes", len(writes(w.calls(func() { w.apply(count(3), readyTag) }))), 0)

		// The members that never spoke count as available, and one that says otherwise does not.
		w.Configure(func(o *sim.Options) { o.Guest = reporting.Guest })
		w.Edit(w.ids()["2"], sim.WriteTag("Ready", "failed: no quorum"))
		w.settled(3)
		resizeOne := `members = { 0 = { ` + bigger + ` }, 1 = {}, 2 = {} }`
		w.takesNothing(func() { says(t, w.applyFails(resizeOne, readyTag), "max_unavailable", `"2"`, "failed: no quorum") })
		w.Edit(w.ids()["2"], sim.DeleteTag("Ready"))
		w.apply(resizeOne, readyTag)
		w.finish(3)
	})
}

func TestAReadyTagThatCannotBeRemovedIsNotBelieved(t *testing.T) {
	virtually(t, reporting, func(t *testing.T, w *workspace) {
		w.apply(count(3), readyTag)
		w.SetFaults(refusing(refused("UnauthorizedOperation", "No."), func(call sim.Call) bool { return call.Action == "DeleteTags" && call.Names("Ready") }))
		says(t, w.applyFails(count(3), readyTag, bigger), `would not remove the ready tag from "0"`)
		equal(t, "types", w.liveBy(byType), map[string]int{"m5.large": 2, "m5.4xlarge": 1})
		equal(t, "states", w.liveBy(byState), map[string]int{"running": 3})
	})
}

func TestAReadyTagThatIsNotTheGuestsAloneIsRefused(t *testing.T) {
	var full []string
	for n := range 44 {
		full = append(full, fmt.Sprintf(`t%d = ""`, n))
	}
	for _, c := range []struct{ provider, line, phrase string }{
		{"", readyTag + "\ntags = { Ready = \"true\" }", "only the guest may write"},
		{"", readyTag + "\nmember_tags = { Ready = \"{key}\" }", "only the guest may write"},
		{`default_tags { tags = { Ready = "x" } }`, readyTag, "only the guest may write"},
		{`ignore_tags { key_prefixes = ["Re"] }`, readyTag, "ignore_tags covers"},
		{"", `ready_tag = "aws:ready"`, "reserved"},
		{"", `ready_tag = "throttlesafe:spec"`, "reserved"},
		{"", readyTag + "\ntags = { " + strings.Join(full, ", ") + " }", "45 tags"},
	} {
		t.Run(c.phrase, func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				w.Provider = c.provider
				says(t, w.applyFails(count(1), c.line), "ready_tag", c.phrase)
				equal(t, "writes", len(writes(w.Log())), 0)
			})
		})
	}
}
