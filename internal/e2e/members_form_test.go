package e2e

import (
	"fmt"
	"testing"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// These tests are about how members is written. It is dynamic, so the provider has to check and convert it.

func TestMembersOfAWrongShapeOrWithAWrongNameAreRefused(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		for members, want := range map[string][]string{
			`{ db = { volume_attachment = {} } }`:                                                      {`members["db"].volume_attachment`, `Did you mean "volume_attachments"?`},
			`{ db = { launch_template = { name = "base" } } }`:                                         {`members["db"].launch_template`, "Only the whole batch can have it"},
			`{ db = { root_block_device = { volume_sise = 9 } } }`:                                     {`members["db"].root_block_device.volume_sise`, `Did you mean "volume_size"?`},
			`{ db = { root_block_device = { volume_size = 2.5 } } }`:                                   {`members["db"].root_block_device.volume_size`, "whole number"},
			`{ db = { root_block_device = 200 } }`:                                                     {`members["db"].root_block_device`, "must be one object"},
			`{ db = { ebs_block_device = { device_name = "/dev/sdf" } } }`:                             {"must be a list of objects"},
			`{ db = { ebs_block_device = [{ volume_size = 9 }] } }`:                                    {`members["db"].ebs_block_device[0]`, "Give it a device_name"},
			`{ db = { ebs_block_device = [{ device_name = "sdf" }, { device_name = "/dev/xvdf" }] } }`: {`members["db"].ebs_block_device`, "Two blocks"},
			`{ db = { metadata_options = { http_tokens = "yes" } } }`:                                  {`members["db"].metadata_options.http_tokens`, "must be one of"},
			`{ db = { cpu_options = { core_count = 2 } } }`:                                            {`members["db"].cpu_options`, "only together"},
			`{ db = { root_block_device = { tags = { "aws:x" = "y" } } } }`:                            {`members["db"].root_block_device`, "is reserved"},
			`{ db = { instance_market_options = {}, disable_api_stop = true } }`:                       {`members["db"].instance_market_options`, "disable_api_stop"},
			`{ db = { network_interface_id = "eni-1", associate_public_ip_address = true } }`:          {`members["db"].associate_public_ip_address`, "conflict"},
			`{ db = { privat_ip = later("10.0.0.9") } }`:                                               {`Did you mean "private_ip"?`},
			`{ db = later({ privat_ip = "10.0.0.9" }) }`:                                               {`Did you mean "private_ip"?`},
			`["a", "b"]`:                                    {"is a list", "members = { a = {}", "for key in keys"},
			`{ db = "m5.large" }`:                           {`members["db"]`, "this is a string", `instance_type = "m5.large"`},
			`{ db = { tags = ["a"] } }`:                     {`members["db"].tags`, "must be a map of string"},
			`{ db = { placement_partition_number = "x" } }`: {"must be a number"},
		} {
			Says(t, w.ApplyFails("members = "+members), want...)
		}
		Equal(t, "writes", len(Writes(w.Log())), 0)
	})
}

func TestMembersAreConvertedAsTerraformWould(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		const group = `placement_group = "racks"`
		w.MustApply(group, `members = { a = null, b = { ami = null, tags = { n = 1.5, on = true }, placement_partition_number = "2", vpc_security_group_ids = ["sg-2", "sg-1", "sg-2"] } }`)
		b := w.Instance(w.IDs()["b"])
		Equal(t, "tags", UserTags(b.Tags), map[string]string{"n": "1.5", "on": "true"})
		Equal(t, "groups", b.Groups, []string{"sg-1", "sg-2"})
		Equal(t, "partition", b.Setting("Placement.PartitionNumber"), "2")

		const respelt = `members = { a = {}, b = { tags = { n = %s, on = "true" }, placement_partition_number = 2, vpc_security_group_ids = ["sg-1", "sg-2"] } }`
		Equal(t, "writes for another spelling", Writes(w.CallsDuring(func() { w.MustApply(group, fmt.Sprintf(respelt, `"1.5"`)) })), nil)
		Equal(t, "writes", len(Writes(w.CallsDuring(func() { w.MustApply(group, fmt.Sprintf(respelt, `later("1.5")`)) }))), 0)
	})
}

func TestAMembersOwnUserDataInBase64Arrives(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		const members = `members = { a = {}, b = { user_data_base64 = %s }, c = { user_data = "own" } }`
		userData := func(key string) string { return string(w.Instance(w.IDs()[key]).UserData) }
		w.MustApply(`user_data = "shared"`, fmt.Sprintf(members, `"H4sA/w0K"`))
		Equal(t, "user data", []string{userData("a"), userData("b"), userData("c")}, []string{"shared", "\x1f\x8b\x00\xff\r\n", "own"})

		before := w.IDs()
		calls := w.CallsDuring(func() { w.MustApply(`user_data = "shared"`, fmt.Sprintf(members, `later("dHdv")`)) })
		Equal(t, "new user data", userData("b"), "two")
		Equal(t, "members", w.IDs(), before)
		Equal(t, "stops", len(calls.Of("StopInstances")), 1)
		Says(t, w.ApplyFails(fmt.Sprintf(members, `"#!/bin/sh"`)), `members["b"].user_data_base64`, "not base64")
	})
}
