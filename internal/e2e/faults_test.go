package e2e

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

var (
	firstSeed = flag.Uint64("first-seed", 1, "the first seed of TestFaultInjection")
	seeds     = flag.Uint64("seeds", 300, "how many seeds TestFaultInjection runs")
)

// caughtUp is longer than any lag that is drawn.
const caughtUp = 6 * time.Minute

// TestFaultInjection leads a batch through a few drawn configurations and then destroys it,
// each time first under faults and crashes, then without. A seed fixes what is drawn; the
// provider's own jitter still differs from run to run.
func TestFaultInjection(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		injectFaults(t, seed)
	}
}

// These seeds draw coincidences that a few hundred others miss: a stopped and an unavailable
// member in one roll, a second crash while listings still show the time before the first, and
// a listing that omits an instance of an unanswered launch.
func TestRareFaults(t *testing.T) {
	t.Parallel()
	for _, seed := range []uint64{3794, 3913, 4256, 4298, 5121, 6435, 6898, 9207, 9373} {
		injectFaults(t, seed)
	}
}

func injectFaults(t *testing.T, seed uint64) {
	t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
		d := dice{rand.New(rand.NewPCG(seed, 0))}
		options := d.cloud()
		virtuallyWith(t, options, sim.Limits{RefusalsCost: d.oneIn(2), ChargeLaunchedOnly: d.oneIn(2)}, func(t *testing.T, w *workspace) {
			o := &ordeal{workspace: w, dice: d}
			defer func() {
				if t.Failed() {
					t.Logf("to repeat: make faults FIRST_SEED=%d SEEDS=1\ncloud: %+v\n%s", seed, options, strings.Join(o.story, "\n"))
				}
			}()
			o.reach(d.fleet())
			for range d.IntN(3) {
				o.drift()
				o.reach(d.change(o.want))
			}
			o.end()
		})
	})
}

// ordeal is one run of the fault-injection test.
type ordeal struct {
	*workspace
	dice
	was, want fleet
	foreign   []string
	// blind is true while instances that a killed run launched may be unlisted.
	blind bool
	story []string
}

func (o *ordeal) tell(format string, args ...any) {
	o.story = append(o.story, time.Now().Format(time.TimeOnly)+" "+fmt.Sprintf(format, args...))
}

// reach applies a configuration until its plan is empty.
func (o *ordeal) reach(want fleet) {
	o.was, o.want, o.blind = o.want, want, false
	o.tell("want %+v", want)
	o.configure(want.lines())
	entitled := o.entitled()
	for range o.IntN(4) {
		o.attempt(o.Plan, true)
	}
	for tries := 0; ; tries++ {
		atMost(o.t, "applies without faults", tries, 4)
		o.attempt(o.Plan, false)
		time.Sleep(caughtUp)
		if o.plan().Action == tfcore.NoOp {
			break
		}
	}

	o.holdsExactly(len(want.keys), o.ids(), o.foreign...)
	equal(o.t, "members replaced without cause", changedKeys(entitled, o.ids()), nil)
	for key, id := range o.ids() {
		i := o.Instance(id)
		equal(o.t, "image, tags and subnet of "+key,
			fmt.Sprintln(i.AMI, i.Tags["env"], i.Volumes[0].Tags["env"], i.Tags["throttlesafe:pending"], slices.Contains(want.subnets, i.Subnet)),
			fmt.Sprintln(want.ami, want.env, want.env, "", true))
		equal(o.t, "the member is named by its key", i.Tags["Name"] == key, want.named)
		equal(o.t, "the member has its groups", len(want.groups) == 0 || slices.Equal(i.Groups, want.groups), true)
		equal(o.t, "the member serves", o.available(i, want.targets), true)
	}
}

