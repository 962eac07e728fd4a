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

// serves is true if the instance is healthy in the group, on a port that counts as the batch's.
func (s *simulation) serves(i *sim.Instance, group string) bool {
	for port, health := range s.Registrations(group, i.ID) {
		if health == "healthy" && (port != theirPort || !s.want.namesPort()) {
			return true
		}
	}
	return false
}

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
