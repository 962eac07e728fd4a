package explain

import (
	"errors"
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
)

func TestAMemberWhoseKeyIsGoneIsNotCountedAsWanted(t *testing.T) {
	s := sceneWith(keyRenamed)
	s.plan().UpdateFailed(reconcile.ErrNamed, reconcile.Report{})
	s.check(t, refusal(" was not fully updated: 0 of 1 members exist", "State lists 1 live member."))
}

func TestATimeoutWhileWaitingForAHolderSaysToFreeWhatItHas(t *testing.T) {
	s := sceneWith(noMember)
	s.plan().CreateFailed(errors.Join(reconcile.ErrTimeout, reconcile.ErrNamed))
	s.check(t, refusal(" was not created", "free what it has"))
}
