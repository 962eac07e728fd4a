package faults

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// dice draws what the fault-injection test does.
type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

// sometimes is zero half of the time, and otherwise up to the given seconds.
func (d dice) sometimes(seconds int) time.Duration {
	return time.Duration(d.IntN(2)*d.IntN(seconds+1)) * time.Second
}

// some keeps each value with a chance of one half.
func (d dice) some(values ...string) []string {
	return slices.DeleteFunc(values, func(string) bool { return d.oneIn(2) })
}

func pick[T any](d dice, values []T) T { return values[d.IntN(len(values))] }

// fork returns dice of their own, so that however often those are thrown, the later draws of d stay the same.
func (d dice) fork() dice { return dice{rand.New(rand.NewPCG(d.Uint64(), d.Uint64()))} }

func (d dice) cloud() sim.Options {
	boot := d.sometimes(20)
	fates := d.fork()
	return sim.Options{
		Fate: func(int) sim.Fate {
			if fates.oneIn(40) {
				return sim.Fate{Boot: boot, Dies: "Server.InternalError"}
			}
			return sim.Fate{Boot: boot + fates.sometimes(3)}
		},
		Shutdown:                d.sometimes(10),
		ListLag:                 d.sometimes(30),
		ListingsGoBack:          d.oneIn(3),
		IDLag:                   d.sometimes(30),
		Flicker:                 d.sometimes(30),
		EmptyPages:              d.oneIn(4),
		PageSize:                d.IntN(2) * 10,
		ELBLag:                  d.sometimes(10),
		HealthDelay:             d.sometimes(10),
		Drain:                   d.sometimes(10),
		RefuseWhole:             d.oneIn(2),
		FailureFreesToken:       d.oneIn(2),
		ReplayReturnsDead:       d.oneIn(2),
		PartialRegister:         d.oneIn(2),
		PartialStart:            d.oneIn(2),
		DryRunSkipsImage:        d.oneIn(2),
		StatusChecks:            d.sometimes(40),
		VolumeGrowth:            d.sometimes(10),
		Verbose:                 true,
		Forgets:                 pick(d, []time.Duration{time.Hour, 5 * time.Minute, 5 * time.Minute}),
		QuotaLag:                d.sometimes(30),
		Attaching:               d.sometimes(5),
		ReleaseLag:              d.sometimes(30),
		Optimizing:              d.sometimes(30),
		DryRunSeesHolder:        d.oneIn(2),
		InterfaceInUseIsInvalid: d.oneIn(2),
		Seed:                    d.Uint64(),
	}
}

func (d dice) fault(call sim.Call) sim.Fault {
	broken := &sim.Error{
		Status:  http.StatusInternalServerError,
		Code:    "InternalError",
		Message: "An internal error has occurred.",
	}
	switch n := d.IntN(100); {
	case n < 10:
		return sim.Fault{Error: sim.Throttle(call)}
	case n < 13:
		return sim.Fault{Error: broken}
	case n < 16:
		return sim.Fault{ErrorAfter: broken}
	case n < 19, n < 40 && call.Action == "RunInstances":
		return sim.Fault{LoseReply: true}
	case n == 98:
		return sim.Fault{Delay: 2 * time.Minute}
	case n == 99:
		return Refused("UnauthorizedOperation", "Not just now.")
	}
	return sim.Fault{}
}
