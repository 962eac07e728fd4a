package reconcile

import (
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// tagsFirst leaves out the edits that EC2 would refuse until the same member's tags have been changed.
// A later diff asks for them again.
func tagsFirst(edits []fleet.Edit) []fleet.Edit {
	tagging := map[*fleet.Member]fleet.Edit{}
	for _, e := range edits {
		if retagsInstance(e) && !e.Member.Refused(e.Action) {
			tagging[e.Member] = e
		}
	}
	return slices.DeleteFunc(slices.Clone(edits), func(e fleet.Edit) bool {
		first, isTagged := tagging[e.Member]
		return isTagged && !retagsInstance(e) && waitsFor(e, first)
	})
}

func retagsInstance(e fleet.Edit) bool {
	return e.Resource == e.Member.ID && (e.Action == fleet.Tag || e.Action == fleet.Untag)
}

func waitsFor(e, tagging fleet.Edit) bool {
	// A policy may allow a change only of an instance that has this tag.
	if e.Member.Tags[fleet.TagBatch] == "" {
		return true
	}
	// EC2 refuses to serve tags as instance metadata while a key is unfit for that, and the untagging may remove that key.
	servesTags := e.Action == fleet.SetMetadata && e.Spec.Metadata.ServesTags()
	return servesTags && tagging.Action == fleet.Untag
}
