package provider

import (
	"maps"
	"slices"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
)

// importing turns what EC2 shows of a batch into arguments. The batch gets what all members share, and each member the rest.
type importing struct {
	state   object
	account *account
	found   *reconcile.Imported
	holders map[string]*fleet.Member
	keys    []string
	counted bool
	members map[string]object
}

func fillArguments(state object, found *reconcile.Imported, provider *account) {
	i := importing{state: state, account: provider, found: found, holders: found.Record.Holders(), members: map[string]object{}}
	i.keys = slices.SortedFunc(maps.Keys(i.holders), fleet.CompareKeys)
	i.counted = areCounted(i.keys)
	for _, key := range i.keys {
		i.members[key] = object{}
	}
	i.fillSettings(i.fillVolumeTags())
	i.fillTags()
	i.fillTypes()

	// A count will do unless something has to be said of single members. An even spread over subnets need not be.
	needed := !i.counted || slices.ContainsFunc(i.keys, func(key string) bool { return len(i.members[key]) > 0 })
	if uneven := i.fillSubnets(); uneven || needed {
		state["members"] = membersValue(i.members)
	}
	if i.counted {
		state["instance_count"] = intValue(len(i.keys))
	}
}

// common returns the entries that every member has, with the same value.
func (i importing) common(of func(key string) fleet.Tags) fleet.Tags {
	common := of(i.keys[0]).With()
	for _, key := range i.keys[1:] {
		common.KeepShared(of(key))
	}
	return common
}

// settingsOf returns the arguments that give a launch the member's settings, as text by their paths.
func (i importing) settingsOf(m *fleet.Member) fleet.Tags {
	spec := i.found.Specs[m]
	spec.Metadata = spec.Metadata.Sent()
	if *spec.SourceDestCheck {
		spec.SourceDestCheck = nil // that goes without saying
	}
	// EC2 deletes with its instance an interface that a launch has made.
	if m.Interface.Keep {
		spec.Interface = m.Interface.ID
		spec.SecurityGroups = nil
		spec.PublicIP = nil
	}
	return argumentTexts(&spec)
}

// fillSettings takes the tags of each device, by key. Those under "" are the batch's.
func (i importing) fillSettings(deviceTags map[string]map[string]fleet.Tags) {
	settings := map[string]fleet.Tags{}
	for key, m := range i.holders {
		settings[key] = i.settingsOf(m)
	}
	shared := i.common(func(key string) fleet.Tags { return settings[key] })
	delete(shared, "network_interface_id")
	if shared["placement_group"] == "" {
		delete(shared, "placement_partition_number")
	}
	for name, v := range launchArguments(shared, deviceTags[""]) {
		if batchType().HasAttribute(name) {
			i.state[name] = v
		}
	}
	for _, key := range i.keys {
		own := settings[key].Without(shared)
		delete(own, "availability_zone") // its subnet says that
		if own[fleet.UserDataSetting] != "" {
			delete(own, "user_data_base64")
		}
		if len(own)+len(deviceTags[key]) > 0 {
			maps.Copy(i.members[key], ownArguments(launchArguments(own, deviceTags[key])))
		}
	}
}

func (i importing) fillTypes() {
	shared := i.common(func(key string) fleet.Tags { return fleet.Tags{"instance_type": i.holders[key].Type} })
	i.state["instance_type"] = textValue(shared["instance_type"])
	for key, m := range i.holders {
		if len(shared) == 0 {
			i.members[key]["instance_type"] = textValue(m.Type)
		}
	}
}

// fillSubnets reports whether the members are spread less evenly than a launch would spread them.
func (i importing) fillSubnets() (uneven bool) {
	load := map[string]int{}
	for _, m := range i.holders {
		load[m.Subnet]++
	}
	subnets := slices.Sorted(maps.Keys(load))
	i.state["subnet_ids"] = listValue(subnets)
	if len(subnets) == 1 {
		i.state["subnet_id"] = textValue(subnets[0])
		return false
	}
	for key, m := range i.holders {
		i.members[key]["subnet_id"] = textValue(m.Subnet)
	}
	loads := slices.Collect(maps.Values(load))
	return slices.Max(loads)-slices.Min(loads) > 1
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
func (i importing) fillTags() {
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
			i.members[key]["tags"] = tagsValue(own)
		}
	}
}

// fillVolumeTags gives volume_tags what all volumes share, of the batch and then of each member.
// It returns the tags that are left to each device, by key. Those under "" are the batch's.
func (i importing) fillVolumeTags() map[string]map[string]fleet.Tags {
	byKey := map[string]map[string]fleet.Tags{"": {}}
	for key, m := range i.holders {
		byKey[key] = map[string]fleet.Tags{}
		for _, v := range m.Volumes {
			if v.Device == fleet.RootDevice || !v.Keep {
				byKey[key][v.Device] = i.configurable(v.Tags)
			}
		}
	}
	onAllVolumes := func(key string) fleet.Tags {
		common := byKey[key][fleet.RootDevice].With()
		for _, tags := range byKey[key] {
			common.KeepShared(tags)
		}
		return common
	}

	shared := i.common(onAllVolumes)
	i.state["volume_tags"] = tagsOrNull(shared)
	for device := range byKey[i.keys[0]] {
		if tags := i.common(func(key string) fleet.Tags { return byKey[key][device] }).Without(shared); len(tags) > 0 {
			byKey[""][device] = tags
		}
	}
	for _, key := range i.keys {
		own := onAllVolumes(key).Without(shared)
		if len(own) > 0 {
			i.members[key]["volume_tags"] = tagsValue(own)
		}
		for device, tags := range byKey[key] {
			byKey[key][device] = tags.Without(shared.With(own, byKey[""][device]))
		}
		maps.DeleteFunc(byKey[key], func(_ string, tags fleet.Tags) bool { return len(tags) == 0 })
	}
	return byKey
}
