package faults

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// reclaimOrStartMembers is what may happen to many members between a saved plan and its apply.
func (s *simulation) reclaimOrStartMembers(c *command) {
	dying := s.oneIn(2) && s.want.state != "stopped"
	for _, id := range SortedValues(s.IDs()) {
		switch i := s.Instance(id); {
		case !i.Live() || s.borrowed(id):
		case dying && (s.want.least == "" || !s.oneIn(4)):
			s.lose(s.Reclaim, id)
		case i.State() == "stopped" && s.oneIn(2):
			s.StartByHand(id)
			c.meddledWith[id] = true // the plan showed no stop for it
		}
	}
}

// revert goes back to the configuration from before the change, if there was one.
func (s *simulation) revert() {
	if s.was.name != "" {
		s.was, s.want = s.want, s.was
		s.reverted = true
		s.want.adopt = nil
		s.want.guard = ""
		s.tell("revert to %+v", s.want)
	}
}

func (s *simulation) loseState() { s.replaceState(tfcore.StateFile{}) }

// importBatch is terraform import. What it lists is the batch's from then on.
func (s *simulation) importBatch(w *Workspace, id string) tfcore.Outcome {
	outcome := w.Import(s.T.Context(), id)
	if outcome.Errors != "" {
		return outcome
	}
	s.imported[w.State] = true
	for _, member := range w.IDs() {
		s.forget(member)
		s.keyIsGuessed[member] = true
		s.adopted[member] = s.adopted[member] || s.adoptedUnsaved(member)
		if s.Instance(member).State() != "running" {
			s.mayBeStopped[member] = true // only the lost state knew better
		}
	}
	return outcome
}

// event is what a user does between two commands, wisely or not.
func (s *simulation) event() {
	newName := func() { s.want.name = pick(s.dice, []string{"web", "api", "db"}) }
	events := []struct {
		name string
		do   func()
	}{
		{"rename the block", s.RenameBlock},
		{"change the name", newName},
		{"rename the block and change the name", func() {
			s.RenameBlock()
			newName()
		}},
		{"taint", func() { s.SetTainted(true) }},
		{"untaint", func() { s.SetTainted(false) }},
		{"-replace", func() { s.Replace = true }},
		{"switch create_before_destroy", func() { s.CreateBeforeDestroy = !s.CreateBeforeDestroy }},
		{"change the name under create_before_destroy", func() {
			s.CreateBeforeDestroy = true
			newName()
		}},
		{"lose state", s.loseState},
		{"restore state", func() { s.replaceState(pick(s.dice, append(s.backups, s.StateFile))) }},
		{"-replace, and restore the state from before", func() {
			before := s.StateFile
			s.Replace = true
			s.attempt(false, noFaults)
			s.replaceState(before)
		}},
		{"lose state and import", func() {
			s.loseState()
			s.importBatch(s.Workspace, s.want.name)
		}},
		{"import at a new address", func() {
			s.RenameBlock()
			s.importBatch(s.Workspace, s.want.name)
		}},
		{"adopt", s.offer},
		{"move an unfinished batch to an alias", s.moveToAlias},
		{"give up adopting", func() { s.want.adopt = nil }},
		{"run in another region or account", s.runElsewhere},
		{"roll to an image that is gone", s.rollToNothing},
		{"change every key, to an image that is gone", s.rekeyToNothing},
		{"edit the configuration", func() { s.want = s.change(s.want) }},
		{"resize", func() {
			s.want = s.resize(s.want)
			s.want.triggers = nil
			s.want.adopt = nil
		}},
		{"leave the size unknown", func() { s.want.unknown = []string{"instance_count", "members"} }},
	}
	event := pick(s.dice, events)
	event.do()
	s.tell("%s; want %+v, %+v", event.name, s.want, s.Lifecycle)
}

// offer makes an instance for one key to adopt. It may be stopped, or one that is wrong for it.
func (s *simulation) offer() {
	if len(s.want.keys) == 0 {
		return
	}
	s.offerFor(pick(s.dice, s.want.keys))
}

func (s *simulation) offerFor(key string) {
	want := s.want.of(key)
	stopped := s.oneIn(3)
	i := sim.Instance{AMI: want.ami, Type: want.instanceType, Subnet: want.subnets[0], Stopped: stopped}
	if s.oneIn(8) {
		i.Tags = map[string]string{"aws:autoscaling:groupName": "theirs"}
	}
	id := s.Put(i)
	s.tagForBackup(key, id)
	// It may have the key's volume, or the one that the key named before.
	volume := s.want.volumeOf(key)
	if volume == "" && s.was.name != "" {
		volume = s.was.volumeOf(key)
	}
	holder, named := s.Holder(volume)
	if named && holder == "" {
		s.AttachByHand(volume, id, namedDevice)
		// The provider need not save a volume that only an edit which was taken back has named.
		s.setDeleteOnTermination(id, !s.reverted || volume == s.want.volumeOf(key))
	}
	s.offered = append(s.offered, id)
	s.want.adopt = map[string]string{key: id}
	s.mayBeStopped[id] = stopped
	s.tell("offer %+v for %s", id, key)
}

