package provider

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

func (a *arguments) checkTags(diags *diag.Diagnostics, provider *account, keys []string) {
	defaults := provider.defaultTags
	readyTag := a.at("ready_tag").text()
	onVolumes := tagRules{readyTag: readyTag}
	onInstances := tagRules{inMetadata: a.shared.spec.Metadata.ServesTags(), readyTag: readyTag}
	shared := defaults.With(a.at("tags").tags())
	volumeTags := defaults.With(a.at("volume_tags").tags())
	onInstances.check(diags, path.Root("default_tags"), defaults, nil)
	onInstances.check(diags, path.Root("tags"), a.at("tags").tagsToCheck(), defaults)
	onVolumes.check(diags, path.Root("volume_tags"), a.at("volume_tags").tagsToCheck(), defaults)
	onVolumes.checkDevices(diags, path.Empty(), a.shared, volumeTags)
	// The longest key gives member_tags their longest values.
	longest := slices.MaxFunc(append([]string{""}, keys...), func(x, y string) int { return utf8.RuneCountInString(x) - utf8.RuneCountInString(y) })
	memberTags := withKey(a.at("member_tags").tagsToCheck(), longest)
	onInstances.check(diags, path.Root("member_tags"), memberTags, shared)
	shared = shared.With(memberTags)

	if readyTag != "" {
		ready := fleet.Tags{readyTag: ""}
		tagRules{inMetadata: onInstances.inMetadata}.check(diags, path.Root("ready_tag"), ready, shared)
		shared = shared.With(ready)
	}
	if readyTag != "" && provider.ignoredTags.Covers(readyTag) && !diags.HasError() {
		refuse(diags, path.Root("ready_tag"), "The provider's ignore_tags covers %q, but the batch has to read and remove that tag. Choose another key, or take it out of ignore_tags.", readyTag)
	}
	for _, key := range keys[:len(a.members)] {
		if diags.ErrorsCount() >= mostErrors {
			return
		}
		at := path.Root("members").AtMapKey(key)
		own := a.launches[key]
		onMember := tagRules{inMetadata: own.spec.Metadata.ServesTags(), readyTag: readyTag}
		onMember.check(diags, at.AtName("tags"), a.members[key]["tags"].tagsToCheck(), shared)
		if onMember.inMetadata && !onInstances.inMetadata {
			tagRules{inMetadata: true}.check(diags, at.AtName("metadata_options"), shared, nil)
		}
		ownVolumeTags := a.members[key]["volume_tags"].tagsToCheck()
		onVolumes.check(diags, at.AtName("volume_tags"), ownVolumeTags, volumeTags)
		if own != a.shared || len(ownVolumeTags) > 0 {
			onVolumes.checkDevices(diags, at, own, volumeTags.With(ownVolumeTags))
		}
	}
}

// tagsToCheck has the keys of unknown values too, as those can be checked already.
func (v value) tagsToCheck() fleet.Tags {
	tags := fleet.Tags{}
	for key, element := range v.entries() {
		if !element.IsNull() {
			tags[key] = element.text()
		}
	}
	return tags
}

// tagRules are what the tags of one kind of resource must keep to.
type tagRules struct {
	// inMetadata means that the metadata service shows them, which narrows the keys.
	inMetadata bool
	// readyTag is the key that only guests may write.
	readyTag string
}

// check also counts the inherited tags that the same resource will get.
func (r tagRules) check(diags *diag.Diagnostics, at path.Path, tags, inherited fleet.Tags) {
	count := len(inherited)
	for key, value := range tags {
		lower := strings.ToLower(key)
		keyLength := utf8.RuneCountInString(key)
		valueLength := utf8.RuneCountInString(value)
		switch {
		case strings.HasPrefix(lower, "aws:"), strings.HasPrefix(lower, fleet.TagPrefix):
			refuse(diags, at, "The key %q is reserved: keys may not start with \"aws:\" or %q. Choose another.", key, fleet.TagPrefix)
		case keyLength == 0 || keyLength > maxTagKey:
			refuse(diags, at, "The key %q has %d characters; EC2 allows 1 to %d.", key, keyLength, maxTagKey)
		case key == r.readyTag:
			refuse(diags, at, "The key %q is the ready_tag, which only the guest may write. Remove it here, or choose another ready_tag.", key)
		case valueLength > maxTagValue:
			refuse(diags, at, "The value of %q has %d characters; EC2 allows %d.", key, valueLength, maxTagValue)
		case r.inMetadata && !fleet.FitsMetadata(key):
			refuse(diags, at, "With metadata_options.instance_metadata_tags, EC2 allows only ASCII letters, digits and + - = . , _ : @ in a tag key, "+
				"so not %q. Rename the tag, or disable that option.", key)
		}
		if _, overrides := inherited[key]; !overrides {
			count++
		}
	}
	if count > fleet.MaxUserTags && len(inherited) <= fleet.MaxUserTags {
		refuse(diags, at, "That makes %d tags, with shared and default tags and any ready_tag. The limit is %d: EC2 allows 50, and the provider keeps the rest for its own.", count, fleet.MaxUserTags)
	}
}

func (r tagRules) checkDevices(diags *diag.Diagnostics, at path.Path, l *launchValues, inherited fleet.Tags) {
	for device, tags := range l.deviceTags {
		r.check(diags, at.AtName(fleet.Argument(fleet.BlockOf(device))), tags, inherited)
	}
}
