package faults

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

const rivalKey = "rival"

// command is one apply or destroy, as the simulator saw it.
type command struct {
	*Workspace
	tfcore.Outcome
	conditions
	want    config
	victim  string // the member that is hit by a trouble which hits only one
	held    holding
	plan    tfcore.Plan
	prior   tfcore.StateFile
	before  []*sim.Instance // those that were live as it began
	started time.Time
	planned time.Time
	// cutShort is true after Ctrl-C or a kill.
	cutShort, updateFailed bool

	// newKeys is the key that each renamed member is to get, by ID. See newKeysOf.
	newKeys map[string]string
	// members is the IDs that its plan found, by the key that each is to have.
	members map[string]string
	// exchanges is true if, as its apply began, a member had the volume of another.
	exchanges bool
	// fellAt is when a member went down by itself during a pause.
	fellAt time.Time
	// diedAt is when Terraform died without its provider.
	diedAt time.Time

	// falls is the members that went bad some time after they had booted.
	falls falls
	// staleSettings is the instances whose former settings its reads may still show.
	staleSettings map[string]bool
	// staleVolumes is those whose former volumes its listings may still show.
	staleVolumes map[string]bool
	// meddledWith is the instances that someone changed between its plan and its apply.
	meddledWith map[string]bool
	// needsSwitch is the switches that its edit needs and lacks, so that it has to fail.
	needsSwitch    []string
	settingsBefore map[settingOf]string // as its apply began
	atApply        []*sim.Instance      // those that were live then

	calls      sim.Log
	refusals   sim.Log         // the calls that its faults refused
	terminated []*sim.Instance // as they were when the call arrived
	stopped    []*sim.Instance // likewise
	woken      []*sim.Instance // likewise
	grown      []*sim.Instance // likewise
	rewritten  []*sim.Instance // likewise, of those that got other user data
	undrained  []string        // were stopped or terminated while in a group of the batch's
	registered []registration  // as its apply began
	rival      *command        // ran at the same time
}

func (s *simulation) newCommand(w *Workspace, want config, h conditions) *command {
	c := &command{Workspace: w, want: want, conditions: h, prior: w.StateFile, before: s.Live(), started: time.Now()}
	s.noteStaleReads(c)
	return c
}

// atStart is nil for an instance that was not live as the command began.
func (c *command) atStart(id string) *sim.Instance { return findInstance(c.before, id) }

func findInstance(instances []*sim.Instance, id string) *sim.Instance {
	n := slices.IndexFunc(instances, hasID(id))
	if n < 0 {
		return nil
	}
	return instances[n]
}

// recordCall notes a call that is about to take effect.
func (s *simulation) recordCall(c *command, call sim.Call) {
	if call.Params.Has("DryRun") {
		return
	}
	c.calls = append(c.calls, sim.Entry{Call: call, At: time.Now()})
	if call.Action == "RunInstances" {
		s.launchedBy[call.Params.Get("ClientToken")] = c
	}
	if call.Action == "AttachVolume" || call.Action == "DetachVolume" {
		s.volumeMovedAt[call.Params.Get("InstanceId")] = time.Now()
	}
	if slices.Contains(settingActions, call.Action) {
		s.recordSettingCall(c, call)
	}
	if call.Action == "StartInstances" {
		c.woken = append(c.woken, s.subjects(call)...)
	}
	if call.Action != "TerminateInstances" && call.Action != "StopInstances" {
		return
	}
	for _, id := range call.List("InstanceId.%d") {
		i := s.Instance(id)
		switch {
		case !i.Live():
			continue
		case call.Action == "StopInstances" && i.Stopped:
			continue
		case call.Action == "StopInstances":
			c.stopped = append(c.stopped, i)
		case !includes(c.terminated, id):
			c.terminated = append(c.terminated, i)
		}
		if slices.ContainsFunc(c.groups(), func(group string) bool { return s.healthIn(group, id) != "" }) {
			c.undrained = append(c.undrained, id)
		}
	}
}

