// Package sim imitates EC2, ELBv2 and STS on the wire, for the demo, tests and benchmarks.
// Cloud keeps the instances; Front adds rate limits, faults and counters, and can stand
// before any emulator. It shares no code or table with the provider, so that one mistake
// cannot sit on both sides of a test.
package sim

import (
	"math/rand/v2"
	"net/http"
	"sync"
	"time"
)

// Options sets how the cloud behaves. With the zero value everything happens at once.
type Options struct {
	Boot, Shutdown time.Duration // a start takes Boot too, and a stop Shutdown
	StatusChecks   time.Duration // from running until the status checks pass
	VolumeGrowth   time.Duration // from ModifyVolume until it has failed, or the new values show
	Optimizing     time.Duration // from then until the volume can be modified again
	Attaching      time.Duration // for a volume to attach, or to detach
	ReleaseLag     time.Duration // from a termination until its address, interface and volumes are free
	// Fate, if set, overrides Boot for the nth instance, counted from 0.
	Fate func(n int) Fate

	ListLag time.Duration // listings show the state of this long ago
	// ListingsGoBack makes the lag of each DescribeInstances anything up to ListLag, so that a later reply may be the older.
	ListingsGoBack bool
	Forgets        time.Duration // how long a terminated instance is listed; 0 is an hour
	IDLag          time.Duration // calls by ID do not know a younger instance
	WriteLag       time.Duration // calls are still refused for the tags, protections and metadata options of this long ago
	Flicker        time.Duration // each listing omits a random third of younger instances
	EmptyPages     bool          // every listing starts with an empty page
	// Verbose lists the launch settings that are at their defaults too, as EC2 does. Reading them takes the SDK twice as long.
	Verbose  bool
	PageSize int // a cap below the 1,000 that may be asked for

	EncryptsByDefault bool // every new volume is encrypted, whatever its request says

	ClockAhead time.Duration // of the clients'

	VCPUQuota int           // every instance has two; 0 is no quota
	QuotaLag  time.Duration // a terminated instance counts against the quota this much longer
	MaxLaunch int           // most instances in a call; 0 is no limit

	ELBLag      time.Duration // ELB sees an instance running this much later
	HealthDelay time.Duration // from registration to the first verdict
	Drain       time.Duration
	TargetQuota int // in each group; 0 is AWS's 1,000
	// Unhealthy, if set, picks the instances that fail their health checks.
	Unhealthy func(*Instance) bool
	// Impaired, if set, picks the instances that fail their status checks.
	Impaired func(*Instance) bool
	// ImpairsSystem means that it is the system check that an impaired instance fails, and not its own.
	ImpairsSystem bool
	// PowersOff, if set, gives the state reason of an instance that stops as soon as it has booted, or "".
	PowersOff func(*Instance) string
	// Guest, if set, says at each launch and start what the instance's guest will do.
	Guest func(*Instance) []Act

	// The rest are points that AWS does not document. The provider is tested both ways.

	RefuseWhole             bool // a call that only partly fits a quota or subnet launches nothing
	FailureFreesToken       bool // a failed launch does not bind its client token
	ReplayReturnsDead       bool // repeating a partly terminated launch succeeds
	PartialRegister         bool // RegisterTargets registers the valid targets before it fails
	HideSpotToken           bool // a spot instance is listed with a client token that is not its launch's
	DryRunSkipsImage        bool // a dry run does not notice a missing image
	DryRunSeesHolder        bool // a dry run fails for an address or interface that is in use
	InterfaceInUseIsInvalid bool // that error for an interface is InvalidParameterValue
	SizeShowsEarly          bool // a volume is listed with its new size while it is still being modified
	PartialStart            bool // StartInstances starts those that it can before it fails

	Seed uint64
}

// Fate is what becomes of a new instance.
type Fate struct {
	Boot time.Duration
	// Dies is the state reason with which it terminates instead of running.
	Dies string
}

// Template is a launch template. All its versions say the same.
type Template struct {
	AMI, Type, UserData string
	Tags                map[string]string
	// InterfaceGroups, if set, gives the template a network interface with these groups.
	InterfaceGroups []string
	// SecondInterface gives it one more, at device index 1.
	SecondInterface bool
	Groups          []string // beside the interfaces, not in one
	PersistentSpot  bool
	TagsInterfaces  bool
	// Latest and Default are version numbers. Each is 1 if it is not set.
	Latest, Default string
	OneThread       bool // in its CPU options
	// SecondLacksSubnet leaves the second interface's subnet to the request.
	SecondLacksSubnet bool
}

// Image is how an AMI differs from the usual.
type Image struct {
	KeepsRoot bool
	// RootMapping, if set, is the root volume's name in the block device mappings, unlike the root device's.
	RootMapping string
	NotShared   bool
	// DataDevice, if set, is where the image maps a second volume.
	DataDevice string
}

