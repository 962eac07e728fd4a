package provider

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/explain"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/stored"
)

// ImportState fills in every argument that EC2 shows, because ignore_changes plans with what state
// holds. Where a value has two spellings it fills in both, since either may be the one that is ignored.
func (r *instanceBatch) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	diags := &resp.Diagnostics
	runner, ok := r.account.ready(diags)
	if !ok {
		return
	}
	limited, cancel := withBaseTimeout(ctx)
	defer cancel()
	found, err := runner.Import(limited, req.ID)
	if err != nil {
		diags.AddError(fmt.Sprintf("Batch %q could not be imported", req.ID), explain.ImportFailed(err))
		return
	}
	r.account.situation(&fleet.Batch{Name: found.Name}, found.Record, diags).Skipped(found.Skipped...)

	diags.Append(resp.State.SetAttribute(ctx, path.Root("name"), found.Name)...)
	holders := found.Record.Holders()
	keys := slices.SortedFunc(maps.Keys(holders), fleet.CompareKeys)
	i := importing{readArguments(ctx, tfsdk.Config(resp.State), perMember{}, diags), r.account, found, holders, keys[len(keys)-1]}
	if areCounted(keys) {
		i.Count = modelNumber(int32(len(keys)))
	}
	i.ID, i.Region, i.AccountID = types.StringValue(found.ID), modelString(found.Record.Location.Region), modelString(found.Record.Location.Account)
	i.ReplaceOutdated, i.ForceDestroy = types.BoolValue(true), types.BoolValue(false)
	i.fillSpec()
	i.fillNetwork()
	i.fillVolumeTags()
	i.fillMembers(i.fillTags())
	diags.Append(resp.State.Set(ctx, &i.batchModel)...)
	asideOf(ctx).result.Members = value[map[string]value[memberModel]]{is: i.members, set: i.members != nil}
	store(ctx, resp.Private, recordKey, stored.From(found.Record), diags)
}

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
	spec := i.found.Specs[distinct(i, func(m *fleet.Member) string { return m.SpecHash })[0]]
	spec.Zone = shared(i, func(m *fleet.Member) string { return m.Zone })
	spec.Partition = shared(i, func(m *fleet.Member) int32 { return m.Partition })
	i.specModel = fromSpec(spec)
	instanceTypes := fleet.Each(distinct(i, func(m *fleet.Member) string { return m.Type }), types.StringValue)
	if i.InstanceType = instanceTypes[0]; len(instanceTypes) > 1 {
		i.FallbackTypes = instanceTypes[1:]
	}
}

func (i importing) fillNetwork() {
	subnet := func(m *fleet.Member) string { return m.Subnet }
	i.Subnet, i.Subnets = modelString(shared(i, subnet)), fleet.Each(slices.Sorted(slices.Values(distinct(i, subnet))), types.StringValue)
	if groups := shared(i, func(m *fleet.Member) string { return strings.Join(m.Groups, " ") }); groups != "" {
		i.SecurityGroups = fleet.Each(strings.Fields(groups), types.StringValue)
	}
	if shared(i, func(m *fleet.Member) bool { return m.SourceDestCheckOff }) {
		i.SourceDestCheck = types.BoolValue(false)
	}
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

func (i importing) fillVolumeTags() {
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
	for _, disk := range i.Disks {
		common.KeepShared(byDevice[disk.Device.ValueString()])
	}
	i.VolumeTags = fromTags(common)
	for n := range i.Root {
		i.Root[n].Tags = fromTags(byDevice[fleet.RootDevice].Without(common))
	}
	for n, disk := range i.Disks {
		i.Disks[n].Tags = fromTags(byDevice[disk.Device.ValueString()].Without(common))
	}
}

// fillMembers gives members if the keys are no count, or if they differ in what only members can.
func (i importing) fillMembers(ownTags map[string]fleet.Tags) {
	// varying returns a member's value, if the members do not all have the same.
	varying := func(of func(*fleet.Member) string) func(*fleet.Member) value[string] {
		varies := len(distinct(i, of)) > 1
		return func(m *fleet.Member) value[string] { return value[string]{is: of(m), set: varies && isText(of(m))} }
	}
	subnet, instanceType := varying(func(m *fleet.Member) string { return m.Subnet }), varying(func(m *fleet.Member) string { return m.Type })
	ami, userData := varying(func(m *fleet.Member) string { return i.specOf(m).AMI }), varying(func(m *fleet.Member) string { return string(i.specOf(m).UserData) })
	pinned := len(distinct(i, func(m *fleet.Member) int32 { return i.specOf(m).Partition })) > 1

	members, needed := map[string]value[memberModel]{}, i.Count.IsNull()
	for key, m := range i.holders {
		member := memberModel{Subnet: subnet(m), Type: instanceType(m), AMI: ami(m), UserData: userData(m)}
		member.Partition = value[wireNumber]{is: wireNumber(m.Partition), set: pinned && m.Partition > 0}
		member.Tags = textByKey{is: map[string]value[string]{}, set: len(ownTags[key]) > 0}
		for name, text := range ownTags[key] {
			member.Tags.is[name] = known(text)
		}
		members[key], needed = known(member), needed || member.Tags.set || member.AMI.set || member.UserData.set || member.Partition.set
	}
	if needed {
		i.members = members
	}
}
