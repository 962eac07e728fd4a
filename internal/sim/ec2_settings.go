package sim

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// changes is what has been set since a launch, under the names of that call's parameters.
type changes []change

type change struct {
	at               time.Time
	parameter, value string
}

func (all changes) at(t time.Time, parameter, atLaunch string) string {
	for _, c := range slices.Backward(all) {
		if c.parameter == parameter && !t.Before(c.at) {
			return c.value
		}
	}
	return atLaunch
}

// Setting is the true value of what a RunInstances parameter sets.
func (i *Instance) Setting(parameter string) string { return i.settingAt(time.Now(), parameter) }

func (i *Instance) settingAt(t time.Time, parameter string) string {
	atLaunch := i.Request.Get(parameter)
	if arn := i.Request.Get("IamInstanceProfile.Arn"); parameter == profile && arn != "" {
		atLaunch = path.Base(arn)
	}
	return i.changes.at(t, parameter, atLaunch)
}

// Set changes what a RunInstances parameter sets.
func (i *Instance) Set(parameter, value string) {
	i.changes = append(slices.Clip(i.changes), change{time.Now(), parameter, value})
}

// Setting is the true value of what a parameter of a block device mapping sets, such as VolumeType.
func (v *Volume) Setting(parameter string) string { return v.settingAt(time.Now(), parameter) }

func (v *Volume) settingAt(t time.Time, parameter string) string {
	return v.changes.at(t, parameter, v.mapping.Get(parameter))
}

const profile = "IamInstanceProfile.Name"

var metadataOptions = []string{"HttpTokens", "HttpPutResponseHopLimit", "HttpProtocolIpv6", "InstanceMetadataTags"}

// lookUpLive is lookUp for calls that no instance takes once it is shutting down.
func (c *Cloud) lookUpLive(ids ...string) ([]*Instance, *Error) {
	instances, failure := c.lookUp(ids)
	if n := slices.IndexFunc(instances, func(i *Instance) bool { return !i.Live() }); n >= 0 {
		return nil, refusal("InvalidState", "Instance '%s' is not in a valid state", instances[n].ID)
	}
	return instances, failure
}

func (c *Cloud) modifyMetadata(call Call) (reply, *Error) {
	instances, failure := c.lookUpLive(call.Params.Get("InstanceId"))
	if failure != nil {
		return nil, failure
	}
	i := instances[0]
	if cmp.Or(call.Params.Get("HttpEndpoint"), i.Setting("MetadataOptions.HttpEndpoint")) == "disabled" && slices.ContainsFunc(metadataOptions, call.Params.Has) {
		return nil, refusal("InvalidParameterCombination", "Metadata options cannot be specified when the HTTP endpoint is disabled.")
	}
	if call.Params.Get("InstanceMetadataTags") == "enabled" {
		if failure := cmp.Or(checkMetadataKeys(i.Tags), checkMetadataKeys(i.tagsAt(time.Now().Add(-c.options.WriteLag)))); failure != nil {
			return nil, failure
		}
	}
	i.Writes++
	for _, option := range append(metadataOptions, "HttpEndpoint") {
		if call.Params.Has(option) {
			i.Set("MetadataOptions."+option, call.Params.Get(option))
		}
	}
	return reply{leaf("instanceId", i.ID)}, nil
}

func (c *Cloud) monitor(call Call) (reply, *Error) {
	instances, failure := c.lookUpLive(call.List("InstanceId.%d")...)
	for _, i := range instances {
		i.Writes++
		i.Set("Monitoring.Enabled", strconv.FormatBool(call.Action == "MonitorInstances"))
	}
	return reply{element("instancesSet")}, failure
}

