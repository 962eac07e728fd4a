package fleet

import (
	"testing"
	"time"
)

const (
	older = "000000000001-aaaaaaaaaaaaaaaa"
	ours  = "000000000002-aaaaaaaaaaaaaaaa"
	newer = "000000000003-aaaaaaaaaaaaaaaa"
)

func owner() Owner { return Owner{Name: "web", ID: ours, Specs: map[string]bool{"v1-ours": true}} }

// tagged is an instance that we launched, with some tags changed.
func tagged(changes ...Tags) *Instance {
	return &Instance{ID: "i-1", State: Running, Token: TokenPrefix + "1", Tags: Tags{TagBatch: "web", TagID: ours, TagSpec: "v1-ours"}.With(changes...)}
}

func pendingUnder(id string) Tags { return Tags{TagID: id, TagPending: "true"} }

func TestRelation(t *testing.T) {
	const token = TokenPrefix + "1"
	for name, c := range map[string]struct {
		token string
		tags  Tags
		want  Relation
	}{
		"launched by us":                  {token, nil, Ours},
		"adopted by us":                   {"", Tags{TagAdopted: "i-1"}, Ours},
		"a copy of a launched member":     {"console", nil, Foreign},
		"a copy of an adopted member":     {"console", Tags{TagAdopted: "i-2"}, Foreign},
		"another name":                    {token, Tags{TagBatch: "db"}, Foreign},
		"a finished predecessor":          {token, Tags{TagID: older}, OtherBatch},
		"an unfinished predecessor":       {token, pendingUnder(older), Orphan},
		"the same, with another spec":     {token, pendingUnder(older).With(Tags{TagSpec: "v1-other"}), OtherBatch},
		"a later batch that is launching": {token, pendingUnder(newer), OtherBatch},
	} {
		i := tagged(c.tags)
		if i.Token = c.token; owner().Relation(i) != c.want {
			t.Errorf("%s: relation %d, want %d", name, owner().Relation(i), c.want)
		}
	}
}

func TestOwnership(t *testing.T) {
	now := time.Now()
	// written is a member whose tags we changed a while ago.
	written := func(from, to Tags, ago time.Duration) *Member {
		m := NewMember(tagged(from))
		m.NoteTags(tagged(to).Tags, now.Add(-ago))
		return m
	}
	settled, finishing := NewMember(tagged()), written(pendingUnder(ours), nil, time.Second)
	claimed := written(pendingUnder(older), pendingUnder(ours), time.Second)
	for name, c := range map[string]struct {
		member   *Member
		listed   Tags
		want     Ownership
		restored string
	}{
		"unchanged":                          {settled, nil, Held, ""},
		"its ID removed":                     {settled, Tags{TagID: ""}, Held, ""},
		"its ID garbled":                     {settled, Tags{TagID: "ffff"}, Held, ""},
		"taken by a newer batch":             {settled, pendingUnder(newer), Lost, ""},
		"adopted under another name":         {settled, Tags{TagBatch: "db", TagID: older}, Lost, ""},
		"finishing, not yet shown":           {finishing, pendingUnder(ours), Stale, ""},
		"finishing, shown":                   {finishing, nil, Held, ""},
		"finishing, but taken first":         {finishing, Tags{TagID: newer}, Lost, ""},
		"claimed, not yet shown":             {claimed, pendingUnder(older), Stale, ""},
		"claimed, shown":                     {claimed, pendingUnder(ours), Held, ""},
		"claimed, its batch listed finished": {claimed, Tags{TagID: older}, Lost, older},
		"claimed just after that":            {claimed, nil, Lost, older},
		"claimed, and by a newer batch too":  {claimed, pendingUnder(newer), Lost, newer},
		"claimed long ago, never shown":      {written(pendingUnder(older), pendingUnder(ours), time.Hour), pendingUnder(older), Held, ""},
	} {
		listed := tagged(c.listed)
		got := owner().Ownership(c.member, listed, now)
		if got != c.want || got == Lost && owner().TagsToRestore(c.member, listed)[TagID] != c.restored {
			t.Errorf("%s: standing %d and restitution %v, want %d and %q", name, got, owner().TagsToRestore(c.member, listed), c.want, c.restored)
		}
	}
}

func TestInherits(t *testing.T) {
	next := func(edit func(*Owner)) Owner {
		o := owner()
		o.ID = ""
		edit(&o)
		return o
	}
	same, pending := func(*Owner) {}, NewMember(tagged(pendingUnder(ours)))
	for name, c := range map[string]struct {
		next       Owner
		member     *Member
		unfinished bool
		want       bool
	}{
		"the same name and spec":   {next(same), pending, true, true},
		"a finished batch":         {next(same), pending, false, false},
		"a finished member":        {next(same), NewMember(tagged()), true, false},
		"another name":             {next(func(o *Owner) { o.Name = "db" }), pending, true, false},
		"another spec":             {next(func(o *Owner) { o.Specs = nil }), pending, true, false},
		"a spec that is not known": {next(func(o *Owner) { o.Specs, o.AnySpec = nil, true }), pending, true, true},
		"one that it adopts":       {next(func(o *Owner) { o.Adopts = map[string]bool{"i-1": true} }), NewMember(tagged()), false, true},
	} {
		if got := c.next.Inherits(c.member, c.unfinished); got != c.want {
			t.Errorf("%s: inherits is %t", name, got)
		}
	}
}

func TestNewIDSortsLastOnASlowClock(t *testing.T) {
	now := time.Now()
	earlier := NewID(now.Add(time.Hour), 9, nil)
	if id := NewID(now, 1, []*Instance{{Tags: Tags{TagID: earlier}}, {Tags: Tags{TagID: "edited by hand"}}}); id <= earlier || !IsID(id) {
		t.Fatalf("%s is not an ID that sorts after %s", id, earlier)
	}
}
