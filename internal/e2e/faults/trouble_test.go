package faults

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// conditions is the faults that one command has to cope with.
type conditions struct {
	// noisy means calls that fail at random, a crash, and perhaps a saved plan or a rival.
	noisy   bool
	trouble trouble
}

// trouble lasts for a whole command.
type trouble string

const (
	quota           trouble = "a quota"
	shortOfType     trouble = "a shortage of the first type"
	unhealthy       trouble = "what boots or is adopted is unhealthy"
	impaired        trouble = "what boots fails its status checks"
	checksDenied    trouble = "DescribeInstanceStatus is denied"
	volumesUnread   trouble = "DescribeVolumes is throttled for a while"
	poweringOff     trouble = "what boots powers off"
	failingLate     trouble = "what boots may fail once it has been ready"
	startRefused    trouble = "a zone or a policy refuses starts on the new type"
	slowCapacity    trouble = "starts lack capacity for a while"
	turnsSick       trouble = "one member turns unhealthy"
	oneRefused      trouble = "calls for one member are refused"
	oneProtected    trouble = "one member is protected"
	taggingDenied   trouble = "CreateTags is denied"
	groupMissing    trouble = "the target group is missing"
	emptySlot       trouble = "a member has died, and the quota has no room for another"
	oneUnmodifiable trouble = "modifications of one volume fail"
	stillMounted    trouble = "one volume is not unmounted"
	slowAttach      trouble = "each AttachVolume is throttled for a while"
	marked          trouble = "what the members name is marked to be deleted"
	heldByStranger  trouble = "a stranger holds something that a key names"
	heldAndUnread   trouble = "a stranger holds something, and the plan cannot look up instance types"
	deviceTaken     trouble = "the image maps the device of a named volume"
	imageGone       trouble = "the image does not exist"
	subnetGone      trouble = "one member's subnet does not exist"
	typeRefused     trouble = "three members are refused a type that the first has taken"
	fallsInPause    trouble = "a new member goes down during the roll's pause"
	profileCutShort trouble = "Ctrl-C comes as a profile is taken from a member"
	terraformDies   trouble = "Terraform dies as a create finishes, and the provider lives on"
	taggedLate      trouble = "members are tagged, and a volume is moved, after the plan"
	stalePlan       trouble = "things change after the plan"
	rivalApply      trouble = "a rival applies too"
)

var noFaults conditions

// keepsUnready is true if no member that boots under the trouble becomes ready.
func (t trouble) keepsUnready() bool { return t == unhealthy || t == impaired || t == poweringOff }

// followsThePlan is true if the trouble comes between a plan and its apply.
func (t trouble) followsThePlan() bool { return t == stalePlan || t == taggedLate }

// hidesMembers is true if the plan may not see the members as its apply finds them.
func (t trouble) hidesMembers() bool {
	return t.followsThePlan() || t == rivalApply || t == volumesUnread
}

func (s *simulation) conditions() conditions {
	troubles := []trouble{quota, quota, shortOfType, shortOfType, unhealthy, unhealthy, poweringOff, poweringOff, turnsSick, slowCapacity,
		impaired, checksDenied, volumesUnread, failingLate, failingLate,
		oneRefused, oneRefused, oneRefused, oneProtected, oneProtected, taggingDenied, groupMissing, stalePlan, stalePlan, stalePlan, stalePlan, rivalApply}
	if s.State == nil {
		troubles = []trouble{quota, quota, shortOfType, poweringOff, taggingDenied, groupMissing, stalePlan, rivalApply, rivalApply}
	}
	// A trouble that bears on the configuration is likelier.
	favour := func(when bool, more ...trouble) {
		if when {
			troubles = append(troubles, slices.Repeat(more, 3)...)
		}
	}
	favour(s.was.state == "stopped", stalePlan, unhealthy, quota)
	favour(s.was.state == "stopped" && s.want.state == "running", slowCapacity, slowCapacity)
	favour(s.want.instanceType != s.was.instanceType, slowCapacity, startRefused, failingLate)
	favour(s.State != nil && s.want.ami != s.was.ami, failingLate)
	favour(s.State != nil && s.want.rollsWaitForChecks() && s.want.ami != s.was.ami, impaired, checksDenied)
	favour(len(s.want.fallbacks) > 0, shortOfType)
	favour(s.want.force && s.want.state == "stopped", oneProtected, oneProtected)
	favour(s.want.least != "", quota)
	favour(len(s.want.adopt) > 0, groupMissing, unhealthy)
	favour(s.State == nil, rivalApply)
	favour(s.want.volumes != s.was.volumes || s.want.swapped != s.was.swapped, stillMounted)
	favour(s.want.rootGiB != s.was.rootGiB || s.want.rootType != s.was.rootType, oneUnmodifiable, volumesUnread)
	favour(s.want.pinsAny(), heldByStranger, heldByStranger)
	switch s.IntN(3) {
	case 0:
		return conditions{noisy: true}
	case 1:
		return conditions{s.oneIn(2), pick(s.dice, troubles)}
	}
	return conditions{trouble: pick(s.dice, troubles)}
}

