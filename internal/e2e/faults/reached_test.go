package faults

import (
	"cmp"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/edits"
	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// checkReached holds once a configuration's plan is empty. It takes that plan's warnings.
func (s *simulation) checkReached(warnings string) {
	s.HoldsExactly(len(s.want.keys), s.IDs(), s.others()...)
	for key, id := range s.IDs() {
		i := s.Instance(id)
		s.checkTags(key, i)
		s.checkSettings(s.want, key, i)
		s.checkTargets(key, i)
		if s.want.state != "" || !s.mayBeStopped[id] {
			Equal(s.T, "state of "+key, i.State(), cmp.Or(s.want.state, "running"))
		}
	}
	s.checkWarningsAtRest(warnings)
	s.checkProtectionFailsThePlan()
}

func (s *simulation) checkTags(key string, i *sim.Instance) {
	want := s.want
	root := i.Volumes[0]
	Equal(s.T, "tags of "+key, []string{i.Tags["env"], root.Tags["env"]}, []string{want.env, want.env})
	if want.named || !s.mayKeepName(i.ID) {
		Equal(s.T, "the member is named by its key", i.Tags["Name"] == key, want.named)
	}
	if want.keyTag {
		Equal(s.T, "the seat of "+key, i.Tags["seat"], "seat-"+key)
	}
	if want.rootTag {
		Equal(s.T, "the role of the root of "+key, root.Tags["role"], "root")
	}
	if !want.keepsOtherTags && !want.has(withTemplate) {
		Equal(s.T, "someone else's tag on "+key, i.Tags[theirTag], "")
	}
}

// checkSettings is for a member that an apply has left as configured.
func (s *simulation) checkSettings(want config, key string, i *sim.Instance) {
	if volume := want.volumeOf(key); volume != "" {
		holder, _ := s.Holder(volume)
		Equal(s.T, "the holder of the volume of "+key, holder, i.ID)
	}
	for _, d := range want.differences(key, i) {
		if !s.mayRemain(want, i, d) {
			s.T.Fatalf("member %s (%s) has the %s %s, not %s", key, i.ID, d.setting, d.actual, d.wanted)
		}
	}
}

// checkWarningsAtRest checks that an empty plan warns of each argument from which a member differs, and of nothing else.
func (s *simulation) checkWarningsAtRest(warnings string) {
	hasCause := false
	for key, id := range s.IDs() {
		i := s.Instance(id)
		for _, d := range s.want.differences(key, i) {
			if d.deleted && s.hasDrifted(id, d) {
				continue // not managed
			}
			named := strings.Contains(warnings, d.argument())
			hasCause = hasCause || named
			visible := !d.deleted && !checkedSettings[d.setting].unlisted
			if visible && !named && s.want.costOf(d, i) != edits.WeKeep {
				s.T.Fatalf("member %s (%s) has the %s %s, not %s, and the plan does not say so:\n%s", key, id, d.setting, d.actual, d.wanted, warnings)
			}
		}
	}
	// The batch's subnets and groups reach no member if each has an interface of its own.
	allHaveInterfaces := len(s.IDs()) > 0
	for key := range s.IDs() {
		allHaveInterfaces = allHaveInterfaces && s.want.of(key).pin == ownInterface
	}
	hasCause = hasCause || allHaveInterfaces && strings.Contains(warnings, "network_interface_id")
	if warnings != "" && !hasCause {
		s.T.Fatalf("the empty plan warns of nothing in which a member differs:\n%s", warnings)
	}
}
