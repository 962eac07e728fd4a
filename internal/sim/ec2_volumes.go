package sim

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// volumePageLimit is the most volumes in a page. EC2 takes a larger MaxResults for this.
const volumePageLimit = 500

// describeVolumes pages only a request that has MaxResults.
func (c *Cloud) describeVolumes(call Call) (reply, *Error) {
	filters, failure := readFilters(call, "volume-id", "attachment.instance-id", "tag-key")
	paged := call.Params.Has("MaxResults")
	switch {
	case failure != nil:
		return nil, failure
	case call.Params.Has("VolumeId.1"):
		return nil, refusal("UnsupportedOperation", "The simulator lists volumes by filter only")
	case paged && call.Int("MaxResults") < 5:
		return nil, refusal("InvalidParameterValue", "MaxResults must be at least 5")
	case paged && c.options.EmptyPages && !call.Params.Has("NextToken"):
		return reply{element("volumeSet"), leaf("nextToken", "vol-")}, nil
	}

	// A token is the ID with which its page begins, so a volume that goes between pages hides no other.
	volumes := slices.DeleteFunc(c.volumesVisibleTo(call), func(v *Volume) bool {
		return v.ID < call.Params.Get("NextToken") || !c.volumePasses(filters, v) || c.isHidden(v.ID)
	})
	slices.SortFunc(volumes, func(a, b *Volume) int { return strings.Compare(a.ID, b.ID) })
	size := min(call.Int("MaxResults"), volumePageLimit, cmp.Or(c.options.PageSize, volumePageLimit))
	var more string
	if paged && len(volumes) > size {
		more = leaf("nextToken", volumes[size].ID)
		volumes = volumes[:size]
	}
	return reply{items("volumeSet", volumes, c.renderVolume), more}, nil
}

// volumesVisibleTo returns the volumes of live instances, and those that were made apart.
func (c *Cloud) volumesVisibleTo(call Call) []*Volume {
	var volumes []*Volume
	for _, i := range c.instances {
		if !i.Live() || !i.visibleTo(call) {
			continue
		}
		for _, v := range i.Volumes {
			if c.volumes[v.ID] == nil {
				volumes = append(volumes, v)
			}
		}
	}
	for _, v := range c.volumes {
		volumes = append(volumes, v)
	}
	return volumes
}

func (c *Cloud) volumePasses(filters []filter, v *Volume) bool {
	for _, f := range filters {
		if !c.volumeMatches(f, v) {
			return false
		}
	}
	return true
}

func (c *Cloud) volumeMatches(f filter, v *Volume) bool {
	switch f.name {
	case "attachment.instance-id":
		holder := c.byID[v.ID]
		return holder != nil && f.matches(holder.ID)
	case "tag-key":
		for key := range v.Tags {
			if f.matches(key) {
				return true
			}
		}
		return false
	}
	return passes([]filter{f}, v.ID, "", v.Tags)
}

func (c *Cloud) renderVolume(v *Volume) string {
	fields := v.render(time.Now().Add(-c.options.ListLag))
	zone := v.Zone
	holder := c.byID[v.ID]
	if holder != nil {
		zone = holder.Zone()
		fields += element("attachmentSet", element("item",
			leaf("instanceId", holder.ID), leaf("device", v.Device), leaf("deleteOnTermination", v.DeleteOnTermination)))
	}
	return fields + leaf("availabilityZone", zone) + leaf("multiAttachEnabled", v.MultiAttach)
}
