package faults

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// This file compares a member with its configuration. It reads the simulator, and shares nothing with the product's comparison.

const (
	// none is the value of a setting that an instance lacks.
	none     = "none"
	onDemand = "on-demand"

	reservationID = "capacity_reservation_specification.capacity_reservation_target.capacity_reservation_id"
	rootSize      = "root_block_device.volume_size"
)

// checkedSetting is one thing that a configuration can say of a member.
type checkedSetting struct {
	// read gives the true value, or "" if the setting has no bearing on the instance.
	read func(*sim.Instance) string
	// onceDeleted is what the batch puts back when its line is deleted. With "", members keep what they have.
	onceDeleted string
	// unlisted means that no listing of instances or volumes tells whether a member has the configured value.
	unlisted bool
}

// checkedSettings goes by the path of the argument.
var checkedSettings = func() map[string]checkedSetting {
	all := map[string]checkedSetting{
		"ami":                    {read: ByAMI},
		"instance_type":          {read: ByType},
		"subnet_id":              {read: BySubnet},
		"availability_zone":      {read: (*sim.Instance).Zone},
		"private_ip":             {read: (*sim.Instance).Address},
		"network_interface_id":   {read: func(i *sim.Instance) string { return cmp.Or(i.Interface, none) }},
		"vpc_security_group_ids": {read: func(i *sim.Instance) string { return strings.Join(i.Groups, " ") }},
		"source_dest_check":      {read: func(i *sim.Instance) string { return strconv.FormatBool(!i.SourceDestCheckOff) }},
		"ipv6_address_count":     {read: ipv6Count},

		"user_data":            {read: func(i *sim.Instance) string { return cmp.Or(string(i.UserData), none) }, onceDeleted: none, unlisted: true},
		"iam_instance_profile": {read: parameter("IamInstanceProfile.Name", none), onceDeleted: none},
		"monitoring":           {read: parameter("Monitoring.Enabled", "false"), onceDeleted: "false"},
		"launch_template.name": {read: parameter("LaunchTemplate.LaunchTemplateName", none), onceDeleted: none, unlisted: true},

		"key_name":                    {read: parameter("KeyName", none)},
		"associate_public_ip_address": {read: parameter("NetworkInterface.1.AssociatePublicIpAddress", "false"), unlisted: true},
		"ebs_optimized":               {read: parameter("EbsOptimized", "false")},
		"tenancy":                     {read: parameter("Placement.Tenancy", "default")},
		"placement_group":             {read: parameter("Placement.GroupName", none)},
		"placement_partition_number":  {read: parameter("Placement.PartitionNumber", none), unlisted: true},

		"cpu_options.core_count":       {read: parameter("CpuOptions.CoreCount", "1")},
		"cpu_options.threads_per_core": {read: parameter("CpuOptions.ThreadsPerCore", "2")},
		"cpu_options.amd_sev_snp":      {read: parameter("CpuOptions.AmdSevSnp", "disabled"), unlisted: true},

		"metadata_options.http_endpoint":               {read: parameter("MetadataOptions.HttpEndpoint", "enabled")},
		"metadata_options.http_protocol_ipv6":          {read: parameter("MetadataOptions.HttpProtocolIpv6", "disabled")},
		"metadata_options.http_tokens":                 {read: parameter("MetadataOptions.HttpTokens", "optional")},
		"metadata_options.instance_metadata_tags":      {read: parameter("MetadataOptions.InstanceMetadataTags", "disabled")},
		"metadata_options.http_put_response_hop_limit": {read: parameter("MetadataOptions.HttpPutResponseHopLimit", "1")},

		"credit_specification.cpu_credits":    {read: cpuCredits},
		"instance_market_options.market_type": {read: parameter("InstanceMarketOptions.MarketType", onDemand)},

		"capacity_reservation_specification.capacity_reservation_preference": {read: parameter(reservationParameter+"Preference", "open"), unlisted: true},
		reservationID: {read: parameter(reservationParameter+"Target.CapacityReservationId", none), unlisted: true},

		"disable_api_termination":              {read: unlessSpot(func(i *sim.Instance) string { return strconv.FormatBool(i.Protected) }), unlisted: true},
		"disable_api_stop":                     {read: unlessSpot(func(i *sim.Instance) string { return strconv.FormatBool(i.StopProtected) }), unlisted: true},
		"instance_initiated_shutdown_behavior": {read: unlessSpot(parameter("InstanceInitiatedShutdownBehavior", "stop")), unlisted: true},

		"ebs_block_device.device_name": {read: func(i *sim.Instance) string { return cmp.Or(dataDisk(i), &sim.Volume{Device: none}).Device }},
	}
	maps.Copy(all, diskSettings("root_block_device", func(i *sim.Instance) *sim.Volume { return i.Volumes[0] }))
	maps.Copy(all, diskSettings("ebs_block_device", dataDisk))
	return all
}()

const reservationParameter = "CapacityReservationSpecification.CapacityReservation"

// parameter reads what a parameter of RunInstances sets.
func parameter(name, otherwise string) func(*sim.Instance) string {
	return func(i *sim.Instance) string { return cmp.Or(i.Setting(name), otherwise) }
}

