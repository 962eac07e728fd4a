package e2e

import (
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// These tests are about addresses, interfaces and volumes that pass from one member or key to another.

func TestAMemberKeepsRunningUnderTheKeyThatNamesWhatItHas(t *testing.T) {
	for name, own := range map[string]func(int) string{"volumes": withVolume, "addresses": withAddress, "interfaces": withInterface} {
		t.Run(name, func(t *testing.T) {
			virtually(t, slowToFree, func(t *testing.T, w *workspace) {
				w.putNamed(5)
				w.apply(membersWith(5, own))
				before := w.ids()
				renamed := regexp.MustCompile(`(?m)^(\d) =`).ReplaceAllString(membersWith(5, own), "db$1 =")
				w.keepsRunning(func() { says(t, w.apply(renamed, "max_terminations = 0"), "5 to keep running under a new key") })
				for key, id := range before {
					equal(t, "member db"+key, w.ids()["db"+key], id)
				}
				w.finish(5)
			})
		})
	}
}

// mostWithoutAVolume watches the calls that follow, and returns how many members have been without a named volume at once.
func (w *workspace) mostWithoutAVolume(members int) *int {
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
		"two at a time":              {func(n int) int { return n + 6 }, []string{rolling(0, 2)}, 2},
		"each gets the next one's":   {func(n int) int { return (n + 1) % 6 }, nil, 2},
		"the same, with a new image": {func(n int) int { return (n + 1) % 6 }, []string{ami(newAMI)}, 2},
		"the same, with a new type":  {func(n int) int { return (n + 1) % 6 }, []string{bigger}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, sim.Options{Boot: 20 * time.Second, Shutdown: 20 * time.Second, Attaching: 3 * time.Second}, func(t *testing.T, w *workspace) {
				w.putNamed(12)
				w.apply(membersWith(6, withVolume))
				most := w.mostWithoutAVolume(6)
				w.apply(append(c.lines, membersWith(6, func(n int) string { return withVolume(c.volume(n)) }))...)
				w.SetFaults(nil)
				equal(t, "most members without a volume", *most, c.most)
				equal(t, "holders", w.holders(6, func(n int) string { return volumeID(c.volume(n)) }), w.ids())
				w.finish(6)
			})
		})
	}
}
