package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestImportUnderIgnoreChanges(t *testing.T) {
	const spec = `
		user_data              = "#!/bin/sh\r\necho 本番"
		key_name               = "ops"
		iam_instance_profile   = "web"
		subnet_id              = "subnet-a"
		vpc_security_group_ids = ["sg-1"]
		tags                   = { env = "prod" }
		volume_tags            = { disk = "x" }
		member_tags            = { Name = "web-{key}" }
		metadata_options { http_tokens = "required" }
		root_block_device {
		  encrypted  = true
		  kms_key_id = "alias/disks"
		}
		ebs_block_device {
		  device_name = "/dev/sdf"
		  volume_size = 50
		}`
	all := strings.Fields(`ami instance_type user_data key_name iam_instance_profile subnet_id subnet_ids vpc_security_group_ids tags
		volume_tags member_tags metadata_options root_block_device ebs_block_device monitoring availability_zone associate_public_ip_address`)
	cases := [][]string{nil, all, {"user_data_base64"}, {"user_data", "user_data_base64"}}
	for _, argument := range all {
		cases = append(cases, []string{argument})
	}
	for _, ignored := range cases {
		t.Run(strings.Join(ignored, " "), func(t *testing.T) {
			Virtually(t, sim.Options{Verbose: true}, func(t *testing.T, w *Workspace) {
				w.MustApply(Count(3), spec)
				before := w.IDs()
				w.State, w.IgnoreChanges = nil, ignored
				calls := w.CallsDuring(func() { Equal(t, "errors of the import", w.Import(t.Context(), "web").Errors, "") })
				Equal(t, "reads of user data", len(calls.Of("DescribeInstanceAttribute")), 1)
				w.MustApply(Count(4), spec)
				Equal(t, "members replaced", ChangedKeys(before, w.IDs()), nil)
				Equal(t, "kinds of member", w.LiveBy(func(i *sim.Instance) string {
					return fmt.Sprint(i.AMI, i.Type, i.Subnet, i.Groups, string(i.UserData), i.Tags["env"], len(i.Volumes), i.Volumes[1].SizeGiB, i.Volumes[1].Tags,
						i.Request.Get("KeyName"), i.Request.Get("IamInstanceProfile.Name"), i.Request.Get("MetadataOptions.HttpTokens"))
				}), map[string]int{OldAMI + "m5.largesubnet-a[sg-1]#!/bin/sh\r\necho 本番prod2 50 map[disk:x]opswebrequired": 4})
				Equal(t, "the new member's name", w.Instance(w.IDs()["3"]).Tags["Name"], "web-3")
				w.Finish(4)
			})
		})
	}
}

func TestImportStillRollsWhatReallyDiffers(t *testing.T) {
	for _, change := range []string{AMI(NewAMI), `user_data = "other"`, `key_name = "ops"`, "root_block_device { volume_size = 30 }", "monitoring = true"} {
		t.Run(change, func(t *testing.T) {
			Virtually(t, sim.Options{Verbose: true}, func(t *testing.T, w *Workspace) {
				w.MustApply(Count(2))
				w.State = nil
				w.Import(t.Context(), "web")
				argument, _, _ := strings.Cut(change, " ")
				Says(t, w.MustPlan(Count(2), RollsForAll, change).Warnings, "will terminate 2 instances", argument)
			})
		})
	}
}

func TestImportOfAHalfGrownBatchGrowsTheRest(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(3))
		w.Edit(w.Instances()[0].ID, func(i *sim.Instance) { i.Volumes[0].SizeGiB = 40 })
		w.State = nil
		w.Import(t.Context(), "web")
		w.MustApply(Count(3), InPlace, "root_block_device { volume_size = 40 }")
		Equal(t, "sizes", w.LiveBy(func(i *sim.Instance) string { return strconv.Itoa(i.Volumes[0].SizeGiB) }), map[string]int{"40": 3})
		Equal(t, "ever launched", len(w.Instances()), 3)
	})
}

func TestPlannedValuesAreValidated(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply("ami = null", `members = { a = { ami = "`+OldAMI+`" } }`)
		w.IgnoreChanges = []string{"ami"}
		calls := w.CallsDuring(func() { Says(t, w.ApplyFails(`members = { a = {} }`), "ami is required", "ignore_changes") })
		Equal(t, "writes", len(Writes(calls)), 0)
	})
}

func TestSlowAccGeneratedConfigurationReplacesNothing(t *testing.T) {
	t.Parallel()
	for name, lines := range map[string][]string{
		"counted": {Count(4), ThreeSubnets, `user_data_base64 = base64gzip("hello")`, `member_tags = { Name = "web-{key}" }`, `instance_type = "t3.micro"`},
		"named":   {`members = { a = { user_data = "a", tags = { Name = "a" } }, b = { ami = "` + NewAMI + `", tags = { Name = "b" } }, c = { instance_type = "c5.large", tags = { Name = "c" } }, d = { tags = { Name = "d" } } }`},
		"volumes": {`members = { a = { volume_tags = { Backup = "daily" } }, b = {}, c = { volume_tags = { Backup = "never" } }, d = { volume_tags = { a = "b" } } }`, "root_block_device {\nvolume_type = \"io2\"\niops = 900\n}"},
		"whole":   {Count(4), wholeSpec, `member_tags = { seat = "{key}" }`},
	} {
		t.Run(name, func(t *testing.T) {
			c := NewCLI(t, sim.Options{Verbose: true})
			c.PutTemplate("base", sim.Template{})
			c.PutTemplate("lt-base", sim.Template{})
			c.Declare(lines...)
			c.MustApply()
			if name == "volumes" { // and two types of root
				c.Declare(lines[0], rootOf(30), "replace_outdated_members = false", `replace_triggers = { a = "1" }`)
				c.MustApply()
			}
			before := c.IDs()
			c.Must("state", "rm", Address)
			c.WriteMain(Required + "import {\nto = " + Address + "\nid = \"web\"\n}")
			c.Must("plan", "-generate-config-out=generated.tf")
			calls := c.CallsDuring(func() { c.MustApply() })
			Equal(t, "volumes modified", calls.Of("ModifyVolume"), nil)
			Equal(t, "volumes retagged", slices.ContainsFunc(calls.Of("CreateTags", "DeleteTags"), func(e sim.Entry) bool { return strings.Contains(e.Params.Encode(), "=vol-") }), false)
			Equal(t, "members", SortedValues(c.IDs()), SortedValues(before))
			Equal(t, "keys that changed", name != "volumes" && len(ChangedKeys(before, c.IDs())) > 0, false)
			c.Finish(4)
		})
	}
}

func TestAnImportGivesEachMemberItsKey(t *testing.T) {
	for name, members := range map[string]string{
		"by a volume's tags": `members = { app = {}, db = { volume_tags = { Backup = "daily" } }, a = { volume_tags = { Backup = "never" } } }`,
		"by the subnet":      `members = { a = { subnet_id = "subnet-c" }, b = { subnet_id = "subnet-a" }, c = { subnet_id = "subnet-b" } }`,
	} {
		t.Run(name, func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				w.MustApply(members)
				before := w.IDs()
				w.State = nil
				w.Import(t.Context(), "web")
				Equal(t, "writes", len(Writes(w.CallsDuring(func() { Equal(t, "warnings", w.MustApply(), "") }))), 0)
				Equal(t, "members", w.IDs(), before)
			})
		})
	}
}
