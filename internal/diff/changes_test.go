package diff

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

const (
	batchID = "000000000002-aaaaaaaaaaaaaaaa"
	olderID = "000000000001-aaaaaaaaaaaaaaaa"
)

func batchOf(n int, edits ...func(*fleet.Batch)) *fleet.Batch {
	b := &fleet.Batch{Name: "web", ID: batchID, ReplaceOutdated: true, OwnsTags: true, Roll: fleet.Roll{Surge: 1}, UpdateInPlace: true}
	b.Spec.AMI = "new"
	for key := range n {
		b.Slots = append(b.Slots, &fleet.Slot{Key: strconv.Itoa(key), Types: []string{"m5.large"}, Spec: &b.Spec, SpecHash: "new"})
	}
	for _, edit := range edits {
		edit(b)
	}
	b.SetSlots(b.Slots)
	return b
}

func member(id string, role fleet.Role, key, spec string, edits ...func(*fleet.Member)) *fleet.Member {
	m := fleet.NewMember(&fleet.Instance{
		ID: id, State: fleet.Running, Type: "m5.large", Subnet: "subnet-a", Token: fleet.TokenPrefix, Observed: fleet.Spec{AMI: spec},
		Tags: fleet.Tags{fleet.TagBatch: "web", fleet.TagID: batchID, fleet.TagSpec: spec},
	})
	m.Assign(role, key)
	for _, edit := range edits {
		edit(m)
	}
	return m
}

// recordOf knows the two spec hashes of these tests, each of which is named after its image.
func recordOf(members ...*fleet.Member) *fleet.Record {
	r := &fleet.Record{Members: members}
	for _, image := range []string{"old", "new"} {
		r.NoteSpec(image, fleet.RecordedSpec{Settings: fleet.Settings{"ami": image}, Configured: true})
	}
	return r
}

func current(key, spec string, edits ...func(*fleet.Member)) *fleet.Member {
	return member("i-"+key, fleet.Current, key, spec, edits...)
}

func inState(state fleet.State) func(*fleet.Member) { return func(m *fleet.Member) { m.State = state } }

func withTags(tags fleet.Tags) func(*fleet.Member) {
	return func(m *fleet.Member) { m.Tags = m.Tags.With(tags) }
}

// summary lists the changes in words.
func summary(c *Changes) string {
	var words []string
	add := func(format string, args ...any) { words = append(words, fmt.Sprintf(format, args...)) }
	reasons := []string{SpecChanged: "spec", TypeDropped: "type", SubnetDropped: "subnet", TriggerChanged: "trigger",
		Displaced: "displaced", Unknown: "unknown", KeyRemoved: "removed", Surplus: "surplus"}
	for _, o := range c.Outcomes {
		if o.Adopting {
			add("adopt %s", o.Key)
		}
		switch {
		case o.Recovered:
			add("%s gets %s", o.Key, o.Member.ID)
		case o.Fate == Launched:
			add("launch %s", o.Key)
		case o.Terminates():
			add("end %s (%s)", o.Member.ID, reasons[o.Reason])
		case o.Fate == Idle:
			add("idle %s", o.Member.ID)
		}
	}
	for _, e := range c.Edits {
		if verb := map[*fleet.Action]string{fleet.Untag: "untag", fleet.Tag: "tag"}[e.Action]; verb != "" {
			add("%s %s %v", verb, e.Resource, e.Tags.Keys())
		}
	}
	return strings.Join(words, ", ")
}

