package fleet

import (
	"cmp"
	"strings"
)

// Setting is a row of the table of settings.
type Setting struct {
	// Name is the argument, after its block if it has one. Private state holds it.
	Name string
	// Default is what leaving the argument unset comes to, or "" if the image, the subnet or EC2 chooses.
	Default string
	Source  Source
	Way     Way
	Action  Action // changes it in place
	// NotImported means that EC2 shows a value which, spelt out, would not suit every type or subnet.
	NotImported bool
	// For, if set, is false of an instance on which the setting has no bearing.
	For func(*Spec, *Instance) bool
}

// Source is how we learn what an instance has.
type Source int

// The sources.
const (
	Listed    Source = iota // in every listing
	OnRequest               // by a further bulk read
	Unread                  // only the record tells, as there is no bulk read
)

// Way is how a setting can change. Where a way is not allowed, the member is replaced.
type Way int

// The ways.
const (
	ByReplacement Way = iota
	Always            // in place
	ByUpdate          // in place, under update_in_place
	ByGrowth          // in place, under resize_in_place, and only upwards
	ByResize          // while it is stopped, under resize_in_place
)

// None is the Default of a setting that an instance can lack.
const None = "none"

// The settings of which a slot allows several values, and the one that stands for a hash that we know nothing of.
var (
	InstanceType = &Setting{Name: "instance_type", Way: ByResize, Action: Retype}
	Subnet       = &Setting{Name: "subnet_id"}
	UnknownSpec  = &Setting{Name: "launch spec"}
)

// UserDataSetting holds a digest, so that Settings can be stored.
const UserDataSetting = "user_data"

// OwnSetting holds Spec.Own in Settings.
const OwnSetting = "members"

// SpecRows is the table, but for the disks.
var SpecRows = []Row[Spec]{
	{Setting{Name: "ami"}, at(func(s *Spec) *string { return &s.AMI })},
	{Setting{Name: "key_name", Default: None}, at(func(s *Spec) *string { return &s.KeyName })},
	{Setting{Name: "iam_instance_profile", Default: None, Way: ByUpdate, Action: SetProfile}, at(func(s *Spec) *string { return &s.InstanceProfile })},
	{Setting{Name: UserDataSetting, Default: None, Source: Unread}, userData()},
	{Setting{Name: "availability_zone"}, at(func(s *Spec) *string { return &s.Zone })},
	{Setting{Name: "private_ip", For: fixesAddress}, at(func(s *Spec) *string { return &s.PrivateIP })},
	{Setting{Name: "network_interface_id"}, at(func(s *Spec) *string { return &s.Interface })},
	{Setting{Name: "associate_public_ip_address", For: makesInterface}, at(func(s *Spec) **bool { return &s.PublicIP })},
	{Setting{Name: "ipv6_address_count", NotImported: true, For: makesInterface}, at(func(s *Spec) **int32 { return &s.IPv6Addresses })},
	{Setting{Name: "monitoring", Default: "false", Way: ByUpdate, Action: SetMonitoring}, at(func(s *Spec) **bool { return &s.Monitoring })},
	{Setting{Name: "ebs_optimized"}, at(func(s *Spec) **bool { return &s.EBSOptimized })},
	{Setting{Name: "placement_group", Default: None}, at(func(s *Spec) *string { return &s.PlacementGroup })},
	{Setting{Name: "placement_partition_number"}, at(func(s *Spec) *int32 { return &s.Partition })},
	{Setting{Name: "tenancy"}, at(func(s *Spec) *string { return &s.Tenancy })},
	{Setting{Name: "credit_specification.cpu_credits", Source: OnRequest, Way: ByUpdate, Action: SetCredits, For: isBurstable},
		at(func(s *Spec) *string { return &s.CPUCredits })},

	{metadata("http_endpoint"), at(func(s *Spec) *string { return &s.Metadata.Endpoint })},
	{metadata("http_protocol_ipv6"), at(func(s *Spec) *string { return &s.Metadata.IPv6 })},
	{metadata("http_tokens"), at(func(s *Spec) *string { return &s.Metadata.Tokens })},
	{metadata("instance_metadata_tags"), at(func(s *Spec) *string { return &s.Metadata.Tags })},
	{metadata("http_put_response_hop_limit"), at(func(s *Spec) *int32 { return &s.Metadata.HopLimit })},

	{Setting{Name: "cpu_options.core_count", NotImported: true}, at(func(s *Spec) *int32 { return &s.CPU.Cores })},
	{Setting{Name: "cpu_options.threads_per_core", NotImported: true}, at(func(s *Spec) *int32 { return &s.CPU.Threads })},
	{Setting{Name: "cpu_options.amd_sev_snp"}, at(func(s *Spec) *string { return &s.CPU.SEVSNP })},

	{Setting{Name: reservation + "preference"}, at(func(s *Spec) *string { return &s.Reservation.Preference })},
	{Setting{Name: reservation + "id"}, at(func(s *Spec) *string { return &s.Reservation.ID })},
	{Setting{Name: reservation + "resource_group_arn"}, at(func(s *Spec) *string { return &s.Reservation.Group })},

	{Setting{Name: "launch_template.id", Default: None}, at(func(s *Spec) *string { return &s.Template.ID })},
	{Setting{Name: "launch_template.name"}, at(func(s *Spec) *string { return &s.Template.Name })},
	{Setting{Name: "launch_template.version"}, at(func(s *Spec) *string { return &s.Template.Version })},
	{Setting{Name: "instance_market_options.market_type", Default: "on-demand"}, marketType()},
	{Setting{Name: "instance_market_options.max_price"}, maxPrice()},

	{Setting{Name: "vpc_security_group_ids", Way: Always, Action: Regroup}, at(func(s *Spec) *[]string { return &s.SecurityGroups })},
	{Setting{Name: "source_dest_check", Way: Always, Action: SwitchCheck}, at(func(s *Spec) **bool { return &s.SourceDestCheck })},
	{unread("disable_api_termination", GuardTermination), at(func(s *Spec) **bool { return &s.TerminationProtection })},
	{unread("disable_api_stop", GuardStop), at(func(s *Spec) **bool { return &s.StopProtection })},
	{unread("instance_initiated_shutdown_behavior", SetShutdown), at(func(s *Spec) *string { return &s.ShutdownBehavior })},
}

