package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// lookUp fails the whole call for the first ID that it does not know, and names only that.
func (c *Cloud) lookUp(ids []string) ([]*Instance, *Error) {
	if len(ids) == 0 || len(ids) > 1000 {
		return nil, refusal("InvalidParameterValue", "The request must have 1 to 1000 IDs, not %d", len(ids))
	}
	instances := make([]*Instance, len(ids))
	for n, id := range ids {
		i := c.byID[id]
		if i == nil || c.hasForgotten(i) || time.Since(i.launched) < c.options.IDLag {
			if strings.HasPrefix(id, "vol-") {
				return nil, refusal("InvalidVolume.NotFound", "The volume '%s' does not exist.", id)
			}
			return nil, refusal("InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", id)
		}
		instances[n] = i
	}
	return instances, nil
}

// terminateInstances spares the zones that hold a protected instance, and fails, but terminates the rest.
func (c *Cloud) terminateInstances(call Call) (reply, *Error) {
	instances, failure := c.lookUp(call.List("InstanceId.%d"))
	spared := map[string]bool{}
	for _, i := range instances {
		if refused := c.checkProtection(i, "terminated"); refused != nil && i.Live() {
			spared[zoneOf(i.Subnet)] = true
			failure = refused
		}
	}
	registered := c.registeredInstances()
	for _, i := range instances {
		if i.Live() && !spared[zoneOf(i.Subnet)] {
			i.Writes++
			i.EndedByAPI, i.EndedUndrained = true, registered[i]
			i.end(time.Now(), c.options.Shutdown, "Client.UserInitiatedShutdown")
		}
	}
	return reply{items("instancesSet", instances, func(i *Instance) string { return leaf("instanceId", i.ID) })}, failure
}

// checkProtection says why the instance may not be "stopped" or "terminated".
func (c *Cloud) checkProtection(i *Instance, from string) *Error {
	var attribute string
	switch {
	case from == "terminated" && (i.Protected || time.Since(i.lifted) < c.options.WriteLag):
		attribute = "disableApiTermination"
	case i.StopProtected || time.Since(i.stopLifted) < c.options.WriteLag:
		attribute = "disableApiStop"
	default:
		return nil
	}
	return refusal("OperationNotPermitted", "The instance '%s' may not be %s. Modify its '%s' instance attribute and try again.", i.ID, from, attribute)
}

func spotRefusesProtection() *Error {
	return refusal("UnsupportedOperation", "Modifying this attribute is not supported for spot instances.")
}

func checkTags(existing, added map[string]string) *Error {
	count := 0
	for key := range existing {
		if _, replaced := added[key]; !replaced && !strings.HasPrefix(key, "aws:") {
			count++
		}
	}
	if count+len(added) > 50 {
		return refusal("TagLimitExceeded", "The maximum number of Tags for a resource has been reached.")
	}
	for key, value := range added {
		if key == "" || strings.HasPrefix(key, "aws:") || utf8.RuneCountInString(key) > 128 || utf8.RuneCountInString(value) > 256 {
			return refusal("InvalidParameterValue", "Tag '%s' is reserved or too long", key)
		}
	}
	return nil
}

func (c *Cloud) editTags(call Call, edit func(tags map[string]string) *Error) (reply, *Error) {
	ids := call.List("ResourceId.%d")
	instances, failure := c.lookUp(ids)
	for n, i := range instances {
		tags := i.Tags
		if at := slices.IndexFunc(i.Volumes, func(v *Volume) bool { return v.ID == ids[n] }); at >= 0 {
			tags = i.Volumes[at].Tags
		} else if call.Action == "CreateTags" {
			added := call.tags("Tag")
			if failure := cmp.Or(i.checkMetadataTags(time.Now(), added), i.checkMetadataTags(time.Now().Add(-c.options.WriteLag), added)); failure != nil {
				return nil, failure
			}
		}
		i.Writes++
		i.rememberTags()
		if failure := edit(tags); failure != nil {
			return nil, failure
		}
	}
	return reply{leaf("return", true)}, failure
}

