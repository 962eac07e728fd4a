package e2e

import (
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestAVolumesModificationIsFollowed(t *testing.T) {
	BothWays(t, "an early size", func(t *testing.T, early bool) {
		options := sim.Options{SizeShowsEarly: early, VolumeGrowth: time.Minute, Optimizing: time.Hour, ListLag: 10 * time.Second}
		grow := func(name string, test func(*testing.T, *Workspace)) {
			t.Run(name, func(t *testing.T) {
				Virtually(t, options, func(t *testing.T, w *Workspace) {
					w.MustApply(Count(2), rootOf(20))
					w.Declare([]string{Count(2), rootOf(30)})
					test(t, w)
				})
			})
		}
		grow("however long it takes", func(t *testing.T, w *Workspace) {
			w.Configure(func(o *sim.Options) { o.VolumeGrowth = 12 * time.Minute })
			Equal(t, "whole minutes", Timed(func() { w.MustApply() }).Truncate(time.Minute), 12*time.Minute)
		})
		grow("to its failure, which the next apply is not blamed for", func(t *testing.T, w *Workspace) {
			id := w.IDs()["1"]
			w.Edit(id, func(i *sim.Instance) { i.Volumes[0].Unmodifiable = true })
			AtMost(t, "virtual time", Timed(func() { Says(t, w.ApplyFails(), id, "not enough capacity for the modification") }), 90*time.Second)
			w.Edit(id, func(i *sim.Instance) { i.Volumes[0].Unmodifiable = false })
			w.MustApply()
			Equal(t, "sizes", w.LiveBy(byRootSize), map[string]int{"30": 2})
		})
		grow("after a lost reply", func(t *testing.T, w *Workspace) {
			w.Configure(func(o *sim.Options) { o.VolumeGrowth = 5 * time.Minute })
			w.OnCall("ModifyVolume", 1, sim.Fault{LoseReply: true})
			AtMost(t, "calls", len(w.CallsDuring(func() { w.MustApply() }).Of("ModifyVolume")), 10)
			Equal(t, "sizes", w.LiveBy(byRootSize), map[string]int{"30": 2})
		})
		grow("but an earlier one is not taken for it", func(t *testing.T, w *Workspace) {
			w.MustApply()
			Says(t, w.ApplyFails(Count(2), rootOf(40)), "modification state OPTIMIZING")
		})
		grow("or the denial is named, with nobody left stopped", func(t *testing.T, w *Workspace) {
			w.Always("DescribeVolumesModifications", Refused("UnauthorizedOperation", "No."))
			Says(t, w.ApplyFails(Count(2), rootOf(30), Bigger), "DescribeVolumesModifications", "Grant the action")
			Equal(t, "states", w.Count(), map[string]int{"running": 2})
		})
	})
}

func TestARollWaitsForANamedVolumeThatIsBeingModified(t *testing.T) {
	Virtually(t, slowToFree, func(t *testing.T, w *Workspace) {
		w.PutNamed(2)
		w.MustApply(MembersWith(2, WithVolume))
		w.ModifyByHand(VolumeID(0), 6*time.Minute)
		w.ModifyByHand(VolumeID(1), 6*time.Minute)
		w.MustApply(MembersWith(2, WithVolume), AMI(NewAMI))
		Equal(t, "volumes", w.Holders(2, VolumeID), w.IDs())
		w.Finish(2)
	})
}

func TestAVolumeThatSticksInAttachingIsTriedAgain(t *testing.T) {
	stick := func(w *Workspace, times int) {
		w.EditVolume(VolumeID(0), func(v *sim.Volume) { v.Sticks = times })
	}
	t.Run("in a roll", func(t *testing.T) {
		Virtually(t, slowToFree, func(t *testing.T, w *Workspace) {
			w.PutNamed(2)
			w.MustApply(MembersWith(2, WithVolume))
			stick(w, 2)
			w.MustApply(MembersWith(2, WithVolume), AMI(NewAMI))
			Equal(t, "detaches", len(w.Log().Of("DetachVolume")), 2)
			Equal(t, "volumes", w.Holders(2, VolumeID), w.IDs())
			w.Finish(2)
		})
	})
	t.Run("three times, and again by the next apply", func(t *testing.T) {
		Virtually(t, slowToFree, func(t *testing.T, w *Workspace) {
			w.PutNamed(1)
			w.MustApply(Count(1), `subnet_id = "subnet-a"`)
			stick(w, 4)
			Says(t, w.ApplyFails(MembersWith(1, WithVolume)), "attach a volume to", VolumeID(0))
			Equal(t, "detaches", len(w.Log().Of("DetachVolume")), 3)
			w.MustApply()
			w.Finish(1)
		})
	})
	t.Run("but not one that a listing shows late", func(t *testing.T) {
		Virtually(t, sim.Options{Attaching: 80 * time.Second, ListLag: 100 * time.Second}, func(t *testing.T, w *Workspace) {
			w.PutNamed(1)
			w.MustApply(MembersWith(1, WithVolume))
			Equal(t, "detaches", len(w.Log().Of("DetachVolume")), 0)
		})
	})
}