// beginTrouble begins the command's trouble. It returns the faults of its calls, and what ends it.
func (s *simulation) beginTrouble(c *command) (faults func(sim.Call) sim.Fault, endTrouble func()) {
	faults = func(sim.Call) sim.Fault { return sim.Fault{} }
	var silence *time.Timer
	members := slices.DeleteFunc(SortedValues(s.IDs()), func(id string) bool { return !s.Instance(id).Live() })
	if len(members) > 0 {
		c.victim = pick(s.dice, members)
	}
	changed := func(i *sim.Instance) bool {
		before := c.atStart(i.ID)
		if before == nil || s.borrowed(i.ID) {
			return true
		}
		return before.Type != i.Type || !bytes.Equal(before.UserData, i.UserData)
	}
	switch victim := c.victim; {
	case c.trouble == quota:
		room := len(s.others()) + 1 + s.IntN(8)
		s.Configure(func(o *sim.Options) { o.VCPUQuota = 2 * room })
	case c.trouble == shortOfType && s.oneIn(2):
		s.SetQuota(c.want.instanceType, s.IntN(4))
	case c.trouble == shortOfType:
		for _, subnet := range c.want.subnets {
			s.SetCapacity(subnet, c.want.instanceType, s.IntN(3))
		}
	case c.trouble == unhealthy:
		s.Configure(func(o *sim.Options) { o.Unhealthy = changed })
	case c.trouble == impaired:
		s.Configure(func(o *sim.Options) {
			o.Impaired = changed
			o.ImpairsSystem = !o.ImpairsSystem
		})
	case c.trouble == heldByStranger:
		s.holdSomething(c)
	case c.trouble == heldAndUnread:
		s.holdSomething(c)
		faults = Refusing(Refused("UnauthorizedOperation", "You may not look."), func(call sim.Call) bool {
			return call.Action == "DescribeInstanceTypes" && c.planned.IsZero()
		})
	case c.trouble == deviceTaken:
		s.PutImage(c.want.ami, sim.Image{DataDevice: namedDevice})
	case c.trouble == imageGone:
		s.Hide(c.want.ami, time.Hour)
	case c.trouble == subnetGone:
		s.Hide(apartSubnet, time.Hour)
	case c.trouble == profileCutShort:
		faults = Refusing(sim.Fault{Then: s.Interrupt, Delay: time.Minute}, func(call sim.Call) bool {
			return call.Action == "DisassociateIamInstanceProfile"
		})
	case c.trouble == terraformDies:
		// Without lag, the read of the status checks of the running members is a create's last call before the pending tag goes.
		s.Configure(func(o *sim.Options) { o.ListLag, o.Flicker, o.IDLag = 0, 0, 0 })
		faults = func(call sim.Call) sim.Fault {
			running := slices.DeleteFunc(s.Live(), func(i *sim.Instance) bool { return s.launchedBy[i.Token] != c || !s.PassesChecks(i) })
			if call.Action == "DescribeInstanceStatus" && len(running) == len(c.want.keys) && c.diedAt.IsZero() {
				c.diedAt = time.Now()
				s.KillTerraformAlone()
			}
			return sim.Fault{}
		}
	case c.trouble == typeRefused:
		faults = refusingTypes()
	case c.trouble == fallsInPause:
		// The provider goes this long without a call only during its pause.
		const long = rollPause - 5*time.Second
		silence = time.AfterFunc(long, func() { s.stopNewMember(c) })
		faults = func(sim.Call) sim.Fault {
			silence.Reset(long)
			return sim.Fault{}
		}
	case c.trouble == checksDenied:
		faults = Refusing(Refused("UnauthorizedOperation", "You may not look."), func(call sim.Call) bool { return call.Action == "DescribeInstanceStatus" })
	case c.trouble == volumesUnread:
		// If the refresh's call gets through, it is the plan's lookup that fails.
		skip := s.IntN(2)
		calls := 0
		faults = func(call sim.Call) sim.Fault {
			if call.Action != "DescribeVolumes" {
				return sim.Fault{}
			}
			calls++
			if calls > skip && calls <= skip+8 {
				return sim.Fault{Error: sim.Throttle(call)}
			}
			return sim.Fault{}
		}
	case c.trouble == poweringOff:
		s.Configure(func(o *sim.Options) {
			o.PowersOff = func(*sim.Instance) string { return "Client.InstanceInitiatedShutdown" }
		})
	case c.trouble == failingLate:
		s.failLate(c)
	case c.trouble == startRefused:
		faults = s.refuseStarts(c)
	case c.trouble == slowCapacity:
		var until time.Time
		faults = Refusing(Refused("InsufficientInstanceCapacity", "Not yet."), func(call sim.Call) bool {
			if call.Action != "StartInstances" || call.Params.Has("DryRun") {
				return false
			}
			until = cmp.Or(until, time.Now().Add(40*time.Second))
			return time.Now().Before(until)
		})
	case c.trouble == slowAttach:
		faults = throttlingAttachments()
	case c.trouble == taggingDenied:
		faults = Refusing(Refused("UnauthorizedOperation", "You may not tag."), func(call sim.Call) bool { return call.Action == "CreateTags" })
	case c.trouble == groupMissing:
		s.Hide(Group, time.Hour)
	case c.trouble == stillMounted:
		s.EditVolume(VolumeID(0), func(v *sim.Volume) { v.Mounted = true })
	case victim == "": // the troubles below need a member
	case c.trouble == emptySlot:
		s.lose(s.Reclaim, victim)
		time.Sleep(CaughtUp)
		room := len(s.Live())
		s.Configure(func(o *sim.Options) { o.VCPUQuota = 2 * room })
	case c.trouble == marked:
		for _, id := range members {
			s.setDeleteOnTermination(id, true)
		}
	case c.trouble == oneUnmodifiable:
		s.Edit(victim, func(i *sim.Instance) { i.Volumes[0].Unmodifiable = true })
	case c.trouble == turnsSick:
		from := time.Now().Add(s.sometimes(60))
		s.Configure(func(o *sim.Options) {
			o.Unhealthy = func(i *sim.Instance) bool { return i.ID == victim && time.Now().After(from) }
		})
	case c.trouble == oneProtected && s.Instance(victim).Spot(): // EC2 protects no spot instance
	case c.trouble == oneProtected:
		s.setProtections(victim, !s.oneIn(3), s.oneIn(2))
	case c.trouble == oneRefused:
		ids := []string{victim, s.Instance(victim).Volumes[0].ID}
		actions := s.some("CreateTags", "DeleteTags", "TerminateInstances", "StopInstances", "StartInstances", "ModifyInstanceAttribute", "ModifyVolume", "DeregisterTargets",
			"MonitorInstances", "ModifyInstanceMetadataOptions", "AssociateIamInstanceProfile", "AttachVolume")
		code := pick(s.dice, []string{"UnauthorizedOperation", "TagLimitExceeded", "NobodyKnowsThisCode"})
		faults = Refusing(Refused(code, pick(s.dice, []string{"Not this one.", "Not " + victim + "."})), func(call sim.Call) bool {
			return slices.Contains(actions, call.Action) && call.Names(ids...)
		})
	}
	return faults, func() {
		s.restoreAccount(c)
		s.endFalls(c)
		if silence != nil {
			silence.Stop()
		}
		s.restoreMembers(c, members)
	}
}