// offerRunning makes a running instance for the last key to adopt.
func (s *simulation) offerRunning() {
	key := s.want.keys[len(s.want.keys)-1]
	s.offerFor(key)
	id := s.want.adopt[key]
	if s.Instance(id).Stopped {
		s.StartByHand(id)
	}
	time.Sleep(CaughtUp)
}

// moveToAlias has one process destroy an unfinished batch, under long throttling, while another creates it anew.
func (s *simulation) moveToAlias() {
	old := s.NewWorkspace()
	alias := s.NewWorkspace()
	lines := []string{`name = "moved"`, Count(3)}
	s.OnCall("RunInstances", 1, sim.Fault{Then: old.Interrupt})
	old.TryApply(lines...)
	time.Sleep(CaughtUp)
	destroy := old.PlanDestroy(s.T.Context())
	until := time.Now().Add(2 * time.Minute)
	s.SetFaults(Refusing(Refused("RequestLimitExceeded", "Wait."), func(call sim.Call) bool {
		return call.Action == "TerminateInstances" && time.Now().Before(until)
	}))
	var both sync.WaitGroup
	both.Go(func() { old.Apply(s.T.Context(), destroy) })
	time.Sleep(time.Millisecond)
	outcome := alias.TryApply(lines...)
	both.Wait()
	s.SetFaults(nil)
	for _, id := range alias.IDs() {
		Equal(s.T, "the old address's Delete spared "+id, outcome.Errors != "" || s.Instance(id).Live(), true)
	}
	time.Sleep(CaughtUp)
	alias.MustDestroy()
}

const (
	otherRegion  = `region = "eu-west-1"`
	otherAccount = `assume_role { role_arn = "` + DeployRole + `" }`
)

func (s *simulation) runElsewhere() { s.runWithProvider(otherRegion, otherAccount) }

// runBesideNamesake runs in another account that has a batch of the same name.
func (s *simulation) runBesideNamesake() {
	namesake := s.NewWorkspace()
	namesake.Provider = otherAccount
	namesake.TryApply(fmt.Sprintf("name = %q", s.want.name), Count(1))
	time.Sleep(CaughtUp)
	s.runWithProvider(otherAccount)
	namesake.MustDestroy()
	time.Sleep(CaughtUp)
}

// runWithProvider plans, or applies a saved plan, with one of the provider blocks. Each has another region
// or account than state records, so nothing may be written.
func (s *simulation) runWithProvider(providers ...string) {
	if s.State.String("account_id") == "" {
		return
	}
	s.Declare(s.want.lines())
	plan := s.Plan(s.T.Context())
	state := s.StateFile
	s.Provider = pick(s.dice, providers)
	commands := []func(context.Context) tfcore.Plan{s.Plan, s.PlanDestroy}
	if plan.Action == tfcore.Update && plan.Errors == "" && len(s.Objects()) == 1 {
		commands = append(commands, func(context.Context) tfcore.Plan { return plan })
	}
	var outcome tfcore.Outcome
	command := s.IntN(len(commands))
	calls := s.CallsDuring(func() { outcome = s.Run(commands[command]) })
	isSavedPlan := command == 2
	if !isSavedPlan {
		Says(s.T, outcome.Errors, "lives in")
	}
	s.Provider = ignoreTags
	s.StateFile = state
	Equal(s.T, "writes in the wrong place", len(Writes(calls))-len(calls.Of("AssumeRole", "GetCallerIdentity")), 0)
}

// rollToNothing tries a roll that terminates first, to an image that has been deregistered.
func (s *simulation) rollToNothing() {
	want := s.want
	want.surge = 0
	want.unavailable = 3
	s.launchNothing(want, "a launch setting changed")
}

func (s *simulation) rekeyToNothing() {
	want := s.want
	want.keys = []string{"20", "21"}
	want.named = true
	s.launchNothing(want, "the key is gone")
}

// launchNothing applies want with an image that does not exist. If the plan gives the cause for
// terminating members, the apply must still take none down.
func (s *simulation) launchNothing(want config, cause string) {
	want.ami = "ami-0000dead"
	want.adopt = nil
	want.guard = ""
	want.oddMember = false
	want.replaceOutdated = unset
	s.Hide(want.ami, time.Hour)
	s.Declare(want.valid().lines())
	plan := s.Plan(s.T.Context())
	state := s.StateFile
	if plan.Action == tfcore.Update && len(s.Objects()) == 1 && strings.Contains(plan.Warnings, cause) {
		calls := s.CallsDuring(func() { s.Run(func(context.Context) tfcore.Plan { return plan }) })
		Equal(s.T, "terminations for an image that is gone", len(calls.Of("TerminateInstances", "DeregisterTargets")), 0)
		s.StateFile = state
	}
}

var (
	importAdvice    = regexp.MustCompile(`terraform import ADDRESS '([^']+)'`)
	stoppedMember   = regexp.MustCompile(`\((i-[0-9a-f]+)\) is stopped`)
	terminateAdvice = regexp.MustCompile(`terminate-instances .*--instance-ids (.*)`)
)

