package e2e

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// These tests hold the provider to the points on which EC2 is stricter, or stranger, than it seems.

func TestRootVolumeOfAnUnusualImage(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.PutImage(OldAMI, sim.Image{KeepsRoot: true, RootMapping: "/dev/sda"})
		w.MustApply(Count(1))
		w.MustApply(Count(2), "root_block_device {\ndelete_on_termination = true\ntags = { disk = \"root\" }\n}")
		Equal(t, "volumes", w.LiveBy(func(i *sim.Instance) string {
			return fmt.Sprint(len(i.Volumes), i.Volumes[0].DeleteOnTermination, i.Volumes[0].Tags)
		}), map[string]int{"1 true map[disk:root]": 2})
		w.Finish(2)
	})
}

func TestUserDataThatIsEncodedAlreadyIsSentAsItIs(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		const gzipped = "\x1f\x8b\x08\x00\xff"
		encoded := func(data string) string {
			return fmt.Sprintf("user_data = %q", base64.StdEncoding.EncodeToString([]byte(data)))
		}
		Equal(t, "warnings", w.MustApply(encoded(gzipped+"batch"), `members = { a = {}, b = { `+encoded(gzipped+"own")+` } }`), "")
		Equal(t, "the batch's user data", string(w.Instance(w.IDs()["a"]).UserData), gzipped+"batch")
		Equal(t, "a member's own", string(w.Instance(w.IDs()["b"]).UserData), gzipped+"own")

		before := w.IDs()
		w.State = nil
		Equal(t, "errors of import", w.Import(t.Context(), "web").Errors, "")
		calls := w.CallsDuring(func() { w.MustApply() })
		Equal(t, "stops after an import", len(calls.Of("StopInstances")), 0)
		Equal(t, "members after an import", w.IDs(), before)
		w.Finish(2)
	})
}

func TestImageFromAParameter(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.PutParameter("/base", NewAMI)
		Says(t, w.MustApply(Count(2), AMI("resolve:ssm:/base"), "root_block_device { delete_on_termination = true }"), "root_block_device does nothing")
		w.MustApply(Count(2), AMI("resolve:ssm:/base"), `key_name = "ops"`, Rolling(0, 1))
		Equal(t, "images", w.LiveBy(ByAMI), map[string]int{NewAMI: 2})
		w.Finish(2)
	})
}

func TestUnsupportedType(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.Withdraw("", "m5.large")
		w.Withdraw("subnet-a", "c5.large")
		AtMost(t, "virtual time", Timed(func() {
			Says(t, w.ApplyFails(Count(6), ThreeSubnets), "Unsupported: The requested configuration", "Choose an instance_type")
		}), time.Second)
		calls := w.CallsDuring(func() { w.MustApply(Count(6), ThreeSubnets, `fallback_instance_types = ["c5.large"]`) })
		Equal(t, "members", w.LiveBy(func(i *sim.Instance) string { return i.Type + i.Subnet }), map[string]int{"c5.largesubnet-b": 3, "c5.largesubnet-c": 3})
		AtMost(t, "launch calls", len(calls.Of("RunInstances")), 6)
	})
}

func TestImageThatIsNotShared(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.PutImage(OldAMI, sim.Image{NotShared: true})
		errors := w.ApplyFails(Count(1))
		Says(t, errors, "Not authorized for images", "Correct ami")
		Equal(t, "credentials are blamed", strings.Contains(errors, "credentials"), false)
	})
}

func TestTemplatesLaunchAsTheySay(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.PutTemplate("groups", sim.Template{Groups: []string{"sg-7"}})
		w.PutTemplate("two", sim.Template{InterfaceGroups: []string{"sg-8"}, SecondInterface: true})
		w.MustApply(Count(1), WithIP, `launch_template { name = "groups" }`)
		Equal(t, "groups", w.Live()[0].Groups, []string{"sg-7"})
		w.MustApply(Count(1), `subnet_id = "subnet-b"`, `launch_template { name = "two" }`)
		i := w.Live()[0]
		Equal(t, "interfaces", []string{i.Subnet, i.Groups[0], i.Request.Get("NetworkInterface.2.SubnetId"), i.Request.Get("NetworkInterface.2.Description")},
			[]string{"subnet-b", "sg-8", "subnet-z", "second"})
	})
}

func TestRollWaitsForTheQuotaThatItFreed(t *testing.T) {
	Virtually(t, sim.Options{VCPUQuota: 8, QuotaLag: time.Minute}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(4))
		w.MustApply(Count(4), AMI(NewAMI), Rolling(0, 2))
		w.Replace = true
		w.MustApply()
		w.Replace = false
		Equal(t, "images", w.LiveBy(ByAMI), map[string]int{NewAMI: 4})
		w.Finish(4)
	})
}

func TestALaunchThatDiesRestsItsOwnPool(t *testing.T) {
	fate := func(n int) sim.Fate { return map[int]sim.Fate{0: {Dies: "Server.InsufficientInstanceCapacity"}}[n] }
	Virtually(t, sim.Options{Fate: fate}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(1), ThreeSubnets)
		Equal(t, "subnets", []string{w.Instances()[0].Subnet, w.Instances()[1].Subnet}, []string{"subnet-a", "subnet-b"})
	})
}

func TestOperationNotPermittedForAnotherCause(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(1), "force_destroy = true")
		w.Always("TerminateInstances", Refused("OperationNotPermitted", "The instance is managed by another service."))
		errors := w.Run(w.PlanDestroy).Errors
		Says(t, errors, "managed by another service")
		Equal(t, "protection is blamed or lifted", strings.Contains(errors, "protection") || len(w.Log().Of("ModifyInstanceAttribute")) > 0, false)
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
			Virtually(t, sim.Options{}, func(_ *testing.T, w *Workspace) {
				w.MustApply(Count(2), line)
				w.Finish(2)
			})
		})
	}
}

func TestOptionsOfAMetadataServiceThatIsOffAreLeftOutWithAWarning(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		Says(t, w.MustApply(Count(2), "metadata_options {\nhttp_endpoint = \"disabled\"\nhttp_tokens = \"required\"\n}"), "the rest of the block is not sent")
		Equal(t, "the next plan", w.MustPlan().Action, tfcore.NoOp)
	})
}

func TestSpotMembersThatDoNotShowOurToken(t *testing.T) {
	const spot = "instance_market_options {}"
	Virtually(t, sim.Options{HideSpotToken: true}, func(t *testing.T, w *Workspace) {
		w.OnCall("RunInstances", 1, sim.Fault{LoseReply: true})
		w.MustApply(Count(3), spot)
		before := w.IDs()
		w.State = nil
		Equal(t, "errors of import", w.Import(t.Context(), "web").Errors, "")
		w.MustApply()
		Equal(t, "members after import", w.IDs(), before)

		// Before it has tagged them, only the user can tell them from copies.
		w.OnCall("RunInstances", 1, sim.Fault{Then: w.Kill})
		w.ApplyFails(Count(4), spot)
		unproven := w.Instances()[3].ID
		Says(t, w.MustPlan().Warnings, "1 spot instance that it does not hold", unproven)
		w.MustApply(Count(4), spot, `adopt_instance_ids = { 3 = "`+unproven+`" }`)
		w.Finish(4)
	})
}
