package provider

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
)

// importing turns what EC2 shows of a batch into arguments.
type importing struct {
	*arguments
	account *account
	found   *reconcile.Imported
	holders map[string]*fleet.Member
	lastKey string
}

// distinct returns the values that the members have, the commonest first.
func distinct[T comparable](i importing, of func(*fleet.Member) T) (values []T) {
	counts := map[T]int{}
	for _, m := range i.found.Record.Members {
		if counts[of(m)]++; counts[of(m)] == 1 {
			values = append(values, of(m))
		}
	}
	slices.SortStableFunc(values, func(a, b T) int { return counts[b] - counts[a] })
	return values
}

// shared returns the value that all members have, or else the zero value.
func shared[T comparable](i importing, of func(*fleet.Member) T) (value T) {
	if values := distinct(i, of); len(values) == 1 {
		return values[0]
	}
	return value
}

func (i importing) specOf(m *fleet.Member) fleet.Spec { return i.found.Specs[m.SpecHash] }

func (i importing) fillSpec() {
	i.spec = i.found.Specs[distinct(i, func(m *fleet.Member) string { return m.SpecHash })[0]]
	i.spec.Zone = shared(i, func(m *fleet.Member) string { return m.Zone })
	i.spec.Partition = shared(i, func(m *fleet.Member) int32 { return m.Shown.Partition })
	i.spec.SecurityGroups = strings.Fields(shared(i, func(m *fleet.Member) string { return strings.Join(m.Shown.SecurityGroups, " ") }))
	if i.spec.SourceDestCheck = nil; shared(i, func(m *fleet.Member) bool { return !*m.Shown.SourceDestCheck }) {
		i.spec.SourceDestCheck = new(false)
	}
	instanceTypes := fleet.Each(distinct(i, func(m *fleet.Member) string { return m.Type }), types.StringValue)
	if i.InstanceType = instanceTypes[0]; len(instanceTypes) > 1 {
		i.FallbackTypes = instanceTypes[1:]
	}
	subnet := func(m *fleet.Member) string { return m.Subnet }
	i.Subnet, i.Subnets = modelString(shared(i, subnet)), fleet.Each(slices.Sorted(slices.Values(distinct(i, subnet))), types.StringValue)
}

// configurable returns the tags less those that are not a batch's to set.
func (i importing) configurable(tags fleet.Tags) fleet.Tags {
	tags = tags.With()
	maps.DeleteFunc(tags, func(key, value string) bool {
		return strings.HasPrefix(key, fleet.TagPrefix) || i.account.ignoredTags.Covers(key) || i.account.defaultTags.Includes(fleet.Tags{key: value})
	})
	return tags
}

// fillTags returns the tags that are left to each member.
func (i importing) fillTags() map[string]fleet.Tags {
	common, patterns := i.configurable(i.holders[i.lastKey].Tags), fleet.Tags{}
	for name, text := range common {
		patterns[name] = strings.ReplaceAll(text, i.lastKey, keyPlaceholder)
	}
	for key, m := range i.holders {
		common.KeepShared(m.Tags)
		maps.DeleteFunc(patterns, func(name, text string) bool {
			return m.Tags[fleet.TagMember] != key || !m.Tags.Includes(withKey(fleet.Tags{name: text}, key))
		})
	}
	// Keys of the user's own need a members map anyway, and most likely had these tags there.
	if patterns = patterns.Without(common); i.Count.IsNull() {
		clear(patterns)
	}
	i.Tags, i.MemberTags = fromTags(common), fromTags(patterns)
	own := map[string]fleet.Tags{}
	for key, m := range i.holders {
		own[key] = i.configurable(m.Tags).Without(common).Without(patterns)
	}
	return own
}

// fillVolumeTags returns the tags that are left to each member's volumes.
func (i importing) fillVolumeTags() map[string]fleet.Tags {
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
	for _, disk := range i.spec.Disks {
		common.KeepShared(byDevice[disk.Device])
	}
	i.VolumeTags = fromTags(common)
	for device, tags := range byDevice {
		i.deviceTags[device] = tags.Without(common)
	}
	own := map[string]fleet.Tags{}
	for key, m := range i.holders {
		if root := m.VolumeAt(fleet.RootDevice); root != nil {
			own[key] = i.configurable(root.Tags).Without(byDevice[fleet.RootDevice])
		}
		for _, v := range m.Volumes {
			if !v.Later {
				own[key].KeepShared(v.Tags)
			}
		}
	}
	return own
}

// fillMembers gives members if the keys are no count, or if they differ in what only members can.
func (i importing) fillMembers(ownTags, ownVolumeTags map[string]fleet.Tags) {
	// varying returns a member's value, if the members do not all have the same.
	varying := func(of func(*fleet.Member) string) func(*fleet.Member) value[string] {
		varies := len(distinct(i, of)) > 1
		return func(m *fleet.Member) value[string] { return value[string]{is: of(m), set: varies && isText(of(m))} }
	}
	subnet, instanceType := varying(func(m *fleet.Member) string { return m.Subnet }), varying(func(m *fleet.Member) string { return m.Type })
	ami, userData := varying(func(m *fleet.Member) string { return i.specOf(m).AMI }), varying(func(m *fleet.Member) string { return userDataText(i.specOf(m).UserData) })
	pinned := len(distinct(i, func(m *fleet.Member) int32 { return i.specOf(m).Partition })) > 1

	members, needed := map[string]value[memberModel]{}, i.Count.IsNull()
	for key, m := range i.holders {
		member := memberModel{Subnet: subnet(m), Type: instanceType(m), AMI: ami(m), UserData: userData(m)}
		member.Partition = value[wireNumber]{is: wireNumber(m.Shown.Partition), set: pinned && m.Shown.Partition > 0}
		member.Tags, member.VolumeTags = memberTags(ownTags[key]), memberTags(ownVolumeTags[key])
		members[key], needed = known(member), needed || member.Tags.set || member.VolumeTags.set || member.AMI.set || member.UserData.set || member.Partition.set
	}
	if needed {
		i.members = members
	}
}

func memberTags(tags fleet.Tags) textByKey {
	texts := textByKey{is: map[string]value[string]{}, set: len(tags) > 0}
	for name, text := range tags {
		texts.is[name] = known(text)
	}
	return texts
}

// userDataText returns the value of user_data that gives the guest these bytes.
func userDataText(data []byte) string {
	if text := string(data); isText(text) && !fleet.LooksEncoded(text) {
		return text
	}
	return base64.StdEncoding.EncodeToString(data)
}
