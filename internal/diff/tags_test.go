package diff

import (
	"slices"
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

func TestOurOwnTagsAreNotAmongThoseThatAnAdoptionTakesFromTheUser(t *testing.T) {
	m := &fleet.Member{Instance: fleet.Instance{Tags: fleet.Tags{"team": "a", fleet.TagPending: "true"}}}
	lost := Plan(&fleet.Batch{OwnsTags: true}, &fleet.Record{}).TagsLostInAdoption(&fleet.Slot{}, m)
	if !slices.Equal(lost, []string{"team"}) {
		t.Errorf("lost %v, want only team", lost)
	}
}
