package faults

import (
	"cmp"
	"slices"
	"sync"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// This file has guests that fail after they have been ready, and checks that a roll stops for them.

const readyKey = "Ready"

// evidenceLasts is how long after a listing could have shown a member to be bad that another may still be taken down.
const evidenceLasts = 30 * time.Second

// firstConfig draws the seed's first configuration, and makes the guests and the target groups as it expects them.
func (s *simulation) firstConfig() config {
	c := s.config()
	if c.uncheckedGroups {
		s.StopChecking(Group, sim.NoLoadBalancer)
		s.StopChecking(OtherGroup, sim.ChecksOff)
	}
	if c.readyTag {
		s.options.Guest = GuestThat(SaysAfter(s.word, "true"))
		s.Configure(func(o *sim.Options) { o.Guest = s.options.Guest })
	}
	return c
}

// firstBootOf is how long a new member must be left to run before it is stopped.
func (s *simulation) firstBootOf(c config) time.Duration {
	if c.readyTag {
		return s.word
	}
	return s.firstBoot
}

// fall is a member that went bad in a way that its configuration takes for evidence.
type fall struct {
	id string
	// final is true if it powered off or was terminated.
	final bool
	// until is zero unless it has recovered.
	at, until time.Time
}

// falls is written by the simulator's timers.
type falls struct {
	sync.Mutex
	all   []*fall
	ended bool
}

// failLate has half of the guests that boot fail, a while after the provider must have seen them ready.
// Shutdowns are slow meanwhile, so that the roll is still under way by then.
func (s *simulation) failLate(c *command) {
	o := s.options
	seenReady := o.StatusChecks + s.word + o.ListLag + o.IDLag + o.Flicker + o.ELBLag + o.HealthDelay + o.Attaching + 30*time.Second
	ways := []func(*sim.Instance){sim.PowerOff, sim.TerminateItself}
	if c.want.rollsWaitForChecks() {
		ways = append(ways, sim.TurnImpaired)
	}
	if c.want.groupsCheckHealth() {
		ways = append(ways, sim.TurnUnhealthy)
	}
	if c.want.readyTag {
		ways = append(ways, sim.DeleteTag(readyKey), sim.WriteTag(readyKey, "failed: late"))
	}

	draws := s.fork()
	guest := func(i *sim.Instance) (acts []sim.Act) {
		if o.Guest != nil {
			acts = slices.Clone(o.Guest(i))
		}
		way := draws.IntN(len(ways))
		f := &fall{final: way < 2}
		if draws.oneIn(2) || f.final && i.Spot() || s.borrowed(i.ID) {
			return acts
		}
		after := seenReady + draws.sometimes(60)
		acts = append(acts, sim.Act{After: after, Do: func(i *sim.Instance) { c.falls.begin(f, i, ways[way]) }})
		if !f.final && draws.oneIn(3) {
			acts = append(acts, sim.Act{After: after + time.Minute, Do: func(i *sim.Instance) { c.falls.mend(f, i, c.want) }})
		}
		return acts
	}
	s.Configure(func(o *sim.Options) {
		o.Guest = guest
		o.Shutdown = time.Minute
	})
}

func (all *falls) begin(f *fall, i *sim.Instance, fail func(*sim.Instance)) {
	all.Lock()
	defer all.Unlock()
	if !all.ended {
		fail(i)
		f.id = i.ID
		f.at = time.Now()
		all.all = append(all.all, f)
	}
}

func (all *falls) mend(f *fall, i *sim.Instance, want config) {
	all.Lock()
	defer all.Unlock()
	sim.Recover(i)
	if want.readyTag {
		sim.WriteTag(readyKey, "true")(i)
	}
	f.until = cmp.Or(f.until, time.Now())
}

func (all *falls) sofar() []*fall {
	all.Lock()
	defer all.Unlock()
	return slices.Clone(all.all)
}

func (all *falls) has(id string) bool {
	return slices.ContainsFunc(all.sofar(), func(f *fall) bool { return f.id == id && f.until.IsZero() })
}

// endFalls lets no more guests fail, and mends those that still run.
func (s *simulation) endFalls(c *command) {
	if c.trouble != failingLate {
		return
	}
	c.falls.Lock()
	c.falls.ended = true
	c.falls.Unlock()
	s.Configure(func(o *sim.Options) {
		o.Guest = s.options.Guest
		o.Shutdown = s.options.Shutdown
	})
	for _, f := range c.falls.sofar() {
		if f.final {
			s.mayBeStopped[f.id] = true
		} else {
			s.Edit(f.id, func(i *sim.Instance) { c.falls.mend(f, i, c.want) })
		}
	}
	time.Sleep(CaughtUp)
}

// fallsInRoll returns those of the members that the update has launched or restarted, and that it had to notice.
func (s *simulation) fallsInRoll(c *command) []*fall {
	if len(s.takedowns(c)) == 0 {
		return nil
	}
	return slices.DeleteFunc(c.falls.sofar(), func(f *fall) bool {
		changed := s.launchedBy[s.Instance(f.id).Token] == c || includes(c.stopped, f.id)
		return !changed
	})
}

func (s *simulation) checkNobodyGoesAfterAFall(c *command) {
	for _, f := range s.fallsInRoll(c) {
		from := f.at.Add(s.lag + evidenceLasts)
		for _, at := range s.takedowns(c) {
			if at.After(from) && (f.until.IsZero() || at.Before(f.until)) {
				s.T.Fatalf("it took a member down at %s, though %s had gone bad at %s", at.Format(time.TimeOnly), f.id, f.at.Format(time.TimeOnly))
			}
		}
	}
}

// checkAFallFailsTheRoll runs the moment the command ends.
func (s *simulation) checkAFallFailsTheRoll(c *command) {
	for _, f := range s.fallsInRoll(c) {
		if f.until.IsZero() && time.Since(f.at) > s.lag+evidenceLasts {
			Says(s.T, c.Errors, f.id)
		}
	}
}

func (s *simulation) checkReadyTagIsNotWritten(c *command) {
	Equal(s.T, "it wrote the ready tag", AnyNames(c.calls.Of("CreateTags", "RunInstances"), readyKey), false)
}

// checkReadyTagGoesBeforeAStart holds because what a guest said of its last boot must not pass for the next.
func (s *simulation) checkReadyTagGoesBeforeAStart(c *command) {
	if !c.want.readyTag || len(c.refusals.Of("DeleteTags")) > 0 {
		return
	}
	for _, i := range c.woken {
		if i.Stopped && includes(c.stopped, i.ID) {
			Equal(s.T, "the ready tag of "+i.ID+" as it was started", i.Tags[readyKey], "")
		}
	}
}

// refuseStarts keeps members from starting on the configured type: in one zone, or by a policy that a dry run does not meet.
func (s *simulation) refuseStarts(c *command) func(sim.Call) sim.Fault {
	code := pick(s.dice, []string{"Unsupported", "UnauthorizedOperation", "InsufficientInstanceCapacity"})
	onlyIn := pick(s.dice, []string{"", "subnet-b"})
	return Refusing(Refused(code, "Not on this type."), func(call sim.Call) bool {
		return call.Action == "StartInstances" && slices.ContainsFunc(s.subjects(call), func(i *sim.Instance) bool {
			before := c.atStart(i.ID)
			return before != nil && before.Type != i.Type && cmp.Or(onlyIn, i.Subnet) == i.Subnet
		})
	})
}

func (s *simulation) checkMembersArePutBack(c *command) {
	if c.trouble != startRefused || c.want.state == "stopped" {
		return
	}
	for _, before := range c.stopped {
		if i := s.Instance(before.ID); i.Live() && i.State() != "running" {
			s.T.Fatalf("it left %s %s, though it could have started on its former type", i.ID, i.State())
		}
	}
}
