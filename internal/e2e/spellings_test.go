package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// These are the edits whose meaning depends on the member or its template. The table of edits has the plain respellings.

const ofTemplate = `launch_template { name = "base" }`

func TestAMemberWithAnElasticIPHasAPublicAddress(t *testing.T) {
	virtually(t, sim.Options{Verbose: true}, func(t *testing.T, w *workspace) {
		w.apply(count(2), "associate_public_ip_address = false")
		before := w.ids()
		w.Edit(before["0"], func(i *sim.Instance) { i.ElasticIP = "203.0.113.7" })
		w.apply(count(2), "associate_public_ip_address = true")
		equal(t, "members replaced", changedKeys(before, w.ids()), []string{"1"})
		w.finish(2)
	})
}

func TestUserDataThatWasMendedByHandIsNotWrittenAgain(t *testing.T) {
	bothWays(t, "user_data_replace_on_change", func(t *testing.T, on bool) {
		virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
			replaces := map[bool]string{true: "user_data_replace_on_change = true"}[on]
			w.apply(count(1), replaces, `user_data = "echo broken"`)
			id := w.ids()["0"]
			w.Edit(id, func(i *sim.Instance) { i.UserData = []byte("echo mended") })
			calls := w.calls(func() { w.apply(count(1), replaces, `user_data = "echo mended"`) })
			equal(t, "stops and terminations", calls.Of("StopInstances", "TerminateInstances"), nil)
			w.finish(1)
		})
	})
}

func TestAMetadataBlockTurnsTheServiceOnUnlessItSaysOtherwise(t *testing.T) {
	virtually(t, sim.Options{Verbose: true}, func(t *testing.T, w *workspace) {
		w.apply(count(1), `metadata_options { http_endpoint = "disabled" }`)
		w.apply(count(1), `metadata_options { http_tokens = "required" }`)
		i := w.Instance(w.ids()["0"])
		equal(t, "options", i.Setting("MetadataOptions.HttpEndpoint")+" "+i.Setting("MetadataOptions.HttpTokens"), "enabled required")
		equal(t, "ever launched", len(w.Instances()), 1)
		w.finish(1)
	})
}

func TestAValueThatEC2WouldNeverShowIsRefusedByThePlan(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(1), `root_block_device { volume_type = "gp2" }`)
		for line, want := range map[string]string{
			"root_block_device {\nvolume_type = \"gp2\"\niops = 300\n}":       "gp2 takes no iops",
			"root_block_device {\nvolume_type = \"io2\"\nthroughput = 250\n}": "io2 takes no throughput",
			"root_block_device { iops = 300 }":                                "the volume's type takes no such value",
			`vpc_security_group_ids = ["default"]`:                            "not the ID of a security group",
		} {
			w.configure([]string{count(1), line})
			says(t, w.Plan(t.Context()).Errors, want)
		}
	})
}

func TestMembersGetTheirTemplatesUserDataBack(t *testing.T) {
	const own = `user_data = "echo own"`
	for name, add := range map[string]func(*workspace){
		"after an apply": func(w *workspace) { w.apply(count(2), ofTemplate, own) },
		"after a kill": func(w *workspace) {
			w.onCall("ModifyInstanceAttribute", 1, sim.Fault{Then: w.kill})
			w.applyFails(count(2), ofTemplate, own)
		},
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				w.PutTemplate("base", sim.Template{UserData: "echo template"})
				w.apply(count(2), ofTemplate)
				add(w)
				time.Sleep(time.Hour)
				w.apply(count(2), ofTemplate)
				equal(t, "machines", w.liveBy(func(i *sim.Instance) string { return string(i.UserData) + " " + i.State() }), map[string]int{"echo template running": 2})
				equal(t, "ever launched", len(w.Instances()), 2)
				w.finish(2)
			})
		})
	}
}

func TestAVersionThatHasMovedOnIsWarnedOfAndReplacesNobody(t *testing.T) {
	for _, version := range []string{"$Latest", "$Default", ""} {
		t.Run(version, func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				template := "launch_template {\n  name = \"base\"\nversion = \"" + version + "\"\n}"
				w.PutTemplate("base", sim.Template{})
				w.apply(count(2), template)
				w.settled(2)

				w.PutTemplate("base", sim.Template{Latest: "2", Default: "2"})
				plan := w.plan()
				equal(t, "action", plan.Action, tfcore.NoOp)
				equal(t, "a warning", strings.Contains(plan.Warnings, "launch_template, 2 members: left as it is (EC2 shows lt-base version 1)"), version != "")
				w.apply(count(2), template, "monitoring = true")
				equal(t, "ever launched", len(w.Instances()), 2)
			})
		})
	}
}

func TestANewTypeIsRefusedIfItWouldResetTheTemplatesCPUOptions(t *testing.T) {
	bothWays(t, "cpu_options", func(t *testing.T, on bool) {
		virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
			w.PutTemplate("base", sim.Template{OneThread: on})
			w.apply(count(1), ofTemplate)
			errors := w.try(count(1), ofTemplate, bigger).Errors
			equal(t, "a refusal", strings.Contains(errors, "would reset cpu_options"), on)
			equal(t, "a stop", len(w.Log().Of("StopInstances")) > 0, !on)
		})
	})
}
