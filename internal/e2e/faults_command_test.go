package e2e

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

const rivalKey = "rival"

// command is one apply or destroy, as the simulator saw it.
type command struct {
	*workspace
	tfcore.Outcome
	want    config
	faulty  bool
	plan    tfcore.Plan
	prior   tfcore.StateFile
	before  []*sim.Instance // those of ours that were live as it began
	started time.Time
	planned time.Time

	launches   []string        // client tokens
	terminated []*sim.Instance // as they were when the call arrived
	wroteIDs   []string        // the batch IDs that it put in tags
	tookOver   []string        // the instances that were pending when it put its ID on them
	rival      *command        // ran at the same time
}

func (s *simulation) newCommand(w *workspace, want config, faulty bool) *command {
	return &command{workspace: w, want: want, faulty: faulty, prior: w.StateFile, before: s.ours(), started: time.Now()}
}

// witness notes a call that is about to take effect.
func (c *command) witness(call sim.Call) {
	switch call.Action {
	case "RunInstances":
		if !call.Params.Has("DryRun") {
			c.launches = append(c.launches, call.Params.Get("ClientToken"))
		}
	case "TerminateInstances":
		for _, id := range call.List("InstanceId.%d") {
			if i := c.Instance(id); i.Live() && !slices.ContainsFunc(c.terminated, hasID(id)) {
				c.terminated = append(c.terminated, i)
			}
		}
	}
	for name, values := range call.Params {
		if prefix, isKey := strings.CutSuffix(name, ".Key"); isKey && values[0] == tagID {
			c.wroteIDs = append(c.wroteIDs, call.Params.Get(prefix+".Value"))
			c.tookOver = append(c.tookOver, slices.DeleteFunc(call.List("ResourceId.%d"), func(id string) bool { return !isPending(c.Instance(id)) })...)
		}
	}
}

func hasID(id string) func(*sim.Instance) bool {
	return func(i *sim.Instance) bool { return i.ID == id }
}

// attempt runs one command, perhaps from a saved plan or beside a rival, and checks the rules.
func (s *simulation) attempt(destroy, faulty bool) tfcore.Outcome {
	if ours := s.ours(); len(ours) > 0 && s.oneIn(2) {
		s.foreign = append(s.foreign, s.copyOf(pick(s.dice, ours)))
	}
	s.backups, s.parked = append(s.backups, s.StateFile), s.parked || s.want.state == "stopped"
	makePlan := s.PlanDestroy
	if !destroy {
		s.configure(s.want.lines())
		makePlan = s.Plan
	}
	s.HeadStart, s.DependencyFails = time.Duration(s.IntN(3)-1)*s.sometimes(2), faulty && s.oneIn(8)
	savedPlan, withRival := faulty && !destroy && s.oneIn(6), faulty && !destroy && s.oneIn(8)

	c, upset := s.newCommand(s.workspace, s.want, faulty), s.upset(faulty)
	var bounds *rollBounds
	s.SetFaults(func(call sim.Call) sim.Fault {
		if call.AccessKey == rivalKey {
			c.rival.witness(call)
			return sim.Fault{}
		}
		bounds.observe()
		fault := upset(call)
		if fault.Error == nil {
			c.witness(call)
		}
		return fault
	})
	var rival sync.WaitGroup
	c.Outcome = s.run(func(ctx context.Context) tfcore.Plan {
		c.plan = makePlan(ctx)
		c.planned = time.Now()
		if savedPlan {
			s.drift()
			time.Sleep(caughtUp)
		}
		if withRival {
			rival.Go(s.startRival(c))
			time.Sleep(s.sometimes(5) + time.Microsecond)
		}
		bounds = s.boundsOf(c.plan)
		return c.plan
	})
	rival.Wait()
	s.SetFaults(nil)
	s.Configure(func(options *sim.Options) { options.VCPUQuota, options.Unhealthy = 0, nil })
	s.Replace, s.DependencyFails = false, false
	s.tell("%s, faults %t, saved plan %t: %d live, state %s %v\n%s%s",
		c.plan.Action, faulty, savedPlan, len(s.ours()), s.State.String("id"), s.ids(), c.Warnings, c.Errors)

	if c.rival != nil {
		s.dismissRival(c)
	} else {
		bounds.check()
		s.checkRules(c)
	}
	if s.oneIn(2) {
		time.Sleep(caughtUp)
	} else if c.Errors == "killed" {
		s.blind = true
	}
	return c.Outcome
}

// startRival returns a second workspace's apply of the same name.
func (s *simulation) startRival(c *command) func() {
	s.eventful = true
	want, delay := s.resize(s.want), s.sometimes(20)
	want.triggers, want.adopt = nil, nil
	rival := s.newCommand(s.account.workspace(), want, false)
	rival.Provider = `access_key = "` + rivalKey + `"` + "\nsecret_key = \"x\""
	rival.configure(want.lines())
	c.rival, rival.rival = rival, c
	return func() {
		time.Sleep(delay)
		rival.started = time.Now()
		rival.Outcome = rival.run(func(ctx context.Context) tfcore.Plan {
			rival.plan = rival.Plan(ctx)
			return rival.plan
		})
	}
}

// dismissRival checks both commands, and destroys what the rival's state holds.
func (s *simulation) dismissRival(c *command) {
	rival := c.rival
	s.tell("rival: state %s %v\n%s%s", rival.State.String("id"), rival.ids(), rival.Warnings, rival.Errors)
	s.checkRules(c)
	s.checkRules(rival)
	time.Sleep(caughtUp)
	kept := slices.DeleteFunc(s.ours(), func(i *sim.Instance) bool { return i.Tags[tagID] != s.State.String("id") || isPending(i) })
	rival.destroy()
	for _, i := range kept {
		equal(s.t, "the rival's destroy spared "+i.ID, s.Instance(i.ID).Live(), true)
	}
	time.Sleep(caughtUp)
}

// upset draws the trouble of one command: failing calls, a lack of room or health, and a crash.
func (s *simulation) upset(faulty bool) func(sim.Call) sim.Fault {
	if !faulty {
		return func(sim.Call) sim.Fault { return sim.Fault{} }
	}
	switch s.IntN(6) {
	case 0, 1:
		s.Configure(func(options *sim.Options) { options.VCPUQuota = 2 * (len(s.foreign) + 1 + s.IntN(8)) })
	case 2:
		healthy := s.liveIDs()
		s.Configure(func(options *sim.Options) {
			options.Unhealthy = func(i *sim.Instance) bool { return !slices.Contains(healthy, i.ID) }
		})
	}
	faults, crash, countdown, writesOnly := s.fork(), s.kill, 1+s.IntN(12), s.oneIn(2)
	if s.oneIn(3) {
		crash = s.interrupt
	}
	return func(call sim.Call) sim.Fault {
		fault := faults.fault(call)
		if !writesOnly || !strings.HasPrefix(call.Action, "Describe") {
			if countdown--; countdown == 0 {
				fault = sim.Fault{Then: crash, LoseReply: fault.LoseReply}
			}
		}
		return fault
	}
}
