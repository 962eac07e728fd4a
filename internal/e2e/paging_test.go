package e2e

import (
	"strings"
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestEveryListingIsPaged(t *testing.T) {
	virtually(t, sim.Options{EmptyPages: true, PageSize: 5}, func(t *testing.T, w *workspace) {
		w.putNamed(12)
		members := membersWith(12, withInterface, withVolume)
		w.apply(members, `iam_instance_profile = "old"`, rootOf(20))
		w.apply(members, `iam_instance_profile = "new"`, rootOf(30))
		equal(t, "volumes", w.holders(12, volumeID), w.ids())
		equal(t, "profiles replaced", len(w.Log().Of("ReplaceIamInstanceProfileAssociation")), 12)
		w.finish(12)
		for _, call := range w.Log() {
			if strings.HasPrefix(call.Action, "Describe") && call.Params.Has("Filter.1.Name") {
				equal(t, call.Action+" is paged", call.Params.Has("MaxResults"), true)
			}
		}
	})
}