func unlessSpot(read func(*sim.Instance) string) func(*sim.Instance) string {
	return func(i *sim.Instance) string {
		if i.Spot() {
			return ""
		}
		return read(i)
	}
}

func ipv6Count(i *sim.Instance) string {
	return cmp.Or(i.Setting("Ipv6AddressCount"), i.Setting("NetworkInterface.1.Ipv6AddressCount"), "0")
}

func cpuCredits(i *sim.Instance) string {
	if !strings.HasPrefix(i.Type, "t") {
		return ""
	}
	return cmp.Or(i.Setting("CreditSpecification.CpuCredits"), "unlimited")
}

// dataDisk is nil if nothing is at the device of the drawn ebs_block_device.
func dataDisk(i *sim.Instance) *sim.Volume {
	for _, v := range i.Volumes {
		if v.Device == dataDevice {
			return v
		}
	}
	return nil
}

func diskSettings(block string, disk func(*sim.Instance) *sim.Volume) map[string]checkedSetting {
	field := func(read func(*sim.Volume) string) func(*sim.Instance) string {
		return func(i *sim.Instance) string {
			if disk(i) == nil {
				return ""
			}
			return read(disk(i))
		}
	}
	mapping := func(name, otherwise string) func(*sim.Instance) string {
		return field(func(v *sim.Volume) string { return cmp.Or(v.Setting(name), otherwise) })
	}
	return map[string]checkedSetting{
		block + ".volume_size": {read: field(func(v *sim.Volume) string { return strconv.Itoa(v.SizeGiB) })},
		block + ".volume_type": {read: mapping("VolumeType", "gp3")},
		block + ".iops":        {read: mapping("Iops", "3000")},
		block + ".throughput":  {read: mapping("Throughput", "125")},
		block + ".encrypted":   {read: mapping("Encrypted", "false")},
		block + ".kms_key_id":  {read: mapping("KmsKeyId", none), unlisted: true},
		block + ".snapshot_id": {read: mapping("SnapshotId", none), unlisted: true},

		block + ".delete_on_termination": {read: field(func(v *sim.Volume) string { return strconv.FormatBool(v.DeleteOnTermination) })},
	}
}

// written gives the values that the configuration sets for a member. Where several will do, commas separate them.
func (c config) written(key string) map[string]string {
	member := c.of(key)
	values := map[string]string{
		"ami":                     member.ami,
		"instance_type":           strings.Join(append([]string{member.instanceType}, member.fallbacks...), ","),
		"subnet_id":               strings.Join(member.subnets, ","),
		"vpc_security_group_ids":  strings.Join(member.groups, " "),
		"source_dest_check":       string(member.sourceDestCheck),
		"disable_api_termination": string(member.protection),
		"disable_api_stop":        string(member.protection),

		"root_block_device.volume_type": member.rootType,
	}
	if member.rootGiB > 0 {
		values[rootSize] = strconv.Itoa(member.rootGiB)
	}
	if member.encryptsRoot {
		values["root_block_device.encrypted"] = "true"
	}
	if member.protection == on {
		values["instance_initiated_shutdown_behavior"] = "stop"
	}
	for _, line := range member.optional {
		maps.Copy(values, optionalLines[line].sets)
	}
	for _, line := range member.ownLines {
		maps.Copy(values, optionalLines[line].sets)
	}
	if member.ownRootGiB > 0 {
		values[rootSize] = strconv.Itoa(member.ownRootGiB)
	}
	maps.Copy(values, c.overrides(key))
	if member.pin == ownInterface {
		delete(values, "associate_public_ip_address")
		delete(values, "ipv6_address_count")
	}
	maps.DeleteFunc(values, func(_, value string) bool { return value == "" })
	return values
}

// difference is a setting in which an instance is not as the configuration would have it.
type difference struct {
	setting, wanted, actual string
	// deleted means that no line sets it, and that wanted is what the batch puts back.
	deleted bool
	// besideCPUOptions means that the member is to have some.
	besideCPUOptions bool
}

// argument is the top-level argument or block.
func (d difference) argument() string {
	argument, _, _ := strings.Cut(d.setting, ".")
	return argument
}

// wanted is "" for a setting that is left to whatever the member has.
func wanted(written map[string]string, setting string) string {
	if written[setting] != "" {
		return written[setting]
	}
	// A launch template may have a value of its own.
	if written["launch_template.name"] != "" && setting != "user_data" {
		return ""
	}
	return checkedSettings[setting].onceDeleted
}

func (c config) differences(key string, i *sim.Instance) []difference {
	written := c.written(key)
	var all []difference
	for name, setting := range checkedSettings {
		d := difference{setting: name, wanted: wanted(written, name), actual: setting.read(i), deleted: written[name] == ""}
		d.besideCPUOptions = written["cpu_options.core_count"]+written["cpu_options.amd_sev_snp"] != ""
		applies := d.wanted != "" && d.actual != ""
		if applies && !slices.Contains(strings.Split(d.wanted, ","), d.actual) {
			all = append(all, d)
		}
	}
	slices.SortFunc(all, func(a, b difference) int { return strings.Compare(a.setting, b.setting) })
	return all
}
