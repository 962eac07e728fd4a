package e2e

import (
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestAMemberThatWillNotStartOnItsNewTypeIsPutBack(t *testing.T) {
	const twoSubnets = `subnet_ids = ["subnet-a", "subnet-b"]`
	for cause, prepare := range map[string]func(*workspace){
		"not supported in your requested Availability Zone": func(w *workspace) { w.Withdraw("subnet-b", "m5.4xlarge") },
		"configuration is currently not supported":          func(w *workspace) { w.Withdraw("", "m5.4xlarge") },
		"not authorized to perform: ec2:StartInstances":     func(w *workspace) { w.allowTypes("ec2:StartInstances", "ec2:InstanceType", "m5.large") },
		"Server.InternalError": func(w *workspace) {
			w.Configure(func(o *sim.Options) {
				o.PowersOff = func(i *sim.Instance) string { return map[string]string{"m5.4xlarge": "Server.InternalError"}[i.Type] }
			})
		},
	} {
		t.Run(cause, func(t *testing.T) {
			virtually(t, sim.Options{Boot: 10 * time.Second}, func(t *testing.T, w *workspace) {
				w.apply(count(4), twoSubnets, inGroup)
				prepare(w)
				says(t, w.applyFails(count(4), twoSubnets, inGroup, bigger), cause, "the roll stopped", "was put back", "as m5.large")
				equal(t, "members that serve", len(w.Targets(group)["healthy"]), 4)
				atLeast(t, "members on the old type", w.liveBy(byType)["m5.large"], 3)
				atMost(t, "stops", len(w.Log().Of("StopInstances")), 2)
				w.apply(count(4), twoSubnets, inGroup, `fallback_instance_types = ["m5.4xlarge"]`)
				w.finish(4)
			})
		})
	}
}

func TestAMemberIsPutBackAfterACrash(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(2))
		w.Withdraw("", "m5.4xlarge")
		w.onCall("ModifyInstanceAttribute", 1, sim.Fault{Then: w.kill})
		w.applyFails(count(2), bigger)
		says(t, w.applyFails(), "was put back")
		equal(t, "members", w.liveBy(func(i *sim.Instance) string { return i.State() + " " + i.Type }), map[string]int{"running m5.large": 2})
	})
}

func TestAMemberIsLeftStoppedOnlyIfItsFormerTypeFailsToo(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(2))
		w.Edit(w.ids()["0"], func(i *sim.Instance) { i.NoCapacity = true })
		says(t, w.applyFails(count(2), bigger), "even on its former type", "Out of service: \"0\"")
		equal(t, "members", w.liveBy(func(i *sim.Instance) string { return i.State() + " " + i.Type }), map[string]int{"running m5.large": 1, "stopped m5.large": 1})
	})
}

// allowTypes sets a policy that allows everything, but one action only where a condition key has one of the types.
func (a *account) allowTypes(action, key string, types ...string) {
	var policy struct{ Statement []struct{ Action []string } }
	noError(a.t, json.Unmarshal([]byte(examplePolicy(a.t)), &policy))
	var others []string
	for _, statement := range policy.Statement {
		others = append(others, slices.DeleteFunc(statement.Action, func(name string) bool { return name == action })...)
	}
	document, err := json.Marshal(map[string]any{"Statement": []map[string]any{
		{"Effect": "Allow", "Action": others, "Resource": "*"},
		{"Effect": "Allow", "Action": action, "Resource": "*", "Condition": map[string]any{"StringEquals": map[string]any{key: types}}},
	}})
	noError(a.t, errors.Join(err, a.SetPolicy(document)))
}

func TestAPolicyThatListsTypesStopsNobodyForNothing(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(5))
		w.allowTypes("ec2:ModifyInstanceAttribute", "ec2:Attribute/InstanceType", "m5.large")
		w.takesNothing(func() { says(t, w.applyFails(count(5), bigger), "ec2:ModifyInstanceAttribute", "cover the new type") })

		w.allowTypes("ec2:StartInstances", "ec2:InstanceType", "m5.4xlarge")
		w.takesNothing(func() { says(t, w.applyFails(), "ec2:StartInstances", "for this apply, the present one") })

		w.allowTypes("ec2:ModifyInstanceAttribute", "ec2:Attribute/InstanceType", "m5.4xlarge")
		w.apply()
		w.finish(5)
	})
}

