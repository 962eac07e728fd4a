package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// The conformance tests apply the example, and so the guide's own words.
func TestTheMovingGuideQuotesItsExample(t *testing.T) {
	guide, err := os.ReadFile(Path("docs/guides/moving-in.md"))
	NoError(t, err)
	listings := regexp.MustCompile("(?s)```terraform\n(.*?)```").FindAllSubmatch(guide, -1)
	sources := []string{"modules/batch", "2-batch"}
	Equal(t, "listings in the guide", len(listings), len(sources))
	for n, source := range sources {
		example, err := os.ReadFile(Path("examples/moving-a-module", source, "main.tf"))
		NoError(t, err)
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
			Virtually(t, options, func(t *testing.T, w *Workspace) {
				w.PutNamed(size)
				var adopt strings.Builder
				for n := range size {
					id := w.Put(sim.Instance{AMI: OldAMI, Type: "m5.large", Subnet: "subnet-a", Interface: InterfaceID(n), DeletesInterface: true})
					w.AttachByHand(VolumeID(n), id, "/dev/sdh")
					w.PutTarget(Group, id, 80)
					fmt.Fprintf(&adopt, "%d = %q\n", n, id)
				}
				time.Sleep(time.Minute)
				fewest := size
				w.SetFaults(func(sim.Call) sim.Fault {
					fewest = min(fewest, wholeMembers(w.Account, size))
					return sim.Fault{}
				})

				lines := []string{MembersWith(size, WithInterface, WithVolume), "adopt_instance_ids = {\n" + adopt.String() + "}", InGroup, block}
				w.MustApply(lines...)
				Equal(t, "members down while moving in", size-fewest, 0)
				adopted := w.IDs()

				w.MustApply(append(lines, AMI(NewAMI))...)
				Equal(t, "members replaced", len(ChangedKeys(adopted, w.IDs())), size)
				Equal(t, "most members down in the roll", size-fewest, mostDown)
				Equal(t, "members that are whole", wholeMembers(w.Account, size), size)
				w.Finish(size)
				drained(w.Account)
			})
		})
	}
}

// wholeMembers counts the healthy targets that have both a volume and the interface of the same number.
func wholeMembers(a *Account, size int) (whole int) {
	healthy := a.Targets(Group)["healthy"]
	for n := range size {
		ofVolume, _ := a.Holder(VolumeID(n))
		ofInterface, _ := a.Holder(InterfaceID(n))
		if ofVolume == ofInterface && slices.Contains(healthy, ofVolume) {
			whole++
		}
	}
	return whole
}
