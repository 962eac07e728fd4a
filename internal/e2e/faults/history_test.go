package faults

import (
	"slices"
	"strings"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// history is what a user who has watched every command knows of the instances.
type history struct {
	foreign      []string // copies, which nothing may touch
	offered      []string // instances that were made to be adopted
	theirVolumes []string // those that no launch made

	launchedBy map[string]*command // by client token
	// By instance ID.
	lastSavedIn map[string]savedBatch // the last state that listed it
	adopted     map[string]bool       // by an apply that succeeded
	triggersOf  map[string][]string   // its key's entries of replace_triggers, since the last apply that succeeded

	// unclaimed is the volumes that were attached by hand, and that no apply has since named with success, or moved.
	unclaimed map[string]bool

	everChanged map[settingOf]bool // since the launch, by a command

	imported map[*tfcore.Object]bool // states whose keys are only guesses
	batches  []string                // their IDs, in the order in which states first showed them
}

// savedBatch is a batch as state showed it.
type savedBatch struct {
	name, id string
	finished bool
}

func newHistory() history {
	return history{
		launchedBy:  map[string]*command{},
		lastSavedIn: map[string]savedBatch{},
		adopted:     map[string]bool{},
		triggersOf:  map[string][]string{},
		unclaimed:   map[string]bool{},
		everChanged: map[settingOf]bool{},
		imported:    map[*tfcore.Object]bool{},
	}
}

// learn takes in the state that a command has saved.
func (s *simulation) learn(c *command) {
	id := c.State.String("id")
	if id != "" && !slices.Contains(s.batches, id) {
		s.batches = append(s.batches, id)
	}
	// If state is lost before the tags record an adoption, the instance counts as borrowed again.
	for _, id := range s.offered {
		s.adopted[id] = s.adopted[id] && !strings.Contains(c.Warnings, `No apply has adopted "`+id)
	}
	s.learnTriggers(c)
	s.learnClaims(c)
	for _, changed := range s.changedBy(c) {
		s.everChanged[changed] = true
	}
	s.endExcuses(c)
	if c.Errors != "" && s.imported[c.prior.State] {
		s.imported[c.State] = true
	}
	killedBeforeSaving := c.Errors == "killed" && c.State == c.plan.Refreshed
	if c.State == c.prior.State || killedBeforeSaving {
		return
	}
	for _, member := range c.IDs() {
		before := s.lastSavedIn[member]
		finishedNow := c.Errors == "" && !strings.Contains(c.Warnings, "not yet marked")
		finished := finishedNow || (before.id == id && before.finished)
		s.lastSavedIn[member] = savedBatch{c.State.String("name"), id, finished}
		s.adopted[member] = s.adopted[member] || c.batchSucceeded()
		if c.batchSucceeded() && s.poweredOffIn(c, s.Instance(member)) {
			s.mayBeStopped[member] = true
		}
	}
}

// changedBy returns the settings that have another value than when the command's apply began.
func (s *simulation) changedBy(c *command) []settingOf {
	var changed []settingOf
	for setting, is := range readSettings(s.Live()) {
		was, existed := c.settingsBefore[setting]
		if existed && was != is {
			changed = append(changed, setting)
		}
	}
	return changed
}

func (s *simulation) learnTriggers(c *command) {
	for key, id := range c.IDs() {
		if c.Errors == "" {
			delete(s.triggersOf, id)
		}
		s.noteTrigger(id, c.want.triggers[key])
	}
}

func (s *simulation) learnClaims(c *command) {
	for volume := range s.unclaimed {
		named := c.want.keyNaming(volume) != "" && c.batchSucceeded()
		moved := AnyNames(c.calls.Of("AttachVolume"), volume)
		if named || moved {
			delete(s.unclaimed, volume)
		}
	}
}

func (s *simulation) noteTrigger(id, trigger string) {
	if !slices.Contains(s.triggersOf[id], trigger) {
		s.triggersOf[id] = append(s.triggersOf[id], trigger)
	}
}

// borrowed is true of someone's instance that no successful apply has adopted.
func (s *simulation) borrowed(id string) bool {
	return slices.Contains(s.offered, id) && !s.adopted[id]
}

// holdsKeyForCertain is false of a member whose key an import has guessed, or whose adoption may yet be undone.
func (s *simulation) holdsKeyForCertain(id string) bool {
	return !s.keyIsGuessed[id] && !s.borrowed(id)
}

// ours returns the live instances that a batch launched or adopted.
func (s *simulation) ours() []*sim.Instance {
	return slices.DeleteFunc(s.Live(), func(i *sim.Instance) bool { return slices.Contains(s.foreign, i.ID) || s.borrowed(i.ID) })
}

// others returns the rest of the live instances.
func (s *simulation) others() []string {
	unadopted := slices.DeleteFunc(slices.Clone(s.offered), func(id string) bool { return !s.Instance(id).Live() || s.adopted[id] })
	return append(unadopted, s.foreign...)
}

// nameOf is the name that the instance was launched or last shown under.
func (s *simulation) nameOf(i *sim.Instance) string {
	if launcher := s.launchedBy[i.Token]; launcher != nil && s.lastSavedIn[i.ID].name == "" {
		return launcher.want.name
	}
	return s.lastSavedIn[i.ID].name
}
