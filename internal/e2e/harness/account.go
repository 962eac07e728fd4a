package harness

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// Account is a simulated AWS account, as one test sees it.
type Account struct {
	*sim.Cloud
	*sim.Front
	T      *testing.T
	random func() uint64 // what the providers draw from
}

func NewAccount(t *testing.T, options sim.Options, limits sim.Limits) *Account {
	cloud := sim.New(options)
	var mu sync.Mutex
	source := rand.NewPCG(options.Seed, 2)
	return &Account{cloud, sim.NewFront(cloud, limits), t, func() uint64 {
		mu.Lock()
		defer mu.Unlock()
		return source.Uint64()
	}}
}

// CallsDuring returns the calls that arrive while do runs.
func (a *Account) CallsDuring(do func()) sim.Log {
	earlier := len(a.Log())
	do()
	return a.Log()[earlier:]
}

func (a *Account) LiveIDs() (ids []string) {
	for _, i := range a.Live() {
		ids = append(ids, i.ID)
	}
	slices.Sort(ids)
	return ids
}

// HoldsExactly checks that there are n members, and that nothing else lives but the foreign instances.
func (a *Account) HoldsExactly(n int, members map[string]string, foreign ...string) {
	a.T.Helper()
	Equal(a.T, "members in state", len(members), n)
	Equal(a.T, "live instances", a.LiveIDs(), slices.Sorted(slices.Values(append(SortedValues(members), foreign...))))
}

// LiveBy counts the live instances by one of their properties.
func (a *Account) LiveBy(property func(*sim.Instance) string) map[string]int {
	counts := map[string]int{}
	for _, i := range a.Live() {
		counts[property(i)]++
	}
	return counts
}

func BySubnet(i *sim.Instance) string { return i.Subnet }
func ByType(i *sim.Instance) string   { return i.Type }
func ByAMI(i *sim.Instance) string    { return i.AMI }

func ByTag(key string) func(*sim.Instance) string {
	return func(i *sim.Instance) string { return i.Tags[key] }
}

// OnCall disturbs the nth call to an action, counted from now and from 1. Dry runs do not count.
func (a *Account) OnCall(action string, nth int, fault sim.Fault) {
	a.SetFaults(func(call sim.Call) sim.Fault {
		if call.Action == action && !call.Params.Has("DryRun") {
			if nth--; nth == 0 {
				return fault
			}
		}
		return sim.Fault{}
	})
}

// Always disturbs every call to an action.
func (a *Account) Always(action string, fault sim.Fault) {
	a.SetFaults(func(call sim.Call) sim.Fault {
		if call.Action == action {
			return fault
		}
		return sim.Fault{}
	})
}

// ThrottleHalf refuses a random half of the calls to the actions, or of all calls.
func (a *Account) ThrottleHalf(actions ...string) {
	random := rand.New(rand.NewPCG(a.random(), 2))
	a.SetFaults(func(call sim.Call) sim.Fault {
		if (len(actions) == 0 || slices.Contains(actions, call.Action)) && random.IntN(2) == 0 {
			return sim.Fault{Error: sim.Throttle(call)}
		}
		return sim.Fault{}
	})
}

func Refused(code, message string) sim.Fault {
	return sim.Fault{Error: &sim.Error{Status: http.StatusBadRequest, Code: code, Message: message}}
}

func Writes(calls sim.Log) sim.Log {
	return slices.DeleteFunc(slices.Clone(calls), func(e sim.Entry) bool { return strings.HasPrefix(e.Action, "Describe") })
}

func SortedValues(m map[string]string) []string { return slices.Sorted(maps.Values(m)) }

// ChangedKeys returns the keys of before whose value is different, or missing, in after.
func ChangedKeys(before, after map[string]string) (keys []string) {
	for key, value := range before {
		if after[key] != value {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// AnyNames reports whether any of the calls names the resource.
func AnyNames(calls sim.Log, id string) bool {
	return slices.ContainsFunc(calls, func(e sim.Entry) bool { return e.Names(id) })
}

// Messages name a batch by the ID in this tag. The checks use it to read messages, never to decide whose an instance is.
const TagID = "throttlesafe:id"

// CaughtUp is longer than any lag that is drawn: after it, every read shows the truth.
const CaughtUp = 6 * time.Minute

func Refusing(fault sim.Fault, when func(sim.Call) bool) func(sim.Call) sim.Fault {
	return func(call sim.Call) sim.Fault {
		if when(call) {
			return fault
		}
		return sim.Fault{}
	}
}

// ExamplePolicy is examples/iam/policy.json, filled in as a user would.
func ExamplePolicy(t *testing.T) string {
	content, err := os.ReadFile(Path("examples/iam/policy.json"))
	NoError(t, err)
	return strings.NewReplacer("YOUR-TARGET-GROUP", "web", "YOUR-INSTANCE-ROLE", "*").Replace(string(content))
}

// UnderExamplePolicy refuses from now on whatever the example policy does not allow. An account on moto has no simulator to do that.
func (a *Account) UnderExamplePolicy() {
	if a.Cloud != nil {
		NoError(a.T, a.SetPolicy([]byte(ExamplePolicy(a.T))))
	}
}
func UserTags(tags map[string]string) map[string]string {
	maps.DeleteFunc(tags, func(key, _ string) bool { return strings.HasPrefix(key, "throttlesafe:") })
	return tags
}

// PutNamed makes n volumes and n interfaces in subnet-a.
func (a *Account) PutNamed(n int) {
	for k := range n {
		a.PutVolume("subnet-a", sim.Volume{ID: VolumeID(k)})
		a.PutInterface(InterfaceID(k), sim.Interface{Subnet: "subnet-a", Address: fmt.Sprintf("10.8.%d.%d", k/200, 10+k%200), Groups: []string{"sg-theirs"}})
	}
}

// Holders returns who has each of the first n, by its number. It fails if one is gone.
func (a *Account) Holders(n int, id func(int) string) map[string]string {
	a.T.Helper()
	holders := map[string]string{}
	for k := range n {
		holder, exists := a.Holder(id(k))
		if Equal(a.T, id(k)+" exists", exists, true); holder != "" {
			holders[strconv.Itoa(k)] = holder
		}
	}
	return holders
}

// CopyOf is the console's "Launch more like this": the same in all but the client token.
func (a *Account) CopyOf(i *sim.Instance) string {
	return a.Put(sim.Instance{AMI: i.AMI, Type: i.Type, Subnet: i.Subnet, Tags: i.Tags, Groups: i.Groups})
}

func ByState(i *sim.Instance) string { return i.State() }
