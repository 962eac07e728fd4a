package provider

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/explain"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
)

// importing turns what EC2 shows of a batch into arguments.
type importing struct {
	state   object
	account *account
	found   *reconcile.Imported
	holders map[string]*fleet.Member
	keys    []string
	counted bool
	// hashes is the members' spec hashes, the commonest first.
	hashes []string
	specs  map[*fleet.Member]*fleet.Spec
}

func fillArguments(state object, found *reconcile.Imported, provider *account) explain.ImportGaps {
	i := importing{state: state, account: provider, found: found, holders: found.Record.Holders()}
	i.keys = slices.SortedFunc(maps.Keys(i.holders), fleet.CompareKeys)
	i.counted = areCounted(i.keys)
	i.hashes = distinct(i, func(m *fleet.Member) string { return m.SpecTag() })
	i.specs = map[*fleet.Member]*fleet.Spec{}
	for _, m := range found.Record.Members {
		i.specs[m] = i.specOf(m)
	}
	members := map[string]object{}
	for _, key := range i.keys {
		members[key] = object{}
	}

	spec := i.sharedSpec(members)
	deviceTags := i.fillVolumeTags(spec, members)
	writeSpec(state, spec, deviceTags)
	i.fillTags(members)
	// A count will do unless something has to be said of single members. An even spread over subnets need not be.
	needed := !i.counted || slices.ContainsFunc(i.keys, func(key string) bool { return len(members[key]) > 0 })
	poolsDiffer := i.fillPools(members)
	if poolsDiffer || needed {
		state["members"] = membersValue(members)
	}
	if i.counted {
		state["instance_count"] = intValue(len(i.keys))
	}
	return i.gaps(&spec)
}

// distinct returns the values that the members have, the commonest first.
func distinct[T comparable](i importing, of func(*fleet.Member) T) (values []T) {
	counts := map[T]int{}
	for _, m := range i.found.Record.Members {
		counts[of(m)]++
		if counts[of(m)] == 1 {
			values = append(values, of(m))
		}
	}
	slices.SortStableFunc(values, func(a, b T) int { return counts[b] - counts[a] })
	return values
}

// specOf is all that is known of the member's launch: what a listing shows of it, and what was read of another with its hash.
func (i importing) specOf(m *fleet.Member) *fleet.Spec {
	spec := i.found.Specs[m.SpecTag()]
	for _, row := range fleet.MemberRows() {
		if row.Source == fleet.Listed && row.AliasOf == "" {
			row.Set(&spec, row.Get(&m.Observed))
		}
	}
	spec.SourceDestCheck = nil // true goes without saying
	if !*m.Observed.SourceDestCheck {
		spec.SourceDestCheck = new(false)
	}
	// EC2 deletes with its instance an interface that a launch has made.
	if m.Interface.Keep {
		spec.Interface = m.Interface.ID
		spec.SecurityGroups = nil
	}
	return &spec
}

// sharedSpec returns the commonest spec, and gives the members the settings in which they differ.
func (i importing) sharedSpec(members map[string]object) fleet.Spec {
	all := i.found.Record.Members
	shared := *i.specs[all[slices.IndexFunc(all, func(m *fleet.Member) bool { return m.SpecTag() == i.hashes[0] })]]
	for _, row := range fleet.MemberRows() {
		values := distinct(i, func(m *fleet.Member) string { return row.Argument(i.specs[m]) })
		if len(values) == 1 && !row.Unique {
			continue
		}
		// A member cannot say that it has none of what the batch has.
		if slices.Contains(values, "") || row.Unique || chosenByEC2(row) {
			row.Set(&shared, "")
		}
		for key, m := range i.holders {
			if text := row.Argument(i.specs[m]); text != "" && i.isOwn(row, members[key]) {
				members[key][row.Name] = fromText(memberArguments()[row.Name].of, text)
			}
		}
	}
	shared.Metadata = shared.Metadata.Sent()
	if slices.ContainsFunc(all, func(m *fleet.Member) bool { return *m.Observed.SourceDestCheck }) {
		shared.SourceDestCheck = nil
	}
	return shared
}

// chosenByEC2 is true of the settings that differ between members which were launched alike.
func chosenByEC2(row *fleet.Row[fleet.Spec]) bool {
	return row.Name == "availability_zone" || row.Name == "placement_partition_number"
}

