package faults

import (
	"maps"
	"slices"
	"strconv"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// grownByHand is the size, in GiB, to which someone grows a root. A configuration may come to say the same.
const grownByHand = 30

// drift is what others do to the members. It returns those that they have touched.
func (s *simulation) drift() map[string]bool {
	tag := func(name, value string) func(_, id string) {
		return func(_, id string) { s.Edit(id, func(i *sim.Instance) { i.Tags[name] = value }) }
	}
	// One that is listed twice is twice as likely.
	changes := []func(key, id string){
		s.reclaim,
		func(_, id string) { s.lose(s.Purge, id) },
		func(_, id string) { s.RemoveTarget(Group, id) },
		tag("env", "edited"), s.tagForBackup, tag(ignoredTag, "passed"),
		s.stopByHand, s.switchMonitoring, s.switchMonitoring, s.growRoot, s.attachTheirVolume, s.swapDataDisk,
		s.detachNamed, s.detachNamed,
		s.registerTheirPort, s.registerTheirPort, s.registerTheirPort, s.registerTheirPort,
	}
	if s.want.protection == on {
		changes = append(changes, s.liftProtection, s.liftProtection)
	}
	touched := map[string]bool{}
	for _, key := range s.want.keys {
		id := s.IDs()[key]
		running := id != "" && s.Instance(id).State() == "running"
		if !running || s.borrowed(id) || s.oneIn(3) {
			continue
		}
		pick(s.dice, changes)(key, id)
		touched[id] = true
	}
	return touched
}

// The keys of someone else's tags, on an instance and on its root.
const (
	theirTag       = "backup"
	theirVolumeTag = "snapshots"
)

func (s *simulation) tagForBackup(_, id string) {
	s.Edit(id, func(i *sim.Instance) {
		i.Tags[theirTag] = "daily"
		i.Volumes[0].Tags = maps.Collect(maps.All(i.Volumes[0].Tags))
		i.Volumes[0].Tags[theirVolumeTag] = "daily"
	})
}

// misplaceVolume attaches a free volume that a key names to the member of a key that names none.
func (s *simulation) misplaceVolume(c *command) {
	var volume, member string
	for _, key := range c.want.keys {
		own := c.want.volumeOf(key)
		if own != "" && s.isFree(own) {
			volume = own
		}
		i := c.atStart(c.holders()[key])
		if own == "" && i != nil && s.canTakeAVolume(s.Instance(i.ID)) {
			member = i.ID
		}
	}
	if volume == "" || member == "" {
		return
	}
	s.AttachByHand(volume, member, namedDevice)
	c.meddledWith[member] = true
	s.tell("attach %s to %s", volume, member)
}

func (s *simulation) canTakeAVolume(i *sim.Instance) bool {
	hasRoom := i.Subnet == "subnet-a" && namedVolumeOf(i) == "" // the named volumes are in that subnet's zone
	return i.State() == "running" && hasRoom && !s.borrowed(i.ID)
}

// attachAhead gives the member by hand a volume that its key, or another, comes to name.
func (s *simulation) attachAhead(key, id string) {
	later := s.want
	later.volumes = true
	if volume := VolumeID(numberOf(key)); later.keyNaming(volume) != "" {
		s.AttachByHand(volume, id, namedDevice)
		s.unclaimed[volume] = true
	}
}

func (s *simulation) reclaim(_, id string) { s.lose(s.Reclaim, id) }

func (s *simulation) stopByHand(_, id string) {
	s.Edit(id, func(i *sim.Instance) { i.Stopped = !i.Spot() })
	s.mayBeStopped[id] = true
}

func (s *simulation) switchMonitoring(key, id string) {
	s.editByHand(key, id, func(i *sim.Instance) {
		i.Set("Monitoring.Enabled", strconv.FormatBool(i.Setting("Monitoring.Enabled") != "true"))
	})
}

func (s *simulation) liftProtection(key, id string) {
	s.editByHand(key, id, func(i *sim.Instance) { i.Protected = false })
}

func (s *simulation) growRoot(key, id string) {
	s.editByHand(key, id, func(i *sim.Instance) { i.Volumes[0].SizeGiB = max(i.Volumes[0].SizeGiB, grownByHand) })
}

func (s *simulation) detachNamed(key, id string) {
	volume := s.want.volumeOf(key)
	holder, _ := s.Holder(volume)
	if holder == id {
		s.DetachByHand(volume)
	}
}

// attachTheirVolume gives the member a volume that the configuration knows nothing of.
func (s *simulation) attachTheirVolume(_, id string) {
	const device = "/dev/sdx"
	taken := slices.ContainsFunc(s.Instance(id).Volumes, func(v *sim.Volume) bool { return v.Device == device })
	if !taken {
		s.attachTheirs(id, device)
	}
}

// swapDataDisk puts someone's volume in place of the one that ebs_block_device made.
func (s *simulation) swapDataDisk(key, id string) {
	if dataDisk(s.Instance(id)) == nil {
		return
	}
	s.byHand(key, id, func() {
		s.Edit(id, func(i *sim.Instance) {
			i.Volumes = slices.DeleteFunc(i.Volumes, func(v *sim.Volume) bool { return v.Device == dataDevice })
		})
		s.attachTheirs(id, dataDevice)
	})
}

func (s *simulation) attachTheirs(id, device string) {
	s.Attach(id, device)
	s.Edit(id, func(i *sim.Instance) {
		v := i.Volumes[len(i.Volumes)-1]
		v.Tags["owner"] = "dba"
		s.theirVolumes = append(s.theirVolumes, v.ID)
	})
}