// entitled returns the members that the coming change gives no cause to replace.
func (o *ordeal) entitled() map[string]string {
	members := o.ids()
	maps.DeleteFunc(members, func(key, id string) bool {
		i, trigger := o.Instance(id), o.want.triggers[key]
		return !i.Live() || !slices.Contains(o.want.keys, key) || i.AMI != o.want.ami || !slices.Contains(o.want.subnets, i.Subnet) ||
			trigger != "" && trigger != o.was.triggers[key]
	})
	return members
}

// drift is what others do between two applies.
func (o *ordeal) drift() {
	for _, key := range o.want.keys {
		switch id := o.ids()[key]; o.IntN(20) {
		case 0:
			o.Reclaim(id)
		case 1:
			o.Purge(id)
		case 2:
			o.Edit(id, func(i *sim.Instance) { i.Tags["env"] = "edited" })
		case 3:
			o.RemoveTarget(group, id)
		case 4:
			o.Edit(id, func(i *sim.Instance) { i.Stopped = true })
		}
	}
	time.Sleep(caughtUp)
}

func (o *ordeal) end() {
	o.was, o.want = o.want, fleet{}
	for range o.IntN(3) {
		o.attempt(o.PlanDestroy, true)
	}
	o.destroy()
	equal(o.t, "instances after destroy", o.liveIDs(), slices.Sorted(slices.Values(o.foreign)))
	for _, id := range o.foreign {
		equal(o.t, "writes to a foreign instance", o.Instance(id).Writes, 0)
	}
}

// attempt runs one command, and checks what it did against its plan.
func (o *ordeal) attempt(makePlan func(context.Context) tfcore.Plan, faulty bool) {
	if ours := o.ours(); len(ours) > 0 && o.oneIn(2) {
		o.foreign = append(o.foreign, o.copyOf(ours[o.IntN(len(ours))]))
	}
	var (
		plan   tfcore.Plan
		bounds *rollBounds
		before = o.ours()
		upset  = o.upset(faulty)
	)
	o.SetFaults(func(call sim.Call) sim.Fault {
		bounds.observe()
		return upset(call)
	})
	outcome := o.run(func(ctx context.Context) tfcore.Plan {
		plan = makePlan(ctx)
		bounds = o.boundsOf(plan)
		return plan
	})
	o.SetFaults(nil)
	o.Configure(func(options *sim.Options) { options.VCPUQuota, options.Unhealthy = 0, nil })
	o.tell("%s, faults %t: %d live, state %v\n%s%s", plan.Action, faulty, len(o.ours()), o.ids(), outcome.Warnings, outcome.Errors)

	bounds.check()
	o.checkShown(plan, before)
	if strings.Contains(outcome.Errors, "terraform import") {
		// The crash fell between the end of Create and the state write.
		time.Sleep(caughtUp)
		equal(o.t, "errors of import", o.Import(o.t.Context(), "web").Errors, "")
	}
	if o.oneIn(2) {
		time.Sleep(caughtUp)
	} else if outcome.Errors == "killed" {
		o.blind = true
	}
}

// upset draws the trouble of one command: failing calls, a lack of room or health, and a crash.
func (o *ordeal) upset(faulty bool) func(sim.Call) sim.Fault {
	if !faulty {
		return func(sim.Call) sim.Fault { return sim.Fault{} }
	}
	switch o.IntN(8) {
	case 0:
		o.Configure(func(options *sim.Options) { options.VCPUQuota = 2 * (1 + o.IntN(10)) })
	case 1:
		healthy := o.liveIDs()
		o.Configure(func(options *sim.Options) {
			options.Unhealthy = func(i *sim.Instance) bool { return !slices.Contains(healthy, i.ID) }
		})
	}
	faults, crash, countdown, writesOnly := o.fork(), o.kill, 1+o.IntN(12), o.oneIn(2)
	if o.oneIn(3) {
		crash = o.interrupt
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

func (o *ordeal) ours() []*sim.Instance {
	return slices.DeleteFunc(o.Live(), func(i *sim.Instance) bool { return slices.Contains(o.foreign, i.ID) })
}
