package explain

import (
	"fmt"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
)

// Refuse fails an update that cannot work, or that a guard forbids.
func (p *Plan) Refuse() {
	refused := p.Refusals()
	if err := reconcile.CheckGuard(p.Batch.MaxTerminations, refused.Terminated, refused.Erased); err != nil {
		p.fail(" would lose too many members", LookupFailed(err))
	}
	p.refuseEdits(refused.Edits)
	p.refuseStops(refused.Stops)
	p.RefuseProtected("terminate", refused.ProtectedFromTermination, "To keep them, take back the edit that the warning names. An edit of a launch setting can also be "+
		"kept to new members, with replace_outdated_members = false. Only if they are meant to be terminated, set the protection to false or force_destroy = true.")
	p.RefuseProtected("stop", refused.ProtectedFromStop, "To keep them running, take back the edit. If they are meant to stop, set disable_api_stop = false for this apply, or force_destroy = true.")
	if len(refused.Spot) > 0 {
		p.fail(" cannot be stopped", fmt.Sprintf("Member %q is a spot instance, which cannot be stopped. Nothing was changed. "+
			"Remove instance_state, or rebuild the spot members with replace_triggers.", refused.Spot[0].Key))
	}
}

// refuseEdits is for edits that only a replacement can carry out here, and for which a user would not expect one.
func (p *Plan) refuseEdits(refused diff.Outcomes) {
	lines := p.bySetting(refused, func(d diff.Difference) string {
		switch {
		case !d.FailsPlan():
			return ""
		case d.Way == fleet.ByGrowth:
			return "a volume cannot shrink, and has " + d.Observed + " GiB; resize_in_place = false replaces the members"
		case d.Action == fleet.ModifyVolume:
			return "the volume's type takes no such value; write a volume_type that does"
		case d.Way == fleet.ByRestart:
			return "a new type would reset cpu_options, the batch's or its template's; resize_in_place = false replaces the members"
		}
		return "the provider cannot change it in place; update_in_place = false replaces the members"
	})
	if len(lines) > 0 {
		p.fail(" cannot make an edit on the members that it has", lines.String(), nothingChanged,
			"Take the edit back, or set replace_outdated_members = false to keep it to new members; terraform destroy needs that too. A switch named above terminates members, with their disks.")
	}
}

// refuseStops is for edits that need a stop, where the user has written max_unavailable = 0.
func (p *Plan) refuseStops(refused diff.Outcomes) {
	lines := p.bySetting(refused, func(d diff.Difference) string {
		switch {
		case !p.StopNotAskedFor(d):
			return ""
		case d.Action == fleet.Retype:
			return "to stop one at a time, write resize_in_place = true; to replace them, resize_in_place = false"
		}
		return "to stop one at a time, write user_data_replace_on_change = false; to replace them, user_data_replace_on_change = true"
	})
	if len(lines) > 0 {
		p.fail(" has to stop members for an edit, but max_unavailable is 0", lines.String(), nothingChanged,
			"A stop keeps the machines, and a higher max_unavailable allows it too. A replacement keeps all in service, but terminates members, with their disks.")
	}
}

// RefuseProtected fails a plan that would "stop" or "terminate" members against their protection.
func (s *Situation) RefuseProtected(verb string, members []*fleet.Member, advice string) {
	protected := fleet.Map(members, (*fleet.Member).Label)
	if len(protected) > 0 {
		s.fail(" would "+verb+" "+plural(len(protected), "protected member"),
			when(verb == "terminate", "disable_api_termination or ")+"disable_api_stop is on, or is to be, for "+fleet.List(protected, fleet.KeysShown)+".", nothingChanged, advice)
	}
}

// NamedAndDeleted refuses a plan in which one batch names a volume or an interface that another deletes.
func (s *Situation) NamedAndDeleted(losses []reconcile.Loss) {
	if len(losses) == 0 {
		return
	}
	lines := fleet.Map(atMost(linesShown, losses), func(l reconcile.Loss) string {
		return fmt.Sprintf("- %s is named by the batch %q, and would be deleted with a member of %q", l.ID, l.NamedBy, l.DeletedBy)
	})
	s.fail(": this plan would delete what a member names", strings.Join(lines, "\n"), nothingChanged,
		"First make it outlive its member, in an apply of its own: set delete_on_termination = false, or name it for the member that has it.")
}
