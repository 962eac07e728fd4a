package diff

import (
	"cmp"
	"strconv"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Remedy is what is done about a difference.
type Remedy int

// The remedies.
const (
	Leave    Remedy = iota // nothing is done, and every plan reports the difference
	Withhold               // replace_outdated_members = false keeps the edit from the member
	Postpone               // the change cannot be undone, so it waits until the instance is no longer borrowed
	Trust                  // nothing can show whether the member has the value, so it is taken to
	Read                   // EC2 has to be asked before anything is decided
	Refuse                 // the plan fails, and names the switch that asks for a replacement
	Update                 // the member is changed while it runs
	Restart                // the member is changed while it is stopped
	Replace
)

// leavesAsIs reports whether the difference is accepted, so that nothing more is done about it.
func (r Remedy) leavesAsIs() bool { return r == Leave || r == Withhold || r == Postpone || r == Trust }

// remedy holds the rule that a termination needs a cause which the user wrote. It starts from what an edit of
// the setting would take, and does less where there was no edit, or the member may have the value already.
func (s *settings) remedy(slot *fleet.Slot, m *fleet.Member, d Difference) Remedy {
	remedy := s.remedyOfEdit(slot, m, d)
	whileRunning := remedy == Update || remedy == Postpone
	switch {
	case whileRunning && !s.madeAtLaunch(m, d.Device):
		return Leave
	case whileRunning && !volumeTakes(m, d):
		return Refuse
	case whileRunning && !d.Unread:
		return remedy // for drift too
	case !d.Edited || m.Borrowed:
		return Leave
	case s.spares(d, remedy):
		return Withhold
	case d.Unknown:
		return remedy
	case d.Unread, d.Name == fleet.UserDataSetting && !m.UserDataRead:
		return Read
	case d.MayHaveIt && (d.Wanted == "" || d.Observed == ""):
		return Trust
	}
	return remedy
}

// remedyOfEdit is the gentlest way to the wanted value that EC2 has, and that the switches allow.
func (s *settings) remedyOfEdit(slot *fleet.Slot, m *fleet.Member, d Difference) Remedy {
	b := s.batch
	switch d.Way {
	case fleet.Always:
		return Update
	case fleet.ByUpdate:
		if d.Deleted {
			return Update // whatever the switch says, a deleted line replaces nobody
		}
		// A member that a resize has made burstable gets the credit option that its launch had to go without.
		if b.UpdateInPlace || d.Action == fleet.SetCredits && !d.Edited {
			return Update
		}
	case fleet.NotInPlace, fleet.ByRootReplacement:
		if b.UpdateInPlace && d.Device != fleet.RootDevice {
			return Refuse
		}
	case fleet.ByGrowth:
		if b.ResizeInPlace != fleet.Off {
			return s.remedyOfSize(m, d)
		}
	case fleet.ByRestart:
		if s.restartSwitch(d) == fleet.Off || m.Spot {
			return Replace
		}
		// EC2 gives an instance all the cores of its new type.
		setsCPUOptions := slot.Spec.CPU != fleet.CPU{} || s.record.Template.Written == slot.Spec.Template && s.record.Template.SetsCPUOptions
		if d.Action == fleet.Retype && setsCPUOptions {
			return Refuse
		}
		return Restart
	}
	return Replace
}

func (s *settings) remedyOfSize(m *fleet.Member, d Difference) Remedy {
	switch {
	case d.Shrinks():
		return Refuse
	case !d.Edited && !s.batch.UpdateInPlace:
		return Leave
	case m.Borrowed:
		return Postpone
	}
	return Update
}

// Shrinks reports whether the difference is in a volume's size, and the wanted one is the smaller.
func (d Difference) Shrinks() bool {
	has, _ := strconv.Atoi(d.Observed)
	wanted, _ := strconv.Atoi(d.Wanted)
	return d.Way == fleet.ByGrowth && wanted < has
}

// restartSwitch is the one that allows a stop for the setting.
func (s *settings) restartSwitch(d Difference) fleet.Switch {
	if d.Action == fleet.Retype {
		return s.batch.ResizeInPlace
	}
	return s.batch.UserDataInPlace
}

// spares reports whether replace_outdated_members = false keeps the member as it is.
// It does not hold back an update, or a stop for which a switch is written.
func (s *settings) spares(d Difference, remedy Remedy) bool {
	stopAskedFor := d.Way == fleet.ByRestart && remedy != Replace && s.restartSwitch(d) == fleet.On
	askedFor := remedy == Update || stopAskedFor
	return !s.batch.ReplaceOutdated && !askedFor
}

// madeAtLaunch is false if the volume at the device is not one that the launch made.
func (s *settings) madeAtLaunch(m *fleet.Member, device string) bool {
	if device == "" || len(m.Volumes) == 0 {
		return true
	}
	volume := m.VolumeAt(device)
	return volume != nil && !volume.Later && !s.record.IsNamed(s.batch, volume.ID)
}

// volumeTakes is false of a setting that the type of the member's volume does not have, such as iops on gp2.
func volumeTakes(m *fleet.Member, d Difference) bool {
	if d.Disk == nil {
		return true
	}
	has := cmp.Or(m.VolumeAt(d.Device), &fleet.Volume{})
	return fleet.VolumeTakes(cmp.Or(d.Disk.Type, has.Type), d.Name)
}
