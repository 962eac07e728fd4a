package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// The conformance tests apply the example, and so the guide's own words.
func TestTheMovingGuideQuotesItsExample(t *testing.T) {
	guide, err := os.ReadFile("../../docs/guides/moving-in.md")
	noError(t, err)
	listings := regexp.MustCompile("(?s)```terraform\n(.*?)```").FindAllSubmatch(guide, -1)
	sources := []string{"modules/batch", "2-batch", "3-instances-again"}
	equal(t, "listings in the guide", len(listings), len(sources))
	for n, source := range sources {
		example, err := os.ReadFile(filepath.Join("../../examples/moving-a-module", source, "main.tf"))
		noError(t, err)
		for block := range strings.SplitAfterSeq(string(listings[n][1]), "\n}\n") {
			if !strings.Contains(string(example), strings.TrimSpace(block)) {
				t.Errorf("%s lacks this block of the guide:\n%s", source, block)
			}
		}
	}
}

// This is the guide's fleet as EC2 has it: each interface goes with its instance, and all takes time.
func TestTheFirstRollAfterMovingInKeepsItsBounds(t *testing.T) {
	const size = 3
	const lag = 10 * time.Second
	options := sim.Options{Boot: lag, Shutdown: lag, ReleaseLag: lag, HealthDelay: lag, Drain: lag, Attaching: 3 * time.Second}
	for block, mostDown := range map[string]int{"": 1, "rolling_update { max_unavailable = 2 }": 2} {
		t.Run(fmt.Sprint(mostDown), func(t *testing.T) {
			virtually(t, options, func(t *testing.T, w *workspace) {
				w.putNamed(size)
				var adopt strings.Builder
				for n := range size {
					id := w.Put(sim.Instance{AMI: oldAMI, Type: "m5.large", Subnet: "subnet-a", Interface: interfaceID(n), DeletesInterface: true})
					w.AttachByHand(volumeID(n), id, "/dev/sdh")
					w.PutTarget(group, id, 80)
					fmt.Fprintf(&adopt, "%d = %q\n", n, id)
				}
				time.Sleep(time.Minute)
				fewest := size
				w.SetFaults(func(sim.Call) sim.Fault {
					fewest = min(fewest, w.wholeMembers(size))
					return sim.Fault{}
				})

				lines := []string{membersWith(size, withInterface, withVolume), "adopt_instance_ids = {\n" + adopt.String() + "}", inGroup, block}
				w.apply(lines...)
				equal(t, "members down while moving in", size-fewest, 0)
				adopted := w.ids()

				w.apply(append(lines, ami(newAMI))...)
				equal(t, "members replaced", len(changedKeys(adopted, w.ids())), size)
				equal(t, "most members down in the roll", size-fewest, mostDown)
				equal(t, "members that are whole", w.wholeMembers(size), size)
				w.finish(size)
				w.drained()
			})
		})
	}
}

// wholeMembers counts the healthy targets that have both a volume and the interface of the same number.
func (a *account) wholeMembers(size int) (whole int) {
	healthy := a.Targets(group)["healthy"]
	for n := range size {
		ofVolume, _ := a.Holder(volumeID(n))
		ofInterface, _ := a.Holder(interfaceID(n))
		if ofVolume == ofInterface && slices.Contains(healthy, ofVolume) {
			whole++
		}
	}
	return whole
}
