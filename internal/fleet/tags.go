package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Tags maps tag keys to values.
type Tags map[string]string

// With returns a copy of the tags with others laid over them.
func (t Tags) With(others ...Tags) Tags {
	merged := make(Tags, len(t))
	maps.Copy(merged, t)
	for _, layer := range others {
		maps.Copy(merged, layer)
	}
	return merged
}

// Without returns a copy of the tags that has none of the other's keys.
func (t Tags) Without(others Tags) Tags {
	rest := t.With()
	for key := range others {
		delete(rest, key)
	}
	return rest
}

// Only returns a copy of the tags that has none but the other's keys.
func (t Tags) Only(others Tags) Tags { return t.Without(t.Without(others)) }

// KeepShared removes the tags that the others do not have with the same value.
func (t Tags) KeepShared(others Tags) {
	maps.DeleteFunc(t, func(key, value string) bool { return !others.has(key, value) })
}

// Includes reports whether the tags have each of the others, with the same value.
func (t Tags) Includes(others Tags) bool {
	for key, value := range others {
		if !t.has(key, value) {
			return false
		}
	}
	return true
}

func (t Tags) has(key, value string) bool {
	have, ok := t[key]
	return ok && have == value
}

// Keys returns the keys in order.
func (t Tags) Keys() []string { return slices.Sorted(maps.Keys(t)) }

// Signature is equal for equal tags: fmt prints maps in key order.
func (t Tags) Signature() string { return fmt.Sprintf("%q", map[string]string(t)) }

// IgnoredTags are the keys that others manage.
type IgnoredTags struct {
	Keys, Prefixes []string
}

// Covers reports whether a key is ignored. AWS's own always are, and ours never.
func (g IgnoredTags) Covers(key string) bool {
	if strings.HasPrefix(key, TagPrefix) {
		return false
	}
	return strings.HasPrefix(key, "aws:") || slices.Contains(g.Keys, key) ||
		slices.ContainsFunc(g.Prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// SharedTags is the batch's tags less the ignored ones.
func (b *Batch) SharedTags() Tags {
	tags := b.Tags.With()
	maps.DeleteFunc(tags, func(key, _ string) bool { return b.Ignore.Covers(key) })
	return tags
}

// OwnershipTags are those that every member of the launch spec carries.
func (b *Batch) OwnershipTags(r *Record, specHash string) Tags {
	tags := Tags{TagBatch: b.Name, TagID: b.ID, TagSpec: specHash}
	if r.Unfinished {
		tags[TagPending] = "true"
	}
	return tags
}

// ManagesVolumeTags reports whether volumes need to be read at all.
func (b *Batch) ManagesVolumeTags(r *Record) bool {
	return len(b.VolumeTags) > 0 || b.slotsTagVolumes || len(r.VolumeTagKeys) > 0
}

// TagsOfDevice returns the tags of the block that the volume was launched from, and whether there is such a block.
func (s *Slot) TagsOfDevice(v *Volume) (tags Tags, hasBlock bool) {
	tags, hasBlock = s.DeviceTags[cmp.Or(s.Spec.DiskOf(v).Device, v.Device)]
	return tags, hasBlock
}

func (s *Slot) volumeTagKeys() []string {
	keys := slices.Collect(maps.Keys(s.VolumeTags))
	for _, tags := range s.DeviceTags {
		keys = slices.AppendSeq(keys, maps.Keys(tags))
	}
	return keys
}

// noteBlockTags remembers the keys that the slot's blocks set, so that they stay when a block is deleted.
func (r *Record) noteBlockTags(slot *Slot) {
	for device, tags := range slot.DeviceTags {
		for key := range tags {
			if !slices.Contains(r.BlockTagKeys[device], key) {
				r.BlockTagKeys[device] = Distinct(append(r.BlockTagKeys[device], key))
			}
		}
	}
}

// SetByBlock reports whether a block for the volume's device has ever set a tag with the key.
func (r *Record) SetByBlock(v *Volume, key string) bool {
	return slices.Contains(r.BlockTagKeys[v.Device], key) || slices.Contains(r.BlockTagKeys[v.Mapping], key)
}

// OwnsVolume is false for a volume that someone else attached after launch, or that a member names.
func (b *Batch) OwnsVolume(slot *Slot, v *Volume) bool {
	// One that outlives the instance is taken for someone else's, unless a block of ours made it.
	return b.MayOwnVolume(v) && (v.Device == RootDevice || !v.Keep || slot.Spec.DiskOf(v).Device != "")
}

// MayOwnVolume is OwnsVolume for a member whose slot is not known yet.
func (b *Batch) MayOwnVolume(v *Volume) bool {
	return v.Device == RootDevice || !v.Later && b.Naming(v.ID) == nil
}

// NoteTagKeys adds the batch's tag keys to those that the record says we have set.
func (r *Record) NoteTagKeys(b *Batch) {
	r.TagKeys = slices.AppendSeq(r.TagKeys, maps.Keys(b.Tags))
	for _, slot := range b.Slots {
		r.TagKeys = slices.AppendSeq(r.TagKeys, maps.Keys(slot.Tags))
		r.VolumeTagKeys = append(r.VolumeTagKeys, slot.volumeTagKeys()...)
	}
	r.VolumeTagKeys = slices.AppendSeq(r.VolumeTagKeys, maps.Keys(b.VolumeTags))
	r.TagKeys = Distinct(r.TagKeys)
	r.VolumeTagKeys = Distinct(r.VolumeTagKeys)
}

var metadataKey = regexp.MustCompile(`^[0-9a-zA-Z+\-=.,_:@]+$`)

// FitsMetadata reports whether the metadata service can show a tag with the key.
func FitsMetadata(key string) bool {
	return metadataKey.MatchString(key) && key != "." && key != ".." && key != "_index"
}
