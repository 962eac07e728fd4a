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
			p.Answered(noon, wanted[0], pool, len(chosen), len(chosen), err)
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
		p.Answered(noon.Add(after), wanted[0], pool, 1, 0, fleet.ErrQuota)
		if next, _ := p.Place(noon.Add(after+quotaRetry), wanted, nil); (next.Type == "second") != short {
			t.Errorf("after %s the next launch is of %s", after, next)
		}
	}
}

func TestAnObstacleHoldsUpOnlyTheSlotsThatShareIt(t *testing.T) {
	unknown := errors.New("nobody knows this code")
	for _, obstacle := range []error{fleet.ErrQuota, fleet.ErrUnsupported, unknown} {
		p, wanted := NewPlacer(), slots(2)
		wanted[0].Types = []string{"third"}
		pool, _ := p.Place(noon, wanted, nil)
		p.Answered(noon, wanted[0], pool, 1, 0, obstacle)
		shortage, refusal := p.Obstacles(wanted)
		if _, next := p.Place(noon, wanted, nil); !slices.Equal(next, wanted[1:]) || !errors.Is(errors.Join(shortage, refusal), obstacle) {
			t.Errorf("%v: the next launch is for %v, with the shortage %v and the refusal %v", obstacle, next, shortage, refusal)
		}
	}
}

func TestLaunchesThatDieForLackOfCapacityMoveOn(t *testing.T) {
	p, wanted, now := NewPlacer(), slots(1), noon
	var tried []string
	for ; !p.GivenUp(wanted[0]) && len(tried) < 20; now = now.Add(10 * time.Second) {
		if pool, chosen := p.Place(now, wanted, nil); len(chosen) > 0 {
			tried = append(tried, pool.Type)
			p.Answered(now, wanted[0], pool, 1, 1, nil)
			p.Died(now, wanted[0], &fleet.Instance{Subnet: "chosen by EC2", Type: pool.Type, StateReason: "Server.InsufficientInstanceCapacity"})
		}
	}
	if want := slices.Repeat([]string{"first", "second"}, maxStrikes); !slices.Equal(tried, want) {
		t.Errorf("tried %v, want %v", tried, want)
	}
}
