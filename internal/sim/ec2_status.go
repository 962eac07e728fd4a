package sim

import (
	"slices"
	"time"
)

// describeStatus lists the running ones among at most 100 instances or, if none is named, all that pass the filters.
func (c *Cloud) describeStatus(call Call) (reply, *Error) {
	filters, failure := readFilters(call, "instance-status.status", "system-status.status")
	instances := c.instances
	switch ids := call.List("InstanceId.%d"); {
	case len(ids) > 100:
		failure = refusal("InvalidParameterValue", "The request may have at most 100 instance IDs")
	case len(ids) > 0 && call.Params.Has("MaxResults"):
		failure = refusal("InvalidParameterCombination", "The parameter instanceIdsSet cannot be used with the parameter maxResults")
	case len(ids) > 0:
		instances, failure = c.lookUp(ids)
	}
	if failure != nil {
		return nil, failure
	}

	var found []string
	for _, i := range instances {
		if i.State() != "running" || !i.visibleTo(call) {
			continue
		}
		system := "ok"
		own := c.status(i)
		if own == "impaired" && c.options.ImpairsSystem {
			system, own = own, system
		}
		if !slices.ContainsFunc(filters, func(f filter) bool {
			return f.name == "system-status.status" && !f.matches(system) || f.name == "instance-status.status" && !f.matches(own)
		}) {
			found = append(found, leaf("instanceId", i.ID)+element("systemStatus", leaf("status", system))+element("instanceStatus", leaf("status", own)))
		}
	}
	return c.page(call, "instanceStatusSet", found)
}

// status is the verdict of a running instance's status checks.
func (c *Cloud) status(i *Instance) string {
	picked := c.options.Impaired != nil && c.options.Impaired(i)
	switch {
	case time.Since(i.runningSince()) < c.options.StatusChecks:
		return "initializing"
	case i.Impaired || i.guest.impaired || picked:
		return "impaired"
	}
	return "ok"
}
