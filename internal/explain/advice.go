package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
)

// advice says what to do about an error. command is the verb in "then apply again".
func (s *Situation) advice(err error, command string) string {
	is := func(kind error) bool { return errors.Is(err, kind) }
	elsewhere, isElsewhere := errors.AsType[*reconcile.ElsewhereError](err)
	refusal, refused := errors.AsType[*reconcile.RefusedError](err)
	noRoom := is(fleet.ErrNoCapacity) || is(fleet.ErrQuota)
	switch {
	case isElsewhere:
		return fmt.Sprintf("Use the region %s and credentials for the account %s. To move the batch, destroy it there first, or give it a new block.",
			elsewhere.Batch.Region, cmp.Or(elsewhere.Batch.Account, "that it was created in"))
	case is(reconcile.ErrPutBack):
		return "Choose another instance_type, or correct the cause, then apply again. resize_in_place = false replaces the members instead, with their disks."
	case refused && refusal.Action == fleet.Start && noRoom:
		return "Apply again later, or with another instance_type."
	case refused && refusal.Action == fleet.TryRestart:
		return "Those members were not stopped. Grant the action named above, then apply again. If it is granted only for some instance types, " +
			"that has to cover the new type and, for this apply, the present one."
	case refused && refusal.Action == fleet.Detach:
		return "Unmount the volume in the guest, then apply again. The provider never forces a detach, which could lose data."
	case is(reconcile.ErrTimeout) && is(reconcile.ErrNamed):
		return "If a holder named above has not let go, free what it has or give the member another. " + generalAdvice(reconcile.ErrTimeout)
	case is(fleet.ErrProtected), is(fleet.ErrStopProtected):
		return s.protectionAdvice(is(fleet.ErrProtected))
	case is(reconcile.ErrNoRoom) && !noRoom:
		return "Mend those members, or raise rolling_update.max_unavailable, then apply again." + startStopped
	case is(fleet.ErrQuota):
		return "Raise that quota in Service Quotas or free some of it, then apply again." + s.fewerInstancesAdvice()
	case is(fleet.ErrNoCapacity):
		return "Add subnet_ids in other zones or fallback_instance_types, or apply again later." + s.fewerInstancesAdvice()
	case is(fleet.ErrTargetsFull) && s.surges():
		return "Raise the target group's quota, or roll with a lower max_surge, then apply again."
	}
	return cmp.Or(generalAdvice(err), "Correct the cause, then "+command+" again.")
}

// surges reports whether a roll is under way that launches new members before it terminates old ones.
func (s *Situation) surges() bool {
	return s.Batch.Roll.Surge > 0 && diff.Plan(s.Batch, s.Record).Count(diff.Replaced) > 0
}

// fewerInstancesAdvice says how to get by with the capacity or quota that there is.
func (s *Situation) fewerInstancesAdvice() string {
	members := len(s.Record.Holders())
	wanted := len(s.Batch.Slots)
	switch {
	case members == wanted && s.surges():
		return " rolling_update with max_surge = 0 rolls without extra instances."
	case members < wanted && len(diff.Plan(s.Batch, s.Record).Where((*diff.Outcome).AwaitsTurn)) > 0:
		return " A higher rolling_update.max_unavailable lets the roll go on without the missing members."
	case members == 0 || members >= s.Batch.Min:
		return ""
	case s.Batch.Min < wanted:
		return fmt.Sprintf(" min_instance_count is %d, which is more than there is room for.", s.Batch.Min)
	}
	return " min_instance_count accepts a smaller batch."
}

func (s *Situation) protectionAdvice(fromTermination bool) string {
	option := "--no-disable-api-stop"
	if fromTermination {
		option = "--no-disable-api-termination"
	}
	text := fmt.Sprintf("Lift the protection of each, then run the command again:\n\n  aws ec2 modify-instance-attribute --region %s %s --instance-id ID", s.Region, option)
	switch {
	case s.Batch.ForceDestroy:
		return text
	case s.Record.Unfinished:
		// Terraform never updates a tainted resource, so a new force_destroy would not reach its state.
		return paragraphs(text, "Or run terraform untaint, and apply force_destroy = true. That is saved even if the apply falls short.")
	}
	return paragraphs(text, "Or apply force_destroy = true first. A tainted batch has to be untainted for that.")
}

const startStopped = " Start or terminate any that is stopped, unless the next apply replaces it."

// generalAdvice is the advice that depends only on the kind of error, or "". The first kind that matches wins.
func generalAdvice(err error) string {
	for _, known := range []struct {
		kind error
		text string
	}{
		{fleet.ErrCredentials, "Log in, or set or renew the credentials (provider block, AWS_* variables or profile), then run the command again."},
		{reconcile.ErrTimeout, "Run the command again to go on from here, with a longer limit in the timeouts block if need be."},
		{context.Canceled, "Run the command again to go on from here."},
		{fleet.ErrDenied, "Grant the action named above, then run the command again. The provider's IAM guide lists all that it needs."},
		{fleet.ErrThrottled, "Raise or remove retry.max_attempts in the provider block, then run the command again."},
		{reconcile.ErrNoRestart, "Choose an instance_type that this region offers and that suits the members' image. For another architecture, change ami too, which replaces them."},
		{fleet.ErrImage, "Correct ami, or have the image shared with this account, then apply again."},
		{fleet.ErrUnsupported, "Choose an instance_type that this region offers and that suits the image's architecture, then apply again."},
		{fleet.ErrTargetsFull, "Raise the target group's quota, then apply again."},
		{fleet.ErrNoTargetGroup, "Correct target_group_arns, then apply again."},
		{reconcile.ErrGuard, "The plan's warning says which members those are, and why. If that is meant, raise max_terminations for this apply."},
		{reconcile.ErrUnhealthy, "The roll has stopped. Of those members, any that was an extra instance has been terminated. " +
			"Fix or revert the change, or raise rolling_update.health_timeout, then apply again." + startStopped},
		{reconcile.ErrUnready, "Fix those members or the configuration, or raise rolling_update.health_timeout, then apply again." + startStopped},
		{reconcile.ErrNamed, "Correct those members, or free what they name, then apply again."},
		{reconcile.ErrZone, "Add a subnet in that zone to subnet_ids, or correct availability_zone, then apply again."},
		{fleet.ErrInUse, "Free it, or give the member another, then apply again."},
		{fleet.ErrDeviceTaken, "Unmount and detach the volume that is at that device, or choose another device name, then apply again. " +
			"The provider detaches only what it knows from volume_attachments."},
		{reconcile.ErrNotShown, "Look in the console for what holds it up, then apply again."},
		{reconcile.ErrAdoption, "Correct or remove those entries, then apply again."},
		{reconcile.ErrNameClaimed, "Give each batch its own name, for example with count.index or each.key in it."},
		{reconcile.ErrRival, "Give each configuration and workspace its own name, then apply again."},
		{reconcile.ErrNameInUse, "Nothing is launched beside it. The warning about that batch gives the ways out."},
		{reconcile.ErrNotFound, "Check the name, the region and the account."},
		{reconcile.ErrAmbiguous, "Name the one that you want by its ID."},
	} {
		if errors.Is(err, known.kind) {
			return known.text
		}
	}
	return ""
}
