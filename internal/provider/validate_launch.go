package provider

import (
	"bytes"
	"encoding/base64"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

const resolveFirst = "Resolve the parameter first, with the aws_ssm_parameter data source."

// launchCheck checks the launch arguments of the batch, or of one member.
type launchCheck struct {
	*launchValues
	diags *diag.Diagnostics
	// written is the batch or the member, and at is where that is.
	written object
	at      path.Path
}

func (c launchCheck) refuse(argument, format string, args ...any) {
	refuse(c.diags, c.at.AtName(argument), format, args...)
}

// run needs the batch for what only that can have.
func (c launchCheck) run(batch object) {
	checkUserData(c.diags, c.at, c.written)
	c.checkDisks()
	c.checkCPUOptions()
	c.checkReservation()
	if c.spec.Spot != nil {
		c.checkSpot(batch)
	}
	for _, group := range c.written["vpc_security_group_ids"].texts() {
		if !strings.HasPrefix(group, "sg-") {
			c.refuse("vpc_security_group_ids", "%q is not the ID of a security group. Give its ID, and not its name or ARN.", group)
		}
	}
	mayHaveGroup := c.spec.PlacementGroup != "" || c.unknown.Has("placement_group") || !batch["launch_template"].block().IsNull()
	if c.spec.Partition != 0 && !mayHaveGroup {
		c.refuse("placement_partition_number", "A partition needs a placement_group. Give one, or remove this.")
	}
}

func checkUserData(diags *diag.Diagnostics, at path.Path, o object) {
	text := o["user_data"].text()
	encoded := o["user_data_base64"].text()
	if text == "" && encoded == "" {
		return
	}
	var spec fleet.Spec
	spec.SetUserDataText(text)
	data, err := base64.StdEncoding.DecodeString(encoded)
	switch {
	case encoded == "":
		checkUserDataSize(diags, at.AtName("user_data"), len(spec.GuestUserData()))
	case err != nil:
		refuse(diags, at.AtName("user_data_base64"), "It is not base64 (%s). Encode it with base64encode(), or use user_data for text.", err)
	case text != "" && !bytes.Equal(spec.GuestUserData(), data):
		refuse(diags, at.AtName("user_data_base64"), "user_data_base64 and user_data conflict. Give one of them.")
	default:
		checkUserDataSize(diags, at.AtName("user_data_base64"), len(data))
	}
}

func (c launchCheck) checkDisks() {
	if c.spec.ImageIsAlias() && c.spec.Root.WithoutDefaults() != (fleet.Disk{}) {
		c.refuse("ami", "root_block_device needs the image's root device, which EC2 does not give for %q. %s", c.spec.AMI, resolveFirst)
	}
	c.checkFigures("root_block_device", c.spec.Root)
	for _, disk := range c.spec.Disks {
		c.checkFigures("ebs_block_device", disk)
	}
	written := map[*fleet.Disk]bool{}
	for _, block := range c.written["ebs_block_device"].elements() {
		disk := c.spec.Disk(block.get("device_name").text())
		if written[disk] && disk.Device != "" {
			c.refuse("ebs_block_device", "Two blocks have the device_name %q, or another spelling of it. Give each its own.", disk.Device)
		}
		written[disk] = true
	}
}

// checkFigures refuses those that EC2 would never show.
func (c launchCheck) checkFigures(block string, disk fleet.Disk) {
	for _, row := range fleet.DiskRows {
		if row.Get(&disk) != "" && !fleet.VolumeTakes(disk.Type, row.Name) {
			c.refuse(block, "A volume of the type %s takes no %s. Remove that line or set it to 0, or choose another volume_type.", disk.Type, row.Name)
		}
	}
}

func (c launchCheck) checkCPUOptions() {
	hasCores := c.spec.CPU.Cores != 0
	hasThreads := c.spec.CPU.Threads != 0
	if hasCores != hasThreads && !c.unknown.Has("cpu_options.core_count") && !c.unknown.Has("cpu_options.threads_per_core") {
		c.refuse("cpu_options", "EC2 takes core_count and threads_per_core only together. Give both.")
	}
}

func (c launchCheck) checkReservation() {
	const block = "capacity_reservation_specification"
	r := c.spec.Reservation
	hasTarget := r.ID != "" || r.Group != ""
	switch {
	case r.ID != "" && r.Group != "":
		c.refuse(block, "A reservation's ID and a group's ARN conflict. Give one of them.")
	case hasTarget && (r.Preference == "open" || r.Preference == "none"):
		c.refuse(block, `The capacity_reservation_preference %q conflicts with capacity_reservation_target. Remove one of them, or write "capacity-reservations-only".`, r.Preference)
	}
}

func (c launchCheck) checkSpot(batch object) {
	const block = "instance_market_options"
	if batch["instance_state"].text() != "" {
		c.refuse(block, "Spot instances cannot be stopped or started. Remove instance_state or instance_market_options.")
	}
	settings := c.spec.AllSettings()
	for argument, refused := range map[string]string{
		"tenancy":                              "host",
		"disable_api_termination":              "true",
		"disable_api_stop":                     "true",
		"instance_initiated_shutdown_behavior": "stop",
	} {
		if settings[argument] == refused {
			c.refuse(block, "Spot instances cannot have %s set to %s. Give them another value or none, or remove instance_market_options.", argument, refused)
		}
	}
}
