package fleet

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// ListingLag is how long after a launch or a write EC2's listings may still not show it.
const ListingLag = 2 * time.Minute

// ReferenceLag is how long EC2 and ELB may not know something that has just been made, such as a subnet.
// It is short, as a mistyped ID is far commoner. What IAM makes is slower to arrive, and gets ListingLag.
const ReferenceLag = 15 * time.Second

// EC2 may hold on to an address, interface or volume for up to ReleaseLag after its instance has gone.
// Until then, a call that needs it is tried again every ReleaseRetry.
const (
	ReleaseLag   = 10 * time.Minute
	ReleaseRetry = 5 * time.Second
)

// State is EC2's name for an instance's state.
type State string

// The states of an instance.
const (
	Pending      State = "pending"
	Running      State = "running"
	Stopping     State = "stopping"
	Stopped      State = "stopped"
	ShuttingDown State = "shutting-down"
	Terminated   State = "terminated"
)

// Instance is what EC2 and ELB say of a machine.
type Instance struct {
	ID          string
	State       State
	StateReason string
	Launched    time.Time
	LaunchIndex int
	Token       string

	Account               string
	Type                  string
	Spot                  bool
	Subnet, Zone          string
	PrivateIP, PublicIP   string
	PrivateDNS, PublicDNS string
	Interface             Interface
	// Observed is its settings, less the disks. It has no AMI if it comes from the state of a release that did not read them.
	Observed Spec

	// UserDataRead means that the member's spec hash is known to stand for the user data that it has.
	UserDataRead bool

	Tags    Tags
	Volumes []*Volume
	Targets []Target
}

// Interface is an instance's primary network interface.
type Interface struct {
	ID, Attachment string
	IPv6Addresses  []string
	Keep           bool // outlives the instance
	OneOfSeveral   bool // the instance has others
	HasElasticIP   bool
}

// RootDevice stands for the root volume's device name, which differs between images.
const RootDevice = "root"

// Volume is an EBS volume.
type Volume struct {
	ID string
	// Mapping is its device name as EC2 has it, the root's too.
	Mapping string
	// InTransit means that it is still attaching, or already detaching.
	InTransit bool
	Attaching bool // the first of the two; it is not stored
	Later     bool // was attached after the launch
	Tags      Tags
	// A listing of instances gives only Device and Keep. SizeGiB is 0 until the rest has been read.
	Disk
}

// NoteDisk takes in what a read of the volume itself shows.
func (v *Volume) NoteDisk(d Disk) {
	d.Device = v.Device
	d.Keep = v.Keep
	v.Disk = d
}

// Health is the condition of a target, as far as it matters here.
type Health string

// The conditions of a target.
const (
	Serving    Health = "serving"
	Unchecked  Health = "unchecked" // its group has no load balancer, or has its checks off
	NotServing Health = "not-serving"
	Draining   Health = "draining"
)

// Serves is true of a healthy target, and of one whose health ELB will never check.
func (h Health) Serves() bool { return h == Serving || h == Unchecked }

// Target is an instance's registration in a target group.
type Target struct {
	Group, InstanceID string
	Port              int32
	// GroupPort is the group's own port. It is 0 unless members are to move from it or to it.
	GroupPort int32
	Health    Health
	Detail    string // ELB's words for Health
}

// Live reports whether the instance exists and is not on its way out.
func (i *Instance) Live() bool { return i.State != ShuttingDown && i.State != Terminated }

// Off reports whether the instance is stopped or stopping.
func (i *Instance) Off() bool { return i.State == Stopping || i.State == Stopped }

// SortByLaunch puts members in the order in which a launch gives out keys: the oldest of
// each subnet, then the second oldest of each, and so on.
func SortByLaunch(members []*Member) {
	slices.SortStableFunc(members, func(a, b *Member) int {
		return cmp.Or(a.Launched.Compare(b.Launched), strings.Compare(a.Token, b.Token), cmp.Compare(a.LaunchIndex, b.LaunchIndex))
	})
	turn := make(map[*Member]int, len(members))
	perSubnet := map[string]int{}
	for _, m := range members {
		turn[m] = perSubnet[m.Subnet]
		perSubnet[m.Subnet]++
	}
	slices.SortStableFunc(members, func(a, b *Member) int {
		return cmp.Or(cmp.Compare(turn[a], turn[b]), strings.Compare(a.Subnet, b.Subnet))
	})
}

// Volume returns nil if the instance has none with the ID.
func (i *Instance) Volume(id string) *Volume {
	for _, v := range i.Volumes {
		if v.ID == id {
			return v
		}
	}
	return nil
}

// VolumeAt returns nil if the instance has none at the device. The root is at RootDevice, and at its own.
func (i *Instance) VolumeAt(device string) *Volume {
	for _, v := range i.Volumes {
		if SameDevice(v.Device, device) || device != "" && SameDevice(v.Mapping, device) {
			return v
		}
	}
	return nil
}

// PoweredOffItself reports whether the guest caused the last stop or termination.
func (i *Instance) PoweredOffItself() bool {
	return strings.HasPrefix(i.StateReason, "Client.InstanceInitiatedShutdown")
}

// Reclaimed reports whether a spot interruption has terminated the instance.
func (i *Instance) Reclaimed() bool {
	return strings.HasPrefix(i.StateReason, "Server.SpotInstanceTermination")
}