func TestCompute(t *testing.T) {
	type members = []*fleet.Member
	first := func(edit func(*fleet.Slot)) func(*fleet.Batch) { return func(b *fleet.Batch) { edit(b.Slots[0]) } }
	orphan := withTags(fleet.Tags{fleet.TagID: olderID, fleet.TagPending: "true"})
	for name, c := range map[string]struct {
		batch   *fleet.Batch
		members members
		want    string
	}{
		"in step":            {batchOf(1), members{current("0", "new")}, ""},
		"grown":              {batchOf(2), members{current("0", "new")}, "launch 1"},
		"shrunk":             {batchOf(1), members{current("0", "new"), current("1", "new")}, "end i-1 (removed)"},
		"a member has died":  {batchOf(1), members{current("0", "new", inState(fleet.ShuttingDown))}, "launch 0"},
		"a stopped member":   {batchOf(1), members{current("0", "new", inState(fleet.Stopped))}, ""},
		"a new spec":         {batchOf(1), members{current("0", "old")}, "end i-0 (spec)"},
		"for new ones only":  {batchOf(1, func(b *fleet.Batch) { b.ReplaceOutdated = false }), members{current("0", "old")}, ""},
		"spot, a new type":   {batchOf(1, first(func(s *fleet.Slot) { s.Types = []string{"c5.large"} })), members{current("0", "new", func(m *fleet.Member) { m.Spot = true })}, "end i-0 (type)"},
		"a new subnet":       {batchOf(1, first(func(s *fleet.Slot) { s.Subnets = []string{"subnet-b"} })), members{current("0", "new")}, "end i-0 (subnet)"},
		"a new trigger":      {batchOf(1, first(func(s *fleet.Slot) { s.Trigger = "x" })), members{current("0", "new")}, "end i-0 (trigger)"},
		"an unknown spec":    {batchOf(1, first(func(s *fleet.Slot) { s.Unknown = fleet.UnknownSettings{"ami": true} })), members{current("0", "new")}, "end i-0 (unknown)"},
		"an adoption":        {batchOf(1, first(func(s *fleet.Slot) { s.Adopt = "i-x" })), members{current("0", "new")}, "adopt 0, end i-0 (displaced)"},
		"a spare fills":      {batchOf(1), members{member("i-s", fleet.Spare, "", "new")}, "0 gets i-s"},
		"a spare too many":   {batchOf(1), members{current("0", "new"), member("i-s", fleet.Spare, "", "new")}, "end i-s (surplus)"},
		"a ready successor":  {batchOf(1), members{current("0", "old"), member("i-s", fleet.Spare, "0", "new")}, "end i-0 (spec)"},
		"a stranger's tag":   {batchOf(1), members{current("0", "new", withTags(fleet.Tags{"x": "", "aws:y": ""}))}, "untag i-0 [x]"},
		"an orphan's claim":  {batchOf(1), members{member("i-s", fleet.Spare, "", "new", orphan)}, "0 gets i-s, tag i-s [throttlesafe:id]"},
		"claimed before end": {batchOf(0), members{member("i-s", fleet.Spare, "", "new", orphan)}, "end i-s (surplus), tag i-s [throttlesafe:id]"},
		"spares by their tags": {
			batchOf(2, func(b *fleet.Batch) {
				b.Slots[0].Tags, b.Slots[1].Tags = fleet.Tags{"role": "a"}, fleet.Tags{"role": "b"}
			}),
			members{
				member("i-b", fleet.Spare, "", "new", withTags(fleet.Tags{"role": "b"})),
				member("i-a", fleet.Spare, "", "new", withTags(fleet.Tags{"role": "a"})),
			},
			"0 gets i-a, 1 gets i-b, tag i-a [throttlesafe:member], tag i-b [throttlesafe:member]",
		},
	} {
		if got := summary(Plan(c.batch, recordOf(c.members...))); got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestAnAbsentPermitAllowsNothing(t *testing.T) {
	record := recordOf(current("0", "old"), current("5", "new"), member("i-s", fleet.Spare, "", "new"))
	if got, want := summary(Next(batchOf(2), record, Permit{}, Round{})), "idle i-5, idle i-s"; got != want {
		t.Errorf("%q, want %q", got, want)
	}
}

func BenchmarkComputeWithEveryMemberASpare(b *testing.B) {
	for _, n := range []int{1000, 10000} {
		batch, record := batchOf(n), recordOf()
		for k := range n {
			batch.Slots[k].Subnets = []string{fmt.Sprint("subnet-", k*3/n)}
			record.Members = append(record.Members, member(fmt.Sprint("i-", k), fleet.Spare, "", "new", func(m *fleet.Member) { m.Subnet = fmt.Sprint("subnet-", k%3) }))
		}
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			for b.Loop() {
				Plan(batch, record)
			}
		})
	}
}
