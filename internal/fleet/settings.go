package fleet

import (
	"strings"
)

// Setting is a row of the table of settings.
type Setting struct {
	// Name is the argument, after its block if it has one. Private state holds it.
	Name string
	// Inner is a nested block that holds the argument, and that Name leaves out, such as spot_options.
	Inner string
	// AliasOf names the setting for which this is a second argument, as user_data_base64 is for user_data.
	AliasOf string
	// Default is what leaving the argument unset comes to, or "" if the image, the subnet or EC2 chooses.
	// A member that was launched without the argument is taken to have it, so writing it out is no edit.
	Default string
	// Meaning, if set, is the same for every spelling of a value, EC2's included.
	Meaning func(string) string
	// Indirect, if set, starts the Meaning of a value that only AWS can resolve, such as the alias of a key.
	Indirect string
	Source   Source
	Way      Way
	Action   *Action // changes it in place
	// Undone means that deleting the argument gives members the Default again. Otherwise they keep what they have.
	// Nothing that could cost a disk is undone.
	Undone bool
	// NotImported means that an import does not read it, or that EC2 shows a value which would not suit every type or subnet.
	NotImported bool
	// For, if set, says whether the setting is compared for an instance that is to have the spec.
	For func(*Spec, *Instance) bool
}

// Source is how we learn what an instance has.
type Source int

// The sources.
const (
	Listed    Source = iota // in every listing
	OnRequest               // by a further bulk read
	Singly                  // by a call for each instance, so the record mostly has to tell
)

// Way is how a member gets a new value of a setting. Where a switch turns that way off, the member is replaced.
type Way int

// The ways.
const (
	ByReplacement     Way = iota
	Always                // in place
	ByUpdate              // in place, under update_in_place
	ByGrowth              // in place, under resize_in_place, and only upwards
	ByRestart             // while it is stopped, under resize_in_place or user_data_replace_on_change
	ByRootReplacement     // ByReplacement for the root volume, and NotInPlace for any other
	NotInPlace            // aws_instance changes it in place and we cannot, so the plan fails unless a switch asks for a replacement
)

// None is the Default of a setting that an instance can lack.
const None = "none"

// The settings that are compared apart from the table.
var (
	// A slot allows several values of these.
	InstanceType = &Setting{Name: "instance_type", Way: ByRestart, Action: Retype}
	Subnet       = &Setting{Name: "subnet_id"}
	// LaunchTemplate is the whole block, which can name one version of one template in several ways.
	LaunchTemplate = &Setting{Name: "launch_template", Source: OnRequest}
	// UnknownSpec stands for all that EC2 does not list of a member whose spec hash we know nothing of.
	UnknownSpec = &Setting{Name: "launch settings", Source: Singly}
)

// UserDataSetting holds a digest, so that Settings can be stored.
const UserDataSetting = "user_data"

// MarketTypeSetting is "spot" for a spot instance.
const MarketTypeSetting = "instance_market_options.market_type"

