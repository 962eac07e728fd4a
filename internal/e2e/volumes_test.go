package e2e

import (
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestAVolumesModificationIsFollowed(t *testing.T) {
	bothWays(t, "an early size", func(t *testing.T, early bool) {
		options := sim.Options{SizeShowsEarly: early, VolumeGrowth: time.Minute, Optimizing: time.Hour, ListLag: 10 * time.Second}
		grow := func(name string, test func(*testing.T, *workspace)) {
			t.Run(name, func(t *testing.T) {
				virtually(t, options, func(t *testing.T, w *workspace) {
					w.apply(count(2), rootOf(20))
					w.configure([]string{count(2), rootOf(30)})
					test(t, w)
				})
			})
		}
		grow("however long it takes", func(t *testing.T, w *workspace) {
			w.Configure(func(o *sim.Options) { o.VolumeGrowth = 12 * time.Minute })
			equal(t, "whole minutes", timed(func() { w.apply() }).Truncate(time.Minute), 12*time.Minute)
		})
		grow("to its failure, which the next apply is not blamed for", func(t *testing.T, w *workspace) {
			id := w.ids()["1"]
			w.Edit(id, func(i *sim.Instance) { i.Volumes[0].Unmodifiable = true })
			atMost(t, "virtual time", timed(func() { says(t, w.applyFails(), id, "not enough capacity for the modification") }), 90*time.Second)
			w.Edit(id, func(i *sim.Instance) { i.Volumes[0].Unmodifiable = false })
			w.apply()
			equal(t, "sizes", w.liveBy(byRootSize), map[string]int{"30": 2})
		})
		grow("after a lost reply", func(t *testing.T, w *workspace) {
			w.Configure(func(o *sim.Options) { o.VolumeGrowth = 5 * time.Minute })
			w.onCall("ModifyVolume", 1, sim.Fault{LoseReply: true})
			atMost(t, "calls", len(w.calls(func() { w.apply() }).Of("ModifyVolume")), 10)
			equal(t, "sizes", w.liveBy(byRootSize), map[string]int{"30": 2})
		})
		grow("but an earlier one is not taken for it", func(t *testing.T, w *workspace) {
			w.apply()
			says(t, w.applyFails(count(2), rootOf(40)), "modification state OPTIMIZING")
		})
		grow("or the denial is named, with nobody left stopped", func(t *testing.T, w *workspace) {
			w.always("DescribeVolumesModifications", refused("UnauthorizedOperation", "No."))
			says(t, w.applyFails(count(2), rootOf(30), bigger), "DescribeVolumesModifications", "Grant the action")
			equal(t, "states", w.Count(), map[string]int{"running": 2})
		})
	})
}

func TestARollWaitsForANamedVolumeThatIsBeingModified(t *testing.T) {
	virtually(t, slowToFree, func(t *testing.T, w *workspace) {
		w.putNamed(2)
		w.apply(membersWith(2, withVolume))
		w.ModifyByHand(volumeID(0), 6*time.Minute)
		w.ModifyByHand(volumeID(1), 6*time.Minute)
		w.apply(membersWith(2, withVolume), ami(newAMI))
		equal(t, "volumes", w.holders(2, volumeID), w.ids())
		w.finish(2)
	})
}

func TestAVolumeThatSticksInAttachingIsTriedAgain(t *testing.T) {
	stick := func(w *workspace, times int) {
		w.EditVolume(volumeID(0), func(v *sim.Volume) { v.Sticks = times })
	}
	t.Run("in a roll", func(t *testing.T) {
		virtually(t, slowToFree, func(t *testing.T, w *workspace) {
			w.putNamed(2)
			w.apply(membersWith(2, withVolume))
			stick(w, 2)
			w.apply(membersWith(2, withVolume), ami(newAMI))
			equal(t, "detaches", len(w.Log().Of("DetachVolume")), 2)
			equal(t, "volumes", w.holders(2, volumeID), w.ids())
			w.finish(2)
		})
	})
	t.Run("three times, and again by the next apply", func(t *testing.T) {
		virtually(t, slowToFree, func(t *testing.T, w *workspace) {
			w.putNamed(1)
			w.apply(count(1), `subnet_id = "subnet-a"`)
			stick(w, 4)
			says(t, w.applyFails(membersWith(1, withVolume)), "attach a volume to", volumeID(0))
			equal(t, "detaches", len(w.Log().Of("DetachVolume")), 3)
			w.apply()
			w.finish(1)
		})
	})
	t.Run("but not one that a listing shows late", func(t *testing.T) {
		virtually(t, sim.Options{Attaching: 80 * time.Second, ListLag: 100 * time.Second}, func(t *testing.T, w *workspace) {
			w.putNamed(1)
			w.apply(membersWith(1, withVolume))
			equal(t, "detaches", len(w.Log().Of("DetachVolume")), 0)
		})
	})
}
