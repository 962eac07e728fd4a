package sim

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

type filter struct {
	name     string
	exact    map[string]bool
	patterns []*regexp.Regexp
}

func (f filter) matches(value string) bool {
	return f.exact[value] || slices.ContainsFunc(f.patterns, func(p *regexp.Regexp) bool { return p.MatchString(value) })
}

func readFilters(call Call, known ...string) (filters []filter, _ *Error) {
	total := 0
	for n, name := range call.List("Filter.%d.Name") {
		if !slices.Contains(known, name) && !strings.HasPrefix(name, "tag:") {
			return nil, refusal("InvalidParameterValue", "The filter '%s' is invalid", name)
		}
		f := filter{name: name, exact: map[string]bool{}}
		for _, value := range call.List(fmt.Sprintf("Filter.%d.Value.%%d", n+1)) {
			total++
			if strings.ContainsAny(value, `*?\`) {
				f.patterns = append(f.patterns, wildcard(value))
			} else {
				f.exact[value] = true
			}
		}
		filters = append(filters, f)
	}
	if total > 200 {
		return nil, refusal("FilterLimitExceeded", "The maximum number of filter values specified on a single call is 200")
	}
	return filters, nil
}

func wildcard(value string) *regexp.Regexp {
	var pattern strings.Builder
	escaped := false
	for _, r := range value {
		switch {
		case escaped || !strings.ContainsRune(`*?\`, r):
			pattern.WriteString(regexp.QuoteMeta(string(r)))
		case r != '\\':
			pattern.WriteString("." + string(r))
		}
		escaped = r == '\\' && !escaped
	}
	return regexp.MustCompile("(?s)^" + pattern.String() + "$")
}

func passes(filters []filter, id string, tags map[string]string) bool {
	for _, f := range filters {
		value, has := id, true
		if key, isTag := strings.CutPrefix(f.name, "tag:"); isTag {
			value, has = tags[key]
		}
		if !has || !f.matches(value) {
			return false
		}
	}
	return true
}

func (c *Cloud) describeInstances(call Call) (reply, *Error) {
	filters, failure := readFilters(call, "instance-id")
	size := call.Int("MaxResults")
	switch {
	case failure != nil:
		return nil, failure
	case call.Params.Has("InstanceId.1"):
		return nil, refusal("UnsupportedOperation", "The simulator lists instances by filter only")
	case call.Params.Has("MaxResults") && (size < 5 || size > 1000):
		return nil, refusal("InvalidParameterValue", "MaxResults must be between 5 and 1000")
	case c.options.EmptyPages && !call.Params.Has("NextToken"):
		return reply{element("reservationSet"), leaf("nextToken", 0)}, nil
	}
	size = min(cmp.Or(size, len(c.instances)), cmp.Or(c.options.PageSize, len(c.instances)))

	asOf := time.Now().Add(-c.options.ListLag)
	var page []*Instance
	var more string
	for _, i := range c.instances[min(call.Int("NextToken"), len(c.instances)):] {
		if i.launched.After(asOf) || !passes(filters, i.ID, i.tagsAt(asOf)) || i.forgotten() ||
			time.Since(i.launched) < c.options.Flicker && c.random.IntN(3) == 0 {
			continue
		}
		if len(page) == size {
			more = leaf("nextToken", i.number)
			break
		}
		page = append(page, i)
	}
	return reply{items("reservationSet", page, func(i *Instance) string {
		return element("instancesSet", element("item", c.render(i, i.stateAt(asOf), i.tagsAt(asOf))))
	}), more}, nil
}

func (c *Cloud) render(i *Instance, state string, tags map[string]string) string {
	fields := []string{
		leaf("instanceId", i.ID), leaf("imageId", i.AMI), leaf("instanceType", i.Type), leaf("clientToken", i.Token),
		leaf("amiLaunchIndex", i.launchIndex), leaf("launchTime", i.launched.UTC().Format(time.RFC3339)),
		element("instanceState", leaf("name", state)), leaf("rootDeviceName", rootDevice), tagSet(tags),
	}
	if state == "shutting-down" || state == "terminated" {
		return strings.Join(append(fields, element("stateReason", leaf("code", i.reason), leaf("message", i.reason+": the instance was terminated"))), "")
	}
	shuffled := slices.Clone(i.Groups)
	c.random.Shuffle(len(shuffled), func(a, b int) { shuffled[a], shuffled[b] = shuffled[b], shuffled[a] })
	groups := items("groupSet", shuffled, func(id string) string { return leaf("groupId", id) })
	address := fmt.Sprintf("%d.%d", i.number/250, i.number%250+4)
	fields = append(fields, leaf("subnetId", i.Subnet), leaf("privateIpAddress", "10.0."+address), groups)
	if i.SecondInterface {
		fields = append(fields, element("networkInterfaceSet",
			element("item", leaf("networkInterfaceId", "eni-second"), element("attachment", leaf("deviceIndex", 1))),
			element("item", leaf("networkInterfaceId", i.interfaceID()), element("attachment", leaf("deviceIndex", 0)), groups)))
	}
	if state == "running" && i.publicIP {
		fields = append(fields, leaf("ipAddress", "198.18."+address))
	}
	if state != "pending" {
		fields = append(fields, items("blockDeviceMapping", i.Volumes, func(v *Volume) string {
			return leaf("deviceName", v.Device) + element("ebs", leaf("volumeId", v.ID), leaf("deleteOnTermination", v.DeleteOnTermination))
		}))
	}
	return strings.Join(fields, "")
}

func (c *Cloud) describeVolumes(call Call) (reply, *Error) {
	filters, failure := readFilters(call, "volume-id")
	if failure != nil {
		return nil, failure
	}
	var volumes []*Volume
	for _, i := range c.instances {
		for _, v := range i.Volumes {
			if passes(filters, v.ID, v.Tags) && i.Live() {
				volumes = append(volumes, v)
			}
		}
	}
	return reply{items("volumeSet", volumes, func(v *Volume) string { return leaf("volumeId", v.ID) + tagSet(v.Tags) })}, nil
}

func (c *Cloud) describeImages(call Call) (reply, *Error) {
	id := call.Params.Get("ImageId.1")
	return reply{element("imagesSet", element("item", leaf("imageId", id), leaf("rootDeviceName", rootDevice)))}, c.checkImage(id)
}

func (c *Cloud) describeTemplate(call Call) (reply, *Error) {
	name := cmp.Or(call.Params.Get("LaunchTemplateId"), call.Params.Get("LaunchTemplateName"))
	t, found := c.templates[name]
	if !found {
		return nil, unknownTemplate(name)
	}
	data := []string{leaf("imageId", t.AMI), leaf("instanceType", t.Type)}
	if t.InterfaceGroups != nil {
		var groups []string
		for _, id := range t.InterfaceGroups {
			groups = append(groups, leaf("groupId", id))
		}
		data = append(data, element("networkInterfaceSet", element("item", leaf("deviceIndex", 0), element("groupSet", groups...))))
	}
	if t.PersistentSpot {
		data = append(data, element("instanceMarketOptions", element("spotOptions", leaf("spotInstanceType", "persistent"))))
	}
	return reply{element("launchTemplateVersionSet", element("item", element("launchTemplateData", data...)))}, nil
}
