package sim

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	rootDevice    = "/dev/xvda"
	defaultSubnet = "subnet-default"
	vCPUsEach     = 2
	imageGiB      = 8
)

var imageID = regexp.MustCompile(`^ami-([0-9a-f]{8}|[0-9a-f]{17})$`)

// tokenScope is where a client token is remembered: in one zone, if the call chose one.
type tokenScope struct{ token, zone string }

type launchOutcome struct {
	params    string
	instances []*Instance
	failure   *Error
}

func (c *Cloud) runInstances(call Call) (reply, *Error) {
	scope := tokenScope{call.Params.Get("ClientToken"), call.Params.Get("Placement.AvailabilityZone")}
	if subnet := cmp.Or(call.Params.Get("SubnetId"), call.Params.Get("NetworkInterface.1.SubnetId")); subnet != "" {
		scope.zone = zoneOf(subnet)
	}
	if len(scope.token) > 64 {
		return nil, refusal("InvalidParameterValue", "Value for parameter clientToken is invalid. Length exceeds 64 characters.")
	}
	if call.Params.Get("DryRun") == "true" {
		return nil, c.dryRun(call)
	}
	outcome := c.launches[scope]
	switch {
	case outcome == nil:
		outcome = &launchOutcome{params: call.Params.Encode()}
		outcome.instances, outcome.failure = c.launch(call)
		if scope.token != "" && (outcome.failure == nil || !c.options.FailureFreesToken) {
			c.launches[scope] = outcome
		}
	case outcome.params != call.Params.Encode():
		return nil, refusal("IdempotentParameterMismatch", "Arguments on this idempotent request are inconsistent with arguments used in previous request(s).")
	case !c.options.ReplayReturnsDead && slices.ContainsFunc(outcome.instances, func(i *Instance) bool { return !i.Live() }):
		return nil, refusal("IdempotentInstanceTerminated", "The client token you have provided is associated with a terminated instance.")
	}
	if outcome.failure != nil {
		return nil, outcome.failure
	}
	shuffled := slices.Clone(outcome.instances)
	c.random.Shuffle(len(shuffled), func(a, b int) { shuffled[a], shuffled[b] = shuffled[b], shuffled[a] })
	return reply{leaf("ownerId", accountOf(call)), items("instancesSet", shuffled, func(i *Instance) string { return c.render(i, "pending", time.Now()) })}, nil
}

// dryRun checks the request, but neither quota nor capacity.
func (c *Cloud) dryRun(call Call) *Error {
	model, failure := c.readLaunch(call)
	if failure == nil {
		failure = c.checkLaunch(call, model)
	}
	if failure == nil && c.options.DryRunSeesHolder {
		failure = c.checkFree(model)
	}
	if failure != nil && (!c.options.DryRunSkipsImage || !strings.HasPrefix(failure.Code, "InvalidAMIID")) {
		return failure
	}
	return dryRunSucceeded()
}

func dryRunSucceeded() *Error {
	return &Error{http.StatusPreconditionFailed, "DryRunOperation", "Request would have succeeded, but DryRun flag is set."}
}

func (c *Cloud) launch(call Call) ([]*Instance, *Error) {
	model, failure := c.readLaunch(call)
	if failure == nil {
		failure = cmp.Or(c.checkLaunch(call, model), c.checkFree(model))
	}
	if failure != nil {
		return nil, failure
	}
	count, failure := c.room(call, model)
	instances := make([]*Instance, count)
	for n := range instances {
		instances[n] = model.copy()
		instances[n].launchIndex = n
		c.add(instances[n])
		c.boot(instances[n])
	}
	return instances, failure
}

