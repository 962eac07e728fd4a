package diff

import (
	"slices"
	"strings"
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// deeds words what the first round of an apply does to the members, and what it has in line.
func deeds(s *scene, permit Permit) string {
	c := Next(s.batch, s.record, permit, Round{Roll: true})
	words := []string{fates(c)}
	for _, e := range c.Edits {
		switch e.Action {
		case fleet.Detach:
			words = append(words, "detach "+e.Resource)
		case fleet.Untag:
			words = append(words, "untag "+strings.Join(e.Tags.Keys(), " "))
		}
	}
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), ", ")
}

func tagged(keys ...string) twist {
	return func(s *scene) {
		for _, key := range keys {
			s.member().Tags[key] = "x"
		}
	}
}

func TestAnApplyDoesOnlyWhatItsPlanShowed(t *testing.T) {
	for name, c := range map[string]struct {
		planned, found *scene
		want           string
	}{
		"a launch":                    {sceneWith(noMember), sceneWith(noMember), "0 launched"},
		"a death since the plan":      {sceneWith(), sceneWith(noMember), "0 empty"},
		"a death of one to replace":   {sceneWith(oldImage), sceneWith(noMember), "0 launched"},
		"a replacement":               {sceneWith(oldImage), sceneWith(oldImage), "0 replaced"},
		"one that was open":           {sceneWith(unknown("ami")), sceneWith(oldImage), "0 replaced"},
		"one that is not needed":      {sceneWith(unknown("ami")), sceneWith(), ""},
		"outdated since the plan":     {sceneWith(), sceneWith(oldImage), ""},
		"a stop is no termination":    {sceneWith(newType), sceneWith(oldImage), ""},
		"a dropped key":               {sceneWith(keyDropped), sceneWith(keyDropped), "0 removed"},
		"a surplus since the plan":    {sceneWith(), sceneWith(spareFor("")), "i-s idle"},
		"a restart":                   {sceneWith(newType), sceneWith(newType), "0 restarted"},
		"resized since the plan":      {sceneWith(), sceneWith(newType), ""},
		"a new type while stopped":    {sceneWith(newType, isStopped), sceneWith(newType, isStopped), "0 restarted"},
		"the same, but started since": {sceneWith(newType, isStopped), sceneWith(newType), ""},
		"started in a stopped batch":  {sceneWith(toBeStopped, isStopped), sceneWith(toBeStopped), "1 kept and stopped"},
		"a detach":                    {sceneWith(hasVolume), sceneWith(hasVolume), "detach vol-a"},
		"a swap":                      {sceneWith(hasVolume, namesVolume("")), sceneWith(hasVolume, namesVolume("vol-b")), "0 kept with a swap, detach vol-a"},
		"attached since the plan":     {sceneWith(), sceneWith(hasVolume), ""},
		"tagged before and since":     {sceneWith(tagged("early")), sceneWith(tagged("early", "late")), "untag early"},
	} {
		if got := deeds(c.found, c.planned.plan().Permit()); got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestAPermitForTagsOnly(t *testing.T) {
	planned := sceneWith(oldImage, toBeStopped, tagged("early"))
	found := sceneWith(oldImage, toBeStopped, tagged("early", "late"))
	if got, want := deeds(found, planned.plan().Permit().TagsOnly()), "untag early"; got != want {
		t.Errorf("%q, want %q", got, want)
	}
}

func TestWhoMayBeTerminated(t *testing.T) {
	shown := sceneWith(oldImage, spareFor("0")).plan().Permit()
	spared := current("0", "old")
	launched := func(m *fleet.Member) { m.Origin = fleet.Launched }
	for name, c := range map[string]struct {
		permit Permit
		member *fleet.Member
		want   bool
	}{
		"one that the plan showed":       {shown, current("0", "old"), true},
		"its successor":                  {shown, member("i-s", fleet.Spare, "0", "new"), true},
		"another under its key":          {shown, member("i-x", fleet.Current, "0", "old"), false},
		"one that the plan kept":         {shown, current("1", "old"), false},
		"one that is spared":             {shown.Keeping([]*fleet.Member{spared}), spared, false},
		"any, without a permit":          {Permit{}, current("0", "old"), false},
		"one that the apply launched":    {Permit{}, current("0", "new", launched), true},
		"a borrowed one, whatever holds": {Everything(), current("0", fleet.BorrowedSpec), false},
	} {
		if got := c.permit.MayTerminate(c.member); got != c.want {
			t.Errorf("%s: %t, want %t", name, got, c.want)
		}
	}
}