// SpecRows is the table, but for the disks.
var SpecRows = []Row[Spec]{
	{Setting{Name: "ami", Indirect: imageParameter}, at(func(s *Spec) *string { return &s.AMI })},
	{Setting{Name: "key_name", Default: None}, at(func(s *Spec) *string { return &s.KeyName })},
	{Setting{Name: "iam_instance_profile", Default: None, Meaning: profileMeaning, Way: ByUpdate, Action: SetProfile, Undone: true}, at(func(s *Spec) *string { return &s.InstanceProfile })},
	{Setting{Name: UserDataSetting, Default: None, Source: Singly, Way: ByRestart, Action: SetUserData, Undone: true}, userData()},
	{Setting{Name: "user_data_base64", AliasOf: UserDataSetting, For: never}, userDataBase64()},
	{Setting{Name: "availability_zone"}, at(func(s *Spec) *string { return &s.Zone })},
	{Setting{Name: "private_ip"}, at(func(s *Spec) *string { return &s.PrivateIP })},
	{Setting{Name: "network_interface_id"}, at(func(s *Spec) *string { return &s.Interface })},
	{Setting{Name: "associate_public_ip_address", For: dependsOnLaunchForAddress}, at(func(s *Spec) **bool { return &s.PublicIP })},
	{Setting{Name: "ipv6_address_count", Way: NotInPlace, NotImported: true, For: makesInterface}, at(func(s *Spec) **int32 { return &s.IPv6Addresses })},
	{Setting{Name: "monitoring", Default: "false", Way: ByUpdate, Action: SetMonitoring, Undone: true}, at(func(s *Spec) **bool { return &s.Monitoring })},
	{Setting{Name: "ebs_optimized"}, at(func(s *Spec) **bool { return &s.EBSOptimized })},
	{Setting{Name: "placement_group", Default: None}, at(func(s *Spec) *string { return &s.PlacementGroup })},
	{Setting{Name: "placement_partition_number"}, at(func(s *Spec) *int32 { return &s.Partition })},
	{Setting{Name: "tenancy"}, at(func(s *Spec) *string { return &s.Tenancy })},
	{Setting{Name: "credit_specification.cpu_credits", Source: OnRequest, Way: ByUpdate, Action: SetCredits, For: isBurstable},
		at(func(s *Spec) *string { return &s.CPUCredits })},

	{Setting{Name: "metadata_options.http_endpoint", Way: ByUpdate, Action: SetMetadata}, at(func(s *Spec) *string { return &s.Metadata.Endpoint })},
	{metadata("http_protocol_ipv6"), at(func(s *Spec) *string { return &s.Metadata.IPv6 })},
	{metadata("http_tokens"), at(func(s *Spec) *string { return &s.Metadata.Tokens })},
	{metadata("instance_metadata_tags"), at(func(s *Spec) *string { return &s.Metadata.Tags })},
	{metadata("http_put_response_hop_limit"), at(func(s *Spec) *int32 { return &s.Metadata.HopLimit })},

	{Setting{Name: "cpu_options.core_count", Way: NotInPlace, NotImported: true}, at(func(s *Spec) *int32 { return &s.CPU.Cores })},
	{Setting{Name: "cpu_options.threads_per_core", Way: NotInPlace, NotImported: true}, at(func(s *Spec) *int32 { return &s.CPU.Threads })},
	{Setting{Name: "cpu_options.amd_sev_snp", Default: "disabled", Way: NotInPlace}, at(func(s *Spec) *string { return &s.CPU.SEVSNP })},

	{Setting{Name: reservation + "preference", Way: NotInPlace}, at(func(s *Spec) *string { return &s.Reservation.Preference })},
	{Setting{Name: reservation + "id", Inner: reservationTarget, Default: None, Way: NotInPlace}, at(func(s *Spec) *string { return &s.Reservation.ID })},
	{Setting{Name: reservation + "resource_group_arn", Inner: reservationTarget, Default: None, Way: NotInPlace}, at(func(s *Spec) *string { return &s.Reservation.Group })},

	// These three are compared as one: see LaunchTemplate.
	{Setting{Name: "launch_template.id", For: never}, at(func(s *Spec) *string { return &s.Template.ID })},
	{Setting{Name: "launch_template.name", For: never}, at(func(s *Spec) *string { return &s.Template.Name })},
	{Setting{Name: "launch_template.version", For: never}, at(func(s *Spec) *string { return &s.Template.Version })},
	{Setting{Name: MarketTypeSetting, Default: "on-demand"}, marketType()},
	{Setting{Name: "instance_market_options.max_price", Inner: "spot_options", Meaning: priceMeaning}, maxPrice()},

	{Setting{Name: "vpc_security_group_ids", Way: Always, Action: Regroup}, at(func(s *Spec) *[]string { return &s.SecurityGroups })},
	{Setting{Name: "source_dest_check", Way: Always, Action: SwitchCheck}, at(func(s *Spec) **bool { return &s.SourceDestCheck })},
	{attribute("disable_api_termination", GuardTermination), at(func(s *Spec) **bool { return &s.TerminationProtection })},
	{attribute("disable_api_stop", GuardStop), at(func(s *Spec) **bool { return &s.StopProtection })},
	{attribute("instance_initiated_shutdown_behavior", SetShutdown), at(func(s *Spec) *string { return &s.ShutdownBehavior })},
}

