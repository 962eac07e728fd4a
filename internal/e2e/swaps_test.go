package e2e

import (
	"regexp"
	"slices"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// These tests are about addresses, interfaces and volumes that pass from one member or key to another.

func TestAMemberKeepsRunningUnderTheKeyThatNamesWhatItHas(t *testing.T) {
	for name, own := range map[string]func(int) string{"volumes": WithVolume, "addresses": WithAddress, "interfaces": WithInterface} {
		t.Run(name, func(t *testing.T) {
			Virtually(t, slowToFree, func(t *testing.T, w *Workspace) {
				w.PutNamed(5)
				w.MustApply(MembersWith(5, own))
				before := w.IDs()
				renamed := regexp.MustCompile(`(?m)^(\d) =`).ReplaceAllString(MembersWith(5, own), "db$1 =")
				keepsRunning(w, func() { Says(t, w.MustApply(renamed, "max_terminations = 0"), "5 to keep running under a new key") })
				for key, id := range before {
					Equal(t, "member db"+key, w.IDs()["db"+key], id)
				}
				w.Finish(5)
			})
		})
	}
}

// mostWithoutAVolume watches the calls that follow, and returns how many members have been without a named volume at once.
func mostWithoutAVolume(w *Workspace, members int) *int {
	most := new(0)
	w.SetFaults(func(sim.Call) sim.Fault {
		return sim.Fault{Then: func() {
			whole := slices.DeleteFunc(w.Live(), func(i *sim.Instance) bool { return len(i.Volumes) < 2 })
			*most = max(*most, members-len(whole))
		}}
	})
	return most
}

func TestSwapsKeepToTheRollsBounds(t *testing.T) {
	for name, c := range map[string]struct {
		volume func(n int) int
		lines  []string
		most   int
	}{
		"new volumes":                {func(n int) int { return n + 6 }, nil, 1},
		"two at a time":              {func(n int) int { return n + 6 }, []string{Rolling(0, 2)}, 2},
		"each gets the next one's":   {func(n int) int { return (n + 1) % 6 }, nil, 2},
		"the same, with a new image": {func(n int) int { return (n + 1) % 6 }, []string{AMI(NewAMI)}, 2},
		"the same, with a new type":  {func(n int) int { return (n + 1) % 6 }, []string{Bigger}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			Virtually(t, sim.Options{Boot: 20 * time.Second, Shutdown: 20 * time.Second, Attaching: 3 * time.Second}, func(t *testing.T, w *Workspace) {
				w.PutNamed(12)
				w.MustApply(MembersWith(6, WithVolume))
				most := mostWithoutAVolume(w, 6)
				w.MustApply(append(c.lines, MembersWith(6, func(n int) string { return WithVolume(c.volume(n)) }))...)
				w.SetFaults(nil)
				Equal(t, "most members without a volume", *most, c.most)
				Equal(t, "holders", w.Holders(6, func(n int) string { return VolumeID(c.volume(n)) }), w.IDs())
				w.Finish(6)
			})
		})
	}
}