func (c *Cloud) createTags(call Call) (reply, *Error) {
	added := call.tags("Tag")
	return c.editTags(call, func(tags map[string]string) *Error {
		failure := checkTags(tags, added)
		if failure == nil {
			maps.Copy(tags, added)
		}
		return failure
	})
}

// deleteTags removes every tag if it is given none, and a tag given with a value only if that matches.
func (c *Cloud) deleteTags(call Call) (reply, *Error) {
	keys := call.List("Tag.%d.Key")
	return c.editTags(call, func(tags map[string]string) *Error {
		if len(keys) == 0 {
			clear(tags)
		}
		for n, key := range keys {
			if strings.HasPrefix(key, "aws:") {
				return refusal("InvalidParameterValue", "Tag keys starting with 'aws:' are reserved for internal use")
			}
			if value := fmt.Sprintf("Tag.%d.Value", n+1); !call.Params.Has(value) || call.Params.Get(value) == tags[key] {
				delete(tags, key)
			}
		}
		return nil
	})
}

func (c *Cloud) modifyInstance(call Call) (reply, *Error) {
	instances, failure := c.lookUp([]string{call.Params.Get("InstanceId")})
	if failure != nil {
		return nil, failure
	}
	i := instances[0]
	if call.Params.Has("DisableApiTermination.Value") {
		return i.setProtection(&i.Protected, &i.lifted, call.Params.Get("DisableApiTermination.Value"))
	}
	if call.Params.Has("DisableApiStop.Value") {
		return i.setProtection(&i.StopProtected, &i.stopLifted, call.Params.Get("DisableApiStop.Value"))
	}
	if behavior := call.Params.Get("InstanceInitiatedShutdownBehavior.Value"); behavior != "" {
		i.Writes++
		i.Set("InstanceInitiatedShutdownBehavior", behavior)
		return reply{leaf("return", true)}, nil
	}
	if call.Params.Has("BlockDeviceMapping.1.DeviceName") {
		return c.setDeletion(i, call)
	}
	if call.Params.Has("InstanceType.Value") {
		return c.setType(i, call.Params.Get("InstanceType.Value"))
	}
	if call.Params.Has("UserData.Value") {
		return i.setUserData(call.Params.Get("UserData.Value"))
	}
	if i.SecondInterface {
		return nil, refusal("InvalidInstanceID", "There are multiple interfaces attached to instance '%s'. Please specify an interface ID for the operation instead.", i.ID)
	}
	return c.setInterface(i, call, call.List("GroupId.%d"))
}

func (i *Instance) setProtection(on *bool, lifted *time.Time, value string) (reply, *Error) {
	if i.Spot() {
		return nil, spotRefusesProtection()
	}
	if *on && value != "true" {
		*lifted = time.Now()
	}
	i.Writes++
	*on = value == "true"
	return reply{leaf("return", true)}, nil
}

func (c *Cloud) modifyInterface(call Call) (reply, *Error) {
	instances, failure := c.lookUp([]string{call.Params.Get("NetworkInterfaceId")})
	if failure != nil {
		return nil, failure
	}
	if i := instances[0]; call.Params.Get("Attachment.AttachmentId") == "eni-attach-"+i.ID {
		i.Writes++
		i.DeletesInterface = call.Params.Get("Attachment.DeleteOnTermination") != "false"
		return reply{leaf("return", true)}, nil
	}
	return c.setInterface(instances[0], call, call.List("SecurityGroupId.%d"))
}

func (c *Cloud) setInterface(i *Instance, call Call, groups []string) (reply, *Error) {
	switch failure := c.checkGroups(i, groups); {
	case failure != nil:
		return nil, failure
	case (len(groups) > 0) == call.Params.Has("SourceDestCheck.Value"):
		return nil, refusal("InvalidParameterCombination", "Exactly one attribute must be specified.")
	case !i.Live():
		return nil, refusal("IncorrectInstanceState", "The instance '%s' is not in a valid state for this operation.", i.ID)
	}
	if i.Writes++; len(groups) > 0 {
		i.Groups = groups
	} else {
		i.SourceDestCheckOff = call.Params.Get("SourceDestCheck.Value") == "false"
	}
	return reply{leaf("return", true)}, nil
}