// groups returns the target groups that every object of the command knows of.
func (c *command) groups() []string {
	groups := slices.Clone(c.want.targets)
	if c.plan.Action == tfcore.Delete {
		groups = c.plan.Refreshed.List("target_group_arns")
	}
	for _, o := range c.destroyed() {
		groups = slices.DeleteFunc(groups, func(group string) bool { return !slices.Contains(o.List("target_group_arns"), group) })
	}
	return groups
}

// destroyed returns the objects that the plan destroys.
func (c *command) destroyed() []*tfcore.Object {
	destroyed := c.plan.Prior()
	if c.plan.Action != tfcore.Delete && c.plan.Action != tfcore.Replace {
		destroyed.State = nil
	}
	return destroyed.Objects()
}

// batchSucceeded reports whether the batch's own create or update succeeded, even if the Delete of another object failed.
func (c *command) batchSucceeded() bool {
	if c.Errors == "" {
		return true
	}
	savedNewState := c.State != nil && c.State != c.plan.Refreshed && c.State != c.prior.State
	if !savedNewState || c.plan.Action == tfcore.Delete {
		return false
	}
	notYetReplaced := c.plan.Action == tfcore.Replace && c.State.String("id") == c.plan.Refreshed.String("id")
	return !c.State.Tainted && !notYetReplaced && !c.updateFailed
}

// aloneInState is true if the plan began with exactly one object: none deposed, and none at a former address.
func (c *command) aloneInState() bool { return len(c.plan.Prior().Objects()) == 1 }

var plannedChange = regexp.MustCompile(`(?m)^ *- .*$`)

// reported is the warnings less the plan's lists of what it means to do.
func (c *command) reported() string { return plannedChange.ReplaceAllString(c.Warnings, "") }

func hasID(id string) func(*sim.Instance) bool {
	return func(i *sim.Instance) bool { return i.ID == id }
}

func includes(instances []*sim.Instance, id string) bool {
	return slices.ContainsFunc(instances, hasID(id))
}

