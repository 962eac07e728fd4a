package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// drift is what others do to the members.
func (s *simulation) drift() {
	for _, key := range s.want.keys {
		id := s.ids()[key]
		if id == "" || !s.Instance(id).Live() {
			continue
		}
		switch s.IntN(20) {
		case 0:
			s.Reclaim(id)
			s.eventful = true
		case 1:
			s.Purge(id)
			s.eventful = true
		case 2:
			s.Edit(id, func(i *sim.Instance) { i.Tags["env"] = "edited" })
		case 3:
			s.RemoveTarget(group, id)
		case 4:
			s.Edit(id, func(i *sim.Instance) { i.Stopped = true })
		}
	}
}

// event is what a user does between two commands, wisely or not.
func (s *simulation) event() {
	newName := func() { s.want.name = pick(s.dice, []string{"web", "api", "db"}) }
	events := []struct {
		name string
		do   func()
	}{
		{"rename the block", s.RenameBlock},
		{"change the name", newName},
		{"rename the block and change the name", func() { s.RenameBlock(); newName() }},
		{"taint", func() { s.SetTainted(true) }},
		{"untaint", func() { s.SetTainted(false) }},
		{"-replace", func() { s.Replace = true }},
		{"switch create_before_destroy", func() { s.CreateBeforeDestroy = !s.CreateBeforeDestroy }},
		{"change the name under create_before_destroy", func() { s.CreateBeforeDestroy = true; newName() }},
		{"lose state", func() { s.StateFile = tfcore.StateFile{} }},
		{"restore state", func() { s.StateFile = pick(s.dice, append(s.backups, s.StateFile)) }},
		{"lose state and import", func() { s.StateFile = tfcore.StateFile{}; s.Import(s.t.Context(), s.want.name) }},
		{"adopt", s.offer},
		{"edit the configuration", func() { s.want = s.change(s.want) }},
		{"resize", func() { s.want = s.resize(s.want); s.want.triggers, s.want.adopt = nil, nil }},
		{"leave the size unknown", func() { s.want.unknown = []string{"instance_count", "members"} }},
	}
	event := pick(s.dice, events)
	event.do()
	s.eventful = true
	s.tell("%s; want %+v, %+v", event.name, s.want, s.Lifecycle)
}

// offer makes an instance for one key to adopt.
func (s *simulation) offer() {
	if len(s.want.keys) > 0 {
		id := s.Put(sim.Instance{AMI: s.want.ami, Type: "m5.large", Subnet: s.want.subnets[0]})
		s.offered, s.want.adopt = append(s.offered, id), map[string]string{pick(s.dice, s.want.keys): id}
	}
}

var (
	importAdvice    = regexp.MustCompile(`terraform import ADDRESS '([^']+)'`)
	terminateAdvice = regexp.MustCompile(`terminate-instances .*--instance-ids (.*)`)
)

// followAdvice takes one of the ways out that the diagnostics give. It knows nothing else.
func (s *simulation) followAdvice(said string) {
	toImport := importAdvice.FindAllStringSubmatch(said, -1)
	if len(toImport) > 0 || strings.Contains(said, "adopt_instance_ids[") {
		s.eventful = s.eventful || s.State != nil
	}
	switch {
	case strings.Contains(said, "adopt_instance_ids["):
		s.tell("remove the adoption")
		s.want.adopt = nil
	case len(toImport) > 0 && len(s.Objects()) == 0:
		id := toImport[len(toImport)-1][1]
		s.tell("import %s: %v", id, s.Import(s.t.Context(), id))
	case strings.Contains(said, "create_before_destroy") && s.CreateBeforeDestroy || strings.Contains(said, "deposed") && len(s.Deposed) > 0:
		s.want.name = fmt.Sprint("web-", len(s.story))
		s.tell("change the name to %s", s.want.name)
	default:
		for _, match := range terminateAdvice.FindAllStringSubmatch(said, -1) {
			s.tell("terminate %s", match[1])
			s.Reclaim(slices.DeleteFunc(strings.Fields(match[1]), func(id string) bool { return !s.Instance(id).Live() })...)
		}
		time.Sleep(caughtUp)
	}
}

// removeFormerNames imports and destroys what lost state has left under names that nothing lists any more.
func (s *simulation) removeFormerNames() {
	for tries := 0; ; tries++ {
		left := slices.DeleteFunc(s.ours(), func(i *sim.Instance) bool { return i.Tags[tagBatch] == s.want.name })
		if len(left) == 0 {
			return
		}
		atMost(s.t, "imports to remove former names", tries, 8)
		w := s.account.workspace()
		equal(s.t, "errors of import", w.Import(s.t.Context(), left[0].Tags[tagID]).Errors, "")
		w.destroy()
	}
}
