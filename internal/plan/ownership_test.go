package plan

import (
	"testing"
	"time"
)

func TestClaim(t *testing.T) {
	earlier, ours, later := NewID(time.UnixMilli(1), "x", nil), NewID(time.UnixMilli(2), "x", nil), NewID(time.UnixMilli(3), "x", nil)
	owner := Owner{Name: "web", ID: ours, Specs: map[string]bool{"v1-ours": true}}
	const token = TokenPrefix + "1"
	for name, c := range map[string]struct {
		token string
		tags  Tags
		want  Claim
	}{
		"launched by us":                {token, nil, Ours},
		"adopted by us":                 {"", Tags{TagAdopted: "i-1"}, Ours},
		"a copy of a launched member":   {"console", nil, Foreign},
		"a copy of an adopted member":   {"console", Tags{TagAdopted: "i-2"}, Foreign},
		"another name":                  {token, Tags{TagBatch: "db"}, Foreign},
		"a finished predecessor":        {token, Tags{TagID: earlier}, Foreign},
		"an unfinished predecessor":     {token, Tags{TagID: earlier, TagPending: "true"}, Ours},
		"the same, with another spec":   {token, Tags{TagID: earlier, TagPending: "true", TagSpec: "v1-other"}, Leftover},
		"a successor that is launching": {token, Tags{TagID: later, TagPending: "true"}, Foreign},
	} {
		i := &Instance{ID: "i-1", Token: c.token, Tags: Tags{TagBatch: "web", TagID: ours, TagSpec: "v1-ours"}.With(c.tags)}
		if got := owner.Claim(i); got != c.want {
			t.Errorf("%s: claim %d, want %d", name, got, c.want)
		}
	}
}

func TestNewIDSortsLastOnASlowClock(t *testing.T) {
	now := time.Now()
	earlier := NewID(now.Add(time.Hour), "z", nil)
	if id := NewID(now, "a", []*Instance{{Tags: Tags{TagID: earlier}}, {Tags: Tags{TagID: "edited by hand"}}}); id <= earlier {
		t.Fatalf("%s does not sort after %s", id, earlier)
	}
}
