package e2e

import (
	"cmp"
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

const (
	groupPort = 80
	theirPort = 7000 // where someone else registers members
)

// portInGroup is 0 if the configuration lacks the group.
func (c config) portInGroup() int {
	if !slices.Contains(c.targets, group) {
		return 0
	}
	return cmp.Or(c.port, groupPort)
}

// namesPort is true if target_ports lets the batch tell its own registrations from others'.
func (c config) namesPort() bool { return c.portInGroup() != 0 && c.port != 0 }

func (s *simulation) registerTheirPort(id string) {
	if s.want.namesPort() && s.Registrations(group, id)[theirPort] == "" {
		s.PutTarget(group, id, theirPort)
	}
}

func (s *simulation) onTheirPort(members map[string]string) []string {
	return slices.DeleteFunc(sortedValues(members), func(id string) bool { return s.Registrations(group, id)[theirPort] == "" })
}

// healthIn is the best health that the instance has in the group, on a port that is not someone else's, or "".
func (s *simulation) healthIn(group, id string) (best string) {
	rank := []string{"", "draining", "unused", "unhealthy", "initial", "healthy"}
	for port, health := range s.Registrations(group, id) {
		if port != theirPort && slices.Index(rank, health) > slices.Index(rank, best) {
			best = health
		}
	}
	return best
}

// serves counts someone else's port too, unless target_ports tells it from the batch's.
func (s *simulation) serves(i *sim.Instance, group string) bool {
	return s.healthIn(group, i.ID) == "healthy" || !s.want.namesPort() && s.Registrations(group, i.ID)[theirPort] == "healthy"
}

func (s *simulation) isRegistered(id, group string) bool {
	health := s.healthIn(group, id)
	return health != "" && health != "draining" || s.serves(s.Instance(id), group) || !s.want.namesPort() && s.Registrations(group, id)[theirPort] == "unhealthy"
}

func (s *simulation) registrations() (pairs []registration) {
	for _, id := range s.liveIDs() {
		for _, group := range []string{group, otherGroup} {
			if s.isRegistered(id, group) {
				pairs = append(pairs, registration{id, group})
			}
		}
	}
	return pairs
}

type registration struct{ id, group string }

// checkPorts follows a change. theirs is the members that someone else had registered before it.
func (s *simulation) checkPorts(theirs []string) {
	was, want := s.was.portInGroup(), s.want.portInGroup()
	for key, id := range s.ids() {
		health := s.Registrations(group, id)
		if s.want.namesPort() && s.Instance(id).State() == "running" {
			equal(s.t, "health of "+key+" on its port", health[want], "healthy")
		}
		// Only state knows which ports the batch has used, and an event may have lost it.
		if s.eventful {
			continue
		}
		if was != want {
			equal(s.t, "health of "+key+" on its former port", health[was], "")
		}
		if s.was.namesPort() && slices.Contains(theirs, id) {
			equal(s.t, "someone else's registration of "+key+" is left", health[theirPort] != "", true)
		}
	}
}
