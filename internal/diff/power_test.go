package diff

import (
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

func TestNextCallOfAResizeOrParking(t *testing.T) {
	marked, oldType := withTags(fleet.Tags{fleet.TagResizing: "true"}), func(m *fleet.Member) { m.Type = "t3.nano" }
	started := func(m *fleet.Member) { m.Phase = fleet.StartSent }
	tried := func(m *fleet.Member) { m.Phase = fleet.Tried }
	type edits = []func(*fleet.Member)
	for name, c := range map[string]struct {
		state  fleet.State
		member edits
		want   string
	}{
		"its turn has come":         {"", edits{oldType}, "try"},
		"tried":                     {"", edits{oldType, tried}, "tag i-0 [throttlesafe:resizing]"},
		"only listed as marked":     {"", edits{oldType, marked, tried}, "tag i-0 [throttlesafe:resizing]"},
		"marked":                    {"", edits{oldType, marked, func(m *fleet.Member) { m.Phase = fleet.Marked }}, "stop"},
		"marked and stopped":        {"", edits{oldType, marked, inState(fleet.Stopped)}, "retype"},
		"retyped":                   {"", edits{marked, inState(fleet.Stopped)}, "start"},
		"listed as running":         {"", edits{marked}, "start"},
		"started":                   {"", edits{marked, started}, "untag i-0 [throttlesafe:resizing]"},
		"stopped by its owner":      {"", edits{oldType, inState(fleet.Stopped)}, "retype"},
		"and retyped":               {"", edits{inState(fleet.Stopped)}, ""},
		"to be parked":              {fleet.Stopped, nil, "stop"},
		"still booting":             {fleet.Stopped, edits{inState(fleet.Pending)}, ""},
		"in its first boot":         {fleet.Stopped, edits{fresh}, ""},
		"to be woken":               {fleet.Running, edits{inState(fleet.Stopped)}, "start"},
		"to be woken on a new type": {fleet.Running, edits{oldType, inState(fleet.Stopped)}, "retype"},
	} {
		b := batchOf(1, func(b *fleet.Batch) { b.State = c.state })
		record := &fleet.Record{Members: []*fleet.Member{current("0", "new", c.member...)}}
		changes := Next(b, record, Everything(), Round{Roll: true})
		got := summary(changes)
		for call, action := range map[string]*fleet.Action{"try": fleet.TryRestart, "stop": fleet.Stop, "retype": fleet.Retype, "start": fleet.Start} {
			if len(changes.Edited(action)) > 0 {
				got += call
			}
		}
		if unplanned := Next(b, record, Permit{}, Round{}); got != c.want || len(unplanned.Edited(fleet.Stop, fleet.Retype, fleet.Start)) > 0 {
			t.Errorf("%s: %q, want %q, and nothing without a permit", name, got, c.want)
		}
	}
}