// readLaunch lays the request over its launch template.
func (c *Cloud) readLaunch(call Call) (*Instance, *Error) {
	p := call.Params
	var template Template
	if name := templateOf(call); name != "" {
		var found bool
		if template, found = c.templates[name]; !found || c.isHidden(name) {
			return nil, unknownTemplate(name)
		}
	}
	groups, ownInterface := call.List("SecurityGroupId.%d"), p.Has("NetworkInterface.1.DeviceIndex")
	if groups == nil {
		groups = slices.Clone(template.Groups)
	}
	// A template's groups move into the request's interface only if that names groups of its own.
	if ownInterface && p.Has("NetworkInterface.1.SecurityGroupId.1") && !p.Has("SecurityGroupId.1") {
		groups = nil
	}
	if (ownInterface || template.InterfaceGroups != nil) && (p.Has("SubnetId") || groups != nil) {
		return nil, refusal("InvalidParameterCombination", "Network interfaces and an instance-level subnet ID or security groups may not be specified on the same request")
	}
	groups = append(groups, call.List("NetworkInterface.1.SecurityGroupId.%d")...)
	if !ownInterface {
		groups = append(groups, template.InterfaceGroups...)
	}
	// A request's interfaces stand in place of all of the template's.
	second := p.Has("NetworkInterface.2.DeviceIndex") || template.SecondInterface && !ownInterface
	if second && p.Get("NetworkInterface.1.AssociatePublicIpAddress") == "true" {
		return nil, refusal("InvalidParameterCombination", "The associatePublicIPAddress parameter cannot be specified when launching with multiple network interfaces.")
	}
	if p.Has("NetworkInterface.2.DeviceIndex") && !p.Has("NetworkInterface.2.SubnetId") {
		return nil, refusal("MissingParameter", "Each network interface requires either a subnet or a network interface ID.")
	}
	if groups == nil {
		groups = []string{"sg-default"}
	}
	userData, failure := decodeUserData(p.Get("UserData"))
	if failure != nil {
		return nil, failure
	}
	i := &Instance{
		AMI: cmp.Or(p.Get("ImageId"), template.AMI), Type: cmp.Or(p.Get("InstanceType"), template.Type, "m1.small"),
		Subnet: cmp.Or(p.Get("SubnetId"), p.Get("NetworkInterface.1.SubnetId"), defaultSubnetIn(p.Get("Placement.AvailabilityZone"))),
		Token:  p.Get("ClientToken"), Groups: groups, Request: p, Tags: map[string]string{},
		UserData:  []byte(cmp.Or(string(userData), template.UserData)),
		publicIP:  p.Get("NetworkInterface.1.AssociatePublicIpAddress") == "true",
		Protected: p.Get("DisableApiTermination") == "true", StopProtected: p.Get("DisableApiStop") == "true",
		SecondInterface: second, owner: accountOf(call), region: call.Region,
	}
	if name, isParameter := strings.CutPrefix(i.AMI, "resolve:ssm:"); isParameter {
		i.AMI = c.parameters[name]
	}
	if p.Has("LaunchTemplate.LaunchTemplateId") || p.Has("LaunchTemplate.LaunchTemplateName") {
		i.Tags["aws:ec2launchtemplate:id"] = templateID(p.Get("LaunchTemplate.LaunchTemplateId"), p.Get("LaunchTemplate.LaunchTemplateName"))
		i.Tags["aws:ec2launchtemplate:version"] = template.versionNumber(p.Get("LaunchTemplate.Version"))
	}
	if slices.Contains(c.partitioned, p.Get("Placement.GroupName")) && !p.Has("Placement.PartitionNumber") {
		i.Set("Placement.PartitionNumber", "1")
	}
	if template.OneThread && !p.Has("CpuOptions.ThreadsPerCore") {
		i.Set("CpuOptions.ThreadsPerCore", "1")
	}
	maps.Copy(i.Tags, template.Tags)
	volumeTags := map[string]string{}
	for n, resource := range call.List("TagSpecification.%d.ResourceType") {
		tags := call.tags(fmt.Sprintf("TagSpecification.%d.Tag", n+1))
		into := map[string]map[string]string{"instance": i.Tags, "volume": volumeTags}[resource]
		if len(tags) == 0 || into == nil {
			return nil, refusal("InvalidParameterValue", "Tag specification for %s must have at least one tag", resource)
		}
		if failure := checkTags(into, tags); failure != nil {
			return nil, failure
		}
		maps.Copy(into, tags)
	}
	i.Volumes = c.readVolumes(call, c.images[i.AMI], volumeTags)
	return i, cmp.Or(i.checkMetadataTags(time.Now(), i.Tags), c.readNamed(call, i))
}

