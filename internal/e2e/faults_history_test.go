package e2e

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// history is what a user who has watched every command knows of the instances.
type history struct {
	foreign []string // copies, which nothing may touch
	offered []string // instances that were made to be adopted

	launchedBy map[string]*command // by client token
	// By instance ID.
	shownIn      map[string]shown // the last state that listed it
	adopted      map[string]bool  // by an apply that succeeded
	mayBeStopped map[string]bool  // by hand, by instance_state, or as an apply that succeeded has said

	importedID string   // of the batch that was last imported, until an apply succeeds
	batches    []string // their IDs, in the order in which states first showed them
}

// shown is a batch as state showed it.
type shown struct {
	name, id string
	finished bool
}

func newHistory() history {
	return history{launchedBy: map[string]*command{}, shownIn: map[string]shown{}, adopted: map[string]bool{}, mayBeStopped: map[string]bool{}}
}

// learn takes in the state that a command has saved.
func (s *simulation) learn(c *command) {
	id := c.State.String("id")
	if id != "" && !slices.Contains(s.batches, id) {
		s.batches = append(s.batches, id)
	}
	// Where the tags did not get to say that an adoption had succeeded, lost state leaves the instance borrowed.
	for _, id := range s.offered {
		s.adopted[id] = s.adopted[id] && !strings.Contains(c.Warnings, `No apply has adopted "`+id)
	}
	if c.Errors == "" && c.workspace == s.workspace {
		s.importedID = ""
	}
	if c.State == c.prior.State || c.Errors == "killed" && c.State == c.plan.Refreshed {
		return
	}
	for _, member := range c.ids() {
		before := s.shownIn[member]
		finished := c.Errors == "" && !strings.Contains(c.Warnings, "not yet marked") || before.id == id && before.finished
		s.shownIn[member] = shown{c.State.String("name"), id, finished}
		s.adopted[member] = s.adopted[member] || c.batchSucceeded()
		s.mayBeStopped[member] = s.mayBeStopped[member] || c.batchSucceeded() && strings.Contains(c.Warnings, "did not keep running")
	}
}

// borrowed is true of someone's instance that no successful apply has adopted.
func (s *simulation) borrowed(id string) bool {
	return slices.Contains(s.offered, id) && !s.adopted[id]
}

// ours returns the live instances that a batch launched or adopted.
func (s *simulation) ours() []*sim.Instance {
	return slices.DeleteFunc(s.Live(), func(i *sim.Instance) bool { return slices.Contains(s.foreign, i.ID) || s.borrowed(i.ID) })
}

// others returns the rest of the live instances.
func (s *simulation) others() []string {
	return append(slices.DeleteFunc(slices.Clone(s.offered), func(id string) bool { return !s.Instance(id).Live() || s.adopted[id] }), s.foreign...)
}

// nameOf is the name that the instance was launched or last shown under.
func (s *simulation) nameOf(i *sim.Instance) string {
	if launcher := s.launchedBy[i.Token]; launcher != nil && s.shownIn[i.ID].name == "" {
		return launcher.want.name
	}
	return s.shownIn[i.ID].name
}

// fits reports whether the instance is just what the configuration would launch for the key.
func (s *simulation) fits(c config, key string, i *sim.Instance) bool {
	launcher, want := s.launchedBy[i.Token], c.of(key)
	return launcher != nil && !s.updated && !s.mayDiffer && launcher.want.of(key).spec() == want.spec() && i.AMI == want.ami && launcher.want.rootGiB == want.rootGiB &&
		i.Volumes[0].SizeGiB == cmp.Or(want.rootGiB, 8) && slices.Contains(want.subnets, i.Subnet) && want.allowsType(i.Type)
}

// isListed is true if every listing from the given time on shows the instance as it was then.
func (s *simulation) isListed(i *sim.Instance, from time.Time) bool {
	return i.ChangedAt().Add(s.lag).Before(from) && s.stateIsListed(i, from)
}

// stateIsListed is isListed, but for the tags.
func (s *simulation) stateIsListed(i *sim.Instance, from time.Time) bool {
	return i.LaunchedAt().Add(max(s.lag, s.flicker)).Before(from) && i.StateAt(from.Add(-s.lag)) == i.StateAt(from)
}
