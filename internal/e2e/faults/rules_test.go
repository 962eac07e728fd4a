package faults

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// checkCalls checks the calls of a command against the safety rules.
func (s *simulation) checkCalls(c *command) {
	c.terminated = slices.DeleteFunc(c.terminated, func(i *sim.Instance) bool { return !s.Instance(i.ID).EndedByAPI })
	s.checkOnlyWhatWasShown(c)
	s.checkOnlyShownStops(c)
	s.checkDisruptions(c)
	s.checkOnlyShownTagsGo(c)
	s.checkOnlyShownVolumesGo(c)
	s.checkNothingIsTakenForWhatIsHeld(c)
	s.checkNobodyGoesForWhatCannotLaunch(c)
	s.checkEachTerminationHadCause(c)
	s.checkEachStopHadCause(c)
	s.checkRefusal(c)
	s.checkOnlyOursIsWritten(c)
	s.checkTheirTargetsStay(c)
	s.checkUnsetIsNotManaged(c)
	s.checkTypeComesBeforeGrowth(c)
	s.checkBorrowedDisksDoNotGrow(c)
	s.checkUserDataIsMarkedFirst(c)
	s.checkPendingTagOutlivesTerraform(c)
	s.checkProfilesAreKept(c)
	s.checkPause(c)
	s.checkNobodyGoesAfterAFall(c)
	s.checkReadyTagIsNotWritten(c)
	s.checkReadyTagGoesBeforeAStart(c)
	s.checkRollLooksAfterItsPause(c)
	s.checkUnreadChecksHoldTheRoll(c)
	s.checkNothingUnreported(c)
	s.checkNothingDoubled(c)
	s.checkRivalIsSpared(c)
	s.checkGuard(c)
	s.checkNamed(c)
	s.checkGivenBack(c)
	if c.rival == nil && c.trouble != groupMissing {
		Equal(s.T, "stopped or terminated before it had drained", c.undrained, nil)
	}
}

// checkGivenBack wants the batch's tags off each instance that it has borrowed, and no longer names.
func (s *simulation) checkGivenBack(c *command) {
	if c.Errors != "" || c.State == nil {
		return
	}
	for _, i := range c.before {
		unwanted := s.borrowed(i.ID) && !slices.Contains(SortedValues(c.want.adopt), i.ID)
		if unwanted && s.isListed(i, c.started) && s.Instance(i.ID).Tags[TagID] == c.State.String("id") {
			s.T.Fatalf("it has not given back %s", i.ID)
		}
	}
}

func (s *simulation) checkGuard(c *command) {
	if most, err := strconv.Atoi(c.want.guard); err == nil && c.plan.Action == tfcore.Update {
		members := slices.DeleteFunc(slices.Clone(c.terminated), func(i *sim.Instance) bool { return s.launchedBy[i.Token] == c || s.mayDestroy(c, i) })
		lost := idsOf(members)
		if c.want.state != "stopped" {
			lost = append(lost, c.erased(idsOf(c.stopped))...)
		}
		slices.Sort(lost)
		AtMost(s.T, "members terminated or erased, against max_terminations", len(slices.Compact(lost)), most)
	}
}

var announced = regexp.MustCompile(`(?:will|may) terminate (?:up to )?(\d+) instance`)

// total adds up the numbers that a pattern finds.
func total(pattern *regexp.Regexp, text string) (sum int) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		n, _ := strconv.Atoi(match[1]) // digits
		sum += n
	}
	return sum
}

// checkOnlyWhatWasShown checks the terminations and adoptions against what the plan showed.
func (s *simulation) checkOnlyWhatWasShown(c *command) {
	unshown := 0
	for _, i := range c.terminated {
		switch {
		case hasMember(&c.plan.Planned, i.ID):
			s.T.Fatalf("the plan kept or adopted %s, and the apply terminated it", i.ID)
		case s.borrowed(i.ID):
			s.T.Fatalf("it terminated %s, which no apply has adopted with success", i.ID)
		case s.launchedBy[i.Token] == c, s.mayDestroy(c, i):
		case !s.lastSavedIn[i.ID].finished && s.nameOf(i) == c.want.name && strings.Contains(c.plan.Warnings, "any more that it left"):
		default:
			unshown++
		}
	}
	AtMost(s.T, "instances terminated, against the plan's warning", unshown, total(announced, c.plan.Warnings))
	for key, id := range c.want.adopt {
		if c.IDs()[key] == id && s.Instance(id).Tags["aws:autoscaling:groupName"] != "" {
			s.T.Fatalf("it adopted %s, which an Auto Scaling group manages", id)
		}
		planned := c.plan.Planned.Strings("instance_ids")[key] == id && c.plan.Planned.Strings("availability_zones")[key] != ""
		willAdopt := strings.Contains(c.plan.Warnings, "will adopt") && c.plan.Errors == ""
		if willAdopt && !planned && len(c.want.unknown) == 0 {
			s.T.Fatalf("the plan adopts %s, and leaves its outputs unknown", id)
		}
	}
}

func (s *simulation) checkOnlyShownStops(c *command) {
	if c.plan.Action != tfcore.Update {
		return
	}
	announced := c.want.state == "stopped" || strings.Contains(c.plan.Warnings, "stop and start members")
	for _, i := range c.stopped {
		if !announced || s.planLeftAlone(c, i.ID) {
			s.T.Fatalf("it stopped %s, and its plan did not say so", i.ID)
		}
	}
}

