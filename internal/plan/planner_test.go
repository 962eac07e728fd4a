package plan

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

func drawBatch(t *rapid.T) *Batch {
	surge := rapid.IntRange(0, 3).Draw(t, "surge")
	b := &Batch{
		Name: "web", ID: "1-x", ReplaceOutdated: true,
		Tags: Tags{"env": rapid.SampledFrom([]string{"test", "prod"}).Draw(t, "env")},
		Roll: Roll{Surge: surge, Unavailable: rapid.IntRange(max(1-surge, 0), 3).Draw(t, "unavailable")},
	}
	for n := range rapid.IntRange(0, 12).Draw(t, "size") {
		b.Slots = append(b.Slots, &Slot{Key: strconv.Itoa(n), Types: []string{"m5.large"}, SpecHash: "new"})
	}
	return b
}

// drawRecord gives each of some keys a member that is up to date, outdated, stopped or missing.
func drawRecord(t *rapid.T) *Record {
	r := &Record{}
	for n := range rapid.IntRange(0, 12).Draw(t, "former size") {
		spec := rapid.SampledFrom([]string{"new", "old", "old", ""}).Draw(t, "spec")
		if spec == "" {
			continue
		}
		r.Instances = append(r.Instances, &Instance{
			ID: fmt.Sprint("i-old-", n), Key: strconv.Itoa(n), Role: Member, Spec: spec, Type: "m5.large", Token: TokenPrefix,
			State: rapid.SampledFrom([]State{Running, Running, Running, "stopped"}).Draw(t, "state"),
			Tags:  Tags{"env": "prod", TagBatch: "web", TagID: "1-x", TagSpec: spec},
		})
	}
	return r
}

// carryOut is a cloud in which every call works, and instances take any time to boot and to go.
func carryOut(t *rapid.T, p *Planner, steps Steps, launched *int) {
	for _, slot := range steps.Launch {
		*launched++
		p.record.Instances = append(p.record.Instances, &Instance{
			ID: fmt.Sprint("i-new-", *launched), Key: slot.Key, Spec: slot.SpecHash, Type: slot.Types[0], Token: TokenPrefix,
			State: Pending, Fresh: true, Tags: p.LaunchTags([]*Slot{slot}),
		})
	}
	for _, edit := range steps.Tag {
		edit.NoteSet()
	}
	for _, i := range steps.Terminate {
		i.NoteTerminated()
	}
	if len(steps.Await) == 0 {
		return
	}
	switch i := rapid.SampledFrom(steps.Await).Draw(t, "next to change"); i.State {
	case Pending:
		i.State = Running
	case ShuttingDown:
		p.record.Instances = slices.DeleteFunc(p.record.Instances, func(other *Instance) bool { return other == i })
	}
}

// available counts stopped members too: their owner stopped them, not the roll.
func available(r *Record) (n int) {
	for _, i := range r.Instances {
		if i.State == Running || i.stopped() {
			n++
		}
	}
	return n
}

func TestPlannerDoesWhatItShowedWithinTheRollsBounds(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		_ = seed.Value.Set("1") // a number
	}
	rapid.Check(t, func(t *rapid.T) {
		b, record := drawBatch(t), drawRecord(t)
		size, before := len(b.Slots), slices.Clone(record.Instances)
		most := max(len(before), size+b.Roll.Surge)
		least := min(available(&Record{Instances: slices.DeleteFunc(slices.Clone(before), func(i *Instance) bool {
			return CompareKeys(i.Key, strconv.Itoa(size)) >= 0
		})}), size-b.Roll.Unavailable)

		p, launched := NewPlanner(b, record), 0
		shown := p.Commit()
		for round := 0; ; round++ {
			steps := p.Next(nil)
			if len(steps.Launch)+len(steps.Tag)+len(steps.Terminate)+len(steps.Await) == 0 {
				break
			}
			carryOut(t, p, steps, &launched)
			if live := len(record.Live()); live > most || available(record) < least || round > 1000 {
				t.Fatalf("round %d: %d live and %d available, want at most %d and at least %d", round, live, available(record), most, least)
			}
		}

		for _, i := range before {
			if i.Live() == shown.Doomed[i.ID] {
				t.Fatalf("%s is %s, but the plan doomed %v", i.ID, i.State, shown.Doomed)
			}
		}
		if launched != shown.Work.Launches || len(record.Instances) != size || len(record.Holders()) != size {
			t.Fatalf("launched %d of %d shown; %d instances hold %d of %d slots", launched, shown.Work.Launches, len(record.Instances), len(record.Holders()), size)
		}
		for _, i := range record.Instances {
			i.Fresh = false
		}
		if next := NewPlanner(b, record).Commit(); next.Any {
			t.Fatalf("the next plan is not empty: %+v", next)
		}
	})
}
