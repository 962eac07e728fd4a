package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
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

func pick[T any](d dice, values []T) T { return values[d.IntN(len(values))] }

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
		PartialStart: d.oneIn(2), DryRunSkipsImage: d.oneIn(2), StatusChecks: d.sometimes(10), VolumeGrowth: d.sometimes(10), Verbose: d.oneIn(10),
		Forgets: pick(d, []time.Duration{time.Hour, 5 * time.Minute, 5 * time.Minute}), QuotaLag: d.sometimes(30),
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

// config is a drawn configuration.
type config struct {
	name                                   string
	keys                                   []string
	named                                  bool // members with their own tags, rather than instance_count
	ami, env                               string
	subnets                                []string
	groups, targets                        []string
	triggers, adopt                        map[string]string
	surge, unavailable                     int
	instanceType, state                    string
	rootGiB, port                          int // 0 is unset
	resize, checks, keyTag, keepsOtherTags bool
	guard                                  string   // max_terminations, or "" for none
	unknown                                []string // arguments that are unknown at plan time
}

func (d dice) config() config {
	c := config{name: "web", ami: oldAMI, instanceType: "m5.large", resize: d.oneIn(2), named: d.oneIn(2), subnets: []string{"subnet-a", "subnet-b"}, surge: 2}
	if d.oneIn(2) {
		c.targets, c.port = []string{group}, pick(d, []int{0, 8080})
	}
	return d.change(d.resize(c))
}

func (d dice) resize(c config) config {
	c.keys = nil
	for n := range d.IntN(9) {
		if !c.named || !d.oneIn(4) {
			c.keys = append(c.keys, strconv.Itoa(n))
		}
	}
	return c
}

// change edits a few arguments.
func (d dice) change(c config) config {
	c.triggers, c.adopt, c.unknown, c.guard = maps.Collect(maps.All(c.triggers)), nil, nil, ""
	for range 1 + d.IntN(3) {
		switch d.IntN(18) {
		case 0:
			c = d.resize(c)
		case 1:
			c.named = true
		case 2, 3:
			c.ami = fmt.Sprintf("ami-%08x", d.Uint32())
			c.surge, c.unavailable = d.IntN(4), d.IntN(3)
			c.surge = max(c.surge, 1-c.unavailable)
		case 4:
			c.subnets = append(d.some("subnet-a", "subnet-b"), "subnet-c")
		case 5:
			c.env = strconv.Itoa(d.IntN(3))
		case 6:
			c.groups = d.some("sg-1", "sg-2")
		case 7:
			c.targets = d.some(group, group+"-2")
		case 8:
			c.triggers[strconv.Itoa(d.IntN(4))] = strconv.Itoa(d.Int())
		case 10, 11:
			c.instanceType = pick(d, []string{"m5.large", "c5.large", "r5.large"})
		case 12:
			c.rootGiB = 10 * (1 + d.IntN(4))
		case 13:
			c.state = pick(d, []string{"", "running", "stopped", "stopped"})
		case 14:
			c.port = pick(d, []int{0, 8080, 9090})
		case 15:
			c.checks, c.keyTag, c.keepsOtherTags = d.oneIn(2), d.oneIn(2), d.oneIn(2)
		case 16:
			c.guard = strconv.Itoa(d.IntN(4))
		case 9, 17:
			c.unknown = append(c.unknown, pick(d, slices.Sorted(maps.Keys(c.arguments()))))
		}
	}
	maps.DeleteFunc(c.triggers, func(key, _ string) bool { return !slices.Contains(c.keys, key) })
	return c
}

// arguments gives the HCL of each argument, those of rolling_update included.
func (c config) arguments() map[string]string {
	arguments := map[string]string{
		"name": strconv.Quote(c.name), "ami": strconv.Quote(c.ami), "instance_type": strconv.Quote(c.instanceType),
		"subnet_ids": hclList(c.subnets), "vpc_security_group_ids": hclList(c.groups), "target_group_arns": hclList(c.targets),
		"tags": fmt.Sprintf("{ env = %q }", c.env), "volume_tags": fmt.Sprintf("{ env = %q }", c.env),
		"replace_triggers": hclMap(c.triggers), "adopt_instance_ids": hclMap(c.adopt),
		"max_surge": strconv.Itoa(c.surge), "max_unavailable": strconv.Itoa(c.unavailable),
	}
	arguments["resize_in_place"], arguments["wait_for_status_checks"] = strconv.FormatBool(c.resize), strconv.FormatBool(c.checks)
	arguments["remove_other_tags"] = strconv.FormatBool(!c.keepsOtherTags)
	if c.state != "" {
		arguments["instance_state"] = strconv.Quote(c.state)
	}
	if c.guard != "" {
		arguments["max_terminations"] = c.guard
	}
	if c.keyTag {
		arguments["member_tags"] = `{ seat = "seat-{key}" }`
	}
	if c.port != 0 && slices.Contains(c.targets, group) {
		arguments["target_ports"] = fmt.Sprintf("{ %q = %d }", group, c.port)
	}
	if !c.named {
		arguments["instance_count"] = strconv.Itoa(len(c.keys))
		return arguments
	}
	var members string
	for _, key := range c.keys {
		members += fmt.Sprintf("%s = { tags = { Name = %[1]q } }, ", key)
	}
	arguments["members"] = "{ " + members + "}"
	return arguments
}

func (c config) lines() (lines []string) {
	var roll string
	for name, value := range c.arguments() {
		if slices.Contains(c.unknown, name) {
			value = "later(" + value + ")"
		}
		if line := name + " = " + value; name == "max_surge" || name == "max_unavailable" {
			roll += line + "\n"
		} else {
			lines = append(lines, line)
		}
	}
	if c.rootGiB > 0 {
		lines = append(lines, fmt.Sprintf("root_block_device { volume_size = %d }", c.rootGiB))
	}
	return append(lines, "rolling_update {\nhealth_timeout = \"4m\"\n"+roll+"}")
}

func hclMap(entries map[string]string) string {
	var text string
	for key, value := range entries {
		text += fmt.Sprintf("%s = %q, ", key, value)
	}
	return "{ " + text + "}"
}
