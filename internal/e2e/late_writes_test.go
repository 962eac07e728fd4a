package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func failed(call sim.Entry) bool { return call.Failed }

func TestAProtectionThatLiftsLateIsWaitedFor(t *testing.T) {
	for _, lag := range []time.Duration{time.Second, 100 * time.Second} {
		t.Run(lag.String(), func(t *testing.T) {
			virtually(t, sim.Options{WriteLag: lag}, func(t *testing.T, w *workspace) {
				const protected = "force_destroy = true\ndisable_api_stop = true\ndisable_api_termination = true"
				w.apply(count(3), protected)
				time.Sleep(time.Hour)
				w.apply(count(3), protected, bigger)
				equal(t, "protected after the resize", w.Live()[0].StopProtected, true)
				time.Sleep(time.Hour)
				equal(t, "liftings", len(w.calls(w.destroy).Of("ModifyInstanceAttribute")), 6)
				equal(t, "live instances", len(w.Live()), 0)
			})
		})
	}
}

func TestOnlyARefusalSoonAfterAWriteOfOursIsTriedAgain(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(1))
		w.always("MonitorInstances", refused("NobodyKnowsThisCode", "No."))
		attempts := func(lines ...string) int {
			time.Sleep(time.Hour)
			return len(w.calls(func() { says(t, w.applyFails(lines...), "NobodyKnowsThisCode") }).Of("MonitorInstances"))
		}
		equal(t, "attempts without a write", attempts(count(1), "monitoring = true"), 1)
		afterAWrite := attempts(count(1), "monitoring = true", `tags = { a = "b" }`)
		atLeast(t, "attempts after one", afterAWrite, 5)
		atMost(t, "attempts after one", afterAWrite, 20)
	})
}

const (
	slashedTag = "tags = { \"team/role\" = \"web\" }\nmetadata_options { instance_metadata_tags = \"disabled\" }"
	servedTag  = "tags = { role = \"web\" }\nmetadata_options { instance_metadata_tags = \"enabled\" }"
)

func TestTagsAndTheMetadataServiceChangeInAnOrderThatWorks(t *testing.T) {
	bothWays(t, "lag", func(t *testing.T, lags bool) {
		var options sim.Options
		if lags {
			options.WriteLag = 10 * time.Second
		}
		virtually(t, options, func(t *testing.T, w *workspace) {
			w.apply(count(20), slashedTag)
			for _, step := range []struct{ lines, key string }{{servedTag, "role"}, {slashedTag, "team/role"}} {
				time.Sleep(time.Hour)
				calls := w.calls(func() { w.apply(count(20), step.lines) })
				equal(t, "a call was refused", slices.ContainsFunc(calls, failed), lags)
				equal(t, step.key, w.liveBy(byTag(step.key)), map[string]int{"web": 20})
				w.settled(20)
			}
		})
	})
}

func TestAMemberThatIsToBeReplacedIsSparedATagThatItCannotHave(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(3), servedTag)
		calls := w.calls(func() { w.apply(count(3), slashedTag, ami(newAMI)) })
		equal(t, "tagging was refused", slices.ContainsFunc(calls.Of("CreateTags"), failed), false)
		equal(t, "tags", w.liveBy(byTag("team/role")), map[string]int{"web": 3})
		w.finish(3)
	})
}
