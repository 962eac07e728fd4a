package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Tags maps tag keys to values.
type Tags map[string]string

// With returns a copy of the tags with others laid over them.
func (t Tags) With(others Tags) Tags {
	merged := make(Tags, len(t)+len(others))
	maps.Copy(merged, t)
	maps.Copy(merged, others)
	return merged
}

func (t Tags) includes(others Tags) bool {
	for key, value := range others {
		if have, ok := t[key]; !ok || have != value {
			return false
		}
	}
	return true
}

// signature is equal for equal tags: fmt prints maps in key order.
func (t Tags) signature() string { return fmt.Sprintf("%q", map[string]string(t)) }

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

// TagEdit is one change that several instances or volumes need.
type TagEdit struct {
	Tags      Tags // to set, or whose keys to remove
	Resources []Tagged
}

// IDs returns the resources' IDs.
func (e TagEdit) IDs() []string {
	ids := make([]string, len(e.Resources))
	for n, resource := range e.Resources {
		ids[n] = resource.ID
	}
	return ids
}

// NoteSet updates the record after the tags have been set.
func (e TagEdit) NoteSet() {
	for _, resource := range e.Resources {
		*resource.Tags = resource.Tags.With(e.Tags)
	}
}

// NoteRemoved updates the record after the tags have been removed.
func (e TagEdit) NoteRemoved() {
	for _, resource := range e.Resources {
		for key := range e.Tags {
			delete(*resource.Tags, key)
		}
	}
}

// Tagged is an instance or volume, with the record's copy of its tags.
type Tagged struct {
	ID   string
	Tags *Tags
}

// tagEdits gathers resources that need the same change, so that they can share a call.
type tagEdits struct {
	list        []*TagEdit
	bySignature map[string]*TagEdit
}

func (e *tagEdits) add(resource Tagged, tags Tags) {
	if len(tags) == 0 {
		return
	}
	if e.bySignature == nil {
		e.bySignature = map[string]*TagEdit{}
	}
	signature := tags.signature()
	edit := e.bySignature[signature]
	if edit == nil {
		edit = &TagEdit{Tags: tags}
		e.bySignature[signature] = edit
		e.list = append(e.list, edit)
	}
	edit.Resources = append(edit.Resources, resource)
}

// diffTags returns the tags to set and to remove. A key that is not wanted goes if we own
// all of the resource's tags or set it ourselves.
func (b *Batch) diffTags(have, want Tags, ownsAll bool, setByUs []string) (set, remove Tags) {
	set, remove = Tags{}, Tags{}
	for key, value := range want {
		if current, ok := have[key]; (!ok || current != value) && !b.Ignore.Covers(key) {
			set[key] = value
		}
	}
	// A launch template adds tags that cannot be told from an outside edit.
	ownsAll = ownsAll && b.Spec.Template == Template{}
	for key := range have {
		if _, wanted := want[key]; wanted || b.Ignore.Covers(key) {
			continue
		}
		// Bookkeeping tags of a later release are not ours to judge.
		if key == TagPending || !strings.HasPrefix(key, TagPrefix) && (ownsAll || slices.Contains(setByUs, key)) {
			remove[key] = ""
		}
	}
	return set, remove
}

// ManagesVolumeTags reports whether volumes need to be read at all.
func (b *Batch) ManagesVolumeTags(r *Record) bool {
	return len(b.VolumeTags) > 0 || len(b.DeviceTags) > 0 || len(r.VolumeTagKeys) > 0
}

// OwnVolumes leaves out volumes that someone else attached after launch.
func (b *Batch) OwnVolumes(i *Instance) []*Volume {
	return slices.DeleteFunc(slices.Clone(i.Volumes), func(v *Volume) bool {
		declared := slices.ContainsFunc(b.Spec.Disks, func(d Disk) bool { return d.Device == v.Device })
		return v.Keep && v.Device != RootDevice && !declared
	})
}

// NoteTagKeys adds the batch's tag keys to those that the record says we have set.
func (r *Record) NoteTagKeys(b *Batch) {
	r.TagKeys = slices.AppendSeq(r.TagKeys, maps.Keys(b.Tags))
	for _, slot := range b.Slots {
		r.TagKeys = slices.AppendSeq(r.TagKeys, maps.Keys(slot.Tags))
	}
	r.VolumeTagKeys = slices.AppendSeq(r.VolumeTagKeys, maps.Keys(b.VolumeTags))
	for _, tags := range b.DeviceTags {
		r.VolumeTagKeys = slices.AppendSeq(r.VolumeTagKeys, maps.Keys(tags))
	}
	slices.Sort(r.TagKeys)
	slices.Sort(r.VolumeTagKeys)
	r.TagKeys, r.VolumeTagKeys = slices.Compact(r.TagKeys), slices.Compact(r.VolumeTagKeys)
}

// SharedTags is the batch's tags less the ignored ones.
func (b *Batch) SharedTags() Tags {
	tags := b.Tags.With(nil)
	maps.DeleteFunc(tags, func(key, _ string) bool { return b.Ignore.Covers(key) })
	return tags
}

// ObservedTags is SharedTags as the members have them: any member's deviation shows.
func (b *Batch) ObservedTags(r *Record) Tags {
	tags, holders := b.SharedTags(), r.Holders()
	for _, slot := range b.Slots {
		member := holders[slot.Key]
		if member == nil {
			continue
		}
		wrong, extra := b.diffTags(member.Tags, b.Tags.With(slot.Tags), true, r.TagKeys)
		for key := range wrong.With(extra) {
			if _, own := slot.Tags[key]; own || key == TagPending {
				continue
			}
			if value, ok := member.Tags[key]; ok {
				tags[key] = value
			} else {
				delete(tags, key)
			}
		}
	}
	return tags
}
