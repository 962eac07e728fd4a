package e2e

import (
	"slices"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func failed(call sim.Entry) bool { return call.Failed }

func TestAProtectionThatLiftsLateIsWaitedFor(t *testing.T) {
	for _, lag := range []time.Duration{time.Second, 100 * time.Second} {
		t.Run(lag.String(), func(t *testing.T) {
			Virtually(t, sim.Options{WriteLag: lag}, func(t *testing.T, w *Workspace) {
				const protected = "force_destroy = true\ndisable_api_stop = true\ndisable_api_termination = true"
				w.MustApply(Count(3), protected)
				time.Sleep(time.Hour)
				w.MustApply(Count(3), protected, Bigger)
				Equal(t, "protected after the resize", w.Live()[0].StopProtected, true)
				time.Sleep(time.Hour)
				Equal(t, "liftings", len(w.CallsDuring(w.MustDestroy).Of("ModifyInstanceAttribute")), 6)
				Equal(t, "live instances", len(w.Live()), 0)
			})
		})
	}
}

func TestOnlyARefusalSoonAfterAWriteOfOursIsTriedAgain(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(1))
		w.Always("MonitorInstances", Refused("NobodyKnowsThisCode", "No."))
		attempts := func(lines ...string) int {
			time.Sleep(time.Hour)
			return len(w.CallsDuring(func() { Says(t, w.ApplyFails(lines...), "NobodyKnowsThisCode") }).Of("MonitorInstances"))
		}
		Equal(t, "attempts without a write", attempts(Count(1), "monitoring = true"), 1)
		afterAWrite := attempts(Count(1), "monitoring = true", `tags = { a = "b" }`)
		AtLeast(t, "attempts after one", afterAWrite, 5)
		AtMost(t, "attempts after one", afterAWrite, 20)
	})
}

const (
	slashedTag = "tags = { \"team/role\" = \"web\" }\nmetadata_options { instance_metadata_tags = \"disabled\" }"
	servedTag  = "tags = { role = \"web\" }\nmetadata_options { instance_metadata_tags = \"enabled\" }"
)

func TestTagsAndTheMetadataServiceChangeInAnOrderThatWorks(t *testing.T) {
	BothWays(t, "lag", func(t *testing.T, lags bool) {
		var options sim.Options
		if lags {
			options.WriteLag = 10 * time.Second
		}
		Virtually(t, options, func(t *testing.T, w *Workspace) {
			w.MustApply(Count(20), slashedTag)
			for _, step := range []struct{ lines, key string }{{servedTag, "role"}, {slashedTag, "team/role"}} {
				time.Sleep(time.Hour)
				calls := w.CallsDuring(func() { w.MustApply(Count(20), step.lines) })
				Equal(t, "a call was refused", slices.ContainsFunc(calls, failed), lags)
				Equal(t, step.key, w.LiveBy(ByTag(step.key)), map[string]int{"web": 20})
				w.Settled(20)
			}
		})
	})
}

func TestAMemberThatIsToBeReplacedIsSparedATagThatItCannotHave(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(3), servedTag)
		calls := w.CallsDuring(func() { w.MustApply(Count(3), slashedTag, AMI(NewAMI)) })
		Equal(t, "tagging was refused", slices.ContainsFunc(calls.Of("CreateTags"), failed), false)
		Equal(t, "tags", w.LiveBy(ByTag("team/role")), map[string]int{"web": 3})
		w.Finish(3)
	})
}
