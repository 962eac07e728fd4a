package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

const (
	oldAMI     = "ami-11111111"
	newAMI     = "ami-22222222"
	group      = "arn:aws:elasticloadbalancing:us-east-1:111111111111:targetgroup/web/1"
	otherGroup = group + "-2"
	// Tests put these two in a VPC of their own.
	farSubnet, farGroup = "subnet-far", "sg-far"

	threeSubnets = `subnet_ids = ["subnet-a", "subnet-b", "subnet-c"]`
	inGroup      = `target_group_arns = ["` + group + `"]`
)

// account is a simulated AWS account, as one test sees it.
type account struct {
	*sim.Cloud
	*sim.Front
	t      *testing.T
	random func() uint64 // what the providers draw from
}

func newAccount(t *testing.T, options sim.Options, limits sim.Limits) *account {
	cloud := sim.New(options)
	var mu sync.Mutex
	source := rand.NewPCG(options.Seed, 2)
	return &account{cloud, sim.NewFront(cloud, limits), t, func() uint64 {
		mu.Lock()
		defer mu.Unlock()
		return source.Uint64()
	}}
}

// calls returns the calls that arrive while do runs.
func (a *account) calls(do func()) sim.Log {
	earlier := len(a.Log())
	do()
	return a.Log()[earlier:]
}

func (a *account) liveIDs() (ids []string) {
	for _, i := range a.Live() {
		ids = append(ids, i.ID)
	}
	slices.Sort(ids)
	return ids
}

// holdsExactly checks that there are n members, and that nothing else lives but the foreign instances.
func (a *account) holdsExactly(n int, members map[string]string, foreign ...string) {
	a.t.Helper()
	equal(a.t, "members in state", len(members), n)
	equal(a.t, "live instances", a.liveIDs(), slices.Sorted(slices.Values(append(sortedValues(members), foreign...))))
}

// liveBy counts the live instances by one of their properties.
func (a *account) liveBy(property func(*sim.Instance) string) map[string]int {
	counts := map[string]int{}
	for _, i := range a.Live() {
		counts[property(i)]++
	}
	return counts
}

func bySubnet(i *sim.Instance) string { return i.Subnet }
func byType(i *sim.Instance) string   { return i.Type }
func byAMI(i *sim.Instance) string    { return i.AMI }

func byTag(key string) func(*sim.Instance) string {
	return func(i *sim.Instance) string { return i.Tags[key] }
}

// onCall disturbs the nth call to an action, counted from now and from 1. Dry runs do not count.
func (a *account) onCall(action string, nth int, fault sim.Fault) {
	a.SetFaults(func(call sim.Call) sim.Fault {
		if call.Action == action && !call.Params.Has("DryRun") {
			if nth--; nth == 0 {
				return fault
			}
		}
		return sim.Fault{}
	})
}

// always disturbs every call to an action.
func (a *account) always(action string, fault sim.Fault) {
	a.SetFaults(func(call sim.Call) sim.Fault {
		if call.Action == action {
			return fault
		}
		return sim.Fault{}
	})
}

// throttleHalf refuses a random half of the calls to the actions, or of all calls.
func (a *account) throttleHalf(actions ...string) {
	random := rand.New(rand.NewPCG(a.random(), 2))
	a.SetFaults(func(call sim.Call) sim.Fault {
		if (len(actions) == 0 || slices.Contains(actions, call.Action)) && random.IntN(2) == 0 {
			return sim.Fault{Error: sim.Throttle(call)}
		}
		return sim.Fault{}
	})
}

func refused(code, message string) sim.Fault {
	return sim.Fault{Error: &sim.Error{Status: http.StatusBadRequest, Code: code, Message: message}}
}

func writes(calls sim.Log) sim.Log {
	return slices.DeleteFunc(slices.Clone(calls), func(e sim.Entry) bool { return strings.HasPrefix(e.Action, "Describe") })
}

// batch is the body of a resource with the given lines, and whatever else it must have.
func batch(lines ...string) string {
	body := "\n" + strings.Join(lines, "\n") + "\n"
	for _, required := range []string{`name = "web"`, `ami = "` + oldAMI + `"`, `instance_type = "m5.large"`} {
		if argument, _, _ := strings.Cut(required, "="); !strings.Contains(body, "\n"+argument) {
			body += required + "\n"
		}
	}
	return body
}

func count(n int) string   { return fmt.Sprintf("instance_count = %d", n) }
func ami(id string) string { return fmt.Sprintf("ami = %q", id) }

// namedMembers is a members argument in which each of "m0", "m1"... has its key as its Name tag.
func namedMembers(n int) string {
	var entries strings.Builder
	for k := range n {
		fmt.Fprintf(&entries, "m%d = { tags = { Name = \"m%[1]d\" } }\n", k)
	}
	return "members = {\n" + entries.String() + "}"
}

func sortedValues(m map[string]string) []string { return slices.Sorted(maps.Values(m)) }

// changedKeys returns the keys of before whose value is different, or missing, in after.
func changedKeys(before, after map[string]string) (keys []string) {
	for key, value := range before {
		if after[key] != value {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
