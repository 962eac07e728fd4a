package diff

import (
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// The count is checked against a search of every way to deal the members out.
func TestAnImportKeepsAsManyMembersAsCanBeKept(t *testing.T) {
	check(t, func(t *rapid.T) {
		subnets, types := []string{"a", "b", "c"}, []string{"m5.large", "c5.large"}
		some := func(of []string) []string {
			return rapid.SliceOfNDistinct(rapid.SampledFrom(of), 1, -1, rapid.ID).Draw(t, "some")
		}
		role := func() fleet.Tags { return fleet.Tags{"role": rapid.SampledFrom([]string{"x", "y"}).Draw(t, "role")} }
		b := batchOf(rapid.IntRange(1, 6).Draw(t, "size"), func(b *fleet.Batch) {
			for _, slot := range b.Slots {
				slot.Subnets, slot.Types, slot.Tags = some(subnets), some(types), role()
			}
		})
		r := &fleet.Record{KeysGuessed: true}
		for n := range rapid.IntRange(1, 6).Draw(t, "members") {
			r.Members = append(r.Members, current(strconv.Itoa(n), "new", withTags(role()), func(m *fleet.Member) { m.Subnet, m.Type = some(subnets)[0], some(types)[0] }))
		}
		var most func(slots []*fleet.Slot, members []*fleet.Member, anyType bool) int
		most = func(slots []*fleet.Slot, members []*fleet.Member, anyType bool) int {
			if len(slots) == 0 {
				return 0
			}
			best := most(slots[1:], members, anyType)
			for n, m := range members {
				if slots[0].AllowsSubnet(m.Subnet) && (anyType || slots[0].AllowsType(m.Type)) {
					best = max(best, 1+most(slots[1:], slices.Delete(slices.Clone(members), n, n+1), anyType))
				}
			}
			return best
		}
		c := Plan(b, r)
		if want := most(b.Slots, r.Members, true); c.Count(Kept, Restarted) != want {
			t.Fatalf("%s; want %d kept", summary(c), want)
		}
		if c.Count(Kept, Restarted) == most(b.Slots, r.Members, false) && c.Count(Restarted) > 0 {
			t.Fatalf("%d are restarted, though as many can be kept without that", c.Count(Restarted))
		}
	})
}
