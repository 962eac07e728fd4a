package e2e

import (
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// namedDevice is where a member has the volume that it names.
const namedDevice = "/dev/sdh"

// putNamedThings makes the volumes and interfaces that members may name. The volumes have a tag of their owner's.
func (s *simulation) putNamedThings() {
	s.putNamed(mostNamed)
	for n := range mostNamed {
		s.EditVolume(volumeID(n), func(v *sim.Volume) { v.Tags["owner"] = "dba" })
		s.theirVolumes = append(s.theirVolumes, volumeID(n))
	}
}

// checkNamed holds after every command, a killed one too.
func (s *simulation) checkNamed(c *command) {
	s.holders(mostNamed, interfaceID)
	s.holders(mostNamed, volumeID)
	for _, call := range c.calls.Of("AttachVolume", "DetachVolume") {
		id, volume := call.Params.Get("InstanceId"), call.Params.Get("VolumeId")
		equal(s.t, "a detach is forced, or names no instance", call.Params.Has("Force") || id == "", false)
		if call.Action == "DetachVolume" && (slices.Contains(s.foreign, id) || s.borrowed(id)) {
			s.t.Fatalf("it took %s from %s, which is not the batch's", volume, id)
		}
		for key, member := range c.ids() {
			if own := c.want.volumeOf(key) == volume; member == id && c.Errors != "killed" && own != (call.Action == "AttachVolume") {
				s.t.Fatalf("%s of %s for member %s (%s), whose own is %q", call.Action, volume, key, id, c.want.volumeOf(key))
			}
		}
	}
}

func (s *simulation) detachUnwanted() {
	for key, id := range s.ids() {
		for n := range mostNamed {
			if holder, _ := s.Holder(volumeID(n)); holder == id && volumeID(n) != s.want.volumeOf(key) {
				s.DetachByHand(volumeID(n))
			}
		}
	}
}

// mark sets what a member names to be deleted with it, or no longer.
func (s *simulation) mark(id string, marked bool) {
	s.Edit(id, func(i *sim.Instance) {
		i.DeletesInterface = marked && i.Interface != ""
		for _, v := range i.Volumes {
			if v.Zone != "" {
				v.DeleteOnTermination = marked
			}
		}
	})
}

// lose ends instances behind the provider's back. That it deletes what is marked would be no fault of the provider's.
func (s *simulation) lose(end func(...string), ids ...string) {
	for _, id := range ids {
		s.mark(id, false)
	}
	end(ids...)
}