// defaultSubnetIn is where a launch without a subnet goes. The name ends in the zone's letter, which zoneOf reads.
func defaultSubnetIn(zone string) string {
	if zone == "" || zone == zoneOf(defaultSubnet) {
		return defaultSubnet
	}
	return defaultSubnet + "-" + zone[len(zone)-1:]
}

func decodeUserData(encoded string) ([]byte, *Error) {
	userData, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(userData) > 16*1024 {
		return nil, refusal("InvalidParameterValue", "User data must be base64 of at most 16384 bytes")
	}
	return userData, nil
}

// readVolumes lays the request's block device mappings over the image's.
func (c *Cloud) readVolumes(call Call, image Image, tags map[string]string) []*Volume {
	root := &Volume{Device: cmp.Or(image.RootMapping, rootDevice), DeleteOnTermination: !image.KeepsRoot, Tags: tags}
	volumes := []*Volume{root}
	if image.DataDevice != "" {
		volumes = append(volumes, &Volume{Device: image.DataDevice, DeleteOnTermination: true, Tags: tags})
	}
	for _, device := range call.List("BlockDeviceMapping.%d.DeviceName") {
		v := root
		if device != root.Device {
			v = &Volume{Device: device, DeleteOnTermination: true, Tags: tags}
			volumes = append(volumes, v)
		}
		v.mapping = mappingOf(call.Params, device)
		if v.mapping.Has("DeleteOnTermination") {
			v.DeleteOnTermination = v.mapping.Get("DeleteOnTermination") == "true"
		}
		v.SizeGiB = Call{Params: v.mapping}.Int("VolumeSize")
	}
	return volumes
}

// mappingOf returns what a launch request says of the volume at a device.
func mappingOf(request url.Values, device string) url.Values {
	n := slices.Index(Call{Params: request}.List("BlockDeviceMapping.%d.DeviceName"), device)
	mapping := url.Values{}
	for name, value := range request {
		if field, ok := strings.CutPrefix(name, fmt.Sprintf("BlockDeviceMapping.%d.Ebs.", n+1)); ok {
			mapping[field] = value
		}
	}
	return mapping
}

var metadataTagKey = regexp.MustCompile(`^[0-9a-zA-Z\-_+=,.@:]{1,255}$`)

// checkMetadataTags refuses the keys that the metadata service could not show, if it showed tags at the time.
func (i *Instance) checkMetadataTags(asOf time.Time, tags map[string]string) *Error {
	if i.settingAt(asOf, "MetadataOptions.InstanceMetadataTags") != "enabled" {
		return nil
	}
	return checkMetadataKeys(tags)
}

func checkMetadataKeys(tags map[string]string) *Error {
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		if !metadataTagKey.MatchString(key) {
			return refusal("InvalidParameterValue", "'%s' is not a valid tag key. Tag keys must match pattern (%s)", key, metadataTagKey)
		}
	}
	return nil
}

