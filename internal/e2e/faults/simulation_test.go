package faults

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

var (
	firstSeed = flag.Uint64("first-seed", 1, "the first seed of TestFaultInjection")
	seeds     = flag.Uint64("seeds", 40, "how many seeds TestFaultInjection runs")
)

// TestFaultInjection leads a batch through a few drawn configurations and then destroys it,
// each time first under faults, crashes and mistakes, then without.
func TestFaultInjection(t *testing.T) {
	t.Parallel()
	var next atomic.Uint64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := next.Add(1) - 1; n < *seeds; n = next.Add(1) - 1 {
				t.Run(fmt.Sprint("seed ", *firstSeed+n), func(t *testing.T) { simulate(t, *firstSeed+n) })
			}
		})
	}
	workers.Wait()
}

func TestASeedRepeatsExactly(t *testing.T) {
	t.Parallel()
	for seed := range uint64(5) {
		Equal(t, fmt.Sprint("calls of seed ", seed), simulate(t, seed), simulate(t, seed))
	}
}

// simulate returns the calls that were made.
func simulate(t *testing.T, seed uint64) (calls []string) {
	synctest.Test(t, func(t *testing.T) {
		d := dice{rand.New(rand.NewPCG(seed, 0))}
		options := d.cloud()
		a := NewAccount(t, options, sim.Limits{RefusalsCost: d.oneIn(2), ChargeLaunchedOnly: d.oneIn(2)})
		if seed%2 == 0 {
			a.UnderExamplePolicy()
			a.Configure(func(o *sim.Options) { o.WriteLag = o.ListLag / 2 })
		}
		s := &simulation{
			Workspace: a.NewWorkspace(),
			dice:      d,
			history:   newHistory(),
			excuses:   newExcuses(),
			lag:       options.ListLag,
			flicker:   options.Flicker,
			volumeLag: options.VolumeGrowth,
			firstBoot: options.StatusChecks,
			attaching: options.Attaching,
			word:      d.sometimes(30),
			options:   options,
		}
		s.SavesAsItGoes = d.oneIn(2)
		s.Provider = ignoreTags
		s.PutTemplate("base", sim.Template{})
		s.PutInVPC("vpc-far", FarSubnet, FarGroup)
		defer func() {
			for _, call := range a.Log() {
				calls = append(calls, fmt.Sprint(call.At.Format("15:04:05.000 "), call.Params.Encode()))
			}
			if t.Failed() || *seeds == 1 {
				t.Logf("to repeat: make faults FIRST_SEED=%d SEEDS=1\ncloud: %+v\n%s", seed, options, strings.Join(s.story, "\n"))
			}
			if *seeds == 1 {
				t.Log(strings.Join(calls, "\n"))
			}
		}()
		defer failOnPanic(t)
		s.putNamedThings()
		// A third of the seeds play a theme. Of the rest, a quarter put the faults in the create, and the others in later changes.
		changes := pick(d, []int{0, 1, 1, 2})
		switch {
		case seed%3 == 0:
			s.play(themes()[seed/3%uint64(len(themes()))])
		case changes == 0:
			s.reach(s.firstConfig(), s.tryUnderFaults)
		default:
			s.begin(s.firstConfig())
			for range changes {
				s.drift()
				time.Sleep(CaughtUp)
				s.reach(d.change(s.want), s.tryUnderFaults)
			}
		}
		s.end()
	})
	return calls
}

// failOnPanic fails one seed where a panic would end them all, as when tfcore finds the provider inconsistent.
func failOnPanic(t *testing.T) {
	cause := recover()
	if cause != nil {
		t.Fatalf("panic: %v\n%s", cause, debug.Stack())
	}
}

// simulation is one seed of the fault-injection test. Its checks know what a user can: the
// configuration, the plan, the diagnostics, the outputs, and what is true in the account.
type simulation struct {
	*Workspace
	dice
	history
	excuses
	// The delays that were drawn for the simulator.
	lag, flicker, volumeLag, firstBoot, attaching time.Duration
	// word is the time from a boot until the guest writes its ready tag.
	word    time.Duration
	options sim.Options // as drawn

	was, want config // the configuration before the latest change, and now
	// applied is true once want has been applied in full, until the next edit.
	applied bool
	// reverted is true if the latest change was taken back.
	reverted bool
	backups  []tfcore.StateFile // the state before each command
	story    []string           // printed if the seed fails
}

func (s *simulation) tell(format string, args ...any) {
	s.story = append(s.story, time.Now().Format(time.TimeOnly)+" "+fmt.Sprintf(format, args...))
}

// begin creates the batch without faults.
func (s *simulation) begin(want config) {
	s.want = want
	s.tell("want %+v", s.want)
	s.applied = s.attempt(false, noFaults).Errors == ""
	time.Sleep(CaughtUp)
}

// tryUnderFaults makes a few attempts under faults, with perhaps a user's mistakes in between.
func (s *simulation) tryUnderFaults() {
	withEvents := s.oneIn(2)
	if s.oneIn(6) {
		s.offer()
	}
	for range s.IntN(4) {
		if withEvents {
			s.event()
		}
		outcome := s.attempt(false, s.conditions())
		if outcome.Errors != "" && s.oneIn(4) {
			s.revert()
		}
	}
	if withEvents {
		s.event()
	}
}

// reach changes the configuration, runs firstAttempts, and then applies without faults until the plan is empty.
// Between applies it does only what the diagnostics advise.
func (s *simulation) reach(want config, firstAttempts func()) {
	s.was = s.want
	s.want = want
	s.applied = false
	s.reverted = false
	s.tell("want %+v", want)
	firstAttempts()
	for tries := 0; ; tries++ {
		AtMost(s.T, "applies without faults", tries, 6)
		outcome := s.attempt(false, noFaults)
		time.Sleep(CaughtUp)
		s.want.unknown = nil
		s.Declare(s.want.lines())
		plan := s.Plan(s.T.Context())
		if s.isAtRest(plan) {
			s.removeFormerNames()
			s.checkReached(plan.Warnings)
			s.applied = true
			return
		}
		s.followAdvice(outcome.Errors + plan.Errors + plan.Warnings)
	}
}

// isAtRest is true if the plan is empty, and nothing runs under the batch's name but its members.
func (s *simulation) isAtRest(plan tfcore.Plan) bool {
	members := SortedValues(s.IDs())
	strays := slices.ContainsFunc(s.ours(), func(i *sim.Instance) bool {
		return s.nameOf(i) == s.want.name && !slices.Contains(members, i.ID)
	})
	emptyPlan := plan.Action == tfcore.NoOp && plan.Errors == ""
	return emptyPlan && len(s.Objects()) == 1 && !strays
}

// end destroys the batch, perhaps first under faults, and checks that only other people's instances are left.
func (s *simulation) end() {
	s.was = s.want
	s.want = config{name: s.want.name}
	for range pick(s.dice, []int{0, 0, 0, 1, 1, 2}) {
		s.attempt(true, s.conditions())
	}
	s.attempt(true, noFaults)
	Equal(s.T, "objects in state after destroy", len(s.Objects()), 0)
	Equal(s.T, "instances after destroy", s.LiveIDs(), slices.Sorted(slices.Values(s.others())))
	for _, id := range s.foreign {
		Equal(s.T, "writes to a foreign instance", s.Instance(id).Writes, 0)
	}
}
