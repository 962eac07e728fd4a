package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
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
			if t.Failed() {
				t.Logf("to repeat: make faults FIRST_SEED=%d SEEDS=1\ncloud: %+v\n%s", seed, options, strings.Join(s.story, "\n"))
			}
			if t.Failed() && *seeds == 1 {
				t.Log(strings.Join(calls, "\n"))
			}
		}()
		// A quarter of the seeds are about the create, and the rest about what comes after one.
		changes := pick(d, []int{0, 1, 1, 2})
		if changes == 0 {
			s.reach(d.config())
		} else {
			s.want = d.config()
			s.tell("want %+v", s.want)
			s.attempt(false, noFaults)
			time.Sleep(caughtUp)
		}
		for range changes {
			s.drift()
			time.Sleep(caughtUp)
			s.reach(d.change(s.want))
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
	story   []string
}

func (s *simulation) tell(format string, args ...any) {
	s.story = append(s.story, time.Now().Format(time.TimeOnly)+" "+fmt.Sprintf(format, args...))
}

// reach applies a configuration until its plan is empty.
func (s *simulation) reach(want config) {
	s.was, s.want, s.eventful = s.want, want, slices.Contains(want.unknown, "name")
	s.tell("want %+v", want)
	entitled, withEvents := s.entitled(), s.oneIn(2)
	onTheirPort := s.onTheirPort(entitled)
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
	for tries := 0; ; tries++ {
		atMost(s.t, "applies without faults", tries, 6)
		outcome := s.attempt(false, noFaults)
		time.Sleep(caughtUp)
		s.want.unknown = nil
		s.configure(s.want.lines())
		plan := s.Plan(s.t.Context())
		if plan.Action == tfcore.NoOp && plan.Outcome == (tfcore.Outcome{}) && len(s.Objects()) == 1 {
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

func (s *simulation) checkReached() {
	s.holdsExactly(len(s.want.keys), s.ids(), s.others()...)
	for key, id := range s.ids() {
		i, want := s.Instance(id), s.want.of(key)
		equal(s.t, "tags of "+key, []string{i.Tags["env"], i.Volumes[0].Tags["env"]}, []string{want.env, want.env})
		equal(s.t, "the member is named by its key", i.Tags["Name"] == key, want.named)
		equal(s.t, "the member has its seat's tag", !want.keyTag || i.Tags["seat"] == "seat-"+key, true)
		equal(s.t, "the root volume has its tag", !want.rootTag || i.Volumes[0].Tags["role"] == "root", true)
		equal(s.t, "someone else's tag is left", i.Tags["backup"] != "" && !want.keepsOtherTags && !want.has("launch_template"), false)
		equal(s.t, "the member has its groups", len(want.groups) == 0 || slices.Equal(i.Groups, want.groups), true)
		equal(s.t, "the source/destination check is wrong", want.sourceDestCheck == strconv.FormatBool(i.SourceDestCheckOff), false)
		if want.state != "" || !s.mayBeStopped[id] {
			equal(s.t, "state of "+key, i.State(), cmp.Or(want.state, "running"))
		}
		for _, group := range want.targets {
			equal(s.t, key+" serves in "+group, s.serves(i, group) || i.State() == "stopped", true)
		}
		if want.keepsOutdated {
			continue
		}
		equal(s.t, "image, type and subnet of "+key, fmt.Sprintln(i.AMI, want.allowsType(i.Type), slices.Contains(want.subnets, i.Subnet)), fmt.Sprintln(want.ami, true, true))
		// The rest of an adopted instance is taken on trust.
		if !slices.Contains(s.offered, id) {
			atLeast(s.t, "root volume of "+key, i.Volumes[0].SizeGiB, want.rootGiB)
			equal(s.t, "launch arguments of "+key, s.lenient || want.hasExtrasOf(i), true)
		}
	}
}

// entitled returns the members that the coming change gives no cause to replace.
func (s *simulation) entitled() map[string]string {
	members := s.ids()
	maps.DeleteFunc(members, func(key, id string) bool {
		i, trigger := s.Instance(id), s.want.triggers[key]
		kept := s.want.keepsOutdated || !s.lenient && s.want.of(key).keeps(i, s.was.of(key))
		return !i.Live() || !slices.Contains(s.want.keys, key) || !kept || trigger != "" && trigger != s.was.triggers[key]
	})
	return members
}

func (c config) hasExtrasOf(i *sim.Instance) bool {
	wanted := map[string]bool{"UserData": c.oddMember}
	for name, extra := range launchExtras() {
		wanted[extra.parameter] = wanted[extra.parameter] || c.has(name)
	}
	delete(wanted, "")
	maps.DeleteFunc(wanted, func(parameter string, given bool) bool { return i.Request.Has(parameter) == given })
	return len(wanted) == 0
}

// keeps reports whether a member of the earlier configuration stays, resized if need be.
func (c config) keeps(i *sim.Instance, was config) bool {
	return c.spec() == was.spec() && slices.Contains(c.subnets, i.Subnet) &&
		(c.allowsType(i.Type) && c.rootGiB == was.rootGiB || c.resize && !i.Spot() && c.rootGiB >= was.rootGiB)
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