// DiskRows is the table for each block device.
var DiskRows = []Row[Disk]{
	{Setting{Name: "device_name", Default: None}, at(func(d *Disk) *string { return &d.Device })},
	{Setting{Name: "volume_size", Source: OnRequest, Way: ByGrowth, Action: ModifyVolume}, at(func(d *Disk) *int32 { return &d.SizeGiB })},
	{Setting{Name: "volume_type", Source: OnRequest, Way: ByUpdate, Action: ModifyVolume}, at(func(d *Disk) *string { return &d.Type })},
	{Setting{Name: "iops", Source: OnRequest, Way: ByUpdate, Action: ModifyVolume}, at(func(d *Disk) *int32 { return &d.IOPS })},
	{Setting{Name: "throughput", Source: OnRequest, Way: ByUpdate, Action: ModifyVolume}, at(func(d *Disk) *int32 { return &d.Throughput })},
	{Setting{Name: "kms_key_id", Source: OnRequest}, at(func(d *Disk) *string { return &d.KMSKey })},
	{Setting{Name: "snapshot_id", Source: OnRequest}, at(func(d *Disk) *string { return &d.Snapshot })},
	{Setting{Name: "encrypted", Default: "false", Source: OnRequest}, diskFlag("true", func(d *Disk) (_, _ *bool) { return &d.Encrypted, &d.EncryptedSet })},
	{Setting{Name: "delete_on_termination", Default: "true", Way: ByUpdate, Action: SetDeletion},
		diskFlag("false", func(d *Disk) (_, _ *bool) { return &d.Keep, &d.KeepSet })},
}

const reservation = "capacity_reservation_specification.capacity_reservation_"

func metadata(option string) Setting {
	return Setting{Name: "metadata_options." + option, Way: ByUpdate, Action: SetMetadata}
}

// unread is an attribute that only a call for each instance would show, and that a spot instance does not take.
func unread(name string, action Action) Setting {
	return Setting{Name: name, Source: Unread, Way: Always, Action: action, For: func(_ *Spec, i *Instance) bool { return !i.Spot }}
}

func fixesAddress(s *Spec, _ *Instance) bool   { return s.PrivateIP != "" }
func makesInterface(s *Spec, _ *Instance) bool { return s.Interface == "" }
func isBurstable(_ *Spec, i *Instance) bool    { return Burstable(i.Type) }

// AsShown returns what EC2 shows of a launch with the spec. A value that stands for another is left out.
func (s Spec) AsShown() Spec {
	attributes := s.Attributes
	s = s.Normal()
	if s.Attributes = attributes; s.ImageIsAlias() {
		s.AMI = ""
	}
	if s.Template.Version == "$Latest" {
		s.Template.Version = ""
	}
	s.InstanceProfile, s.Metadata = ProfileName(s.InstanceProfile), s.Metadata.Sent()
	if s.Metadata != (Metadata{}) && s.Template == (Template{}) {
		s.Metadata.Endpoint = cmp.Or(s.Metadata.Endpoint, "enabled")
	}
	return s
}

// AsShown is Spec.AsShown for a disk. EC2 shows a key by its ARN, whatever named it.
func (d Disk) AsShown() Disk {
	if !strings.Contains(d.KMSKey, ":key/") {
		d.KMSKey = ""
	}
	return d
}
