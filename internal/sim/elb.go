package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

const groupPort = 80

// Unchecked is why a target group checks nobody's health. It is "" for one that does.
type Unchecked string

// The reasons, as ELB gives them.
const (
	NoLoadBalancer Unchecked = "Target.NotInUse"
	ChecksOff      Unchecked = "Target.HealthCheckDisabled"
)

type target struct {
	group      string
	instance   *Instance
	port       int
	registered time.Time
	drained    time.Time // zero until it is deregistered
}

// currentTargets drops those that have drained or been terminated.
func (c *Cloud) currentTargets(group string) []*target {
	now := time.Now()
	c.targets[group] = slices.DeleteFunc(c.targets[group], func(t *target) bool {
		return !t.drained.IsZero() && !now.Before(t.drained) || t.instance.StateAt(now) == "terminated"
	})
	return c.targets[group]
}

func (c *Cloud) registeredInstances() map[*Instance]bool {
	registered := map[*Instance]bool{}
	for group := range c.targets {
		for _, t := range c.currentTargets(group) {
			registered[t.instance] = true
		}
	}
	return registered
}

func (c *Cloud) health(t *target) (state, reason string) {
	switch {
	case !t.drained.IsZero():
		return "draining", "Target.DeregistrationInProgress"
	case t.instance.State() != "running":
		return "unused", "Target.InvalidState"
	case c.unchecked[t.group] == NoLoadBalancer:
		return "unused", string(NoLoadBalancer)
	case c.unchecked[t.group] == ChecksOff:
		return "unavailable", string(ChecksOff)
	case time.Since(t.registered) < c.options.HealthDelay:
		return "initial", "Elb.InitialHealthChecking"
	case t.instance.guest.unhealthy, c.options.Unhealthy != nil && c.options.Unhealthy(t.instance):
		return "unhealthy", "Target.FailedHealthChecks"
	}
	return "healthy", ""
}

func (c *Cloud) groupOf(call Call) (string, *Error) {
	group := call.Params.Get("TargetGroupArn")
	switch {
	case !strings.HasPrefix(group, "arn:"):
		return "", refusal("ValidationError", "'%s' is not a valid target group ARN", group)
	case c.isHidden(group):
		return "", refusal("TargetGroupNotFound", "Target groups '%s' not found", group)
	}
	return group, nil
}

func (c *Cloud) namedTargets(call Call) (targets []*target) {
	for n, id := range call.List("Targets.member.%d.Id") {
		targets = append(targets, &target{
			group:      call.Params.Get("TargetGroupArn"),
			instance:   cmp.Or(c.byID[id], &Instance{ID: id, Stopped: true}),
			port:       cmp.Or(call.Int(fmt.Sprintf("Targets.member.%d.Port", n+1)), groupPort),
			registered: time.Now(),
		})
	}
	return targets
}

func (c *Cloud) findTarget(group string, like *target) *target {
	for _, t := range c.targets[group] {
		if t.instance == like.instance && t.port == like.port {
			return t
		}
	}
	return nil
}

func (c *Cloud) registerTargets(call Call) (reply, *Error) {
	group, failure := c.groupOf(call)
	if failure != nil {
		return nil, failure
	}
	total := len(c.currentTargets(group))
	valid := slices.DeleteFunc(c.namedTargets(call), func(t *target) bool {
		if time.Since(t.instance.launched) < c.options.IDLag {
			failure = refusal("ValidationError", "The following targets are not valid instances: '%s'", t.instance.ID)
			return true
		}
		if t.instance.State() != "running" || time.Since(t.instance.runningSince()) < c.options.ELBLag {
			failure = refusal("InvalidTarget", "The following targets are not in a running state and cannot be registered: '%s'", t.instance.ID)
			return true
		}
		if c.vpcs[group] != c.vpcs[t.instance.Subnet] {
			failure = refusal("InvalidTarget", "The following targets are not in the target group VPC: '%s'", t.instance.ID)
			return true
		}
		if c.findTarget(group, t) == nil {
			total++
		}
		return false
	})
	if failure != nil && !c.options.PartialRegister {
		return nil, failure
	}
	if quota := cmp.Or(c.options.TargetQuota, 1000); total > quota {
		return nil, refusal("TooManyTargets", "The maximum number of targets (%d) has been reached", quota)
	}
	for _, t := range valid {
		t.instance.Writes++
		if existing := c.findTarget(group, t); existing == nil {
			c.targets[group] = append(c.targets[group], t)
		} else if !existing.drained.IsZero() {
			*existing = *t
		}
	}
	return nil, failure
}

func (c *Cloud) deregisterTargets(call Call) (reply, *Error) {
	group, failure := c.groupOf(call)
	for _, named := range c.namedTargets(call) {
		if t := c.findTarget(group, named); t != nil && t.drained.IsZero() {
			t.instance.Writes++
			t.drained = time.Now().Add(c.options.Drain)
		}
	}
	return nil, failure
}

func (c *Cloud) describeTargetHealth(call Call) (reply, *Error) {
	group, failure := c.groupOf(call)
	var members []string
	describe := func(t *target, state, reason string) {
		members = append(members, element("member",
			element("Target", leaf("Id", t.instance.ID), leaf("Port", t.port)),
			element("TargetHealth", leaf("State", state), leaf("Reason", reason))))
	}
	targets := c.currentTargets(group)
	if call.Params.Has("Targets.member.1.Id") {
		targets = nil
	}
	for _, named := range c.namedTargets(call) {
		switch t := c.findTarget(group, named); {
		case named.instance.State() == "terminated":
			return nil, refusal("InvalidTarget", "The following targets are not valid instances: '%s'", named.instance.ID)
		case t == nil:
			describe(named, "unused", "Target.NotRegistered")
		default:
			targets = append(targets, t)
		}
	}
	for _, t := range targets {
		state, reason := c.health(t)
		describe(t, state, reason)
	}
	return reply{element("TargetHealthDescriptions", members...)}, failure
}

func (c *Cloud) describeTargetGroup(call Call) (reply, *Error) {
	group := call.Params.Get("TargetGroupArns.member.1")
	if c.isHidden(group) {
		return nil, refusal("TargetGroupNotFound", "One or more target groups not found")
	}
	return reply{element("TargetGroups", element("member", leaf("TargetGroupArn", group), leaf("Port", groupPort)))}, nil
}