// modifyCredits reports its failures inside a success.
func (c *Cloud) modifyCredits(call Call) (reply, *Error) {
	var unsuccessful []string
	for n, id := range call.List("InstanceCreditSpecification.%d.InstanceId") {
		instances, failure := c.lookUp([]string{id})
		switch {
		case failure != nil:
		case !instances[0].Live():
			failure = wrongState(instances[0])
		case !strings.HasPrefix(instances[0].Type, "t") || instances[0].FixedCredits:
			failure = refusal("InstanceCreditSpecification.NotSupported", "The instance does not support this credit option.")
		default:
			instances[0].Writes++
			instances[0].Set("CreditSpecification.CpuCredits", call.Params.Get(fmt.Sprintf("InstanceCreditSpecification.%d.CpuCredits", n+1)))
			continue
		}
		unsuccessful = append(unsuccessful, element("item", leaf("instanceId", id), element("error", leaf("code", failure.Code), leaf("message", failure.Message))))
	}
	return reply{element("unsuccessfulInstanceCreditSpecificationSet", unsuccessful...)}, nil
}

// association is the ID of the instance's profile association. Each change gives a new one.
func (i *Instance) association() string {
	changed := slices.DeleteFunc(slices.Clone(i.changes), func(c change) bool { return c.parameter != profile })
	return fmt.Sprint("iip-assoc-", len(changed), "/", i.ID)
}

func (i *Instance) profileARN(name string) string {
	return "arn:aws:iam::" + cmp.Or(i.owner, Account) + ":instance-profile/some/path/" + name
}

func (c *Cloud) describeAssociation(call Call) (reply, *Error) {
	var found []string
	if i := c.byID[call.Params.Get("Filter.1.Value.1")]; i != nil && i.Setting(profile) != "" {
		arn := element("iamInstanceProfile", leaf("arn", i.profileARN(i.Setting(profile))))
		found = append(found, leaf("associationId", i.association())+leaf("state", "associated")+arn)
	}
	return c.page(call, "iamInstanceProfileAssociationSet", found)
}

func (c *Cloud) changeProfile(call Call) (reply, *Error) {
	association, name := call.Params.Get("AssociationId"), call.Params.Get(profile)
	if call.Params.Has("IamInstanceProfile.Arn") {
		name = path.Base(call.Params.Get("IamInstanceProfile.Arn"))
	}
	instances, failure := c.lookUpLive(cmp.Or(call.Params.Get("InstanceId"), path.Base(association)))
	if failure != nil {
		return nil, failure
	}
	switch i := instances[0]; {
	case association != "" && association != i.association():
		return nil, refusal("InvalidAssociationID.NotFound", "An invalid association-id of '%s' was given", association)
	case association == "" && i.Setting(profile) != "":
		return nil, refusal("IncorrectState", "There is an existing association for instance %s", i.ID)
	case association != "" && name != "" && i.State() != "running":
		return nil, refusal("IncorrectState", "The association %s is not the active association", association)
	case c.isHidden(name):
		return nil, refusal("InvalidParameterValue", "Value (%s) for parameter iamInstanceProfile.name is invalid. Invalid IAM Instance Profile name", name)
	default:
		i.Writes++
		i.Set(profile, name)
	}
	return reply{element("iamInstanceProfileAssociation")}, nil
}

// setDeletion takes an omitted value for true.
func (c *Cloud) setDeletion(i *Instance, call Call) (reply, *Error) {
	device := call.Params.Get("BlockDeviceMapping.1.DeviceName")
	n := slices.IndexFunc(i.Volumes, func(v *Volume) bool { return v.Device == device })
	if n < 0 {
		return nil, refusal("InvalidInstanceAttributeValue", "No device is currently mapped at %s", device)
	}
	i.Writes++
	i.Volumes[n].DeleteOnTermination = call.Params.Get("BlockDeviceMapping.1.Ebs.DeleteOnTermination") != "false"
	// From now on it may outlive the instance.
	if v := i.Volumes[n]; !v.DeleteOnTermination && v.Zone == "" && n > 0 {
		v.Zone = i.Zone()
		c.volumes[v.ID] = v
	}
	return reply{leaf("return", true)}, nil
}
