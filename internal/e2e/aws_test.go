package e2e

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// These tests hold the provider to the points on which EC2 is stricter, or stranger, than it seems.

func TestRootVolumeOfAnUnusualImage(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.PutImage(oldAMI, sim.Image{KeepsRoot: true, RootMapping: "/dev/sda"})
		w.apply(count(1))
		w.apply(count(2), "root_block_device {\ndelete_on_termination = true\ntags = { disk = \"root\" }\n}")
		equal(t, "volumes", w.liveBy(func(i *sim.Instance) string {
			return fmt.Sprint(len(i.Volumes), i.Volumes[0].DeleteOnTermination, i.Volumes[0].Tags)
		}), map[string]int{"1 true map[disk:root]": 2})
		w.finish(2)
	})
}

func TestUserDataThatIsEncodedAlreadyIsSentAsItIs(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		const gzipped = "\x1f\x8b\x08\x00\xff"
		encoded := func(data string) string {
			return fmt.Sprintf("user_data = %q", base64.StdEncoding.EncodeToString([]byte(data)))
		}
		equal(t, "warnings", w.apply(encoded(gzipped+"batch"), `members = { a = {}, b = { `+encoded(gzipped+"own")+` } }`), "")
		equal(t, "the batch's user data", string(w.Instance(w.ids()["a"]).UserData), gzipped+"batch")
		equal(t, "a member's own", string(w.Instance(w.ids()["b"]).UserData), gzipped+"own")

		before := w.ids()
		w.State = nil
		equal(t, "errors of import", w.Import(t.Context(), "web").Errors, "")
		calls := w.calls(func() { w.apply() })
		equal(t, "stops after an import", len(calls.Of("StopInstances")), 0)
		equal(t, "members after an import", w.ids(), before)
		w.finish(2)
	})
}

func TestImageFromAParameter(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.PutParameter("/base", newAMI)
		says(t, w.apply(count(2), ami("resolve:ssm:/base"), "root_block_device { delete_on_termination = true }"), "root_block_device does nothing")
		w.apply(count(2), ami("resolve:ssm:/base"), `key_name = "ops"`, rolling(0, 1))
		equal(t, "images", w.liveBy(byAMI), map[string]int{newAMI: 2})
		w.finish(2)
	})
}

func TestUnsupportedType(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.Withdraw("", "m5.large")
		w.Withdraw("subnet-a", "c5.large")
		atMost(t, "virtual time", timed(func() {
			says(t, w.applyFails(count(6), threeSubnets), "Unsupported: The requested configuration", "Choose an instance_type")
		}), time.Second)
		calls := w.calls(func() { w.apply(count(6), threeSubnets, `fallback_instance_types = ["c5.large"]`) })
		equal(t, "members", w.liveBy(func(i *sim.Instance) string { return i.Type + i.Subnet }), map[string]int{"c5.largesubnet-b": 3, "c5.largesubnet-c": 3})
		atMost(t, "launch calls", len(calls.Of("RunInstances")), 6)
	})
}

func TestImageThatIsNotShared(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.PutImage(oldAMI, sim.Image{NotShared: true})
		errors := w.applyFails(count(1))
		says(t, errors, "Not authorized for images", "Correct ami")
		equal(t, "credentials are blamed", strings.Contains(errors, "credentials"), false)
	})
}

func TestTemplatesLaunchAsTheySay(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.PutTemplate("groups", sim.Template{Groups: []string{"sg-7"}})
		w.PutTemplate("two", sim.Template{InterfaceGroups: []string{"sg-8"}, SecondInterface: true})
		w.apply(count(1), withIP, `launch_template { name = "groups" }`)
		equal(t, "groups", w.Live()[0].Groups, []string{"sg-7"})
		w.apply(count(1), `subnet_id = "subnet-b"`, `launch_template { name = "two" }`)
		i := w.Live()[0]
		equal(t, "interfaces", []string{i.Subnet, i.Groups[0], i.Request.Get("NetworkInterface.2.SubnetId"), i.Request.Get("NetworkInterface.2.Description")},
			[]string{"subnet-b", "sg-8", "subnet-z", "second"})
	})
}