// followAdvice takes one of the ways out that the diagnostics give. It knows nothing else.
func (s *simulation) followAdvice(said string) {
	toImport := importAdvice.FindAllStringSubmatch(said, -1)
	adoption := containsAny(said, "adopt_instance_ids[", `adopt_instance_ids names "`)
	switches, _ := s.switchesInTheWay(s.want, underNewKeys(s.IDs(), s.newKeysOf(s.want, s.IDs())))
	switches = append(switches, s.switchesForKeyless()...)
	switches = slices.DeleteFunc(switches, func(name string) bool { return !strings.Contains(said, name) })
	hasSpot := slices.ContainsFunc(s.ours(), (*sim.Instance).Spot)
	switch {
	case len(switches) > 0:
		s.writeSwitches(switches)
	case strings.Contains(said, "raise max_terminations"):
		s.tell("remove the guard")
		s.want.guard = ""
	case strings.Contains(said, "run terraform taint") && len(s.Removed) == 0:
		s.tell("taint")
		s.SetTainted(true)
	case strings.Contains(said, "that another block keeps"):
		s.tell("forget the old address")
		s.Removed = nil
	case stoppedMember.MatchString(said) && strings.Contains(said, "Start or terminate"):
		for _, match := range stoppedMember.FindAllStringSubmatch(said, -1) {
			s.tell("start %s", match[1])
			if s.Instance(match[1]).State() == "stopped" {
				s.StartByHand(match[1])
			}
		}
		time.Sleep(CaughtUp)
	case s.want.replaceOutdated == off && containsAny(said, "different networks", "target group VPC"):
		s.tell("replace the members that are in another VPC")
		s.want.replaceOutdated = unset
	case strings.Contains(said, "VolumeModificationRateExceeded"):
		s.tell("wait for a day")
		time.Sleep(24 * time.Hour)
	case strings.Contains(said, "detach the volume that is at that device"):
		s.tell("detach what is in the way")
		s.detachUnwanted()
	case strings.Contains(said, "Lift the protection"):
		s.tell("lift the protections")
		s.unprotect(s.ours())
	case hasSpot && strings.Contains(said, "Remove instance_state"):
		s.tell("remove instance_state")
		s.want.state = ""
	case adoption:
		s.tell("remove the adoption")
		s.want.adopt = nil
	case len(toImport) > 0 && len(s.Objects()) == 0:
		id := toImport[len(toImport)-1][1]
		s.tell("import %s: %v", id, s.importBatch(s.Workspace, id))
	case s.want.pinsAny() && containsAny(said, "give the member another", "Correct those members", "without its volumes"):
		s.tell("name nothing")
		s.want.pin = ""
		s.want.volumes = false
	case strings.Contains(said, "create_before_destroy") && s.CreateBeforeDestroy,
		strings.Contains(said, "deposed") && len(s.Deposed) > 0:
		s.want.name = fmt.Sprint("web-", len(s.story))
		s.tell("change the name to %s", s.want.name)
	default:
		for _, match := range terminateAdvice.FindAllStringSubmatch(said, -1) {
			s.tell("terminate %s", match[1])
			s.lose(s.Reclaim, slices.DeleteFunc(strings.Fields(match[1]), func(id string) bool { return !s.Instance(id).Live() })...)
		}
		time.Sleep(CaughtUp)
	}
}

// switchesForKeyless is switchesInTheWay for the instances that a killed apply or an import left, which may get any key.
func (s *simulation) switchesForKeyless() (switches []string) {
	for _, i := range s.ours() {
		for _, key := range s.want.keys {
			if !hasMember(s.State, i.ID) || s.keyIsGuessed[i.ID] {
				more, _ := s.switchesInTheWay(s.want, map[string]string{key: i.ID})
				switches = append(switches, more...)
			}
		}
	}
	return switches
}

// writeSwitches answers a plan that has failed for want of them. It asks for a roll, or allows a stop.
func (s *simulation) writeSwitches(switches []string) {
	s.tell("write %v", switches)
	if s.want.forbidsUnavailable() && s.oneIn(2) {
		s.want.writesZero = false
		return
	}
	for _, name := range switches {
		switch name {
		case updateSwitch:
			s.want.updateInPlace = off
		case resizeSwitch:
			s.want.resizeInPlace = off
		case userDataSwitch:
			s.want.userDataReplaces = on
		}
	}
}

// removeFormerNames imports and destroys what lost state has left under names that nothing lists any more.
func (s *simulation) removeFormerNames() {
	for tries := 0; ; tries++ {
		left := slices.DeleteFunc(s.ours(), func(i *sim.Instance) bool { return s.nameOf(i) == s.want.name })
		if len(left) == 0 {
			return
		}
		AtMost(s.T, "imports to remove former names", tries, 8)
		w := s.NewWorkspace()
		Equal(s.T, "errors of import", w.Import(s.T.Context(), left[0].Tags[TagID]).Errors, "")
		s.unprotect(left)
		w.MustDestroy()
	}
}

func (s *simulation) unprotect(instances []*sim.Instance) {
	for _, i := range instances {
		s.setProtections(i.ID, false, false)
	}
}
