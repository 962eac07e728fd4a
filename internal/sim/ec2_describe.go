package sim

import (
	"cmp"
	"encoding/base64"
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

// passes takes the state of an instance, or "" for a volume.
func passes(filters []filter, id, state string, tags map[string]string) bool {
	for _, f := range filters {
		value, has := id, true
		if f.name == "instance-state-name" {
			value = state
		}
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
	filters, failure := readFilters(call, "instance-id", "instance-state-name")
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
	if c.options.ListingsGoBack {
		asOf = asOf.Add(time.Duration(c.random.Int64N(int64(c.options.ListLag) + 1)))
	}
	var page []*Instance
	var more string
	for _, i := range c.instances[min(call.Int("NextToken"), len(c.instances)):] {
		if len(filters) > 0 && filters[0].name == "instance-id" && !filters[0].matches(i.ID) {
			continue // spares the rest
		}
		if i.launched.After(asOf) || !passes(filters, i.ID, i.StateAt(asOf), i.tagsAt(asOf)) || c.hasForgotten(i) || !i.visibleTo(call) ||
			time.Since(i.launched) < c.options.Flicker && c.random.IntN(3) == 0 {
			continue
		}
		if c.isHidden(i.ID) {
			continue
		}
		if len(page) == size {
			more = leaf("nextToken", i.number)
			break
		}
		page = append(page, i)
	}
	var reservations [][]*Instance
	for n, i := range page {
		if n == 0 || i.Token != page[n-1].Token {
			reservations = append(reservations, nil)
		}
		reservations[len(reservations)-1] = append(reservations[len(reservations)-1], i)
	}
	return reply{items("reservationSet", reservations, func(instances []*Instance) string {
		return leaf("ownerId", accountOf(call)) + items("instancesSet", instances, func(i *Instance) string { return c.render(i, i.StateAt(asOf), asOf) })
	}), more}, nil
}

func (c *Cloud) describeImages(call Call) (reply, *Error) {
	id := call.Params.Get("ImageId.1")
	if c.images[id].NotShared {
		return reply{element("imagesSet")}, nil
	}
	mapping := element("item", leaf("deviceName", cmp.Or(c.images[id].RootMapping, rootDevice)), element("ebs", leaf("volumeSize", imageGiB)))
	if device := c.images[id].DataDevice; device != "" {
		mapping += element("item", leaf("deviceName", device), element("ebs", leaf("volumeSize", imageGiB)))
	}
	return reply{element("imagesSet", element("item",
		leaf("imageId", id), leaf("imageState", "available"), leaf("rootDeviceName", rootDevice), element("blockDeviceMapping", mapping)))}, c.checkImage(id)
}

func (c *Cloud) describeAttribute(call Call) (reply, *Error) {
	instances, failure := c.lookUp([]string{call.Params.Get("InstanceId")})
	if failure != nil {
		return nil, failure
	}
	i := instances[0]
	attribute := call.Params.Get("Attribute")
	var value string
	switch attribute {
	case "userData":
		if len(i.UserData) > 0 {
			value = leaf("value", base64.StdEncoding.EncodeToString(i.UserData))
		}
	case "disableApiTermination":
		value = leaf("value", i.Protected)
	case "disableApiStop":
		value = leaf("value", i.StopProtected)
	default:
		return nil, refusal("UnsupportedOperation", "The simulator does not describe %s", attribute)
	}
	return reply{leaf("instanceId", i.ID), element(attribute, value)}, nil
}

func (c *Cloud) describeCredits(call Call) (reply, *Error) {
	instances, failure := c.lookUp(call.List("InstanceId.%d"))
	return reply{items("instanceCreditSpecificationSet", instances, func(i *Instance) string {
		return leaf("instanceId", i.ID) + leaf("cpuCredits", cmp.Or(i.settingAt(time.Now().Add(-c.options.ListLag), "CreditSpecification.CpuCredits"), "unlimited"))
	})}, failure
}

var hasInstanceStore = regexp.MustCompile(`^(i\d|[a-z]\d[a-z]*d)`)

// describeTypes gives instance store to the i family, and to those with a d after their generation.
func (c *Cloud) describeTypes(call Call) (reply, *Error) {
	names := call.List("InstanceType.%d")
	if n := slices.IndexFunc(names, c.isHidden); n >= 0 {
		return nil, refusal("InvalidInstanceType", "The following supplied instance types do not exist: [%s]", names[n])
	}
	return reply{items("instanceTypeSet", names, func(name string) string {
		architecture := "x86_64"
		if isGraviton.MatchString(name) {
			architecture = "arm64"
		}
		return leaf("instanceType", name) + leaf("instanceStorageSupported", hasInstanceStore.MatchString(name)) +
			element("processorInfo", element("supportedArchitectures", leaf("item", architecture)))
	})}, nil
}

func (c *Cloud) describeTemplate(call Call) (reply, *Error) {
	name := cmp.Or(call.Params.Get("LaunchTemplateId"), call.Params.Get("LaunchTemplateName"))
	t, found := c.templates[name]
	if !found || c.isHidden(name) {
		return nil, unknownTemplate(name)
	}
	data := []string{leaf("imageId", t.AMI), leaf("instanceType", t.Type), leaf("userData", base64.StdEncoding.EncodeToString([]byte(t.UserData)))}
	if t.OneThread {
		data = append(data, element("cpuOptions", leaf("coreCount", defaultCores), leaf("threadsPerCore", 1)))
	}
	if t.InterfaceGroups != nil {
		var groups, second string
		for _, id := range t.InterfaceGroups {
			groups += leaf("groupId", id)
		}
		if t.SecondInterface {
			second = element("item", leaf("deviceIndex", 1), leaf("subnetId", "subnet-z"), leaf("description", "second"))
		}
		if t.SecondLacksSubnet {
			second = element("item", leaf("deviceIndex", 1))
		}
		data = append(data, element("networkInterfaceSet", second, element("item", leaf("deviceIndex", 0), element("groupSet", groups))))
	}
	data = append(data, items("securityGroupIdSet", t.Groups, func(id string) string { return id }))
	if t.TagsInterfaces {
		data = append(data, element("tagSpecificationSet", element("item", leaf("resourceType", "network-interface"), tagSet(map[string]string{"from": "template"}))))
	}
	if t.PersistentSpot {
		data = append(data, element("instanceMarketOptions", element("spotOptions", leaf("spotInstanceType", "persistent"))))
	}
	version := element("item",
		leaf("launchTemplateId", templateID(call.Params.Get("LaunchTemplateId"), name)),
		leaf("versionNumber", t.versionNumber(call.Params.Get("LaunchTemplateVersion.1"))),
		element("launchTemplateData", data...))
	return reply{element("launchTemplateVersionSet", version)}, nil
}

var isGraviton = regexp.MustCompile(`^[a-z]+\dg`)