// planLeftAlone is true of a member that the plan found stopped, and with nothing to change.
func (s *simulation) planLeftAlone(c *command, id string) bool {
	key := c.keyOf(id)
	before := c.atStart(id)
	if key == "" || before == nil || len(c.want.unknown) > 0 {
		return false
	}
	seenStopped := before.Stopped && s.isListed(before, c.started.Add(-CaughtUp))
	return seenStopped && !s.mayTerminate(c, before) && len(c.want.differences(key, before)) == 0
}

// mayDestroy is true if the plan destroys an object that the instance belongs to, or may be left over from.
func (s *simulation) mayDestroy(c *command, i *sim.Instance) bool {
	known := s.lastSavedIn[i.ID]
	return slices.ContainsFunc(c.destroyed(), func(o *tfcore.Object) bool {
		leftOver := !known.finished && s.nameOf(i) == o.String("name")
		return hasMember(o, i.ID) || known.id == o.String("id") || leftOver
	})
}

func hasMember(o *tfcore.Object, id string) bool {
	return slices.Contains(SortedValues(o.Strings("instance_ids")), id)
}

var keyless = regexp.MustCompile(`has (\d+) instances? (?:without a key|more than it needs)`)

// checkNothingUnreported checks that each of our live instances is in state, or that a message accounts for it.
func (s *simulation) checkNothingUnreported(c *command) {
	if c.Errors == "killed" || c.plan.Errors != "" || c.rival != nil {
		return
	}
	var unreported []string
	said := c.reported() + c.Errors
	if !c.reachedProvider() {
		said = c.Warnings + c.Errors // nothing was applied, so the plan's lists still hold
	}
	for _, i := range s.ours() {
		if !inState(c.StateFile, i.ID) && !strings.Contains(said, i.ID) && s.hadToReport(c, i, said) {
			unreported = append(unreported, i.ID)
		}
	}
	if len(unreported) > total(keyless, said) {
		s.T.Fatalf("%v run, and are neither in state nor reported", unreported)
	}
}

func inState(file tfcore.StateFile, id string) bool {
	return slices.ContainsFunc(file.Objects(), func(o *tfcore.Object) bool { return hasMember(o, id) })
}

// checkNothingDoubled checks that a command launches nothing while a finished batch of its name runs.
// An update may, if that batch is its own or an older one.
func (s *simulation) checkNothingDoubled(c *command) {
	if !slices.Contains(slices.Collect(maps.Values(s.launchedBy)), c) {
		return
	}
	own := slices.Index(s.batches, c.plan.Refreshed.String("id"))
	for _, i := range c.before {
		known := s.lastSavedIn[i.ID]
		newer := own >= 0 && slices.Index(s.batches, known.id) > own
		if c.plan.Action == tfcore.Update && !newer {
			continue
		}
		finishedNamesake := known.finished && known.name == c.want.name
		visible := s.isListed(i, c.started) && s.Instance(i.ID).Live()
		if finishedNamesake && visible && !s.joinedSince(c, i) {
			s.T.Fatalf("it launched while %s of the finished batch %s lived", i.ID, known.id)
		}
	}
}

func (s *simulation) checkRivalIsSpared(c *command) {
	if c.rival == nil {
		return
	}
	for _, i := range c.terminated {
		if s.launchedBy[i.Token] == c.rival && !mayBeTakenOver(i) {
			s.T.Fatalf("it terminated %s, which is its rival's", i.ID)
		}
	}
	if c.Errors != "" || strings.Contains(c.Warnings+c.rival.Warnings, "not yet marked") {
		return
	}
	for _, id := range c.IDs() {
		if c.rival.Errors == "" && slices.Contains(SortedValues(c.rival.IDs()), id) {
			s.T.Fatalf("both applies succeeded with the member %s", id)
		}
	}
	s.checkCreateSawNoRival(c)
}

// checkCreateSawNoRival is for a command that has succeeded. A create ends by removing the pending tag.
// It must not get that far if its last listing before then showed what the rival had launched meanwhile.
func (s *simulation) checkCreateSawNoRival(c *command) {
	if c.plan.Action != tfcore.Create {
		return
	}
	var lastListing, listing time.Time
	for _, call := range c.calls {
		if call.Action == "DeleteTags" {
			lastListing = listing
		} else if call.Action == "DescribeInstances" && call.Params.Get("Filter.1.Name") != "instance-id" && !call.Params.Has("NextToken") {
			listing = call.At
		}
	}
	for _, i := range s.Live() {
		meanwhile := i.LaunchedAt().After(c.firstWrite().Add(time.Second))
		listed := i.LaunchedAt().Add(max(s.lag, s.flicker)).Before(lastListing)
		if s.launchedBy[i.Token] == c.rival && meanwhile && listed && !c.tookOver(i) {
			s.T.Fatalf("it succeeded, though it had listed its rival's %s", i.ID)
		}
	}
}

func (c *command) firstWrite() time.Time {
	if written := Writes(c.calls); len(written) > 0 {
		return written[0].At
	}
	return time.Now()
}
