package e2e

import (
	"strings"
	"testing"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestEveryListingIsPaged(t *testing.T) {
	Virtually(t, sim.Options{EmptyPages: true, PageSize: 5}, func(t *testing.T, w *Workspace) {
		w.PutNamed(12)
		members := MembersWith(12, WithInterface, WithVolume)
		w.MustApply(members, `iam_instance_profile = "old"`, rootOf(20))
		w.MustApply(members, `iam_instance_profile = "new"`, rootOf(30))
		Equal(t, "volumes", w.Holders(12, VolumeID), w.IDs())
		Equal(t, "profiles replaced", len(w.Log().Of("ReplaceIamInstanceProfileAssociation")), 12)
		w.Finish(12)
		for _, call := range w.Log() {
			if strings.HasPrefix(call.Action, "Describe") && call.Params.Has("Filter.1.Name") {
				Equal(t, call.Action+" is paged", call.Params.Has("MaxResults"), true)
			}
		}
	})
}
