package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// The table of edits tries each argument on a member. These tests are about members that differ from each other.

const onSpotAlone = `instance_market_options = { market_type = "spot" }`

// mixedMembers is a database, ten web members and five spot workers.
func mixedMembers(databaseRootGiB int) string {
	return fmt.Sprintf(`members = merge(
		{ db = {
			tags              = { Name = "db" }
			instance_type     = "r5.large"
			key_name          = "dba"
			root_block_device = { volume_size = %d }
			ebs_block_device  = [
				{ device_name = "/dev/sdf", volume_size = 500, tags = { Name = "db-data" } },
				{ device_name = "/dev/sdg", volume_size = 900, volume_type = "io2", iops = 5000 },
			]
		} },
		{ for n in range(10) : "web-${n}" => { tags = { Name = "web-${n}" } } },
		{ for n in range(5) : "worker-${n}" => { tags = { Name = "worker-${n}" }, %s } },
	)`, databaseRootGiB, onSpotAlone)
}

// machineOf describes what an instance was given.
func machineOf(i *sim.Instance) string {
	text := fmt.Sprintf("%s %s key=%s spot=%t", i.Tags["Name"], i.Type, i.Setting("KeyName"), i.Spot())
	for _, v := range i.Volumes {
		text += fmt.Sprintf(", %s %d GiB encrypted=%t %v", v.Device, v.SizeGiB, v.Setting("Encrypted") == "true", v.Tags)
	}
	return text
}

func TestAccOneBatchHoldsADatabaseWebMembersAndSpotWorkers(t *testing.T) {
	const encrypted = "root_block_device { encrypted = true }"
	c := NewCLI(t, sim.Options{Verbose: true})
	c.Declare(mixedMembers(200), encrypted, `key_name = "ops"`)
	c.MustApply()
	members := c.IDs()
	Equal(t, "launch calls", len(c.Log().Of("RunInstances")), 3)
	Equal(t, "the database", machineOf(c.Instance(members["db"])), "db r5.large key=dba spot=false, /dev/xvda 200 GiB encrypted=true map[], "+
		"/dev/sdf 500 GiB encrypted=false map[Name:db-data], /dev/sdg 900 GiB encrypted=false map[]")
	Equal(t, "a worker", machineOf(c.Instance(members["worker-0"])), "worker-0 m5.large key=ops spot=true, /dev/xvda 8 GiB encrypted=true map[]")

	c.Declare(mixedMembers(300), encrypted, `key_name = "ops"`)
	database := c.Instance(members["db"])
	calls := Writes(c.CallsDuring(func() { c.MustApply() }))
	Equal(t, "writes to others", slices.DeleteFunc(calls, func(e sim.Entry) bool { return e.Names(database.ID, database.Volumes[0].ID) }), nil)
	Equal(t, "the database's root", c.Instance(database.ID).Volumes[0].SizeGiB, 300)

	machines := c.LiveBy(machineOf)
	c.Must("state", "rm", Address)
	c.WriteMain(Required + "import {\nto = " + Address + "\nid = \"web\"\n}")
	c.Must("plan", "-generate-config-out=generated.tf")
	c.MustApply()
	Equal(t, "members after the import", c.IDs(), members)
	c.Reclaim(c.LiveIDs()...)
	c.MustApply()
	Equal(t, "machines after a rebuild", c.LiveBy(machineOf), machines)
	c.Finish(16)
}

func TestMembersThatAreAlikeShareALaunchCall(t *testing.T) {
	kinds := []string{`key_name = "dba"`, "root_block_device = { volume_size = 50 }", onSpotAlone}
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(MembersWith(1000, func(k int) string { return kinds[k%3] }))
		AtMost(t, "launch calls", len(w.Log().Of("RunInstances")), 8)
	})
}

