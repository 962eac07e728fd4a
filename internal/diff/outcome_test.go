package diff

import (
	"fmt"
	"strings"
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// scene is a batch and its record. It starts with the keys "0" and "1", whose members are as configured.
type scene struct {
	batch  *fleet.Batch
	record *fleet.Record
}

// twist makes a scene differ in one respect. Most concern the key "0" alone.
type twist func(*scene)

func sceneWith(twists ...twist) *scene {
	s := &scene{batchOf(2), recordOf(current("0", "new"), current("1", "new"))}
	for _, apply := range twists {
		apply(s)
	}
	s.batch.SetSlots(s.batch.Slots)
	return s
}

func (s *scene) plan() *Changes        { return Plan(s.batch, s.record) }
func (s *scene) slot() *fleet.Slot     { return s.batch.Slots[0] }
func (s *scene) member() *fleet.Member { return s.record.Members[0] }

func oldImage(s *scene)       { s.record.Members[0] = current("0", "old") }
func newType(s *scene)        { s.slot().Types = []string{"c5.large"} }
func newTrigger(s *scene)     { s.slot().Trigger = "x" }
func keyDropped(s *scene)     { s.batch.Slots = s.batch.Slots[1:] }
func keyRenamed(s *scene)     { s.slot().Key = "a" }
func noMember(s *scene)       { s.record.Members = s.record.Members[1:] }
func adopts(s *scene)         { s.slot().Adopt = "i-x" }
func toBeStopped(s *scene)    { s.batch.State = fleet.Stopped }
func toBeRunning(s *scene)    { s.batch.State = fleet.Running }
func isStopped(s *scene)      { s.member().State = fleet.Stopped }
func isShuttingDown(s *scene) { s.member().State = fleet.ShuttingDown }
func isSpot(s *scene)         { s.member().Spot = true }
func isBorrowed(s *scene)     { s.member().Borrow() }
func stateUnknown(s *scene)   { s.batch.StateUnknown = true }
func switchUnknown(s *scene)  { s.batch.SwitchUnknown = true }
func triggerUnknown(s *scene) { s.slot().TriggerUnknown = true }

func unknown(setting string) twist {
	return func(s *scene) {
		s.slot().Unknown = fleet.UnknownSettings{setting: true}
		if setting == fleet.InstanceType.Name {
			s.slot().Types = []string{""}
		}
	}
}

func keysUnknown(s *scene) {
	s.batch.KeysUnknown = true
	s.batch.AnySlot = s.slot()
	s.batch.Slots = nil
}

// spareFor adds the instance "i-s", which an interrupted apply launched for the key.
func spareFor(key string) twist {
	return func(s *scene) { s.record.Members = append(s.record.Members, member("i-s", fleet.Spare, key, "new")) }
}

// hasVolume gives the member "vol-a", which an earlier apply has named.
func hasVolume(s *scene) {
	s.member().Volumes = []*fleet.Volume{{ID: "vol-a", Later: true, Disk: fleet.Disk{Device: "/dev/sdf", Keep: true}}}
	s.record.Named = map[string]bool{"vol-a": true}
}

// namesVolume takes "" for a volume that is unknown until apply.
func namesVolume(id string) twist {
	return func(s *scene) {
		s.slot().Attachments = map[string]string{"/dev/sdf": id}
		s.slot().AttachmentsUnknown = id == ""
	}
}

// fates words each outcome in which anything happens.
func fates(c *Changes) string {
	names := []string{Empty: "empty", Launched: "launched", Kept: "kept", Restarted: "restarted",
		Replaced: "replaced", Removed: "removed", Idle: "idle", GivenBack: "given back"}
	var all []string
	for _, o := range c.Outcomes {
		words := names[o.Fate]
		add := func(holds bool, more string) {
			if holds {
				words += " " + more
			}
		}
		add(o.Power == Stopped, "and stopped")
		add(o.Power == Started, "and started")
		add(o.Swaps, "with a swap")
		add(o.Adopting, "until an adoption")
		add(o.Recovered, "under a new key")
		add(o.Successor != nil, "by its successor")
		if words == "kept" {
			continue
		}
		who := o.Key
		if who == "" {
			who = o.Member.ID
		}
		all = append(all, fmt.Sprintf("%s %s", who, words))
	}
	return strings.Join(all, ", ")
}

func TestTheFateOfEachKey(t *testing.T) {
	sparesOutdated := func(s *scene) { s.batch.ReplaceOutdated = false }
	for name, c := range map[string]struct {
		scene *scene
		want  string
	}{
		"as configured":              {sceneWith(), ""},
		"no member":                  {sceneWith(noMember), "0 launched"},
		"a member that is dying":     {sceneWith(isShuttingDown), "0 launched, 0 removed"},
		"an instance to adopt":       {sceneWith(noMember, adopts), "0 empty until an adoption"},
		"the same, over a member":    {sceneWith(adopts), "0 replaced until an adoption"},
		"an adoption taken back":     {sceneWith(isBorrowed), "0 launched, 0 given back"},
		"a new type":                 {sceneWith(newType), "0 restarted"},
		"a new type for spot":        {sceneWith(newType, isSpot), "0 replaced"},
		"a new image":                {sceneWith(oldImage), "0 replaced"},
		"a new image and type":       {sceneWith(oldImage, newType), "0 replaced"},
		"the same, for new members":  {sceneWith(oldImage, newType, sparesOutdated), ""},
		"a trigger spares nobody":    {sceneWith(newTrigger, sparesOutdated), "0 replaced"},
		"a roll that was cut short":  {sceneWith(oldImage, spareFor("0")), "0 replaced by its successor"},
		"the same, reverted":         {sceneWith(spareFor("0")), "i-s removed"},
		"a spare for an empty key":   {sceneWith(noMember, spareFor("")), "0 kept under a new key"},
		"a key dropped":              {sceneWith(keyDropped), "0 removed"},
		"a key renamed":              {sceneWith(keyRenamed), "a launched, 0 removed"},
		"a key renamed, with a disk": {sceneWith(hasVolume, namesVolume("vol-a"), keyRenamed), "a kept under a new key"},
		"another volume":             {sceneWith(hasVolume, namesVolume("vol-b")), "0 kept with a swap"},
		"a volume dropped":           {sceneWith(hasVolume), ""},
		"to be stopped":              {sceneWith(isStopped, toBeStopped), "1 kept and stopped"},
		"to be started":              {sceneWith(isStopped, toBeRunning), "0 kept and started"},
	} {
		if got := fates(c.scene.plan()); got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}
