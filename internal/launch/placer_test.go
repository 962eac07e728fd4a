package launch

import (
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func slots(n int, subnets ...string) (all []*fleet.Slot) {
	for key := range n {
		all = append(all, &fleet.Slot{Key: strconv.Itoa(key), Subnets: subnets, Types: []string{"first", "second"}, Spec: &fleet.Spec{}})
	}
	return all
}

func TestCallSizesAfterEachKindOfAnswer(t *testing.T) {
	for name, c := range map[string]struct {
		first error
		want  []int
	}{
		"all is well":        {nil, []int{200, 200, 200, 200}},
		"a quota":            {fleet.ErrQuota, []int{200, 1, 2, 4}},
		"a full subnet":      {fleet.ErrSubnetFull, []int{200, 1, 2, 4}},
		"a call too large":   {fleet.ErrCallTooLarge, []int{200, 100, 100, 100}},
		"an unoffered type":  {fleet.ErrUnsupported, []int{200, 200, 200, 200}},
		"a lack of capacity": {fleet.ErrNoCapacity, []int{200, 200, 200, 200}},
	} {
		p, wanted, err := NewPlacer(), slots(1000), c.first
		var sizes []int
		for range c.want {
			pool, chosen := p.Place(noon, wanted, nil)
			sizes = append(sizes, len(chosen))
			if fatal := p.Answered(noon, wanted[0], pool, len(chosen), len(chosen), err); fatal != nil {
				t.Fatalf("%s: %v", name, fatal)
			}
			err = nil
		}
		if !slices.Equal(sizes, c.want) {
			t.Errorf("%s: calls of %v, want %v", name, sizes, c.want)
		}
	}
}

func TestOneCallAtATimeUntilOneHasWorked(t *testing.T) {
	p, wanted := NewPlacer(), slots(6, "a", "b")
	pool, chosen := p.Place(noon, wanted, map[string]int{"a": 1})
	if _, more := p.Place(noon, wanted, nil); pool.Subnet != "b" || len(chosen) != 3 || len(more) > 0 {
		t.Errorf("%d for %s, and then %d more; want 3 for the emptier subnet, and none", len(chosen), pool, len(more))
	}
}

func TestAQuotaIsAShortageOnlyOnceWhatWasFreedWouldShow(t *testing.T) {
	for after, short := range map[time.Duration]bool{time.Minute: false, quotaLag: true} {
		p, wanted := NewPlacer(), slots(1)
		p.Freed(noon)
		pool, _ := p.Place(noon, wanted, nil)
		_ = p.Answered(noon.Add(after), wanted[0], pool, 1, 0, fleet.ErrQuota)
		if errors.Is(p.Shortage(), fleet.ErrQuota) != short {
			t.Errorf("after %s the shortage is %v", after, p.Shortage())
		}
	}
}
