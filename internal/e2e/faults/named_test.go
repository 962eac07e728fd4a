package faults

import (
	"cmp"
	"maps"
	"slices"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// namedDevice is where a member has the volume that it names.
const namedDevice = "/dev/sdh"

// putNamedThings makes the volumes and interfaces that members may name. The volumes have a tag of their owner's.
func (s *simulation) putNamedThings() {
	s.PutNamed(mostNamed)
	for n := range mostNamed {
		s.EditVolume(VolumeID(n), func(v *sim.Volume) { v.Tags["owner"] = "dba" })
		s.theirVolumes = append(s.theirVolumes, VolumeID(n))
	}
}

// namesOf returns the interface or address that the key names, and then its volume.
func (c config) namesOf(key string) []string {
	own := c.overrides(key)
	names := []string{own["network_interface_id"], own["private_ip"], c.volumeOf(key)}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// keyNaming is "" if no key names the address, interface or volume.
func (c config) keyNaming(name string) string {
	for _, key := range c.keys {
		if slices.Contains(c.namesOf(key), name) {
			return key
		}
	}
	return ""
}

// namedVolumeOf is "" for an instance with nothing at namedDevice.
func namedVolumeOf(i *sim.Instance) string {
	for _, v := range i.Volumes {
		if v.Device == namedDevice {
			return v.ID
		}
	}
	return ""
}

func (s *simulation) isFree(name string) bool {
	holder, _ := s.Holder(name)
	return holder == "" && !slices.ContainsFunc(s.Live(), func(i *sim.Instance) bool { return i.Address() == name })
}

// newKeysOf finds the members whose key was renamed, and returns their new keys by ID.
// If key 2 is gone, and the empty key 12 names the interface, address or volume of its member, that member is 12's.
func (s *simulation) newKeysOf(want config, members map[string]string) map[string]string {
	newKeys := map[string]string{}
	for key, id := range members {
		i := s.Instance(id)
		if slices.Contains(want.keys, key) || !i.Live() || s.borrowed(id) {
			continue
		}
		newKey := cmp.Or(want.keyNaming(i.Interface), want.keyNaming(i.Address()), want.keyNaming(namedVolumeOf(i)))
		if newKey != "" && members[newKey] == "" && want.adopt[newKey] == "" {
			newKeys[id] = newKey
		}
	}
	return newKeys
}

// underNewKeys moves each member to its new key, unless another has a claim to that too.
func underNewKeys(members, newKeys map[string]string) map[string]string {
	claims := map[string]int{}
	for _, key := range newKeys {
		claims[key]++
	}
	moved := map[string]string{}
	for key, id := range members {
		if claims[newKeys[id]] == 1 {
			key = newKeys[id]
		}
		moved[key] = id
	}
	return moved
}

// noteMembers records which member the command's plan should give each key.
// A renamed member keeps its old key if listings may not show its volume yet.
func (s *simulation) noteMembers(c *command) {
	c.members = c.plan.Refreshed.Strings("instance_ids")
	if c.plan.Action != tfcore.Update {
		return
	}
	c.newKeys = s.newKeysOf(c.want, c.members)
	certain := maps.Clone(c.newKeys)
	maps.DeleteFunc(certain, func(id, _ string) bool { return c.staleVolumes[id] })
	c.members = underNewKeys(c.members, certain)
}

// checkNamed holds after every command, a killed one too.
func (s *simulation) checkNamed(c *command) {
	s.Holders(mostNamed, InterfaceID)
	s.Holders(mostNamed, VolumeID)
	for _, call := range c.calls.Of("AttachVolume", "DetachVolume") {
		id := call.Params.Get("InstanceId")
		volume := call.Params.Get("VolumeId")
		Equal(s.T, "a detach is forced, or names no instance", call.Params.Has("Force") || id == "", false)
		if call.Action == "DetachVolume" && (slices.Contains(s.foreign, id) || s.borrowed(id)) {
			s.T.Fatalf("it took %s from %s, which is not the batch's", volume, id)
		}
		if call.Action == "DetachVolume" && s.unclaimed[volume] && c.want.keyNaming(volume) == "" {
			s.T.Fatalf("it took %s from %s, though only an apply that failed has named it", volume, id)
		}
		for key, member := range c.IDs() {
			// A member may only be given its own volume, and only lose another.
			isOwn := c.want.volumeOf(key) == volume
			wrong := isOwn != (call.Action == "AttachVolume")
			if member == id && c.Errors != "killed" && wrong {
				s.T.Fatalf("%s of %s for member %s (%s), whose own is %q", call.Action, volume, key, id, c.want.volumeOf(key))
			}
		}
	}
}

func (s *simulation) detachUnwanted() {
	for key, id := range s.IDs() {
		for n := range mostNamed {
			holder, _ := s.Holder(VolumeID(n))
			if holder == id && VolumeID(n) != s.want.volumeOf(key) {
				s.DetachByHand(VolumeID(n))
			}
		}
	}
}

// setDeleteOnTermination sets delete_on_termination on the named interface and volumes of a member.
func (s *simulation) setDeleteOnTermination(id string, marked bool) {
	s.Edit(id, func(i *sim.Instance) {
		i.DeletesInterface = marked && i.Interface != ""
		for _, v := range i.Volumes {
			if v.Zone != "" {
				v.DeleteOnTermination = marked
			}
		}
	})
}

// lose ends instances behind the provider's back. It first keeps their named volumes and interfaces
// from going with them, which would be no fault of the provider's.
func (s *simulation) lose(end func(...string), ids ...string) {
	for _, id := range ids {
		s.setDeleteOnTermination(id, false)
	}
	end(ids...)
}
