package diff

import (
	"fmt"
	"strings"
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

func refusalsIn(r Refusals) string {
	var words []string
	if r.Terminated > 0 {
		words = append(words, fmt.Sprint("terminations: ", r.Terminated))
	}
	if r.Erased > 0 {
		words = append(words, fmt.Sprint("erased: ", r.Erased))
	}
	add := func(kind string, members []*fleet.Member) {
		if len(members) > 0 {
			words = append(words, kind+": "+strings.Join(fleet.IDs(members), " "))
		}
	}
	add("edit", r.Edits.Members())
	add("stop", r.Stops.Members())
	add("spot", r.Spot.Members())
	add("protected from termination", r.ProtectedFromTermination)
	add("protected from a stop", r.ProtectedFromStop)
	return strings.Join(words, ", ")
}

func TestAPlanRefusesOnlyWhatIsCertain(t *testing.T) {
	limit := func(most int) twist { return func(s *scene) { s.batch.MaxTerminations = &most } }
	noneUnavailable := func(s *scene) { s.batch.Roll.NoneUnavailable = true }
	resizeWritten := func(s *scene) { s.batch.ResizeInPlace = fleet.On }
	noTermination := func(s *scene) { s.batch.Spec.TerminationProtection = new(true) }
	noStop := func(s *scene) { s.batch.Spec.StopProtection = new(true) }
	wasProtected := func(s *scene) { s.member().Observed.TerminationProtection = new(true) }
	lifted := func(s *scene) { s.batch.Spec.TerminationProtection = new(false) }
	forced := func(s *scene) { s.batch.ForceDestroy = true }
	protectionUnknown := func(s *scene) { s.batch.ProtectionUnknown = true }
	ownCores := func(s *scene) { s.slot().Spec = &fleet.Spec{AMI: "new", CPU: fleet.CPU{Cores: 1}} }
	for name, c := range map[string]struct {
		scene *scene
		want  string
	}{
		"over the limit":             {sceneWith(oldImage, limit(0)), "terminations: 1"},
		"at the limit":               {sceneWith(oldImage, limit(1)), ""},
		"a surplus counts":           {sceneWith(keyDropped, spareFor(""), limit(1)), "terminations: 2"},
		"perhaps over the limit":     {sceneWith(unknown("ami"), limit(0)), ""},
		"local disks count":          {sceneWith(newType, withLocalDisks, limit(0)), "erased: 1"},
		"but not for instance_state": {sceneWith(newType, withLocalDisks, toBeStopped, limit(0)), ""},
		"a type beside cpu_options":  {sceneWith(newType, ownCores), "edit: i-0"},
		"the same, an unknown type":  {sceneWith(unknown("instance_type"), ownCores), ""},
		"the same, unknown switches": {sceneWith(newType, ownCores, switchUnknown), ""},
		"the same, replaced anyway":  {sceneWith(newType, ownCores, newTrigger), ""},

		"a stop, with none unavailable": {sceneWith(newType, noneUnavailable), "stop: i-0"},
		"the same, asked for":           {sceneWith(newType, noneUnavailable, resizeWritten), ""},
		"the same, stopped already":     {sceneWith(newType, noneUnavailable, isStopped), ""},
		"the same, to be stopped":       {sceneWith(newType, noneUnavailable, toBeStopped), ""},
		"the same, an unknown state":    {sceneWith(newType, noneUnavailable, stateUnknown), ""},
		"spot, to be stopped":           {sceneWith(isSpot, toBeStopped), "spot: i-0"},
		"spot, an unknown state":        {sceneWith(isSpot, stateUnknown), ""},

		"protected":                       {sceneWith(oldImage, noTermination), "protected from termination: i-0"},
		"protected by an earlier apply":   {sceneWith(oldImage, wasProtected), "protected from termination: i-0"},
		"the same, and now lifted":        {sceneWith(oldImage, wasProtected, lifted), ""},
		"protected, with force_destroy":   {sceneWith(oldImage, noTermination, forced), ""},
		"protected, perhaps":              {sceneWith(oldImage, noTermination, protectionUnknown), ""},
		"protected, an unknown image":     {sceneWith(unknown("ami"), noTermination), ""},
		"protected, and only stopped":     {sceneWith(newType, noTermination), ""},
		"stop protection and a stop":      {sceneWith(newType, noStop), "protected from a stop: i-0"},
		"stop protection and a new image": {sceneWith(oldImage, noStop), "protected from termination: i-0"},
	} {
		if got := refusalsIn(c.scene.plan().Refusals()); got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}
