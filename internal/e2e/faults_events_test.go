package e2e

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// drift is what others do to the members.
func (s *simulation) drift() {
	for _, key := range s.want.keys {
		id := s.ids()[key]
		if id == "" || !s.Instance(id).Live() {
			continue
		}
		switch s.IntN(20) {
		case 0:
			s.Reclaim(id)
			s.eventful = true
		case 1:
			s.Purge(id)
			s.eventful = true
		case 2:
			s.Edit(id, func(i *sim.Instance) { i.Tags["env"] = "edited" })
		case 3:
			s.RemoveTarget(group, id)
		case 4:
			s.Edit(id, func(i *sim.Instance) { i.Stopped = true })
			s.stoppedByHand = append(s.stoppedByHand, id)
		case 5:
			s.Edit(id, func(i *sim.Instance) { i.Tags["backup"] = "daily" })
		case 6, 7, 8, 9:
			s.registerTheirPort(id)
		}
	}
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
		{"rename the block and change the name", func() { s.RenameBlock(); newName() }},
		{"taint", func() { s.SetTainted(true) }},
		{"untaint", func() { s.SetTainted(false) }},
		{"-replace", func() { s.Replace = true }},
		{"switch create_before_destroy", func() { s.CreateBeforeDestroy = !s.CreateBeforeDestroy }},
		{"change the name under create_before_destroy", func() { s.CreateBeforeDestroy = true; newName() }},
		{"lose state", func() { s.StateFile = tfcore.StateFile{} }},
		{"restore state", func() { s.StateFile = pick(s.dice, append(s.backups, s.StateFile)) }},
		{"-replace, and restore the state from before", func() {
			before := s.StateFile
			s.Replace, s.eventful = true, true
			s.attempt(false, false)
			s.StateFile = before
		}},
		{"lose state and import", func() { s.StateFile = tfcore.StateFile{}; s.Import(s.t.Context(), s.want.name) }},
		{"adopt", s.offer},
		{"run in another region or account", s.stray},
		{"roll to an image that is gone", s.rollToNothing},
		{"edit the configuration", func() { s.want = s.change(s.want) }},
		{"resize", func() { s.want = s.resize(s.want); s.want.triggers, s.want.adopt = nil, nil }},
		{"leave the size unknown", func() { s.want.unknown = []string{"instance_count", "members"} }},
	}
	event := pick(s.dice, events)
	event.do()
	s.eventful = true
	s.tell("%s; want %+v, %+v", event.name, s.want, s.Lifecycle)
}

// offer makes an instance for one key to adopt.
func (s *simulation) offer() {
	if len(s.want.keys) > 0 {
		id := s.Put(sim.Instance{AMI: s.want.ami, Type: s.want.instanceType, Subnet: s.want.subnets[0]})
		s.offered, s.want.adopt = append(s.offered, id), map[string]string{pick(s.dice, s.want.keys): id}
	}
}

// stray plans, or applies a saved plan, under another region or account than state records.
func (s *simulation) stray() {
	if s.State.String("account_id") == "" {
		return
	}
	s.configure(s.want.lines())
	plan, state := s.Plan(s.t.Context()), s.StateFile
	s.Provider = pick(s.dice, []string{`region = "eu-west-1"`, `assume_role { role_arn = "` + deployRole + `" }`})
	commands := []func(context.Context) tfcore.Plan{s.Plan, s.PlanDestroy}
	if plan.Action == tfcore.Update && plan.Errors == "" && len(s.Objects()) == 1 {
		commands = append(commands, func(context.Context) tfcore.Plan { return plan })
	}
	var outcome tfcore.Outcome
	command := s.IntN(len(commands))
	calls := s.calls(func() { outcome = s.run(commands[command]) })
	if command < 2 {
		says(s.t, outcome.Errors, "lives in")
	}
	s.Provider, s.StateFile = "", state
	equal(s.t, "writes in the wrong place", len(writes(calls))-len(calls.Of("AssumeRole", "GetCallerIdentity")), 0)
}

// rollToNothing tries a roll that terminates first, to an image that has been deregistered.
func (s *simulation) rollToNothing() {
	want, state := s.want, s.StateFile
	want.ami, want.surge, want.unavailable, want.adopt, want.guard = "ami-0000dead", 0, 3, nil, ""
	s.Hide(want.ami, time.Hour)
	s.configure(want.lines())
	plan := s.Plan(s.t.Context())
	if plan.Action == tfcore.Update && len(s.Objects()) == 1 && strings.Contains(plan.Warnings, "the launch spec changed") && !strings.Contains(plan.Warnings, "surplus") {
		calls := s.calls(func() { s.run(func(context.Context) tfcore.Plan { return plan }) })
		equal(s.t, "terminations for an image that is gone", len(calls.Of("TerminateInstances", "DeregisterTargets")), 0)
		s.StateFile = state
	}
}

var (
	importAdvice    = regexp.MustCompile(`terraform import ADDRESS '([^']+)'`)
	terminateAdvice = regexp.MustCompile(`terminate-instances .*--instance-ids (.*)`)
)

// followAdvice takes one of the ways out that the diagnostics give. It knows nothing else.
func (s *simulation) followAdvice(said string) {
	toImport := importAdvice.FindAllStringSubmatch(said, -1)
	adoption := strings.Contains(said, "adopt_instance_ids[") || strings.Contains(said, `adopt_instance_ids names "`)
	if len(toImport) > 0 || adoption {
		s.eventful = s.eventful || s.State != nil
	}
	switch {
	case strings.Contains(said, "raise max_terminations"):
		s.tell("remove the guard")
		s.want.guard = ""
	case adoption:
		s.tell("remove the adoption")
		s.want.adopt = nil
	case len(toImport) > 0 && len(s.Objects()) == 0:
		id := toImport[len(toImport)-1][1]
		s.tell("import %s: %v", id, s.Import(s.t.Context(), id))
	case strings.Contains(said, "create_before_destroy") && s.CreateBeforeDestroy || strings.Contains(said, "deposed") && len(s.Deposed) > 0:
		s.want.name = fmt.Sprint("web-", len(s.story))
		s.tell("change the name to %s", s.want.name)
	default:
		for _, match := range terminateAdvice.FindAllStringSubmatch(said, -1) {
			s.tell("terminate %s", match[1])
			s.Reclaim(slices.DeleteFunc(strings.Fields(match[1]), func(id string) bool { return !s.Instance(id).Live() })...)
		}
		time.Sleep(caughtUp)
	}
}

// removeFormerNames imports and destroys what lost state has left under names that nothing lists any more.
func (s *simulation) removeFormerNames() {
	for tries := 0; ; tries++ {
		left := slices.DeleteFunc(s.ours(), func(i *sim.Instance) bool { return i.Tags[tagBatch] == s.want.name })
		if len(left) == 0 {
			return
		}
		atMost(s.t, "imports to remove former names", tries, 8)
		w := s.account.workspace()
		equal(s.t, "errors of import", w.Import(s.t.Context(), left[0].Tags[tagID]).Errors, "")
		w.destroy()
	}
}
