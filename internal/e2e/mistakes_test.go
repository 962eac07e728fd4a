package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// These tests make a user's likely mistakes, and read what the provider says of them.

func TestAGroupThatDoesNotExistHoldsUpOnlyTheMembersThatNameIt(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(membersWith(14))
		w.Hide("sg-typo", time.Hour)
		errors := w.applyFails(membersWith(14, func(k int) string {
			return fmt.Sprintf("vpc_security_group_ids = [%q]", map[bool]string{true: "sg-typo", false: "sg-2"}[k < 12])
		}))
		for _, key := range []string{"12", "13"} {
			equal(t, "groups of "+key, w.Instance(w.ids()[key]).Groups, []string{"sg-2"})
			equal(t, "the error blames "+key, strings.Contains(errors, w.ids()[key]), false)
		}
		says(t, errors, "sg-typo", w.ids()["11"])
	})
}

func TestAnInstanceToAdoptThatHasItsVolumeAtAnotherDevice(t *testing.T) {
	for device, refusal := range map[string]string{"/dev/sdg": "at /dev/sdg, and not at /dev/sdf", "/dev/xvdf": ""} {
		t.Run(device, func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				w.putNamed(1)
				id := w.Put(sim.Instance{AMI: oldAMI, Type: "m5.large", Subnet: "subnet-a"})
				w.AttachByHand(volumeID(0), id, device)
				outcome := w.try(inTheFirstSubnet, `adopt_instance_ids = { 0 = "`+id+`" }`,
					`members = { 0 = { volume_attachments = { "/dev/sdf" = "`+volumeID(0)+`" } } }`)
				says(t, outcome.Errors, refusal)
				equal(t, "it is adopted", w.ids()["0"] == id, refusal == "")
				equal(t, "moves of the volume", w.Log().Of("AttachVolume", "DetachVolume"), nil)
			})
		})
	}
}

func TestAResumedCreateNamesAVolumeThatItLeavesAttached(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.putNamed(2)
		w.SetFaults(refusing(refused("UnauthorizedOperation", "Not this one."), func(call sim.Call) bool {
			return call.Action == "AttachVolume" && call.Names(volumeID(1))
		}))
		w.applyFails(inTheFirstSubnet, fmt.Sprintf(`members = { a = { volume_attachments = { "/dev/sdf" = %q, "/dev/sdg" = %q } } }`, volumeID(0), volumeID(1)))
		w.SetFaults(nil)
		says(t, w.apply(inTheFirstSubnet, `members = { a = {} }`), "keep volumes that the configuration does not name", volumeID(0)+` on "a"`)
		w.finish(1)
	})
}

func TestAttachmentsThatAreWhollyUnknownBesideSeveralSubnets(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.putNamed(1)
		took := timed(func() {
			says(t, w.applyFails(threeSubnets, `members = { a = { volume_attachments = later({ "/dev/sdf" = "`+volumeID(0)+`" }) } }`), "Give it a subnet_id")
		})
		atMost(t, "virtual time", took, time.Second)
		w.apply(threeSubnets, `members = { a = { volume_attachments = later({}) } }`)
		w.holdsExactly(1, w.ids())
	})
}

func TestAPlanAndItsApplyAgreeOnAnInstanceOutsideTheZone(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		id := w.Put(sim.Instance{AMI: oldAMI, Type: "m5.large", Subnet: "subnet-b"})
		warnings := w.apply(count(1), threeSubnets, `availability_zone = "sim-1a"`, `adopt_instance_ids = { 0 = "`+id+`" }`)
		says(t, warnings, "will adopt", "availability_zone, 1 member: left as it is")
		equal(t, "members", w.ids(), map[string]string{"0": id})
	})
}

func TestOnlyANearNameIsOffered(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		errors := w.applyFails(`members = { a = { owner = "me" } }`)
		says(t, errors, `no attribute "owner"`, "The attributes are")
		equal(t, "a name is offered", strings.Contains(errors, "Did you mean"), false)
	})
}

func TestAChangeToGP3IsWarnedOfOnlyWithoutIOPS(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		root := func(lines string) string { return "root_block_device {\n" + lines + "\n}" }
		w.apply(count(1), root("volume_type = \"io1\"\niops = 4000"))
		says(t, w.plan(count(1), root(`volume_type = "gp3"`)).Warnings, "3,000 IOPS")
		equal(t, "a warning with iops", strings.Contains(w.plan(count(1), root("volume_type = \"gp3\"\niops = 4000")).Warnings, "3,000"), false)
	})
}

func TestThePlaceholderIsWarnedOfWhereverItStandsForNothing(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		const tags = `tags = { Name = "{key}" }`
		says(t, w.plan(count(1), "root_block_device { "+tags+" }").Warnings, "{key} is not replaced in root_block_device")
		says(t, w.plan(count(1), "ebs_block_device {\ndevice_name = \"/dev/sdf\"\n"+tags+"\n}").Warnings, "{key} is not replaced in ebs_block_device")
		says(t, w.plan("members = { a = { "+tags+" } }").Warnings, "{key} is not replaced in members")
	})
}

func TestATimeoutHasTheWordsOfTheRefusalThatWasBeingRetried(t *testing.T) {
	for action, code := range map[string]string{"AttachVolume": "VolumeInUse", "RunInstances": "InvalidIPAddress.InUse"} {
		t.Run(action, func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				w.putNamed(1)
				w.always(action, refused(code, "Not yet, says AWS."))
				says(t, w.applyFails(inTheFirstSubnet, membersWith(1, withVolume), `timeouts { create = "1m" }`), "imed out after 1m", "Not yet, says AWS.")
			})
		})
	}
}

func TestAnUnfinishedCreateGivesTheCauseWhatExistsAndOneStep(t *testing.T) {
	virtually(t, sim.Options{VCPUQuota: 4}, func(t *testing.T, w *workspace) {
		paragraphs := strings.Split(w.applyFails(count(3)), "\n\n")
		equal(t, "paragraphs", len(paragraphs), 3)
		says(t, paragraphs[0], "2 of 3 members exist", "VcpuLimitExceeded")
		says(t, paragraphs[1], "It has 2 live members")
		says(t, paragraphs[2], "Raise that quota")
	})
}
