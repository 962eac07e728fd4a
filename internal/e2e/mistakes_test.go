package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// These tests make a user's likely mistakes, and read what the provider says of them.

func TestAGroupThatDoesNotExistHoldsUpOnlyTheMembersThatNameIt(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(MembersWith(14))
		w.Hide("sg-typo", time.Hour)
		errors := w.ApplyFails(MembersWith(14, func(k int) string {
			return fmt.Sprintf("vpc_security_group_ids = [%q]", map[bool]string{true: "sg-typo", false: "sg-2"}[k < 12])
		}))
		for _, key := range []string{"12", "13"} {
			Equal(t, "groups of "+key, w.Instance(w.IDs()[key]).Groups, []string{"sg-2"})
			Equal(t, "the error blames "+key, strings.Contains(errors, w.IDs()[key]), false)
		}
		Says(t, errors, "sg-typo", w.IDs()["11"])
	})
}

func TestAnInstanceToAdoptThatHasItsVolumeAtAnotherDevice(t *testing.T) {
	for device, refusal := range map[string]string{"/dev/sdg": "at /dev/sdg, and not at /dev/sdf", "/dev/xvdf": ""} {
		t.Run(device, func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				w.PutNamed(1)
				id := w.Put(sim.Instance{AMI: OldAMI, Type: "m5.large", Subnet: "subnet-a"})
				w.AttachByHand(VolumeID(0), id, device)
				outcome := w.TryApply(inTheFirstSubnet, `adopt_instance_ids = { 0 = "`+id+`" }`,
					`members = { 0 = { volume_attachments = { "/dev/sdf" = "`+VolumeID(0)+`" } } }`)
				Says(t, outcome.Errors, refusal)
				Equal(t, "it is adopted", w.IDs()["0"] == id, refusal == "")
				Equal(t, "moves of the volume", w.Log().Of("AttachVolume", "DetachVolume"), nil)
			})
		})
	}
}

func TestAResumedCreateNamesAVolumeThatItLeavesAttached(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.PutNamed(2)
		w.SetFaults(Refusing(Refused("UnauthorizedOperation", "Not this one."), func(call sim.Call) bool {
			return call.Action == "AttachVolume" && call.Names(VolumeID(1))
		}))
		w.ApplyFails(inTheFirstSubnet, fmt.Sprintf(`members = { a = { volume_attachments = { "/dev/sdf" = %q, "/dev/sdg" = %q } } }`, VolumeID(0), VolumeID(1)))
		w.SetFaults(nil)
		Says(t, w.MustApply(inTheFirstSubnet, `members = { a = {} }`), "keep volumes that the configuration does not name", VolumeID(0)+` on "a"`)
		w.Finish(1)
	})
}

func TestAttachmentsThatAreWhollyUnknownBesideSeveralSubnets(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.PutNamed(1)
		took := Timed(func() {
			Says(t, w.ApplyFails(ThreeSubnets, `members = { a = { volume_attachments = later({ "/dev/sdf" = "`+VolumeID(0)+`" }) } }`), "Give it a subnet_id")
		})
		AtMost(t, "virtual time", took, time.Second)
		w.MustApply(ThreeSubnets, `members = { a = { volume_attachments = later({}) } }`)
		w.HoldsExactly(1, w.IDs())
	})
}

func TestAPlanAndItsApplyAgreeOnAnInstanceOutsideTheZone(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		id := w.Put(sim.Instance{AMI: OldAMI, Type: "m5.large", Subnet: "subnet-b"})
		warnings := w.MustApply(Count(1), ThreeSubnets, `availability_zone = "sim-1a"`, `adopt_instance_ids = { 0 = "`+id+`" }`)
		Says(t, warnings, "will adopt", "availability_zone, 1 member: left as it is")
		Equal(t, "members", w.IDs(), map[string]string{"0": id})
	})
}

func TestOnlyANearNameIsOffered(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		errors := w.ApplyFails(`members = { a = { owner = "me" } }`)
		Says(t, errors, `no attribute "owner"`, "The attributes are")
		Equal(t, "a name is offered", strings.Contains(errors, "Did you mean"), false)
	})
}

func TestAChangeToGP3IsWarnedOfOnlyWithoutIOPS(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		root := func(lines string) string { return "root_block_device {\n" + lines + "\n}" }
		w.MustApply(Count(1), root("volume_type = \"io1\"\niops = 4000"))
		Says(t, w.MustPlan(Count(1), root(`volume_type = "gp3"`)).Warnings, "3,000 IOPS")
		Equal(t, "a warning with iops", strings.Contains(w.MustPlan(Count(1), root("volume_type = \"gp3\"\niops = 4000")).Warnings, "3,000"), false)
	})
}

func TestThePlaceholderIsWarnedOfWhereverItStandsForNothing(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		const tags = `tags = { Name = "{key}" }`
		Says(t, w.MustPlan(Count(1), "root_block_device { "+tags+" }").Warnings, "{key} is not replaced in root_block_device")
		Says(t, w.MustPlan(Count(1), "ebs_block_device {\ndevice_name = \"/dev/sdf\"\n"+tags+"\n}").Warnings, "{key} is not replaced in ebs_block_device")
		Says(t, w.MustPlan("members = { a = { "+tags+" } }").Warnings, "{key} is not replaced in members")
	})
}

func TestATimeoutHasTheWordsOfTheRefusalThatWasBeingRetried(t *testing.T) {
	for action, code := range map[string]string{"AttachVolume": "VolumeInUse", "RunInstances": "InvalidIPAddress.InUse"} {
		t.Run(action, func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				w.PutNamed(1)
				w.Always(action, Refused(code, "Not yet, says AWS."))
				Says(t, w.ApplyFails(inTheFirstSubnet, MembersWith(1, WithVolume), `timeouts { create = "1m" }`), "imed out after 1m", "Not yet, says AWS.")
			})
		})
	}
}

func TestAnUnfinishedCreateGivesTheCauseWhatExistsAndOneStep(t *testing.T) {
	Virtually(t, sim.Options{VCPUQuota: 4}, func(t *testing.T, w *Workspace) {
		paragraphs := strings.Split(w.ApplyFails(Count(3)), "\n\n")
		Equal(t, "paragraphs", len(paragraphs), 3)
		Says(t, paragraphs[0], "2 of 3 members exist", "VcpuLimitExceeded")
		Says(t, paragraphs[1], "It has 2 live members")
		Says(t, paragraphs[2], "Raise that quota")
	})
}