func TestEachMemberIsTriedBeforeItsOwnStop(t *testing.T) {
	for _, atATime := range []int{1, 4} {
		t.Run(strconv.Itoa(atATime), func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				w.apply(count(4))
				second := w.ids()["1"]
				w.SetFaults(refusing(refused("UnauthorizedOperation", "No."), func(call sim.Call) bool { return call.Action == "StartInstances" && call.Names(second) }))
				says(t, w.applyFails(count(4), bigger, rolling(0, atATime)), second, "were not stopped")
				equal(t, "it was stopped", anyNames(w.Log().Of("StopInstances"), second), false)
				equal(t, "types", w.liveBy(byType), map[string]int{"m5.large": 1, "m5.4xlarge": 3})
			})
		})
	}
}

func TestADeniedDryRunHoldsUpNoOtherChange(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(`members = { a = {}, b = {} }`)
		w.always("StartInstances", refused("UnauthorizedOperation", "No."))
		says(t, w.applyFails(`members = { a = { `+bigger+` }, b = {}, c = {} }`, `tags = { env = "new" }`), `"a" (i-`)
		equal(t, "tags", w.liveBy(byTag("env")), map[string]int{"new": 3})
	})
}

func TestAStoppedMemberOfAClusterHoldsUpItsResize(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.putNamed(3)
		cluster := []string{membersWith(3, withVolume), `subnet_id = "subnet-a"`, rolling(0, 1)}
		w.apply(cluster...)
		stopped := w.ids()["1"]
		w.Edit(stopped, func(i *sim.Instance) { i.Stopped = true })
		w.takesNothing(func() {
			says(t, w.applyFails(append(cluster, bigger)...), "max_unavailable", stopped+") is stopped", "Start or terminate")
		})
		w.StartByHand(stopped)
		w.apply()
		w.finish(3)
	})
}

func TestAMemberThatIsStoppedAnywayGivesUpItsVolumeWhileStopped(t *testing.T) {
	virtually(t, slowToFree, func(t *testing.T, w *workspace) {
		w.putNamed(2)
		w.apply(membersWith(1, withVolume), `subnet_id = "subnet-a"`)
		id := w.ids()["0"]
		states := map[string]bool{}
		w.SetFaults(func(call sim.Call) sim.Fault {
			holder, _ := w.Holder(volumeID(0))
			detaching := len(states) > 0 && holder == id
			if call.Action == "DetachVolume" || detaching {
				states[w.Instance(id).State()] = true
			}
			return sim.Fault{}
		})
		w.apply(membersWith(1, func(int) string { return withVolume(1) }), `subnet_id = "subnet-a"`, script("#new"))
		equal(t, "states during the detach", states, map[string]bool{"stopped": true})
		equal(t, "volumes", w.holders(2, volumeID), map[string]string{"1": id})
		w.finish(1)
	})
}

func TestAMissingMemberThatLeavesAResizeNoRoomIsNamed(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(3))
		w.Purge(w.ids()["1"])
		time.Sleep(time.Hour)
		w.Configure(func(o *sim.Options) { o.VCPUQuota = 4 })
		lines := []string{count(3), bigger, "min_instance_count = 2"}
		says(t, w.applyFails(lines...), `max_unavailable lets no more members go down while "1" is missing`, "VcpuLimitExceeded", "A higher rolling_update.max_unavailable")
		says(t, w.apply(append(lines, rolling(0, 2))...), "is short")
		equal(t, "types", w.liveBy(byType), map[string]int{"m5.4xlarge": 2})
	})
}

func TestAResizeThatIsCutShortNamesWhoIsDown(t *testing.T) {
	for name, c := range map[string]struct {
		after string
		cut   func(*workspace)
	}{
		"Ctrl-C in the stop":           {"StopInstances", (*workspace).interrupt},
		"Ctrl-C once it is stopped":    {"ModifyInstanceAttribute", (*workspace).interrupt},
		"credentials end in the drain": {"DeregisterTargets", func(w *workspace) { w.ExpireKey("brief") }},
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, sim.Options{Drain: time.Minute}, func(t *testing.T, w *workspace) {
				w.Provider = "access_key = \"brief\"\nsecret_key = \"x\""
				w.apply(count(2), inGroup)
				w.onCall(c.after, 1, sim.Fault{Then: func() { c.cut(w) }, Delay: time.Second})
				said := w.applyFails(count(2), inGroup, bigger)
				says(t, said, `Out of service: "0" (`+w.ids()["0"])
				equal(t, "it blames the registration", strings.Contains(said, "would not register"), false)
			})
		})
	}
}
