package fleet

import (
	"slices"
	"strings"
)

// Spec is what an instance is launched with, less its type and subnet. It is what a slot wants, or what EC2 shows.
//
// Its JSON is hashed and stored: read hash_v1.go before you change a field.
type Spec struct {
	AMI             string      `json:"ami,omitzero"`
	KeyName         string      `json:"key_name,omitzero"`
	InstanceProfile string      `json:"instance_profile,omitzero"`
	UserData        []byte      `json:"user_data,omitempty"`
	Zone            string      `json:"zone,omitzero"`
	PlacementGroup  string      `json:"placement_group,omitzero"`
	PublicIP        *bool       `json:"public_ip,omitzero"`
	Monitoring      *bool       `json:"monitoring,omitzero"`
	EBSOptimized    *bool       `json:"ebs_optimized,omitzero"`
	Root            Disk        `json:"root,omitzero"`
	Disks           []Disk      `json:"disks,omitempty"`
	Metadata        Metadata    `json:"metadata,omitzero"`
	Spot            *Spot       `json:"spot,omitzero"`
	Template        Template    `json:"template,omitzero"`
	Tenancy         string      `json:"tenancy,omitzero"`
	CPUCredits      string      `json:"cpu_credits,omitzero"`
	Partition       int32       `json:"partition,omitzero"`
	CPU             CPU         `json:"cpu,omitzero"`
	Reservation     Reservation `json:"reservation,omitzero"`
	IPv6Addresses   *int32      `json:"ipv6_addresses,omitzero"`
	PrivateIP       string      `json:"private_ip,omitzero"`
	Interface       string      `json:"interface,omitzero"` // an existing one, as the primary
	// Own is only for the hash: see Override.
	Own []string `json:"own,omitempty"`

	Attributes `json:"attributes,omitzero"`

	// UserDataEncoded means that UserData is base64 already.
	UserDataEncoded bool `json:"-"`
}

// Attributes are the settings that are always changed in place, and so are no part of the hash. Those that are unset are not managed.
type Attributes struct {
	SecurityGroups  []string `json:"groups,omitempty"` // sorted
	SourceDestCheck *bool    `json:"source_dest_check,omitzero"`

	TerminationProtection *bool  `json:"termination_protection,omitzero"`
	StopProtection        *bool  `json:"stop_protection,omitzero"`
	ShutdownBehavior      string `json:"shutdown_behavior,omitzero"`
}

// Disk is an EBS volume made at launch. Zero values leave the choice to the image.
type Disk struct {
	Device     string `json:"device,omitzero"`
	Type       string `json:"type,omitzero"`
	SizeGiB    int32  `json:"size,omitzero"`
	IOPS       int32  `json:"iops,omitzero"`
	Throughput int32  `json:"throughput,omitzero"`
	Encrypted  bool   `json:"encrypted,omitzero"`
	KMSKey     string `json:"kms_key,omitzero"`
	Snapshot   string `json:"snapshot,omitzero"`
	Keep       bool   `json:"keep,omitzero"` // outlives the instance

	// These mean that the argument is written, so that even a false Encrypted or Keep is sent.
	EncryptedSet bool `json:"-"`
	KeepSet      bool `json:"-"`
}

// Metadata configures the instance metadata service.
type Metadata struct {
	Endpoint string `json:"endpoint,omitzero"`
	IPv6     string `json:"ipv6,omitzero"`
	Tokens   string `json:"tokens,omitzero"`
	Tags     string `json:"tags,omitzero"`
	HopLimit int32  `json:"hop_limit,omitzero"`
	// EndpointImplied means that Endpoint is "enabled" only because the block is written.
	EndpointImplied bool `json:"-"`
}

// CPU is cpu_options.
type CPU struct {
	Cores   int32  `json:"cores,omitzero"`
	Threads int32  `json:"threads,omitzero"`
	SEVSNP  string `json:"sev_snp,omitzero"`
}

// Reservation is capacity_reservation_specification.
type Reservation struct {
	Preference string `json:"preference,omitzero"`
	ID         string `json:"id,omitzero"`
	Group      string `json:"group,omitzero"`
}

// Spot is a one-time spot request.
type Spot struct {
	MaxPrice string `json:"max_price,omitzero"`
}

// ImageIsAlias reports whether AMI names an SSM parameter, which only RunInstances resolves.
func (s *Spec) ImageIsAlias() bool { return strings.HasPrefix(s.AMI, imageParameter) }

// Burstable reports whether instances of the type have CPU credits.
func Burstable(instanceType string) bool {
	return strings.HasPrefix(instanceType, "t") && leadingDigits(instanceType[1:]) > 0
}

// Sent returns the options that EC2 accepts: none for a service that is off.
func (m Metadata) Sent() Metadata {
	if m.Endpoint == "disabled" {
		return Metadata{Endpoint: m.Endpoint}
	}
	return m
}

// ServesTags reports whether the metadata service shows the instance's tags. EC2 then allows only keys that FitsMetadata.
func (m Metadata) ServesTags() bool { return m.Sent().Tags == "enabled" }

// ProfileName takes the name or ARN of an instance profile.
func ProfileName(nameOrARN string) string { return nameOrARN[strings.LastIndex(nameOrARN, "/")+1:] }

// DiskOf returns the disk that a volume was launched from. The root can be written as an ebs_block_device too.
func (s *Spec) DiskOf(v *Volume) *Disk {
	if disk := s.Disk(v.Mapping); disk.Device != "" {
		return disk
	}
	return s.Disk(v.Device)
}

// Disk returns the disk for a device, or for RootDevice. It is empty if the spec has none.
func (s *Spec) Disk(device string) *Disk {
	if device == RootDevice {
		return &s.Root
	}
	if n := slices.IndexFunc(s.Disks, func(d Disk) bool { return SameDevice(d.Device, device) }); n >= 0 {
		return &s.Disks[n]
	}
	return &Disk{}
}