func (c *Cloud) checkLaunch(call Call, i *Instance) *Error {
	least, most := call.Int("MinCount"), call.Int("MaxCount")
	profile := call.Params.Get(profile)
	switch {
	case least < 1 || most < least:
		return refusal("InvalidParameterValue", "MinCount must be at least 1 and at most MaxCount")
	case c.options.MaxLaunch > 0 && most > c.options.MaxLaunch:
		return refusal("ResourceCountExceeded", "You have exceeded the number of resources allowed in a single request of this type")
	case c.isHidden(i.Subnet):
		return refusal("InvalidSubnetID.NotFound", "The subnet ID '%s' does not exist", i.Subnet)
	case cmp.Or(call.Params.Get("Placement.AvailabilityZone"), i.Zone()) != i.Zone():
		return refusal("InvalidParameterValue", "Value (%s) for parameter availabilityZone is invalid. Subnet '%s' is in the availability zone %s",
			call.Params.Get("Placement.AvailabilityZone"), i.Subnet, i.Zone())
	case c.isHidden(i.Type):
		return refusal("InvalidParameterValue", "Invalid value '%s' for InstanceType.", i.Type)
	case c.unsupported[pool{"", i.Type}]:
		return refusal("Unsupported", "The requested configuration is currently not supported. Please check the documentation for supported configurations.")
	case c.unsupported[pool{i.Subnet, i.Type}]:
		return notInZone(i)
	case c.images[i.AMI].NotShared:
		return refusal("AuthFailure", "Not authorized for images: [%s]", i.AMI)
	case call.Params.Get("MetadataOptions.HttpEndpoint") == "disabled" && slices.ContainsFunc(metadataOptions,
		func(option string) bool { return call.Params.Has("MetadataOptions." + option) }):
		return refusal("InvalidParameterCombination", "Metadata options cannot be specified when the HTTP endpoint is disabled.")
	case call.Params.Has("CreditSpecification.CpuCredits") && !strings.HasPrefix(i.Type, "t"):
		return refusal("InstanceCreditSpecification.NotSupported", "The instance type %s does not support CPU credits.", i.Type)
	case i.Spot() && (i.Protected || i.StopProtected):
		return spotRefusesProtection()
	case call.Params.Has("Ipv6AddressCount") && call.Params.Has("NetworkInterface.1.DeviceIndex"):
		return refusal("InvalidParameterCombination", "Network interfaces and an instance-level IPv6 address count may not be specified on the same request")
	case c.isHidden(profile), strings.HasPrefix(profile, "arn:"):
		return refusal("InvalidParameterValue", "Value (%s) for parameter iamInstanceProfile.name is invalid. Invalid IAM Instance Profile name", profile)
	}
	for _, v := range i.Volumes {
		if failure := checkPerformance(v.Setting("VolumeType"), v.mapping); failure != nil {
			return failure
		}
	}
	return cmp.Or(checkCombinations(call.Params), c.checkImage(i.AMI), c.checkGroups(i, i.Groups), c.checkReferences(call), c.checkCluster(i))
}

func (c *Cloud) checkCluster(i *Instance) *Error {
	group := i.Setting("Placement.GroupName")
	elsewhere := func(other *Instance) bool {
		return other.Live() && other.Setting("Placement.GroupName") == group && other.Zone() != i.Zone()
	}
	if slices.Contains(c.clusters, group) && slices.ContainsFunc(c.instances, elsewhere) {
		return refusal("InvalidPlacementGroup.InUse", "The placement group '%s' is in use in another availability zone.", group)
	}
	return nil
}

func notInZone(i *Instance) *Error {
	return refusal("Unsupported", "Your requested instance type (%s) is not supported in your requested Availability Zone (%s).", i.Type, i.Zone())
}

const reservationTarget = "CapacityReservationSpecification.CapacityReservationTarget."

func checkCombinations(p url.Values) *Error {
	preference := p.Get("CapacityReservationSpecification.CapacityReservationPreference")
	hasTarget := p.Has(reservationTarget+"CapacityReservationId") || p.Has(reservationTarget+"CapacityReservationResourceGroupArn")
	switch {
	case p.Has("CpuOptions.CoreCount") != p.Has("CpuOptions.ThreadsPerCore"):
		return refusal("MissingParameter", "When specifying CpuOptions you must specify both CoreCount and ThreadsPerCore.")
	case hasTarget && (preference == "open" || preference == "none"):
		return refusal("InvalidParameterCombination", "A Capacity Reservation target cannot be specified with the preference %s.", preference)
	}
	return nil
}

