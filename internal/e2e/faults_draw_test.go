package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// dice draws what the fault-injection test does.
type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

// sometimes is zero half of the time, and otherwise up to the given seconds.
func (d dice) sometimes(seconds int) time.Duration {
	return time.Duration(d.IntN(2)*d.IntN(seconds+1)) * time.Second
}

func (d dice) some(values ...string) []string {
	return slices.DeleteFunc(values, func(string) bool { return d.oneIn(2) })
}

func (d dice) fork() dice { return dice{rand.New(rand.NewPCG(d.Uint64(), d.Uint64()))} }

func (d dice) cloud() sim.Options {
	boot, fates := d.sometimes(20), d.fork()
	return sim.Options{
		Fate: func(int) sim.Fate {
			if fates.oneIn(40) {
				return sim.Fate{Boot: boot, Dies: "Server.InternalError"}
			}
			return sim.Fate{Boot: boot + fates.sometimes(3)}
		},
		Shutdown: d.sometimes(10), ListLag: d.sometimes(30), IDLag: d.sometimes(30), Flicker: d.sometimes(30),
		EmptyPages: d.oneIn(4), PageSize: d.IntN(2) * 10, ELBLag: d.sometimes(10), HealthDelay: d.sometimes(10), Drain: d.sometimes(10),
		RefuseWhole: d.oneIn(2), FailureFreesToken: d.oneIn(2), ReplayReturnsDead: d.oneIn(2), PartialRegister: d.oneIn(2),
		Seed: d.Uint64(),
	}
}

func (d dice) fault(call sim.Call) sim.Fault {
	broken := &sim.Error{Status: http.StatusInternalServerError, Code: "InternalError", Message: "An internal error has occurred."}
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
		return refused("UnauthorizedOperation", "Not just now.")
	}
	return sim.Fault{}
}

// fleet is a drawn configuration.
type fleet struct {
	keys               []string
	named              bool // members with their own tags, rather than instance_count
	ami, env           string
	subnets            []string
	groups, targets    []string
	triggers           map[string]string
	surge, unavailable int
}

func (d dice) fleet() fleet {
	f := fleet{ami: oldAMI, named: d.oneIn(2), subnets: []string{"subnet-a", "subnet-b"}, surge: 2}
	if d.oneIn(2) {
		f.targets = []string{group}
	}
	return d.change(d.resize(f))
}

func (d dice) resize(f fleet) fleet {
	f.keys = nil
	for n := range d.IntN(9) {
		if !f.named || !d.oneIn(4) {
			f.keys = append(f.keys, strconv.Itoa(n))
		}
	}
	return f
}

// change edits a few arguments.
func (d dice) change(f fleet) fleet {
	f.triggers = maps.Collect(maps.All(f.triggers))
	for range 1 + d.IntN(3) {
		switch d.IntN(9) {
		case 0:
			f = d.resize(f)
		case 1:
			f.named = true
		case 2, 3:
			f.ami = fmt.Sprintf("ami-%08x", d.Uint32())
			f.surge, f.unavailable = d.IntN(4), d.IntN(3)
			f.surge = max(f.surge, 1-f.unavailable)
		case 4:
			f.subnets = append(d.some("subnet-a", "subnet-b"), "subnet-c")
		case 5:
			f.env = strconv.Itoa(d.IntN(3))
		case 6:
			f.groups = d.some("sg-1", "sg-2")
		case 7:
			f.targets = d.some(group, group+"-2")
		case 8:
			f.triggers[strconv.Itoa(d.IntN(4))] = strconv.Itoa(d.Int())
		}
	}
	maps.DeleteFunc(f.triggers, func(key, _ string) bool { return !slices.Contains(f.keys, key) })
	return f
}

func (f fleet) lines() []string {
	list := func(values []string) string { return strings.ReplaceAll(fmt.Sprintf("%q", values), " ", ", ") }
	var members, triggers string
	for _, key := range f.keys {
		members += fmt.Sprintf("%s = { tags = { Name = %[1]q } }, ", key)
	}
	for key, value := range f.triggers {
		triggers += fmt.Sprintf("%s = %q, ", key, value)
	}
	size := count(len(f.keys))
	if f.named {
		size = "members = { " + members + "}"
	}
	return []string{
		size, ami(f.ami), rolling(f.surge, f.unavailable), "replace_triggers = { " + triggers + "}",
		fmt.Sprintf("tags = { env = %q }\nvolume_tags = { env = %[1]q }", f.env),
		"subnet_ids = " + list(f.subnets), "vpc_security_group_ids = " + list(f.groups), "target_group_arns = " + list(f.targets),
	}
}