// DiskRows is the table for each block device.
var DiskRows = []Row[Disk]{
	{Setting{Name: "device_name", Default: None, Meaning: attachmentPoint}, at(func(d *Disk) *string { return &d.Device })},
	{Setting{Name: "volume_size", Source: OnRequest, Way: ByGrowth, Action: ModifyVolume}, at(func(d *Disk) *int32 { return &d.SizeGiB })},
	{Setting{Name: "volume_type", Source: OnRequest, Way: ByUpdate, Action: ModifyVolume}, at(func(d *Disk) *string { return &d.Type })},
	{Setting{Name: "iops", Source: OnRequest, Way: ByUpdate, Action: ModifyVolume}, at(func(d *Disk) *int32 { return &d.IOPS })},
	{Setting{Name: "throughput", Source: OnRequest, Way: ByUpdate, Action: ModifyVolume}, at(func(d *Disk) *int32 { return &d.Throughput })},
	{Setting{Name: "kms_key_id", Meaning: keyMeaning, Indirect: "alias/", Source: OnRequest, Way: ByRootReplacement}, at(func(d *Disk) *string { return &d.KMSKey })},
	{Setting{Name: "snapshot_id", Default: None, Source: OnRequest}, at(func(d *Disk) *string { return &d.Snapshot })},
	{Setting{Name: "encrypted", Default: "false", Source: OnRequest, Way: ByRootReplacement}, diskFlag(true, func(d *Disk) (_, _ *bool) { return &d.Encrypted, &d.EncryptedSet })},
	{Setting{Name: "delete_on_termination", Default: "true", Way: ByUpdate, Action: SetDeletion},
		diskFlag(false, func(d *Disk) (_, _ *bool) { return &d.Keep, &d.KeepSet })},
}

const (
	reservation       = "capacity_reservation_specification.capacity_reservation_"
	reservationTarget = "capacity_reservation_target"
)

// PathOf is Path for the setting of that name.
func PathOf(name string) string {
	for _, row := range SpecRows {
		if row.Name == name {
			return row.Path()
		}
	}
	return name
}

// Path is the setting's argument, after every block that it is in.
func (s *Setting) Path() string {
	if s.Inner == "" {
		return s.Name
	}
	return strings.Replace(s.Name, ".", "."+s.Inner+".", 1)
}

func metadata(option string) Setting {
	return Setting{Name: "metadata_options." + option, Way: ByUpdate, Action: SetMetadata, For: servesMetadata}
}

// attribute is a setting that only a call for each instance would show, and that a spot instance does not take.
func attribute(name string, action *Action) Setting {
	return Setting{Name: name, Source: Singly, Way: Always, Action: action, NotImported: true, For: func(_ *Spec, i *Instance) bool { return !i.Spot }}
}

func never(*Spec, *Instance) bool              { return false }
func makesInterface(s *Spec, _ *Instance) bool { return s.Interface == "" }
func isBurstable(_ *Spec, i *Instance) bool    { return Burstable(i.Type) }

// servesMetadata is false where the service is to be off, as EC2 then takes no other option.
func servesMetadata(s *Spec, _ *Instance) bool { return s.Metadata.Endpoint != "disabled" }

// dependsOnLaunchForAddress is false too where a public address is wanted, and an Elastic IP gives one.
func dependsOnLaunchForAddress(s *Spec, i *Instance) bool {
	hasOneAnyway := s.PublicIP != nil && *s.PublicIP && i.Interface.HasElasticIP
	return makesInterface(s, i) && !hasOneAnyway
}