// restoreAccount undoes what any trouble does to the account.
func (s *simulation) restoreAccount(c *command) {
	s.Configure(func(o *sim.Options) {
		o.VCPUQuota = 0
		o.Unhealthy = nil
		o.Impaired = nil
		o.PowersOff = nil
	})
	s.LiftShortages()
	s.Hide(Group, 0)
	s.Hide(c.want.ami, 0)
	s.Hide(apartSubnet, 0)
	s.PutImage(c.want.ami, sim.Image{})
	s.releaseHeld(c.held)
}

// restoreMembers undoes what any trouble does to the members and their volumes.
func (s *simulation) restoreMembers(c *command, members []string) {
	// If the user now reverts the edit, no key names these volumes, and the provider need not save them.
	if c.trouble == marked && !s.was.pinsAny() {
		for _, id := range members {
			s.setDeleteOnTermination(id, false)
		}
	}
	s.unmount(VolumeID(0))
	if c.victim == "" {
		return
	}
	s.Edit(c.victim, func(i *sim.Instance) { i.Volumes[0].Unmodifiable = false })
	if c.trouble == oneProtected {
		s.setProtections(c.victim, false, false)
	}
}

// unmount ends any detach that the guest has held up.
func (s *simulation) unmount(volume string) {
	holder, _ := s.Holder(volume)
	s.EditVolume(volume, func(v *sim.Volume) { v.Mounted = false })
	if holder != "" && s.isFree(volume) {
		s.volumeMovedAt[holder] = time.Now()
	}
}