func (c *Cloud) checkReferences(call Call) *Error {
	for _, reference := range []struct{ parameter, code string }{
		{"KeyName", "InvalidKeyPair.NotFound"},
		{"Placement.GroupName", "InvalidPlacementGroup.Unknown"},
		{reservationTarget + "CapacityReservationId", "InvalidCapacityReservationId.NotFound"},
		{"BlockDeviceMapping.1.Ebs.SnapshotId", "InvalidSnapshot.NotFound"},
	} {
		if name := call.Params.Get(reference.parameter); c.isHidden(name) {
			return refusal(reference.code, "'%s' does not exist", name)
		}
	}
	return nil
}

func (c *Cloud) checkImage(id string) *Error {
	switch {
	case !imageID.MatchString(id):
		return refusal("InvalidAMIID.Malformed", "Invalid id: %q", id)
	case c.isHidden(id):
		return refusal("InvalidAMIID.NotFound", "The image id '[%s]' does not exist", id)
	}
	return nil
}

func (c *Cloud) checkGroups(i *Instance, groups []string) *Error {
	for _, group := range groups {
		switch {
		case c.isHidden(group):
			return refusal("InvalidGroup.NotFound", "The security group '%s' does not exist", group)
		case c.vpcs[group] != c.vpcs[i.Subnet] && group != "sg-default":
			return refusal("InvalidParameter", "Security group %s and subnet %s belong to different networks.", group, i.Subnet)
		}
	}
	return nil
}

// room says how many of a launch fit. Instances that are shutting down still take theirs.
func (c *Cloud) room(call Call, model *Instance) (int, *Error) {
	quota, addresses, capacity := math.MaxInt, math.MaxInt, math.MaxInt
	if c.options.VCPUQuota > 0 {
		quota = c.options.VCPUQuota / vCPUsEach
	}
	if n, ok := c.addresses[model.Subnet]; ok {
		addresses = n
	}
	if n, ok := c.capacity[pool{model.Subnet, model.Type}]; ok {
		capacity = n
	}
	ofType, apart := c.quotas[model.Type]
	if apart {
		quota = ofType
	}
	now := time.Now()
	for _, i := range c.instances {
		if state := i.StateAt(now.Add(-c.options.QuotaLag)); state != "terminated" && i.StateAt(now) != "stopped" && (!apart || i.Type == model.Type) {
			quota--
		}
		if i.StateAt(now) != "terminated" && i.Subnet == model.Subnet {
			addresses--
			if i.Type == model.Type {
				capacity--
			}
		}
	}
	needed := call.Int("MinCount")
	if c.options.RefuseWhole {
		needed = call.Int("MaxCount")
	}
	switch {
	case quota < needed:
		return 0, refusal("VcpuLimitExceeded", "You have requested more vCPU capacity than your current vCPU limit of %d allows for the instance bucket that the specified instance type belongs to.", c.options.VCPUQuota)
	case addresses < needed:
		return 0, refusal("InsufficientFreeAddressesInSubnet", "There are not enough free addresses in subnet '%s' to satisfy the requested number of instances.", model.Subnet)
	case capacity < call.Int("MinCount"):
		return 0, &Error{http.StatusInternalServerError, "InsufficientInstanceCapacity",
			fmt.Sprintf("We currently do not have sufficient %s capacity in the Availability Zone you requested (%s).", model.Type, zoneOf(model.Subnet))}
	}
	return min(call.Int("MaxCount"), quota, addresses, capacity), nil
}

// templateOf returns the ID or name of a launch's template, or "".
func templateOf(call Call) string {
	return cmp.Or(call.Params.Get("LaunchTemplate.LaunchTemplateId"), call.Params.Get("LaunchTemplate.LaunchTemplateName"))
}

func unknownTemplate(name string) *Error {
	return refusal("InvalidLaunchTemplateId.NotFound", "The specified launch template, %s, does not exist.", name)
}

// templateID makes up the ID of a template that a call gives by name.
func templateID(id, name string) string { return cmp.Or(id, "lt-"+name) }

func (t Template) versionNumber(version string) string {
	switch version {
	case "", "$Default":
		return cmp.Or(t.Default, "1")
	case "$Latest":
		return cmp.Or(t.Latest, "1")
	}
	return version
}