// Cloud lists an instance only in the account and region that launched it. Any well-formed ID exists, unless it is hidden.
type Cloud struct {
	mu      sync.Mutex
	options Options
	random  *rand.Rand
	policy  *policy // nil allows everything

	instances   []*Instance
	byID        map[string]*Instance // also under its interface's and volumes' IDs
	launches    map[tokenScope]*launchOutcome
	templates   map[string]Template
	images      map[string]Image
	parameters  map[string]string    // of SSM
	unsupported map[pool]bool        // an empty subnet is the whole region
	targets     map[string][]*target // by group
	hidden      map[string]time.Time
	capacity    map[pool]int
	addresses   map[string]int
	quotas      map[string]int    // by instance type
	vpcs        map[string]string // by subnet, security group or target group; "" is the usual one
	keyExpiry   map[string]time.Time
	unchecked   map[string]Unchecked // by target group
	clusters    []string             // the placement groups that keep to one zone
	partitioned []string             // the placement groups that have partitions
	// What exists apart from an instance, by ID.
	volumes    map[string]*Volume
	interfaces map[string]*Interface
}

type pool struct{ subnet, instanceType string }

// New returns an empty cloud.
func New(options Options) *Cloud {
	return &Cloud{
		options: options, random: rand.New(rand.NewPCG(options.Seed, 1)),
		byID: map[string]*Instance{}, launches: map[tokenScope]*launchOutcome{}, templates: map[string]Template{},
		images: map[string]Image{}, parameters: map[string]string{}, unsupported: map[pool]bool{},
		targets: map[string][]*target{}, hidden: map[string]time.Time{}, capacity: map[pool]int{},
		addresses: map[string]int{}, quotas: map[string]int{}, vpcs: map[string]string{}, keyExpiry: map[string]time.Time{},
		volumes: map[string]*Volume{}, interfaces: map[string]*Interface{}, unchecked: map[string]Unchecked{},
	}
}

func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	call := readCall(r)
	c.Configure(func(o *Options) { w.Header().Set("Date", time.Now().Add(o.ClockAhead).UTC().Format(http.TimeFormat)) })
	body, failure := c.answer(call)
	if failure != nil {
		writeError(w, call, failure)
		return
	}
	writeReply(w, call, body)
}

func (c *Cloud) answer(call Call) (reply, *Error) {
	handle := map[string]func(Call) (reply, *Error){
		"RunInstances":                           c.runInstances,
		"TerminateInstances":                     c.terminateInstances,
		"StopInstances":                          c.stopInstances,
		"StartInstances":                         c.startInstances,
		"ModifyVolume":                           c.modifyVolume,
		"DescribeInstanceStatus":                 c.describeStatus,
		"DescribeInstanceAttribute":              c.describeAttribute,
		"DescribeInstanceCreditSpecifications":   c.describeCredits,
		"DescribeInstanceTypes":                  c.describeTypes,
		"DescribeTargetGroups":                   c.describeTargetGroup,
		"AssumeRoleWithWebIdentity":              c.assumeRole,
		"DescribeInstances":                      c.describeInstances,
		"DescribeVolumes":                        c.describeVolumes,
		"DescribeVolumesModifications":           c.describeModifications,
		"DescribeImages":                         c.describeImages,
		"DescribeLaunchTemplateVersions":         c.describeTemplate,
		"CreateTags":                             c.createTags,
		"DeleteTags":                             c.deleteTags,
		"ModifyInstanceAttribute":                c.modifyInstance,
		"ModifyNetworkInterfaceAttribute":        c.modifyInterface,
		"ModifyInstanceMetadataOptions":          c.modifyMetadata,
		"ModifyInstanceCpuOptions":               c.modifyCPUOptions,
		"MonitorInstances":                       c.monitor,
		"UnmonitorInstances":                     c.monitor,
		"ModifyInstanceCreditSpecification":      c.modifyCredits,
		"DescribeIamInstanceProfileAssociations": c.describeAssociation,
		"AssociateIamInstanceProfile":            c.changeProfile,
		"ReplaceIamInstanceProfileAssociation":   c.changeProfile,
		"DisassociateIamInstanceProfile":         c.changeProfile,
		"AttachVolume":                           c.attachVolume,
		"DetachVolume":                           c.detachVolume,
		"DescribeNetworkInterfaces":              c.describeInterfaces,
		"DescribeSubnets":                        c.describeSubnets,
		"RegisterTargets":                        c.registerTargets,
		"DeregisterTargets":                      c.deregisterTargets,
		"DescribeTargetHealth":                   c.describeTargetHealth,
		"AssumeRole":                             c.assumeRole,
		"GetCallerIdentity":                      c.getCallerIdentity,
	}[call.Action]
	if handle == nil {
		return nil, refusal("InvalidAction", "The action %s is not valid for this web service.", call.Action)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if failure := c.checkKey(call); failure != nil {
		return nil, failure
	}
	if failure := c.authorize(call); failure != nil {
		return nil, failure
	}
	c.release()
	// A dry run of anything but a launch checks only the permission.
	if call.Params.Has("DryRun") && call.Action != "RunInstances" {
		return nil, dryRunSucceeded()
	}
	return handle(call)
}

func (c *Cloud) isHidden(name string) bool { return time.Now().Before(c.hidden[name]) }