// containsAny reports whether the text has any of the phrases.
func containsAny(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// attempt runs one apply or destroy under the conditions, and checks the rules.
func (s *simulation) attempt(destroy bool, h conditions) tfcore.Outcome {
	ours := s.ours()
	if len(ours) > 0 && s.oneIn(3) {
		s.foreign = append(s.foreign, s.CopyOf(pick(s.dice, ours)))
	}
	c := s.newCommand(s.Workspace, s.want, h)
	trouble, endTrouble := s.beginTrouble(c)
	s.runAndCheck(c, destroy, trouble)
	if !h.noisy && h.trouble.keepsUnready() && strings.Contains(c.Errors, "did not become healthy") {
		time.Sleep(CaughtUp)
		again := s.newCommand(s.Workspace, s.want, h)
		s.runAndCheck(again, destroy, trouble)
		s.checkRetryGoesNoFurther(c, again)
	}
	endTrouble()
	if s.oneIn(2) {
		time.Sleep(CaughtUp)
	}
	return c.Outcome
}

// runAndCheck plans and applies the command, records its calls, and runs every check on it.
func (s *simulation) runAndCheck(c *command, destroy bool, trouble func(sim.Call) sim.Fault) {
	s.backups = append(s.backups, s.StateFile)
	makePlan := s.PlanDestroy
	if !destroy {
		s.beginExcuses(c)
		s.Declare(s.want.lines())
		makePlan = s.Plan
	}
	s.HeadStart = time.Duration(s.IntN(3)-1) * s.sometimes(2)
	s.DependencyFails = c.noisy && s.oneIn(8)
	noise := func(sim.Call) sim.Fault { return sim.Fault{} }
	if c.noisy {
		noise = s.noise()
	}
	var bounds *rollBounds
	s.SetFaults(func(call sim.Call) sim.Fault {
		if call.AccessKey == rivalKey {
			s.recordCall(c.rival, call)
			return sim.Fault{}
		}
		bounds.observe()
		fault := trouble(call)
		if fault.Error == nil && fault.Then == nil {
			fault = noise(call)
		}
		if fault.Error == nil {
			s.recordCall(c, call)
		} else if *fault.Error != *sim.Throttle(call) {
			c.refusals = append(c.refusals, sim.Entry{Call: call})
		}
		return fault
	})
	var rival sync.WaitGroup
	c.Outcome = s.Run(func(ctx context.Context) tfcore.Plan {
		c.plan = makePlan(ctx)
		c.planned = time.Now()
		Equal(s.T, "writes of a plan", len(Writes(c.calls))-len(c.calls.Of("GetCallerIdentity")), 0)
		s.noteMembers(c)
		s.checkPlanKeepsMembers(c)
		s.checkFixedOutputsAreKnown(c)
		s.meddleAfterPlan(c, destroy)
		if c.trouble == rivalApply && !destroy {
			rival.Go(s.startRival(c))
			time.Sleep(s.sometimes(5) + time.Microsecond)
		}
		c.registered = s.registrations()
		c.atApply = s.Live()
		c.settingsBefore = readSettings(c.atApply)
		s.expectRefusal(c)
		c.exchanges = s.exchangesVolumes(c)
		bounds = s.boundsOf(c)
		return c.plan
	})
	c.cutShort = s.Crashed.Load()
	c.updateFailed = s.UpdateFailed
	s.tell("%s under %+v, victim %s: %d live, state %s %v\n%s%s", c.plan.Action, c.conditions, c.victim, len(s.ours()), s.State.String("id"), s.IDs(), c.Warnings, c.Errors)
	bounds.check()
	s.checkOutcome(c)
	rival.Wait()
	s.SetFaults(nil)
	s.Replace = false
	s.DependencyFails = false
	s.checkCalls(c)
	if c.rival != nil {
		s.finishRival(c)
	} else {
		s.learn(c)
	}
}

// meddleAfterPlan makes the changes of a trouble that comes between a plan and its apply.
func (s *simulation) meddleAfterPlan(c *command, destroy bool) {
	if c.trouble == stalePlan && !destroy {
		c.meddledWith = s.drift()
		s.misplaceVolume(c)
		s.reclaimOrStartMembers(c)
		time.Sleep(CaughtUp)
		s.noteStaleReads(c)
	}
	if c.trouble == taggedLate {
		c.meddledWith = map[string]bool{}
		for key, id := range c.holders() {
			s.tagForBackup(key, id)
		}
		s.misplaceVolume(c)
	}
}

// startRival returns a second workspace's apply of the same name.
func (s *simulation) startRival(c *command) func() {
	want := s.resize(s.want)
	want.triggers = nil
	want.adopt = nil
	delay := s.sometimes(10)
	rival := s.newCommand(s.NewWorkspace(), want, noFaults)
	rival.Provider = ignoreTags + `access_key = "` + rivalKey + `"` + "\nsecret_key = \"x\""
	rival.Declare(want.lines())
	c.rival = rival
	rival.rival = c
	return func() {
		time.Sleep(delay)
		rival.started = time.Now()
		rival.Outcome = rival.Run(func(ctx context.Context) tfcore.Plan {
			rival.plan = rival.Plan(ctx)
			s.noteMembers(rival)
			return rival.plan
		})
	}
}

// finishRival checks the rival's command, and destroys what its state holds.
func (s *simulation) finishRival(c *command) {
	rival := c.rival
	s.tell("rival: state %s %v\n%s%s", rival.State.String("id"), rival.IDs(), rival.Warnings, rival.Errors)
	s.checkCalls(rival)
	before := maps.Clone(s.lastSavedIn)
	s.learn(rival)
	s.learn(c)
	time.Sleep(CaughtUp)
	// The rival may take over the members of an unfinished batch. That its own batch is finished says nothing of ours.
	finishedInOurs := func(id string) bool {
		saved := s.lastSavedIn[id]
		return before[id].finished || saved.finished && saved.id == s.State.String("id")
	}
	kept := slices.DeleteFunc(SortedValues(s.IDs()), func(id string) bool { return !s.Instance(id).Live() || !finishedInOurs(id) })
	rival.MustDestroy()
	for _, id := range kept {
		Equal(s.T, "the rival's destroy spared "+id, s.Instance(id).Live(), true)
	}
	time.Sleep(CaughtUp)
}