// isOwn is false of a value that differs between members without anyone having asked for that, or that the member has already.
func (i importing) isOwn(row *fleet.Row[fleet.Spec], member object) bool {
	switch row.Name {
	case "availability_zone":
		return false // its subnet says that
	case "placement_partition_number":
		// EC2 spreads the members of one launch spec over the partitions.
		return len(i.hashes) > 1
	}
	return !member[row.AliasOf].given()
}

// fillPools gives the subnets and types. It reports whether a member would not get its own back without being told it.
func (i importing) fillPools(members map[string]object) (needed bool) {
	types := distinct(i, func(m *fleet.Member) string { return m.Type })
	subnets := distinct(i, func(m *fleet.Member) string { return m.Subnet })
	i.state["instance_type"] = textValue(types[0])
	if len(types) > 1 {
		i.state["fallback_instance_types"] = listValue(types[1:])
	}
	i.state["subnet_ids"] = listValue(slices.Sorted(slices.Values(subnets)))
	if len(subnets) == 1 {
		i.state["subnet_id"] = textValue(subnets[0])
	}

	load := map[string]int{}
	for key, m := range i.holders {
		load[m.Subnet]++
		if len(types) > 1 {
			members[key]["instance_type"] = textValue(m.Type)
		}
		if len(subnets) > 1 {
			members[key]["subnet_id"] = textValue(m.Subnet)
		}
	}
	uneven := load[subnets[0]]-load[subnets[len(subnets)-1]] > 1
	return len(types) > 1 || uneven
}

// configurable returns the tags less those that are not a batch's to set.
func (i importing) configurable(tags fleet.Tags) fleet.Tags {
	tags = tags.With()
	maps.DeleteFunc(tags, func(key, value string) bool {
		return strings.HasPrefix(key, fleet.TagPrefix) || i.account.ignoredTags.Covers(key) || i.account.defaultTags.Includes(fleet.Tags{key: value})
	})
	return tags
}

// fillTags sorts the members' tags into three kinds: those that all share, those that follow
// the key, such as "web-0" and "web-1" for member_tags = "web-{key}", and each member's own.
func (i importing) fillTags(members map[string]object) {
	lastKey := i.keys[len(i.keys)-1]
	common := i.configurable(i.holders[lastKey].Tags)
	patterns := fleet.Tags{}
	for name, text := range common {
		patterns[name] = strings.ReplaceAll(text, lastKey, keyPlaceholder)
	}
	for key, m := range i.holders {
		common.KeepShared(m.Tags)
		maps.DeleteFunc(patterns, func(name, text string) bool {
			return m.Tags[fleet.TagMember] != key || !m.Tags.Includes(withKey(fleet.Tags{name: text}, key))
		})
	}
	// Keys of the user's own need a members map anyway, and most likely had these tags there.
	patterns = patterns.Without(common)
	if !i.counted {
		clear(patterns)
	}
	i.state["tags"] = tagsOrNull(common)
	i.state["member_tags"] = tagsOrNull(patterns)
	for key, m := range i.holders {
		if own := i.configurable(m.Tags).Without(common).Without(patterns); len(own) > 0 {
			members[key]["tags"] = tagsValue(own)
		}
	}
}

// fillVolumeTags returns the tags that are left to each device.
func (i importing) fillVolumeTags(spec fleet.Spec, members map[string]object) map[string]fleet.Tags {
	byDevice := map[string]fleet.Tags{}
	for _, m := range i.holders {
		for _, v := range m.Volumes {
			if byDevice[v.Device] == nil && !v.Later {
				byDevice[v.Device] = i.configurable(v.Tags)
			}
			byDevice[v.Device].KeepShared(v.Tags)
		}
	}
	common := byDevice[fleet.RootDevice].With()
	for _, disk := range spec.Disks {
		common.KeepShared(byDevice[disk.Device])
	}
	i.state["volume_tags"] = tagsOrNull(common)
	for key, m := range i.holders {
		own := i.configurable(cmp.Or(m.VolumeAt(fleet.RootDevice), &fleet.Volume{}).Tags).Without(byDevice[fleet.RootDevice])
		for _, v := range m.Volumes {
			if !v.Later {
				own.KeepShared(v.Tags)
			}
		}
		if len(own) > 0 {
			members[key]["volume_tags"] = tagsValue(own)
		}
	}
	for device, tags := range byDevice {
		byDevice[device] = tags.Without(common)
	}
	return byDevice
}
