package faults

import (
	"cmp"
	"fmt"
	"slices"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

const (
	groupPort = 80
	theirPort = 7000 // where someone else registers members
)

// portInGroup is 0 if the configuration lacks the group.
func (c config) portInGroup() int {
	if !slices.Contains(c.targets, Group) {
		return 0
	}
	return cmp.Or(c.port, groupPort)
}

// namesPort is true if target_ports lets the batch tell its own registrations from others'.
func (c config) namesPort() bool { return c.portInGroup() != 0 && c.port != 0 }

func (s *simulation) registerTheirPort(_, id string) {
	if s.want.namesPort() && s.verdicts(Group, id)[theirPort] == "" {
		s.PutTarget(Group, id, theirPort)
	}
}

// healthIn is the best health that the instance has in the group, on a port that is not someone else's, or "".
func (s *simulation) healthIn(group, id string) (best string) {
	rank := []string{"", "draining", "unused", "unhealthy", "initial", "healthy"}
	for port, health := range s.verdicts(group, id) {
		if port != theirPort && slices.Index(rank, health) > slices.Index(rank, best) {
			best = health
		}
	}
	return best
}

// serves counts someone else's port too, unless target_ports tells it from the batch's.
func (s *simulation) serves(i *sim.Instance, group string) bool {
	return s.healthIn(group, i.ID) == "healthy" || s.healthOnTheirPort(group, i.ID) == "healthy"
}

// healthOnTheirPort is "" if target_ports tells the provider that the port is not the batch's.
func (s *simulation) healthOnTheirPort(group, id string) string {
	if s.want.namesPort() {
		return ""
	}
	return s.verdicts(group, id)[theirPort]
}

func (s *simulation) isRegistered(id, group string) bool {
	health := s.healthIn(group, id)
	onOwnPort := health != "" && health != "draining"
	return onOwnPort || s.serves(s.Instance(id), group) || s.healthOnTheirPort(group, id) == "unhealthy"
}

func (s *simulation) registrations() (pairs []registration) {
	for _, id := range s.LiveIDs() {
		for _, group := range []string{Group, OtherGroup} {
			if s.isRegistered(id, group) {
				pairs = append(pairs, registration{id, group})
			}
		}
	}
	return pairs
}

type registration struct{ id, group string }

// target is an instance on one port of a group.
type target struct {
	id, group string
	port      int
}

func (s *simulation) targetsOf(id string) []target {
	var targets []target
	for _, group := range []string{Group, OtherGroup} {
		for port := range s.Registrations(group, id) {
			targets = append(targets, target{id, group, port})
		}
	}
	return targets
}

func (c config) wantsTarget(t target) bool {
	if t.group == Group {
		return t.port == c.portInGroup()
	}
	return slices.Contains(c.targets, t.group)
}

// checkTargets wants a member at rest in its groups, on their ports, and on no other of the batch's.
func (s *simulation) checkTargets(key string, i *sim.Instance) {
	for _, t := range s.targetsOf(i.ID) {
		if !s.want.wantsTarget(t) && t.port != theirPort && !s.strandedTargets[t] {
			s.T.Fatalf("member %s (%s) is still on port %d of %s", key, i.ID, t.port, t.group)
		}
	}
	if i.State() != "running" {
		return
	}
	for _, group := range s.want.targets {
		Equal(s.T, key+" serves in "+group, s.serves(i, group), true)
	}
	if s.want.namesPort() {
		Equal(s.T, "health of "+key+" on its port", s.verdicts(Group, i.ID)[s.want.port], "healthy")
	}
}

// checkTheirTargetsStay is for an update of a batch whose target_ports tells its own registrations from others'.
func (s *simulation) checkTheirTargetsStay(c *command) {
	if c.plan.Action != tfcore.Update || c.plan.Refreshed.Value.GetAttr("target_ports").IsNull() {
		return
	}
	for _, call := range c.calls.Of("DeregisterTargets") {
		for n, id := range call.List("Targets.member.%d.Id") {
			theirs := call.Int(fmt.Sprintf("Targets.member.%d.Port", n+1)) == theirPort
			stays := c.keyOf(id) != "" && c.atStart(id) != nil && !s.mayTerminate(c, c.atStart(id))
			if theirs && stays && !s.strandedTargets[target{id, Group, theirPort}] {
				s.T.Fatalf("it ended someone else's registration of member %s (%s)", c.keyOf(id), id)
			}
		}
	}
}

// verdicts is the instance's health by port. In a group that checks nobody, a running target is as healthy as it gets.
func (s *simulation) verdicts(group, id string) map[int]string {
	byPort := s.Registrations(group, id)
	for port, health := range byPort {
		if (health == "unused" || health == "unavailable") && s.Instance(id).State() == "running" {
			byPort[port] = "healthy"
		}
	}
	return byPort
}
