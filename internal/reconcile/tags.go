package reconcile

import (
	"context"
	"slices"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

const resourcesPerTagCall = 1000

// retag removes tags before it sets any, which keeps a resource within the tag limit.
func (w *writer) retag(r *diff.Repairs) step {
	return step{name: "retag", on: r.Retagged(), do: func(ctx context.Context) (bool, error) {
		removed, err := editTags(ctx, r.Untag, func(ids []string, tags fleet.Tags) error { return w.cloud.Untag(ctx, ids, tags.Keys()) }, fleet.Tags.Without)
		if err != nil {
			return removed, err
		}
		added, err := editTags(ctx, r.Tag, func(ids []string, tags fleet.Tags) error { return w.cloud.Tag(ctx, ids, tags) },
			func(have, tags fleet.Tags) fleet.Tags { return have.With(tags) })
		return removed || added, err
	}}
}

// editTags writes the edits, and gives the record the result of each that worked.
func editTags(ctx context.Context, edits []*diff.TagEdit, write func([]string, fleet.Tags) error, result func(have, edit fleet.Tags) fleet.Tags) (bool, error) {
	var calls []diff.TagEdit
	for _, edit := range edits {
		for resources := range slices.Chunk(edit.Resources, resourcesPerTagCall) {
			calls = append(calls, diff.TagEdit{Tags: edit.Tags, Resources: resources})
		}
	}
	return each(ctx, calls, func(call diff.TagEdit) error {
		ids := make([]string, len(call.Resources))
		for n, resource := range call.Resources {
			ids[n] = resource.ID()
		}
		return write(ids, call.Tags)
	}, func(call diff.TagEdit) {
		for _, resource := range call.Resources {
			if m, v := resource.Member, resource.Volume; v != nil {
				v.Tags = result(v.Tags, call.Tags)
			} else {
				m.NoteTags(result(m.Tags, call.Tags), time.Now())
				m.Power.Marked = m.Power.Marked || call.Tags[fleet.TagResizing] != ""
			}
		}
	})
}
