package e2e

import (
	"strings"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// These are the edits whose meaning depends on the member or its template. The table of edits has the plain respellings.

const ofTemplate = `launch_template { name = "base" }`

func TestAMemberWithAnElasticIPHasAPublicAddress(t *testing.T) {
	Virtually(t, sim.Options{Verbose: true}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2), "associate_public_ip_address = false")
		before := w.IDs()
		w.Edit(before["0"], func(i *sim.Instance) { i.ElasticIP = "203.0.113.7" })
		w.MustApply(Count(2), "associate_public_ip_address = true")
		Equal(t, "members replaced", ChangedKeys(before, w.IDs()), []string{"1"})
		w.Finish(2)
	})
}

func TestUserDataThatWasMendedByHandIsNotWrittenAgain(t *testing.T) {
	BothWays(t, "user_data_replace_on_change", func(t *testing.T, on bool) {
		Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
			replaces := map[bool]string{true: "user_data_replace_on_change = true"}[on]
			w.MustApply(Count(1), replaces, `user_data = "echo broken"`)
			id := w.IDs()["0"]
			w.Edit(id, func(i *sim.Instance) { i.UserData = []byte("echo mended") })
			calls := w.CallsDuring(func() { w.MustApply(Count(1), replaces, `user_data = "echo mended"`) })
			Equal(t, "stops and terminations", calls.Of("StopInstances", "TerminateInstances"), nil)
			w.Finish(1)
		})
	})
}

func TestAMetadataBlockTurnsTheServiceOnUnlessItSaysOtherwise(t *testing.T) {
	Virtually(t, sim.Options{Verbose: true}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(1), `metadata_options { http_endpoint = "disabled" }`)
		w.MustApply(Count(1), `metadata_options { http_tokens = "required" }`)
		i := w.Instance(w.IDs()["0"])
		Equal(t, "options", i.Setting("MetadataOptions.HttpEndpoint")+" "+i.Setting("MetadataOptions.HttpTokens"), "enabled required")
		Equal(t, "ever launched", len(w.Instances()), 1)
		w.Finish(1)
	})
}

func TestAValueThatEC2WouldNeverShowIsRefusedByThePlan(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(1), `root_block_device { volume_type = "gp2" }`)
		for line, want := range map[string]string{
			"root_block_device {\nvolume_type = \"gp2\"\niops = 300\n}":       "gp2 takes no iops",
			"root_block_device {\nvolume_type = \"io2\"\nthroughput = 250\n}": "io2 takes no throughput",
			"root_block_device { iops = 300 }":                                "the volume's type takes no such value",
			`vpc_security_group_ids = ["default"]`:                            "not the ID of a security group",
		} {
			w.Declare([]string{Count(1), line})
			Says(t, w.Plan(t.Context()).Errors, want)
		}
	})
}

func TestMembersGetTheirTemplatesUserDataBack(t *testing.T) {
	const own = `user_data = "echo own"`
	for name, add := range map[string]func(*Workspace){
		"after an apply": func(w *Workspace) { w.MustApply(Count(2), ofTemplate, own) },
		"after a kill": func(w *Workspace) {
			w.OnCall("ModifyInstanceAttribute", 1, sim.Fault{Then: w.Kill})
			w.ApplyFails(Count(2), ofTemplate, own)
		},
	} {
		t.Run(name, func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				w.PutTemplate("base", sim.Template{UserData: "echo template"})
				w.MustApply(Count(2), ofTemplate)
				add(w)
				time.Sleep(time.Hour)
				w.MustApply(Count(2), ofTemplate)
				Equal(t, "machines", w.LiveBy(func(i *sim.Instance) string { return string(i.UserData) + " " + i.State() }), map[string]int{"echo template running": 2})
				Equal(t, "ever launched", len(w.Instances()), 2)
				w.Finish(2)
			})
		})
	}
}

func TestAVersionThatHasMovedOnIsWarnedOfAndReplacesNobody(t *testing.T) {
	for _, version := range []string{"$Latest", "$Default", ""} {
		t.Run(version, func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				template := "launch_template {\n  name = \"base\"\nversion = \"" + version + "\"\n}"
				w.PutTemplate("base", sim.Template{})
				w.MustApply(Count(2), template)
				w.Settled(2)

				w.PutTemplate("base", sim.Template{Latest: "2", Default: "2"})
				plan := w.MustPlan()
				Equal(t, "action", plan.Action, tfcore.NoOp)
				Equal(t, "a warning", strings.Contains(plan.Warnings, "launch_template, 2 members: left as it is (EC2 shows lt-base version 1)"), version != "")
				w.MustApply(Count(2), template, "monitoring = true")
				Equal(t, "ever launched", len(w.Instances()), 2)
			})
		})
	}
}

func TestANewTypeIsRefusedIfItWouldResetTheTemplatesCPUOptions(t *testing.T) {
	BothWays(t, "cpu_options", func(t *testing.T, on bool) {
		Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
			w.PutTemplate("base", sim.Template{OneThread: on})
			w.MustApply(Count(1), ofTemplate)
			errors := w.TryApply(Count(1), ofTemplate, Bigger).Errors
			Equal(t, "a refusal", strings.Contains(errors, "would reset cpu_options"), on)
			Equal(t, "a stop", len(w.Log().Of("StopInstances")) > 0, !on)
		})
	})
}
