package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

var (
	firstSeed = flag.Uint64("first-seed", 1, "the first seed of TestFaultInjection")
	seeds     = flag.Uint64("seeds", 100, "how many seeds TestFaultInjection runs")
)

// caughtUp is longer than any lag that is drawn.
const caughtUp = 6 * time.Minute

// TestFaultInjection leads a batch through a few drawn configurations and then destroys it,
// each time first under faults, crashes and mistakes, then without.
func TestFaultInjection(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			simulate(t, seed)
		})
	}
}

func TestASeedRepeatsExactly(t *testing.T) {
	t.Parallel()
	for seed := range uint64(10) {
		equal(t, fmt.Sprint("calls of seed ", seed), simulate(t, seed), simulate(t, seed))
	}
}

// simulate returns the calls that were made.
func simulate(t *testing.T, seed uint64) (calls []string) {
	synctest.Test(t, func(t *testing.T) {
		d := dice{rand.New(rand.NewPCG(seed, 0))}
		options := d.cloud()
		a := newAccount(t, options, sim.Limits{RefusalsCost: d.oneIn(2), ChargeLaunchedOnly: d.oneIn(2)})
		s := &simulation{workspace: a.workspace(), dice: d, lag: options.ListLag, flicker: options.Flicker}
		s.savesAsItGoes = d.oneIn(2)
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
		// A third of the seeds are about the create, and the rest about what comes after one.
		changes := pick(d, []int{0, 0, 1, 1, 1, 2})
		if changes == 0 {
			s.reach(d.config())
		} else {
			s.want = d.config()
			s.parked = s.want.state == "stopped"
			s.apply(s.want.lines()...)
			s.tell("created %+v: %v", s.want, s.ids())
			s.backups = append(s.backups, tfcore.StateFile{})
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

// simulation is one seed of the fault-injection test.
type simulation struct {
	*workspace
	dice
	lag, flicker time.Duration

	was, want     config
	foreign       []string // copies, which nothing may touch
	offered       []string // instances that were made to be adopted
	stoppedByHand []string
	backups       []tfcore.StateFile
	// blind is true while what a killed run did may be unlisted.
	blind bool
	// eventful is true once something has given cause to replace members that the configuration would keep.
	eventful bool
	// parked is true once a configuration has asked for stopped members.
	parked bool
	story  []string
}

func (s *simulation) tell(format string, args ...any) {
	s.story = append(s.story, time.Now().Format(time.TimeOnly)+" "+fmt.Sprintf(format, args...))
}

// reach applies a configuration until its plan is empty.
func (s *simulation) reach(want config) {
	s.was, s.want, s.blind, s.eventful = s.want, want, false, slices.Contains(want.unknown, "name")
	s.tell("want %+v", want)
	entitled, withEvents := s.entitled(), !s.oneIn(3)
	onTheirPort := s.onTheirPort(entitled)
	for range s.IntN(4) {
		if withEvents {
			s.event()
		}
		s.attempt(false, !withEvents || !s.oneIn(3))
	}
	if withEvents {
		s.event()
	}
	for tries := 0; ; tries++ {
		atMost(s.t, "applies without faults", tries, 5)
		outcome := s.attempt(false, false)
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
	want := s.want
	s.holdsExactly(len(want.keys), s.ids(), s.others()...)
	for key, id := range s.ids() {
		i := s.Instance(id)
		equal(s.t, "image, tags and subnet of "+key,
			fmt.Sprintln(i.AMI, i.Tags["env"], i.Volumes[0].Tags["env"], i.Tags[tagPending], slices.Contains(want.subnets, i.Subnet)),
			fmt.Sprintln(want.ami, want.env, want.env, "", true))
		equal(s.t, "the member is named by its key", i.Tags["Name"] == key, want.named)
		equal(s.t, "the member has its groups", len(want.groups) == 0 || slices.Equal(i.Groups, want.groups), true)
		equal(s.t, "the member serves", s.available(i, want.targets), true)
		equal(s.t, "type and resize mark of "+key, []string{i.Type, i.Tags["throttlesafe:resizing"]}, []string{want.instanceType, ""})
		if !slices.Contains(s.offered, id) { // its disks are taken on trust
			atLeast(s.t, "root volume of "+key, i.Volumes[0].SizeGiB, want.rootGiB)
		}
		equal(s.t, "the member has its seat's tag", !want.keyTag || i.Tags["seat"] == "seat-"+key, true)
		equal(s.t, "someone else's tag is left", i.Tags["backup"] != "" && !want.keepsOtherTags, false)
		if want.state != "" || !s.parked && !slices.Contains(s.stoppedByHand, id) {
			equal(s.t, "state of "+key, i.State(), cmp.Or(want.state, "running"))
		}
	}
}

// entitled returns the members that the coming change gives no cause to replace.
func (s *simulation) entitled() map[string]string {
	members := s.ids()
	maps.DeleteFunc(members, func(key, id string) bool {
		i, trigger := s.Instance(id), s.want.triggers[key]
		return !i.Live() || !slices.Contains(s.want.keys, key) || !s.want.keeps(i, s.was) || trigger != "" && trigger != s.was.triggers[key]
	})
	return members
}

// fits reports whether a launch with the configuration could have made the instance.
func (c config) fits(i *sim.Instance) bool {
	return i.AMI == c.ami && slices.Contains(c.subnets, i.Subnet) && i.Type == c.instanceType &&
		i.Request.Get("BlockDeviceMapping.1.Ebs.VolumeSize") == strings.TrimPrefix(strconv.Itoa(c.rootGiB), "0") && i.Volumes[0].SizeGiB == cmp.Or(c.rootGiB, 8)
}

// keeps reports whether a member of the earlier configuration stays, resized if need be.
func (c config) keeps(i *sim.Instance, was config) bool {
	return i.AMI == c.ami && slices.Contains(c.subnets, i.Subnet) &&
		(c.instanceType == was.instanceType && c.rootGiB == was.rootGiB || c.resize && c.rootGiB >= was.rootGiB)
}

func (s *simulation) end() {
	s.was, s.want = s.want, config{name: s.want.name}
	for range pick(s.dice, []int{0, 0, 0, 1, 1, 2}) {
		s.attempt(true, true)
	}
	s.attempt(true, false)
	equal(s.t, "objects in state after destroy", len(s.Objects()), 0)
	equal(s.t, "instances after destroy", s.liveIDs(), slices.Sorted(slices.Values(s.others())))
	for _, id := range s.foreign {
		equal(s.t, "writes to a foreign instance", s.Instance(id).Writes, 0)
	}
}

// ours returns the live instances that a batch launched or took in.
func (s *simulation) ours() []*sim.Instance {
	return slices.DeleteFunc(s.Live(), func(i *sim.Instance) bool { return slices.Contains(s.foreign, i.ID) || i.Tags[tagID] == "" })
}

// others returns the rest of the live instances.
func (s *simulation) others() []string {
	return append(slices.DeleteFunc(slices.Clone(s.offered), func(id string) bool {
		return !s.Instance(id).Live() || s.Instance(id).Tags[tagID] != ""
	}), s.foreign...)
}
