package diff

import "github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"

// await lists the member with those that the operation waits for, or has waited for in vain, if it is one.
func (r *repairer) await(t turn, goal powerGoal) {
	m := t.Member
	switch {
	case m.GivenUp && m.TypeRestored && m.State == fleet.Pending:
		r.Await = append(r.Await, m) // so that it is registered again, and the next apply does not find it listed as stopped
	case m.GivenUp, r.awaitsHeldVolume(t):
	case m.State == fleet.Stopping && goal != asItIs:
		r.Unready = append(r.Unready, m)
	case r.hasFailed(t, goal):
		r.Failed = append(r.Failed, m)
	case r.isUnready(t):
		r.Unready = append(r.Unready, m)
	case m.State == fleet.Pending || m.Unmarking:
		r.Await = append(r.Await, m)
	}
}

// awaitsHeldVolume is true of a member that cannot be ready before another's turn has come.
func (r *repairer) awaitsHeldVolume(t turn) bool {
	return t.Member.State == fleet.Running && !t.awaitsKey && len(r.holders.blocking(t.Outcome)) > 0
}

// isOnTrial is true of a member that has to show that it works. One that is to be changed again need not.
func (t turn) isOnTrial() bool {
	changed := t.Member.Fresh || t.Member.MidResize() || t.isSuccessor
	return changed && t.Reason == none && !t.restarts && !t.Swaps
}

// hasFailed reports whether no wait can make the member ready.
func (r *repairer) hasFailed(t turn, goal powerGoal) bool {
	m := t.Member
	switch {
	case m.LostVolume && m.Refused(fleet.Attach):
		return true
	case !t.isOnTrial():
		return false
	case m.Off():
		return goal == asItIs && r.batch.State != fleet.Stopped && r.readiness().MustKeepRunning()
	case !r.readiness().MayRecover(m):
		return true
	case m.Refused(fleet.ClearReadyTag):
		return m.State == fleet.Running // what its tag says may be of the boot before
	}
	return r.record.Rolling && r.batch.State != fleet.Stopped && m.Refused(fleet.Register, fleet.Attach)
}

// isUnready reports whether the member has health_timeout to become ready. Outside a roll only its guest is waited for.
func (r *repairer) isUnready(t turn) bool {
	m := t.Member
	switch {
	case !t.isOnTrial():
		return false
	case r.record.Rolling && r.batch.State != fleet.Stopped:
		return !r.readiness().Ready(m) || awaitsVolumes(t)
	}
	return m.State == fleet.Running && r.readiness().Booting(m)
}