func TestAMembersBlockIsLaidOverTheBatchs(t *testing.T) {
	Virtually(t, sim.Options{Verbose: true}, func(t *testing.T, w *Workspace) {
		w.MustApply(
			"ebs_block_device {\ndevice_name = \"/dev/sdf\"\nvolume_size = 10\nencrypted = true\ntags = { a = \"batch\", b = \"batch\" }\n}",
			"instance_market_options {\nspot_options { max_price = \"0.5\" }\n}",
			`members = {
				plain  = { root_block_device = null, ebs_block_device = [], metadata_options = [] }
				larger = { ebs_block_device = [{ device_name = "/dev/xvdf", volume_size = 90, encrypted = null, tags = { b = "own" } }], `+onSpotAlone+` }
				dearer = { instance_market_options = [{ spot_options = { max_price = "0.9" } }] }
			}`)
		got := map[string]string{}
		for key, id := range w.IDs() {
			i := w.Instance(id)
			disk := i.Volumes[len(i.Volumes)-1]
			got[key] = fmt.Sprintf("%d %d %s %v %s", len(i.Volumes), disk.SizeGiB, disk.Setting("Encrypted"), disk.Tags, i.Setting("InstanceMarketOptions.SpotOptions.MaxPrice"))
		}
		Equal(t, "members", got, map[string]string{
			"plain":  "2 10 true map[a:batch b:batch] 0.5",
			"larger": "2 90 true map[a:batch b:own] 0.5",
			"dearer": "2 10 true map[a:batch b:batch] 0.9",
		})
		w.Finish(3)
	})
}

func TestAMembersUnknownBlockChangesNothingIfItTurnsOutTheSame(t *testing.T) {
	const disks = `[{ device_name = "/dev/sdf", volume_size = 50 }]`
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(`members = { a = { root_block_device = { volume_size = 20 }, ebs_block_device = ` + disks + ` }, b = {} }`)
		plan := w.MustPlan(`members = { a = { root_block_device = { volume_size = later(20) }, ebs_block_device = ` + disks + ` }, b = {} }`)
		Equal(t, "disruptions for an unknown size", disruptionsIn(plan.Planned), "")
		plan = w.MustPlan(`members = { a = { root_block_device = later({ volume_size = 20 }), ebs_block_device = later(` + disks + `) }, b = {} }`)
		Equal(t, "the members that surely stay", plan.Planned.Strings("instance_ids"), map[string]string{"b": w.IDs()["b"]})
		Equal(t, "writes", Writes(w.CallsDuring(func() { w.ApplySaved(plan) })), nil)
	})
}

func TestSpotAndOnDemandMembersEachKeepTheirRules(t *testing.T) {
	const members = `members = { a = {}, spot = { ` + onSpotAlone + ` } }`
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(members)
		before := w.IDs()
		w.MustApply(members, Bigger)
		Equal(t, "members replaced for a new type", ChangedKeys(before, w.IDs()), []string{"spot"})
		Says(t, w.ApplyFails(members, Parked), `members["spot"].instance_market_options`, "cannot be stopped")
	})
}

func TestAShortageOfSpotInstancesHoldsUpNoOtherMember(t *testing.T) {
	for _, code := range []string{"MaxSpotInstanceCountExceeded", "InsufficientInstanceCapacity", "Unsupported"} {
		t.Run(code, func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				w.SetFaults(Refusing(Refused(code, "No spot."), func(call sim.Call) bool { return call.Params.Has("InstanceMarketOptions.MarketType") }))
				Says(t, w.ApplyFails(`members = { a = { `+onSpotAlone+` }, b = {}, c = {} }`), "2 of 3 members exist", code)
			})
		})
	}
}

func TestAMembersOwnProtectionOutlastsItsKey(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		const unprotected = "disable_api_termination = false"
		w.MustApply(unprotected, `members = { db = { disable_api_termination = true }, web = {} }`)
		Says(t, w.ApplyFails(unprotected, `members = { web = {} }`), "would terminate 1 protected member", `"db"`)
		w.MustApply(unprotected, `members = { db = { disable_api_termination = true } }`)
		w.MustApply(unprotected, `members = { db = {} }`)
		w.Finish(1)
	})
}

func TestAnImportGuessesNothingFromWhenAVolumeWasAttached(t *testing.T) {
	Virtually(t, sim.Options{Verbose: true, Boot: time.Second}, func(t *testing.T, w *Workspace) {
		w.PutNamed(1)
		w.MustApply(inTheFirstSubnet, MembersWith(1, WithVolume))
		w.State = nil
		Says(t, w.Import(t.Context(), "web").Warnings, "leaves out 1 disk", VolumeID(0), "volume_attachments")
		Equal(t, "it is generated as a block", strings.Contains(w.Generate(t.Context()), "ebs_block_device"), false)
	})
}
