package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

const (
	tagBatch   = "throttlesafe:batch"
	tagID      = "throttlesafe:id"
	tagPending = "throttlesafe:pending"
)

func isPending(i *sim.Instance) bool { return i.Tags[tagPending] != "" }

// checkRules holds a command to the safety rules, by what is true in the simulator.
func (s *simulation) checkRules(c *command) {
	c.terminated = slices.DeleteFunc(c.terminated, func(i *sim.Instance) bool { return !s.Instance(i.ID).EndedByAPI })
	s.checkSuccessIsTrue(c)
	s.checkOnlyWhatWasShown(c)
	s.checkNothingUnreported(c)
	s.checkNothingDoubled(c)
	s.checkRivalIsSpared(c)
	s.checkGuard(c)
}

func (s *simulation) checkGuard(c *command) {
	if most, err := strconv.Atoi(c.want.guard); err == nil && c.plan.Action == tfcore.Update {
		members := slices.DeleteFunc(slices.Clone(c.terminated), func(i *sim.Instance) bool { return i.LaunchedAt().After(c.started) || c.mayDestroy(i) })
		atMost(s.t, "terminations, against max_terminations", len(members), most)
	}
}

var shortfall = regexp.MustCompile(`is short: \d+ of \d+`)

func (s *simulation) checkSuccessIsTrue(c *command) {
	// Terraform does not call the provider for an update whose unknown values turn out unchanged.
	skipped := c.plan.Action == tfcore.NoOp || c.plan.Action == tfcore.Update && c.State == c.plan.Refreshed
	if c.Errors != "" || c.plan.Action == tfcore.Delete || skipped && len(c.terminated) == 0 || shortfall.MatchString(c.Warnings) {
		return
	}
	equal(s.t, "members in state after a success", len(c.ids()), len(c.want.keys))
	for key, id := range c.ids() {
		// No listing could yet show an end that came just before the command, or that a rival caused.
		i := s.Instance(id)
		unlisted := i.EndedAt().After(c.started.Add(-s.lag)) && i.EndedAt().Before(c.planned) || c.rival != nil && c.rival.mayDestroy(i)
		// The rival may come after the command has ended, and do what its warning said that one could.
		unlisted = unlisted || c.rival != nil && strings.Contains(c.Warnings, "not yet marked") && slices.ContainsFunc(c.rival.terminated, hasID(id))
		if !i.Live() && !unlisted {
			s.t.Fatalf("the apply succeeded, but member %s (%s) is %s", key, id, i.State())
		}
	}
}

var (
	announced = regexp.MustCompile(`(?:will|may) terminate (?:up to )?(\d+) instance`)
	adopting  = regexp.MustCompile(`(?:will|may) adopt`)
)

func (s *simulation) checkOnlyWhatWasShown(c *command) {
	shown := 0
	for _, match := range announced.FindAllStringSubmatch(c.plan.Warnings, -1) {
		n, _ := strconv.Atoi(match[1]) // digits
		shown += n
	}
	unshown := 0
	for _, i := range c.terminated {
		kept := slices.Contains(sortedValues(c.plan.Planned.Strings("instance_ids")), i.ID)
		adopted := adopting.MatchString(c.plan.Warnings) && slices.Contains(sortedValues(c.want.adopt), i.ID)
		switch {
		case kept, adopted:
			s.t.Fatalf("the plan kept or adopted %s, and the apply terminated it", i.ID)
		case i.LaunchedAt().After(c.started) && slices.Contains(c.wroteIDs, i.Tags[tagID]), c.mayDestroy(i):
		// A rival that is about to give way may have removed the pending tag since the takeover.
		case (isPending(i) || slices.Contains(c.tookOver, i.ID)) && strings.Contains(c.plan.Warnings, "any more that it left"):
		default:
			unshown++
		}
	}
	atMost(s.t, "instances terminated, against the plan's warning", unshown, shown)

	// The replacement of an unfinished batch keeps the members that still fit.
	if c.plan.Action != tfcore.Replace || c.plan.Refreshed.String("name") != c.want.name || slices.Contains(c.want.unknown, "name") ||
		len(c.plan.Prior().Objects()) > 1 || c.rival != nil || c.CreateBeforeDestroy || !strings.Contains(c.plan.Warnings, "keeps the running members") {
		return
	}
	for key, id := range c.plan.Refreshed.Strings("instance_ids") {
		n := slices.IndexFunc(c.terminated, hasID(id))
		if n >= 0 && isPending(c.terminated[n]) && c.want.fits(c.terminated[n]) && slices.Contains(c.want.keys, key) && c.want.adopt[key] == "" {
			s.t.Fatalf("the resumed create terminated member %s (%s), which fits", key, id)
		}
	}
}

