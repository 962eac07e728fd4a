package sim

import (
	"cmp"
	"net/http"
	"slices"
	"time"
)

// typeLag is how long after a change of type a start is refused.
const typeLag = 2 * time.Second

// stopInstances stops all of the instances or none.
func (c *Cloud) stopInstances(call Call) (reply, *Error) {
	instances, failure := c.lookUp(call.List("InstanceId.%d"))
	for _, i := range instances {
		switch state := i.State(); {
		case state == "pending" || !i.Live():
			return nil, wrongState(i)
		case i.Spot():
			return nil, refusal("UnsupportedOperation", "You can't stop the Spot Instance '%s' because it is associated with a one-time Spot Instance request.", i.ID)
		}
		if refused := c.checkProtection(i, "stopped"); refused != nil {
			return nil, refused
		}
	}
	registered := c.registeredInstances()
	for _, i := range instances {
		if i.State() == "running" {
			i.StoppedUndrained = i.StoppedUndrained || registered[i]
			takes := c.options.Shutdown
			if i.SlowToStop {
				takes = 24 * time.Hour
			}
			i.Writes++
			i.stop(time.Now(), takes, "Client.UserInitiatedShutdown")
		}
	}
	return reply{items("instancesSet", instances, func(i *Instance) string { return leaf("instanceId", i.ID) })}, failure
}

func (c *Cloud) startInstances(call Call) (reply, *Error) {
	instances, failure := c.lookUp(call.List("InstanceId.%d"))
	able := slices.DeleteFunc(slices.Clone(instances), func(i *Instance) bool {
		refused := c.checkStart(i)
		failure = cmp.Or(failure, refused)
		return refused != nil
	})
	if failure != nil && !c.options.PartialStart {
		return nil, failure
	}
	for _, i := range able {
		if i.State() == "stopped" {
			i.Writes++
			c.start(i)
		}
	}
	return reply{items("instancesSet", instances, func(i *Instance) string { return leaf("instanceId", i.ID) })}, failure
}

func (c *Cloud) checkStart(i *Instance) *Error {
	switch state := i.State(); {
	case state == "stopping" || !i.Live():
		return wrongState(i)
	case state != "stopped":
		return nil
	case time.Since(i.retyped) < typeLag:
		return refusal("InvalidParameterValue", "LaunchPlan instance type does not match attribute value %s", i.Type)
	case c.unsupported[pool{"", i.Type}]:
		return refusal("Unsupported", "The requested configuration is currently not supported. Please check the documentation for supported configurations.")
	case c.unsupported[pool{i.Subnet, i.Type}]:
		return notInZone(i)
	case i.NoCapacity:
		// EC2 does not say which instance it means.
		return &Error{http.StatusInternalServerError, "InsufficientInstanceCapacity", "Insufficient capacity."}
	}
	return nil
}

func (c *Cloud) start(i *Instance) {
	now := time.Now()
	i.pastStates = append(i.pastStates, past[string]{now, "stopped"}, past[string]{now.Add(c.options.Boot), "pending"})
	i.starts, i.Stopped = append(i.starts, now), false
	c.boot(i)
}

func (i *Instance) stop(at time.Time, takes time.Duration, reason string) {
	i.pastStates = append(i.pastStates, past[string]{at, "running"}, past[string]{at.Add(takes), "stopping"})
	i.Stopped, i.stopReason = true, reason
}

func (c *Cloud) powerOffAfterBoot(i *Instance) {
	if c.options.PowersOff != nil {
		if reason := c.options.PowersOff(i); reason != "" {
			i.stop(i.runningSince(), c.options.Shutdown, reason)
		}
	}
}

func wrongState(i *Instance) *Error {
	return refusal("IncorrectInstanceState", "The instance '%s' is not in a state from which this can be done.", i.ID)
}

func (c *Cloud) setType(i *Instance, instanceType string) (reply, *Error) {
	switch {
	case i.State() != "stopped":
		return nil, wrongState(i)
	case c.isHidden(instanceType):
		return nil, refusal("InvalidParameterValue", "The following supplied instance types do not exist: [%s]", instanceType)
	}
	i.Writes++
	if instanceType != i.Type {
		i.resetCPUOptions()
	}
	i.pastTypes = append(i.pastTypes, past[string]{time.Now(), i.Type})
	i.Type, i.retyped = instanceType, time.Now()
	return reply{leaf("return", true)}, nil
}

// Every simulated type has these CPU options, unless it is given others.
const (
	defaultCores   = "1"
	defaultThreads = "2"
)

// resetCPUOptions is what a change of type does: EC2 does not carry the options over.
func (i *Instance) resetCPUOptions() {
	if i.Setting("CpuOptions.CoreCount") != "" || i.Setting("CpuOptions.ThreadsPerCore") != "" {
		i.Set("CpuOptions.CoreCount", defaultCores)
		i.Set("CpuOptions.ThreadsPerCore", defaultThreads)
	}
}

func (c *Cloud) modifyCPUOptions(call Call) (reply, *Error) {
	instances, failure := c.lookUp([]string{call.Params.Get("InstanceId")})
	if failure != nil {
		return nil, failure
	}
	i := instances[0]
	cores := call.Params.Get("CoreCount")
	threads := call.Params.Get("ThreadsPerCore")
	switch {
	case cores == "" || threads == "":
		return nil, refusal("MissingParameter", "When specifying CpuOptions you must specify both CoreCount and ThreadsPerCore.")
	case i.State() != "stopped":
		return nil, wrongState(i)
	}
	i.Writes++
	i.Set("CpuOptions.CoreCount", cores)
	i.Set("CpuOptions.ThreadsPerCore", threads)
	return reply{leaf("instanceId", i.ID), leaf("coreCount", cores), leaf("threadsPerCore", threads)}, nil
}

// setUserData takes an empty value for none.
func (i *Instance) setUserData(encoded string) (reply, *Error) {
	userData, failure := decodeUserData(encoded)
	if failure != nil {
		return nil, failure
	}
	if i.State() != "stopped" {
		return nil, wrongState(i)
	}
	i.Writes++
	i.UserData = userData
	return reply{leaf("return", true)}, nil
}
