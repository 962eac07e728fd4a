package e2e

import (
	"regexp"
	"testing"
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