// mayDestroy is true if the plan destroys an object that the instance belongs to, or may be left over from.
func (c *command) mayDestroy(i *sim.Instance) bool {
	destroyed := c.plan.Prior()
	if c.plan.Action != tfcore.Delete && c.plan.Action != tfcore.Replace {
		destroyed.State = nil
	}
	return slices.ContainsFunc(destroyed.Objects(), func(o *tfcore.Object) bool {
		return slices.Contains(c.held(o), i.ID) || i.Tags[tagID] == o.String("id")
	})
}

func (s *simulation) checkNothingUnreported(c *command) {
	if c.Errors == "killed" || c.plan.Errors != "" {
		return
	}
	said, heldBefore, held := c.Warnings+c.Errors, c.held(c.prior.Objects()...), c.held(c.Objects()...)
	for _, i := range s.ours() {
		n := slices.IndexFunc(c.before, hasID(i.ID))
		if slices.Contains(held, i.ID) || strings.Contains(said, i.ID) || strings.Contains(said, i.Tags[tagID]) ||
			n >= 0 && c.before[n].Tags[tagID] != "" && strings.Contains(said, c.before[n].Tags[tagID]) {
			continue
		}
		switch {
		case c.rival != nil:
		case n >= 0 && slices.Contains(heldBefore, i.ID) && s.isListed(c.before[n], c.started) && c.prior.State.String("name") == i.Tags[tagBatch]:
			s.t.Fatalf("%s left state without a word", i.ID)
		case n < 0 && !strings.Contains(said, "unanswered") && !slices.Contains(s.offered, i.ID):
			s.t.Fatalf("%s was launched, and is neither in state nor reported", i.ID)
		case n >= 0 && !c.faulty && s.isListed(c.before[n], c.started) && i.Tags[tagBatch] == c.want.name && len(c.want.keys)+len(c.prior.Objects()) > 0:
			s.t.Fatalf("%s is listed under the name, and is neither in state nor reported", i.ID)
		}
	}
}

// isListed is true if every listing from the given time on shows the instance as it was then.
func (s *simulation) isListed(i *sim.Instance, from time.Time) bool {
	return i.ChangedAt().Add(s.lag).Before(from) && i.LaunchedAt().Add(s.flicker).Before(from)
}

func (s *simulation) checkNothingDoubled(c *command) {
	for _, i := range c.before {
		newer := c.plan.Action != tfcore.Update || i.Tags[tagID] > c.plan.Refreshed.String("id")
		if len(c.launches) > 0 && newer && !isPending(i) && i.Tags[tagBatch] == c.want.name && s.isListed(i, c.started) && s.Instance(i.ID).Live() &&
			!slices.Contains(sortedValues(c.want.adopt), i.ID) {
			s.t.Fatalf("it launched while %s of the finished batch %s lived", i.ID, i.Tags[tagID])
		}
	}
}

func (s *simulation) checkRivalIsSpared(c *command) {
	if c.rival == nil {
		return
	}
	for _, i := range c.terminated {
		// A rival that gives way writes our ID too, which does not make our launches its own.
		theirs := slices.Contains(c.rival.wroteIDs, i.Tags[tagID]) && !slices.Contains(c.launches, i.Token)
		// A takeover that no listing shows yet cannot be known of.
		if theirs && !c.mayDestroy(i) && i.ChangedAt().Equal(i.LaunchedAt()) {
			s.t.Fatalf("it terminated %s, which is its rival's", i.ID)
		}
	}
	for _, id := range c.ids() {
		if c.Errors+c.rival.Errors == "" && slices.Contains(sortedValues(c.rival.ids()), id) && !strings.Contains(c.Warnings+c.rival.Warnings, "not yet marked") {
			s.t.Fatalf("both applies succeeded with the member %s", id)
		}
	}
}

// held returns the instances that the objects' private state lists, members or not.
func (a *account) held(objects ...*tfcore.Object) (ids []string) {
	for _, o := range objects {
		var private struct{ Record []byte }
		var envelope struct{ Gzip []byte }
		var record struct{ Instances []struct{ ID string } }
		noError(a.t, json.Unmarshal(o.Private, &private))
		noError(a.t, json.Unmarshal(private.Record, &envelope))
		reader, err := gzip.NewReader(bytes.NewReader(envelope.Gzip))
		noError(a.t, err)
		noError(a.t, json.NewDecoder(reader).Decode(&record))
		for _, i := range record.Instances {
			ids = append(ids, i.ID)
		}
	}
	return ids
}
