package diff

import (
	"maps"
	"slices"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// retag removes tags before it sets any, which keeps a resource within the tag limit.
func (r *repairer) retag(m *fleet.Member, resource string, set, remove fleet.Tags) {
	maps.DeleteFunc(remove, func(key, _ string) bool { return !r.permit.mayUntag(m, resource, key) })
	if len(remove) > 0 {
		r.edit(m, resource, fleet.Change{Action: fleet.Untag, Tags: remove})
	}
	if len(set) > 0 && (len(remove) == 0 || m.Refused(fleet.Untag)) {
		r.edit(m, resource, fleet.Change{Action: fleet.Tag, Tags: set})
	}
}

func (r *repairer) tagInstance(o *Outcome, specTag string, resizing bool) {
	slot := o.Slot
	m := o.Member
	own := r.ownTags
	own[fleet.TagSpec] = specTag
	delete(own, fleet.TagAdopted)
	delete(own, fleet.TagMember)
	delete(own, fleet.TagResizing)
	if resizing {
		own[fleet.TagResizing] = m.Mark()
	}
	if !m.ShowsOurToken() {
		own[fleet.TagAdopted] = m.ID
	}
	_, hasKeyTag := m.Tags[fleet.TagMember]
	if hasKeyTag || slot.TagsKey || !m.ShowsOurToken() {
		own[fleet.TagMember] = slot.Key
	}
	set, remove := compareTags(r.batch, m.Tags, r.batch.OwnsTags, r.record.TagKeys, own, slot.Tags, r.batch.Tags)
	if stillServesTags(o) {
		maps.DeleteFunc(set, func(key, _ string) bool { return !fleet.FitsMetadata(key) })
	}
	r.retag(m, m.ID, set, remove)
}

// stillServesTags reports whether the member's metadata service shows its tags, and an update or its replacement is to end that.
func stillServesTags(o *Outcome) bool {
	m := o.Member
	if m.Observed.Metadata.Tags != "enabled" {
		return false
	}
	updates := func(d Difference) bool { return d.Action == fleet.SetMetadata && d.Remedy == Update }
	switchedOff := o.Slot.Spec.Metadata.Sent().Tags == "disabled" && slices.ContainsFunc(o.Differences, updates)
	return o.Fate == Replaced || switchedOff && o.Reason == none
}

func (r *repairer) tagVolumes(slot *fleet.Slot, m *fleet.Member) {
	if !r.batch.ManagesVolumeTags(r.record) {
		return
	}
	for _, v := range m.Volumes {
		set, remove := r.compareVolumeTags(slot, v)
		r.retag(m, v.ID, set, remove)
	}
}

// compareVolumeTags is compareTags for a volume. One whose block has been deleted keeps the tags that it gave.
func (s *settings) compareVolumeTags(slot *fleet.Slot, v *fleet.Volume) (set, remove fleet.Tags) {
	b := s.batch
	if !b.OwnsVolume(slot, v) {
		return nil, nil
	}
	ofBlock, hasBlock := slot.TagsOfDevice(v)
	set, remove = compareTags(b, v.Tags, b.OwnsVolumeTags, s.record.VolumeTagKeys, ofBlock, slot.VolumeTags, b.VolumeTags)
	maps.DeleteFunc(remove, func(key, _ string) bool { return !hasBlock && s.record.SetByBlock(v, key) })
	return set, remove
}

// compareTags returns the tags to set and to remove. Of the wanted layers, the first that has
// a key gives its value. A key that is not wanted goes if we own all tags or set it ourselves.
func compareTags(b *fleet.Batch, have fleet.Tags, ownsAll bool, setByUs []string, want ...fleet.Tags) (set, remove fleet.Tags) {
	inAny := func(layers []fleet.Tags, key string) bool {
		return slices.ContainsFunc(layers, func(layer fleet.Tags) bool { _, ok := layer[key]; return ok })
	}
	present := 0
	for n, layer := range want {
		for key, value := range layer {
			if inAny(want[:n], key) {
				continue
			}
			current, ok := have[key]
			if ok {
				present++
			}
			if (!ok || current != value) && !b.Ignore.Covers(key) {
				set = set.With(fleet.Tags{key: value})
			}
		}
	}
	if present == len(have) { // every tag that it has is wanted
		return set, nil
	}
	// A launch template adds tags that cannot be told from an outside edit.
	ownsAll = ownsAll && b.Spec.Template == fleet.Template{}
	for key := range have {
		removable := ownsAll || slices.Contains(setByUs, key)
		if strings.HasPrefix(key, fleet.TagPrefix) {
			// Only these two come and go. One that we do not know may be a later release's.
			removable = key == fleet.TagPending || key == fleet.TagResizing
		}
		if removable && !inAny(want, key) && !b.Ignore.Covers(key) {
			remove = remove.With(fleet.Tags{key: ""})
		}
	}
	return set, remove
}

// RemovedTags returns the keys of the tags that the edits remove, and that the batch did not set.
func (c *Changes) RemovedTags() []string {
	var keys []string
	for _, edit := range c.Edits {
		if edit.Action == fleet.Untag {
			keys = append(keys, edit.Tags.Keys()...)
		}
	}
	return slices.DeleteFunc(fleet.Distinct(keys), func(key string) bool {
		return strings.HasPrefix(key, fleet.TagPrefix) || slices.Contains(c.record.TagKeys, key) || slices.Contains(c.record.VolumeTagKeys, key)
	})
}

// TagsLostInAdoption returns the keys that the instance and its volumes lose as it becomes the slot's member.
func (c *Changes) TagsLostInAdoption(slot *fleet.Slot, m *fleet.Member) []string {
	_, lost := compareTags(c.batch, m.Tags, c.batch.OwnsTags, nil, slot.Tags, c.batch.Tags)
	for _, v := range m.Volumes {
		_, remove := c.compareVolumeTags(slot, v)
		lost = lost.With(remove)
	}
	return slices.DeleteFunc(lost.Keys(), func(key string) bool { return strings.HasPrefix(key, fleet.TagPrefix) })
}

// ObservedTags is the batch's shared tags as the members have them: any member's deviation shows.
func ObservedTags(b *fleet.Batch, r *fleet.Record) fleet.Tags {
	tags := b.SharedTags()
	holders := r.Holders()
	for _, slot := range b.Slots {
		m := holders[slot.Key]
		if m == nil {
			continue
		}
		wrong, extra := compareTags(b, m.Tags, b.OwnsTags, r.TagKeys, slot.Tags, b.Tags)
		for key := range wrong.With(extra) {
			_, own := slot.Tags[key]
			if own || strings.HasPrefix(key, fleet.TagPrefix) {
				continue
			}
			if value, ok := m.Tags[key]; ok {
				tags[key] = value
			} else {
				delete(tags, key)
			}
		}
	}
	return tags
}
