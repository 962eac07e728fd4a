package diff

import (
	"slices"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// TagEdit is one change that several instances or volumes need, so that they can share a call.
type TagEdit struct {
	Tags      fleet.Tags // to set, or whose keys to remove
	Resources []Resource
}

// Resource is a member, or one of its volumes.
type Resource struct {
	Member *fleet.Member
	Volume *fleet.Volume // nil for the instance itself
}

// ID is the instance's or the volume's.
func (r Resource) ID() string {
	if r.Volume != nil {
		return r.Volume.ID
	}
	return r.Member.ID
}

type tagEdits struct {
	list        *[]*TagEdit
	bySignature map[string]*TagEdit
}

func (e tagEdits) add(resource Resource, tags fleet.Tags) {
	if len(tags) == 0 {
		return
	}
	signature := tags.Signature()
	edit := e.bySignature[signature]
	if edit == nil {
		edit = &TagEdit{Tags: tags}
		e.bySignature[signature], *e.list = edit, append(*e.list, edit)
	}
	edit.Resources = append(edit.Resources, resource)
}

// tagger compares tags. It runs for every member in every round, so it allocates only for a difference.
type tagger struct {
	batch       *fleet.Batch
	record      *fleet.Record
	set, remove tagEdits
	bookkeeping fleet.Tags // of the member at hand
}

func newTagger(b *fleet.Batch, r *fleet.Record, into *Repairs) tagger {
	return tagger{b, r, tagEdits{&into.Tag, map[string]*TagEdit{}}, tagEdits{&into.Untag, map[string]*TagEdit{}}, b.OwnershipTags(r, "")}
}

func (t tagger) tagInstance(slot *fleet.Slot, m *fleet.Member, resizing bool) {
	own := t.bookkeeping
	own[fleet.TagSpec] = m.SpecHash
	delete(own, fleet.TagAdopted)
	delete(own, fleet.TagMember)
	delete(own, fleet.TagResizing)
	if resizing {
		own[fleet.TagResizing] = "true"
	}
	if !m.ShowsOurToken() {
		own[fleet.TagAdopted] = m.ID
	}
	if _, has := m.Tags[fleet.TagMember]; has || slot.TagsKey || !m.ShowsOurToken() {
		own[fleet.TagMember] = slot.Key
	}
	set, remove := compareTags(t.batch, m.Tags, t.batch.OwnsTags, t.record.TagKeys, own, slot.Tags, t.batch.Tags)
	t.set.add(Resource{Member: m}, set)
	t.remove.add(Resource{Member: m}, remove)
}

func (t tagger) tagVolumes(slot *fleet.Slot, m *fleet.Member) {
	b := t.batch
	if !b.ManagesVolumeTags(t.record) {
		return
	}
	for _, v := range m.Volumes {
		if b.OwnsVolume(v) {
			set, remove := compareTags(b, v.Tags, b.OwnsVolumeTags, t.record.VolumeTagKeys, b.DeviceTags[v.Device], slot.VolumeTags, b.VolumeTags)
			t.set.add(Resource{m, v}, set)
			t.remove.add(Resource{m, v}, remove)
		}
	}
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
	if present == len(have) {
		return set, nil
	}
	// A launch template adds tags that cannot be told from an outside edit.
	ownsAll = ownsAll && b.Spec.Template == fleet.Template{}
	for key := range have {
		// Bookkeeping tags of a later release are not ours to judge.
		removable := key == fleet.TagPending || key == fleet.TagResizing || !strings.HasPrefix(key, fleet.TagPrefix) && (ownsAll || slices.Contains(setByUs, key))
		if removable && !inAny(want, key) && !b.Ignore.Covers(key) {
			remove = remove.With(fleet.Tags{key: ""})
		}
	}
	return set, remove
}

// TagsLostInAdoption returns the keys that the instance loses by becoming the slot's member.
func TagsLostInAdoption(b *fleet.Batch, slot *fleet.Slot, i *fleet.Instance) []string {
	_, remove := compareTags(b, i.Tags, b.OwnsTags, nil, slot.Tags, b.Tags)
	return remove.Keys()
}

// ObservedTags is the batch's shared tags as the members have them: any member's deviation shows.
func ObservedTags(b *fleet.Batch, r *fleet.Record) fleet.Tags {
	tags, holders := b.SharedTags(), r.Holders()
	for _, slot := range b.Slots {
		m := holders[slot.Key]
		if m == nil {
			continue
		}
		wrong, extra := compareTags(b, m.Tags, b.OwnsTags, r.TagKeys, slot.Tags, b.Tags)
		for key := range wrong.With(extra) {
			if _, own := slot.Tags[key]; own || strings.HasPrefix(key, fleet.TagPrefix) {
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
