package diff

import (
	"fmt"
	"slices"
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

func fresh(m *fleet.Member) { m.Fresh = true }

func TestWhoseTurnItIs(t *testing.T) {
	type members = []*fleet.Member
	old := func(keys ...string) (all members) {
		for _, key := range keys {
			all = append(all, current(key, "old"))
		}
		return all
	}
	stopped, pending := inState(fleet.Stopped), inState(fleet.Pending)
	for name, c := range map[string]struct {
		surge, unavailable int
		members            members
		want               string
	}{
		"down first, then surge":           {1, 2, old("0", "1", "2", "3"), "down [0 1], launch [2]"},
		"an empty slot is unavailable":     {0, 2, old("0", "1", "2"), "down [0], launch [3]"},
		"the unavailable go first":         {0, 1, append(old("0", "1", "3"), current("2", "old", pending)), "down [2], launch []"},
		"stopped by its owner":             {0, 1, append(old("1", "2", "3"), current("0", "new", stopped)), "down [1], launch []"},
		"stopped since we launched it":     {0, 1, append(old("1", "2", "3"), current("0", "new", stopped, fresh)), "down [], launch []"},
		"a slow boot holds only its place": {2, 0, append(old("0", "1", "2", "3"), member("i-s", fleet.Spare, "0", "new", pending)), "down [], launch [1]"},
		"a ready successor":                {1, 0, append(old("0", "1", "2", "3"), member("i-s", fleet.Spare, "2", "new")), "down [2], launch []"},
		"one that is shutting down is extra": {1, 0,
			append(old("1", "2", "3"), current("0", "new"), member("i-x", fleet.Current, "0", "old", inState(fleet.ShuttingDown))), "down [], launch []"},
	} {
		b := batchOf(4, func(b *fleet.Batch) { b.Roll = fleet.Roll{Surge: c.surge, Unavailable: c.unavailable} })
		changes := Next(b, recordOf(c.members...), Everything(), Round{Roll: true})
		var down, launch []string
		for _, m := range changes.Edited(fleet.Terminate) {
			down = append(down, m.Key())
		}
		for _, slot := range changes.Launch {
			launch = append(launch, slot.Key)
		}
		if got := fmt.Sprintf("down %v, launch %v", down, launch); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func TestAStoppedMemberWithDataUsesUpMaxUnavailable(t *testing.T) {
	b := batchOf(2, func(b *fleet.Batch) { b.Slots[0].Attachments = map[string]string{"/dev/sdf": "vol-0"} })
	b.Roll = fleet.Roll{Unavailable: 1}
	stopped := current("0", "new", inState(fleet.Stopped))
	stopped.Volumes = []*fleet.Volume{{ID: "vol-0", Disk: fleet.Disk{Device: "/dev/sdf", Keep: true}}}
	c := Next(b, recordOf(stopped, current("1", "old")), Everything(), Round{Roll: true})
	if down := c.Edited(fleet.Terminate); len(down) > 0 || !slices.Equal(fleet.IDs(c.Sick), []string{"i-0"}) {
		t.Errorf("it terminates %v and waits for %v, want only a wait for i-0", fleet.IDs(down), fleet.IDs(c.Sick))
	}
}

func TestAStoppedRollTakesNobodyDownForAReadySuccessor(t *testing.T) {
	record := recordOf(current("0", "old"), member("i-s", fleet.Spare, "0", "new"))
	c := Next(batchOf(1), record, Everything(), Round{Stopped: true})
	if down := c.Edited(fleet.Terminate); len(down) > 0 {
		t.Errorf("it terminates %v", fleet.IDs(down))
	}
}

func TestAMemberThatServesNowhereGoesBeforeOneThatServesInItsFormerGroup(t *testing.T) {
	b := batchOf(2, func(b *fleet.Batch) {
		b.TargetGroups = []string{"new group"}
		b.Roll = fleet.Roll{Unavailable: 1}
	})
	serving := current("0", "old")
	serving.Targets = []fleet.Target{{Group: "former group", Health: fleet.Serving}}
	record := recordOf(serving, current("1", "old"))
	record.Rolling = true
	c := Next(b, record, Everything(), Round{Roll: true})
	if got := fleet.IDs(c.Edited(fleet.Drain, fleet.Terminate)); !slices.Equal(got, []string{"i-1"}) {
		t.Errorf("it takes down %v, want only i-1", got)
	}
}