// refusingTypes lets the first member have a new type, and refuses it to the next three.
func refusingTypes() func(sim.Call) sim.Fault {
	var attempted []string
	return Refusing(Refused("NobodyKnowsThisCode", "Not this one."), func(call sim.Call) bool {
		if !call.Params.Has("InstanceType.Value") || call.Params.Has("DryRun") {
			return false
		}
		id := call.Params.Get("InstanceId")
		if !slices.Contains(attempted, id) {
			attempted = append(attempted, id)
		}
		return id != attempted[0] && slices.Index(attempted, id) <= 3
	})
}

// throttlingAttachments leaves a member without its volume for long enough that a roll could go on meanwhile.
func throttlingAttachments() func(sim.Call) sim.Fault {
	firstTry := map[string]time.Time{}
	return func(call sim.Call) sim.Fault {
		if call.Action != "AttachVolume" {
			return sim.Fault{}
		}
		volume := call.Params.Get("VolumeId")
		firstTry[volume] = cmp.Or(firstTry[volume], time.Now())
		if time.Since(firstTry[volume]) < 40*time.Second {
			return sim.Fault{Error: sim.Throttle(call)}
		}
		return sim.Fault{}
	}
}

// stopNewMember stops an instance that the command has launched, if none has gone down yet.
func (s *simulation) stopNewMember(c *command) {
	for _, i := range s.Live() {
		if s.launchedBy[i.Token] == c && c.fellAt.IsZero() {
			s.stopByHand("", i.ID)
			c.fellAt = time.Now()
		}
	}
}

// noise draws the failing calls of one command, and its crash.
func (s *simulation) noise() func(sim.Call) sim.Fault {
	faults := s.fork()
	countdown := 1 + s.IntN(12) // calls until the crash
	writesOnly := s.oneIn(2)
	crash := s.Kill
	if s.oneIn(2) {
		crash = s.Interrupt
	}
	return func(call sim.Call) sim.Fault {
		fault := faults.fault(call)
		if !writesOnly || !strings.HasPrefix(call.Action, "Describe") {
			countdown--
			if countdown == 0 {
				fault = sim.Fault{Then: crash, LoseReply: fault.LoseReply}
			}
		}
		return fault
	}
}
