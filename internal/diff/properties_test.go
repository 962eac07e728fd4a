package diff

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

func check(t *testing.T, property func(*rapid.T)) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		_ = seed.Value.Set("1") // a number
	}
	rapid.Check(t, property)
}

func drawBatch(t *rapid.T) *fleet.Batch {
	return batchOf(rapid.IntRange(0, 12).Draw(t, "size"), func(b *fleet.Batch) {
		surge := rapid.IntRange(0, 3).Draw(t, "surge")
		b.Roll = fleet.Roll{Surge: surge, Unavailable: rapid.IntRange(max(1-surge, 0), 3).Draw(t, "unavailable")}
		b.Tags = fleet.Tags{"env": rapid.SampledFrom([]string{"test", "prod"}).Draw(t, "env")}
	})
}

// drawRecord gives each of some keys a member that is up to date, outdated, stopped or missing, and adds spares.
func drawRecord(t *rapid.T, spares int) *fleet.Record {
	r := recordOf()
	draw := func(id string, role fleet.Role, key string) {
		if spec := rapid.SampledFrom([]string{"new", "old", "old", ""}).Draw(t, "spec"); spec != "" {
			state := rapid.SampledFrom([]fleet.State{fleet.Running, fleet.Running, fleet.Running, fleet.Stopped}).Draw(t, "state")
			r.Members = append(r.Members, member(id, role, key, spec, inState(state), withTags(fleet.Tags{"env": "prod"})))
		}
	}
	for n := range rapid.IntRange(0, 12).Draw(t, "former size") {
		draw(fmt.Sprint("i-old-", n), fleet.Current, strconv.Itoa(n))
	}
	for n := range rapid.IntRange(0, spares).Draw(t, "spares") {
		draw(fmt.Sprint("i-spare-", n), fleet.Spare, rapid.SampledFrom([]string{"", "0", "1", "20"}).Draw(t, "key"))
	}
	return r
}

func TestComputeEditsNothing(t *testing.T) {
	check(t, func(t *rapid.T) {
		b, r := drawBatch(t), drawRecord(t, 4)
		r.KeysGuessed, r.Unfinished = rapid.Bool().Draw(t, "imported"), rapid.Bool().Draw(t, "unfinished")
		snapshot := func() (text string) {
			for _, m := range r.Members {
				text += fmt.Sprintf("%+v\n", *m)
			}
			for _, slot := range b.Slots {
				text += fmt.Sprintf("%+v\n", *slot)
			}
			return text + fmt.Sprintf("%+v %+v", *r, *b)
		}
		before := snapshot()
		Next(b, r, Everything(), Round{Roll: true})
		if diff := cmp.Diff(before, snapshot()); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestComputeTerminatesOnlyWithAReason(t *testing.T) {
	check(t, func(t *rapid.T) {
		b, r := drawBatch(t), drawRecord(t, 4)
		c := Plan(b, r)
		for _, end := range c.Where((*Outcome).Terminates) {
			m := end.Member
			holds := map[Reason]bool{
				SpecChanged: m.SpecHash != "new",
				KeyRemoved:  m.Role() == fleet.Current && b.Slot(m.Key()) == nil,
				Surplus:     m.Role() == fleet.Spare && c.Count(Launched) == 0,
			}
			if !holds[end.Reason] {
				t.Fatalf("%+v is terminated for the reason %d", m, end.Reason)
			}
		}
	})
}

// toyCloud is one in which every call works, and instances take any time to boot and to go.
type toyCloud struct {
	batch    *fleet.Batch
	record   *fleet.Record
	launched int
}

// step carries out the changes, and reports whether there were any.
func (cloud *toyCloud) step(t *rapid.T, c *Changes) bool {
	c.AssignIn(cloud.record)
	for _, slot := range c.Launch {
		cloud.launched++
		cloud.record.Members = append(cloud.record.Members, member(fmt.Sprint("i-new-", cloud.launched), fleet.Spare, slot.Key, slot.SpecHash,
			inState(fleet.Pending), func(m *fleet.Member) { m.Origin, m.Fresh = fleet.Launched, true }))
	}
	for _, e := range c.Edits {
		e.Note(time.Time{})
	}
	awaited := slices.Concat(c.Await, c.Unready)
	if len(awaited) > 0 {
		switch m := rapid.SampledFrom(awaited).Draw(t, "next to change"); m.State {
		case fleet.Pending:
			m.State = fleet.Running
		case fleet.ShuttingDown:
			cloud.record.Members = slices.DeleteFunc(cloud.record.Members, func(other *fleet.Member) bool { return other == m })
		}
	}
	return len(c.Launch)+len(c.Edits)+len(awaited) > 0
}

// countAvailable counts stopped members too: their owner stopped them, not the roll.
func countAvailable(members []*fleet.Member) int {
	return len(slices.DeleteFunc(slices.Clone(members), func(m *fleet.Member) bool { return m.State != fleet.Running && !m.Off() }))
}

func TestApplyingTheChangesLeavesNoneAndKeepsTheRollsBounds(t *testing.T) {
	check(t, func(t *rapid.T) {
		b, record := drawBatch(t), drawRecord(t, rapid.SampledFrom([]int{0, 4}).Draw(t, "most spares"))
		size, before := len(b.Slots), slices.Clone(record.Members)
		most := max(len(before), size+b.Roll.Surge)
		least := min(size-b.Roll.Unavailable, countAvailable(slices.DeleteFunc(slices.Clone(before), func(m *fleet.Member) bool {
			return m.Role() == fleet.Spare || b.Slot(m.Key()) == nil
		})))

		shown := Plan(b, record)
		permit, toLaunch := shown.Permit(), len(shown.Where((*Outcome).Launches))
		ends := shown.Where((*Outcome).Terminates)
		cloud := &toyCloud{batch: b, record: record}
		for round := 0; cloud.step(t, Next(b, record, permit, Round{Roll: true})); round++ {
			if live := len(record.Live()); live > most || countAvailable(record.Members) < least || round > 1000 {
				t.Fatalf("round %d: %d live and %d available, want at most %d and at least %d", round, live, countAvailable(record.Members), most, least)
			}
		}

		for _, m := range before {
			if m.Live() == slices.ContainsFunc(ends, func(end *Outcome) bool { return end.Member == m }) {
				t.Fatalf("%s is %s, but the plan showed the end of %v", m.ID, m.State, permit.Instances)
			}
		}
		if cloud.launched != toLaunch || len(record.Members) != size || len(record.Holders()) != size {
			t.Fatalf("launched %d of %d shown; %d instances hold %d of %d keys", cloud.launched, toLaunch, len(record.Members), len(record.Holders()), size)
		}
		for _, m := range record.Members {
			m.Origin, m.Fresh = fleet.Known, false
		}
		if next := Plan(b, record); !next.Empty() {
			t.Fatalf("the next plan is not empty: %s", summary(next))
		}
	})
}
