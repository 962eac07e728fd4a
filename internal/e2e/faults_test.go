package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

var (
	firstSeed = flag.Uint64("first-seed", 1, "the first seed of TestFaultInjection")
	seeds     = flag.Uint64("seeds", 40, "how many seeds TestFaultInjection runs")
)

// caughtUp is longer than any lag that is drawn.
const caughtUp = 6 * time.Minute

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
		equal(t, fmt.Sprint("calls of seed ", seed), simulate(t, seed), simulate(t, seed))
	}
}

// simulate returns the calls that were made.
func simulate(t *testing.T, seed uint64) (calls []string) {
	synctest.Test(t, func(t *testing.T) {
		d := dice{rand.New(rand.NewPCG(seed, 0))}
		options := d.cloud()
		a := newAccount(t, options, sim.Limits{RefusalsCost: d.oneIn(2), ChargeLaunchedOnly: d.oneIn(2)})
		s := &simulation{workspace: a.workspace(), dice: d, lag: options.ListLag, flicker: options.Flicker, firstBoot: options.StatusChecks}
		s.savesAsItGoes, s.history = d.oneIn(2), newHistory()
		s.PutTemplate("base", sim.Template{})
		s.PutInVPC("vpc-far", farSubnet, farGroup)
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
		s.putNamed(mostNamed)
		// A third of the seeds have a theme. Of the rest, a quarter are about the create, and the others about what comes after one.
		switch changes := pick(d, []int{0, 1, 1, 2}); {
		case seed%3 == 0:
			s.play(themes()[seed/3%uint64(len(themes()))])
		case changes == 0:
			s.reach(d.config(), s.struggle)
		default:
			s.begin(d.config())
			for range changes {
				s.drift()
				time.Sleep(caughtUp)
				s.reach(d.change(s.want), s.struggle)
			}
		}
		s.end()
	})
	return calls
}

// simulation is one seed of the fault-injection test. Its checks know what a user can: the
// configuration, the plan, the diagnostics, the outputs, and what is true in the account.
type simulation struct {
	*workspace
	dice
	history
	lag, flicker, firstBoot time.Duration

	was, want config
	backups   []tfcore.StateFile
	// eventful is true once something has given cause to replace members that the configuration would keep.
	eventful bool
	// lenient is true once members may differ from the configuration in ways that no plan has to find:
	// an import takes on trust what EC2 does not show, and replace_outdated_members can spare them.
	lenient bool
	// left is the last plan's warning of settings that it leaves as they are, and mayDiffer is true once something has given cause for one.
	left      string
	mayDiffer bool
	// updated is true once update_in_place has been on, under which an argument that is removed keeps its value.
	updated bool
	// unsure is true once something has happened to the protections that no refresh has to find.
	unsure bool
	story  []string
}

func (s *simulation) tell(format string, args ...any) {
	s.story = append(s.story, time.Now().Format(time.TimeOnly)+" "+fmt.Sprintf(format, args...))
}

// begin creates the batch without faults.
func (s *simulation) begin(want config) {
	s.want = want
	s.tell("want %+v", s.want)
	s.attempt(false, noFaults)
	time.Sleep(caughtUp)
}

// struggle makes a few attempts under hardship, and perhaps the mistakes of a user in between.
func (s *simulation) struggle() {
	withEvents := s.oneIn(2)
	if s.oneIn(6) {
		s.offer()
	}
	for range s.IntN(4) {
		if withEvents {
			s.event()
		}
		if s.attempt(false, s.hardship()).Errors != "" && s.oneIn(4) {
			s.revert()
		}
	}
	if withEvents {
		s.event()
	}
}

var leftAsItIs = regexp.MustCompile(`^Batch "[^"]*": members differ from the configuration.*\n(- .*: left as it is.*\n)+\nTo rebuild.*\n$`)

// reach applies a configuration, after some first attempts, until its plan is empty.
func (s *simulation) reach(want config, firstAttempts func()) {
	s.was, s.want, s.eventful = s.want, want, slices.Contains(want.unknown, "name")
	s.tell("want %+v", want)
	entitled := s.entitled()
	onTheirPort := s.onTheirPort(entitled)
	firstAttempts()
	for tries := 0; ; tries++ {
		atMost(s.t, "applies without faults", tries, 6)
		outcome := s.attempt(false, noFaults)
		time.Sleep(caughtUp)
		s.want.unknown = nil
		s.configure(s.want.lines())
		plan := s.Plan(s.t.Context())
		if plan.Action == tfcore.NoOp && plan.Errors == "" && (plan.Warnings == "" || leftAsItIs.MatchString(plan.Warnings)) && len(s.Objects()) == 1 {
			s.left = plan.Warnings
			break
		}
		s.followAdvice(outcome.Errors + plan.Errors + plan.Warnings)
	}
	s.removeFormerNames()
	s.checkReached()
	s.checkPorts(onTheirPort)
	if !s.eventful {
		equal(s.t, "members replaced without cause", changedKeys(entitled, s.ids()), nil)
	}
}

func (s *simulation) end() {
	s.was, s.want = s.want, config{name: s.want.name}
	for range pick(s.dice, []int{0, 0, 0, 1, 1, 2}) {
		s.attempt(true, s.hardship())
	}
	s.attempt(true, noFaults)
	equal(s.t, "objects in state after destroy", len(s.Objects()), 0)
	equal(s.t, "instances after destroy", s.liveIDs(), slices.Sorted(slices.Values(s.others())))
	for _, id := range s.foreign {
		equal(s.t, "writes to a foreign instance", s.Instance(id).Writes, 0)
	}
}
