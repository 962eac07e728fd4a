package e2e

import (
	"slices"
	"strconv"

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
	deeds := []func(key, id string){
		func(_, id string) { s.lose(s.Reclaim, id) },
		func(_, id string) { s.lose(s.Purge, id) },
		func(_, id string) { s.RemoveTarget(group, id) },
		tag("env", "edited"), tag("backup", "daily"), tag(ignoredTag, "passed"),
		s.stopByHand, s.switchMonitoring, s.switchMonitoring, s.growRoot, s.attachTheirVolume, s.swapDataDisk,
		s.detachNamed, s.detachNamed,
		s.registerTheirPort, s.registerTheirPort, s.registerTheirPort, s.registerTheirPort,
	}
	touched := map[string]bool{}
	for _, key := range s.want.keys {
		id := s.ids()[key]
		if id == "" || s.Instance(id).State() != "running" || s.borrowed(id) || s.oneIn(3) {
			continue
		}
		pick(s.dice, deeds)(key, id)
		touched[id] = true
	}
	return touched
}

func (s *simulation) stopByHand(_, id string) {
	s.Edit(id, func(i *sim.Instance) { i.Stopped = !i.Spot() })
	s.mayBeStopped[id] = true
}

func (s *simulation) switchMonitoring(key, id string) {
	s.editByHand(key, id, func(i *sim.Instance) {
		i.Set("Monitoring.Enabled", strconv.FormatBool(i.Setting("Monitoring.Enabled") != "true"))
	})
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
