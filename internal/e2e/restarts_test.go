package e2e

import (
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestAMemberThatWillNotStartOnItsNewTypeIsPutBack(t *testing.T) {
	const twoSubnets = `subnet_ids = ["subnet-a", "subnet-b"]`
	for cause, prepare := range map[string]func(*Workspace){
		"not supported in your requested Availability Zone": func(w *Workspace) { w.Withdraw("subnet-b", "m5.4xlarge") },
		"configuration is currently not supported":          func(w *Workspace) { w.Withdraw("", "m5.4xlarge") },
		"not authorized to perform: ec2:StartInstances":     func(w *Workspace) { allowTypes(w.Account, "ec2:StartInstances", "ec2:InstanceType", "m5.large") },
		"Server.InternalError": func(w *Workspace) {
			w.Configure(func(o *sim.Options) {
				o.PowersOff = func(i *sim.Instance) string { return map[string]string{"m5.4xlarge": "Server.InternalError"}[i.Type] }
			})
		},
	} {
		t.Run(cause, func(t *testing.T) {
			Virtually(t, sim.Options{Boot: 10 * time.Second}, func(t *testing.T, w *Workspace) {
				w.MustApply(Count(4), twoSubnets, InGroup)
				prepare(w)
				Says(t, w.ApplyFails(Count(4), twoSubnets, InGroup, Bigger), cause, "the roll stopped", "was put back", "as m5.large")
				Equal(t, "members that serve", len(w.Targets(Group)["healthy"]), 4)
				AtLeast(t, "members on the old type", w.LiveBy(ByType)["m5.large"], 3)
				AtMost(t, "stops", len(w.Log().Of("StopInstances")), 2)
				w.MustApply(Count(4), twoSubnets, InGroup, `fallback_instance_types = ["m5.4xlarge"]`)
				w.Finish(4)
			})
		})
	}
}

func TestAMemberThatIsPutBackAfterItsTimeIsOverServesAgain(t *testing.T) {
	Virtually(t, sim.Options{Boot: 10 * time.Second}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2), InGroup)
		w.SetFaults(Refusing(Refused("InsufficientInstanceCapacity", "Not on this type."), func(call sim.Call) bool {
			return call.Action == "StartInstances" && !call.Params.Has("DryRun") && w.LiveBy(ByType)["m5.4xlarge"] > 0
		}))
		Says(t, w.ApplyFails(Count(2), InGroup, Bigger, `rolling_update { health_timeout = "2m" }`), "was put back")
		time.Sleep(time.Minute)
		Equal(t, "members that serve", len(w.Targets(Group)["healthy"]), 2)
	})
}

func TestAMemberIsPutBackAfterACrash(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2))
		w.Withdraw("", "m5.4xlarge")
		w.OnCall("ModifyInstanceAttribute", 1, sim.Fault{Then: w.Kill})
		w.ApplyFails(Count(2), Bigger)
		Says(t, w.ApplyFails(), "was put back")
		Equal(t, "members", w.LiveBy(func(i *sim.Instance) string { return i.State() + " " + i.Type }), map[string]int{"running m5.large": 2})
	})
}

func TestAMemberIsLeftStoppedOnlyIfItsFormerTypeFailsToo(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2))
		w.Edit(w.IDs()["0"], func(i *sim.Instance) { i.NoCapacity = true })
		Says(t, w.ApplyFails(Count(2), Bigger), "even on its former type", "Out of service: \"0\"")
		Equal(t, "members", w.LiveBy(func(i *sim.Instance) string { return i.State() + " " + i.Type }), map[string]int{"running m5.large": 1, "stopped m5.large": 1})
	})
}

// allowTypes sets a policy that allows everything, but one action only where a condition key has one of the types.
func allowTypes(a *Account, action, key string, types ...string) {
	var policy struct{ Statement []struct{ Action []string } }
	NoError(a.T, json.Unmarshal([]byte(ExamplePolicy(a.T)), &policy))
	var others []string
	for _, statement := range policy.Statement {
		others = append(others, slices.DeleteFunc(statement.Action, func(name string) bool { return name == action })...)
	}
	document, err := json.Marshal(map[string]any{"Statement": []map[string]any{
		{"Effect": "Allow", "Action": others, "Resource": "*"},
		{"Effect": "Allow", "Action": action, "Resource": "*", "Condition": map[string]any{"StringEquals": map[string]any{key: types}}},
	}})
	NoError(a.T, errors.Join(err, a.SetPolicy(document)))
}

func TestAPolicyThatListsTypesStopsNobodyForNothing(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(5))
		allowTypes(w.Account, "ec2:ModifyInstanceAttribute", "ec2:Attribute/InstanceType", "m5.large")
		takesNothing(w, func() { Says(t, w.ApplyFails(Count(5), Bigger), "ec2:ModifyInstanceAttribute", "cover the new type") })

		allowTypes(w.Account, "ec2:StartInstances", "ec2:InstanceType", "m5.4xlarge")
		takesNothing(w, func() { Says(t, w.ApplyFails(), "ec2:StartInstances", "for this apply, the present one") })

		allowTypes(w.Account, "ec2:ModifyInstanceAttribute", "ec2:Attribute/InstanceType", "m5.4xlarge")
		w.MustApply()
		w.Finish(5)
	})
}