func TestRollWaitsForTheQuotaThatItFreed(t *testing.T) {
	virtually(t, sim.Options{VCPUQuota: 8, QuotaLag: time.Minute}, func(t *testing.T, w *workspace) {
		w.apply(count(4))
		w.apply(count(4), ami(newAMI), rolling(0, 2))
		w.Replace = true
		w.apply()
		w.Replace = false
		equal(t, "images", w.liveBy(byAMI), map[string]int{newAMI: 4})
		w.finish(4)
	})
}

func TestALaunchThatDiesRestsItsOwnPool(t *testing.T) {
	fate := func(n int) sim.Fate { return map[int]sim.Fate{0: {Dies: "Server.InsufficientInstanceCapacity"}}[n] }
	virtually(t, sim.Options{Fate: fate}, func(t *testing.T, w *workspace) {
		w.apply(count(1), threeSubnets)
		equal(t, "subnets", []string{w.Instances()[0].Subnet, w.Instances()[1].Subnet}, []string{"subnet-a", "subnet-b"})
	})
}

func TestOperationNotPermittedForAnotherCause(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(1), "force_destroy = true")
		w.always("TerminateInstances", refused("OperationNotPermitted", "The instance is managed by another service."))
		errors := w.run(w.PlanDestroy).Errors
		says(t, errors, "managed by another service")
		equal(t, "protection is blamed or lifted", strings.Contains(errors, "protection") || len(w.Log().Of("ModifyInstanceAttribute")) > 0, false)
	})
}

func TestWhatEC2AcceptsIsAccepted(t *testing.T) {
	for _, line := range []string{
		`root_block_device { volume_type = "gp3a" }`,
		reserving("capacity-reservations-only"),
		`iam_instance_profile = "arn:aws:iam::111111111111:instance-profile/web"`,
		"metadata_options { instance_metadata_tags = \"enabled\" }\nmember_tags = { \"a:b@c\" = \"x y/{key}\" }",
		"credit_specification { cpu_credits = \"standard\" }\nfallback_instance_types = [\"t3.large\"]",
	} {
		t.Run(line, func(t *testing.T) {
			virtually(t, sim.Options{}, func(_ *testing.T, w *workspace) {
				w.apply(count(2), line)
				w.finish(2)
			})
		})
	}
}

func TestOptionsOfAMetadataServiceThatIsOffAreLeftOutWithAWarning(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		says(t, w.apply(count(2), "metadata_options {\nhttp_endpoint = \"disabled\"\nhttp_tokens = \"required\"\n}"), "the rest of the block is not sent")
		equal(t, "the next plan", w.plan().Action, tfcore.NoOp)
	})
}

func TestSpotMembersThatDoNotShowOurToken(t *testing.T) {
	const spot = "instance_market_options {}"
	virtually(t, sim.Options{HideSpotToken: true}, func(t *testing.T, w *workspace) {
		w.onCall("RunInstances", 1, sim.Fault{LoseReply: true})
		w.apply(count(3), spot)
		before := w.ids()
		w.State = nil
		equal(t, "errors of import", w.Import(t.Context(), "web").Errors, "")
		w.apply()
		equal(t, "members after import", w.ids(), before)

		// Before it has tagged them, only the user can tell them from copies.
		w.onCall("RunInstances", 1, sim.Fault{Then: w.kill})
		w.applyFails(count(4), spot)
		unproven := w.Instances()[3].ID
		says(t, w.plan().Warnings, "1 spot instance that it does not hold", unproven)
		w.apply(count(4), spot, `adopt_instance_ids = { 3 = "`+unproven+`" }`)
		w.finish(4)
	})
}