func TestEachMemberIsTriedBeforeItsOwnStop(t *testing.T) {
	for _, atATime := range []int{1, 4} {
		t.Run(strconv.Itoa(atATime), func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				w.MustApply(Count(4))
				second := w.IDs()["1"]
				w.SetFaults(Refusing(Refused("UnauthorizedOperation", "No."), func(call sim.Call) bool { return call.Action == "StartInstances" && call.Names(second) }))
				Says(t, w.ApplyFails(Count(4), Bigger, Rolling(0, atATime)), second, "were not stopped")
				Equal(t, "it was stopped", AnyNames(w.Log().Of("StopInstances"), second), false)
				Equal(t, "types", w.LiveBy(ByType), map[string]int{"m5.large": 1, "m5.4xlarge": 3})
			})
		})
	}
}

func TestADeniedDryRunHoldsUpNoOtherChange(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(`members = { a = {}, b = {} }`)
		w.Always("StartInstances", Refused("UnauthorizedOperation", "No."))
		Says(t, w.ApplyFails(`members = { a = { `+Bigger+` }, b = {}, c = {} }`, `tags = { env = "new" }`), `"a" (i-`)
		Equal(t, "tags", w.LiveBy(ByTag("env")), map[string]int{"new": 3})
	})
}

func TestAStoppedMemberOfAClusterHoldsUpItsResize(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.PutNamed(3)
		cluster := []string{MembersWith(3, WithVolume), `subnet_id = "subnet-a"`, Rolling(0, 1)}
		w.MustApply(cluster...)
		stopped := w.IDs()["1"]
		w.Edit(stopped, func(i *sim.Instance) { i.Stopped = true })
		takesNothing(w, func() {
			Says(t, w.ApplyFails(append(cluster, Bigger)...), "max_unavailable", stopped+") is stopped", "Start or terminate")
		})
		w.StartByHand(stopped)
		w.MustApply()
		w.Finish(3)
	})
}

func TestAMemberThatIsStoppedAnywayGivesUpItsVolumeWhileStopped(t *testing.T) {
	Virtually(t, slowToFree, func(t *testing.T, w *Workspace) {
		w.PutNamed(2)
		w.MustApply(MembersWith(1, WithVolume), `subnet_id = "subnet-a"`)
		id := w.IDs()["0"]
		states := map[string]bool{}
		w.SetFaults(func(call sim.Call) sim.Fault {
			holder, _ := w.Holder(VolumeID(0))
			detaching := len(states) > 0 && holder == id
			if call.Action == "DetachVolume" || detaching {
				states[w.Instance(id).State()] = true
			}
			return sim.Fault{}
		})
		w.MustApply(MembersWith(1, func(int) string { return WithVolume(1) }), `subnet_id = "subnet-a"`, script("#new"))
		Equal(t, "states during the detach", states, map[string]bool{"stopped": true})
		Equal(t, "volumes", w.Holders(2, VolumeID), map[string]string{"1": id})
		w.Finish(1)
	})
}

func TestAMissingMemberThatLeavesAResizeNoRoomIsNamed(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(3))
		w.Purge(w.IDs()["1"])
		time.Sleep(time.Hour)
		w.Configure(func(o *sim.Options) { o.VCPUQuota = 4 })
		lines := []string{Count(3), Bigger, "min_instance_count = 2"}
		Says(t, w.ApplyFails(lines...), `max_unavailable lets no more members go down while "1" is missing`, "VcpuLimitExceeded", "A higher rolling_update.max_unavailable")
		Says(t, w.MustApply(append(lines, Rolling(0, 2))...), "is short")
		Equal(t, "types", w.LiveBy(ByType), map[string]int{"m5.4xlarge": 2})
	})
}

func TestAResizeThatIsCutShortNamesWhoIsDown(t *testing.T) {
	for name, c := range map[string]struct {
		after string
		cut   func(*Workspace)
	}{
		"Ctrl-C in the stop":           {"StopInstances", (*Workspace).Interrupt},
		"Ctrl-C once it is stopped":    {"ModifyInstanceAttribute", (*Workspace).Interrupt},
		"credentials end in the drain": {"DeregisterTargets", func(w *Workspace) { w.ExpireKey("brief") }},
	} {
		t.Run(name, func(t *testing.T) {
			Virtually(t, sim.Options{Drain: time.Minute}, func(t *testing.T, w *Workspace) {
				w.Provider = "access_key = \"brief\"\nsecret_key = \"x\""
				w.MustApply(Count(2), InGroup)
				w.OnCall(c.after, 1, sim.Fault{Then: func() { c.cut(w) }, Delay: time.Second})
				said := w.ApplyFails(Count(2), InGroup, Bigger)
				Says(t, said, `Out of service: "0" (`+w.IDs()["0"])
				Equal(t, "it blames the registration", strings.Contains(said, "would not register"), false)
			})
		})
	}
}
