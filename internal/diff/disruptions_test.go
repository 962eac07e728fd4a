package diff

import (
	"slices"
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

func TestWhatAPlanTakesFromAMember(t *testing.T) {
	resizeReplaces := func(s *scene) { s.batch.ResizeInPlace = fleet.Off }
	specIsLost := func(s *scene) { s.member().SpecHash = "lost" }
	foundAttached := func(s *scene) { s.record.Found = map[string]bool{"vol-a": true} }
	hasCPUOptions := func(s *scene) {
		s.slot().Spec.CPU = fleet.CPU{Cores: 1, Threads: 1}
		s.member().Observed.CPU = s.slot().Spec.CPU
	}
	unknownType := unknown("instance_type")
	for name, c := range map[string]struct {
		scene *scene
		want  Disruptions
	}{
		"as configured":                   {sceneWith(), Disruptions{}},
		"a new image":                     {sceneWith(oldImage), Disruptions{Terminate: Will}},
		"a key dropped":                   {sceneWith(keyDropped), Disruptions{Terminate: Will}},
		"dying already":                   {sceneWith(isShuttingDown, keyDropped), Disruptions{}},
		"borrowed":                        {sceneWith(isBorrowed, hasVolume, keyDropped, toBeStopped), Disruptions{}},
		"a termination covers the rest":   {sceneWith(oldImage, newType, hasVolume), Disruptions{Terminate: Will}},
		"an unknown image":                {sceneWith(unknown("ami")), Disruptions{Terminate: May}},
		"an unknown trigger":              {sceneWith(triggerUnknown), Disruptions{Terminate: May}},
		"an unknown profile":              {sceneWith(unknown("iam_instance_profile")), Disruptions{}},
		"a new image, an unknown type":    {sceneWith(oldImage, unknownType), Disruptions{Terminate: Will}},
		"a new image, an unknown switch":  {sceneWith(oldImage, switchUnknown), Disruptions{Terminate: May}},
		"a trigger, an unknown switch":    {sceneWith(newTrigger, switchUnknown), Disruptions{Terminate: Will}},
		"settings that were not read":     {sceneWith(specIsLost), Disruptions{Terminate: May}},
		"unknown keys":                    {sceneWith(keysUnknown), Disruptions{Terminate: May}},
		"a successor, and unknown values": {sceneWith(oldImage, spareFor("0"), switchUnknown), Disruptions{Terminate: May, TerminateSuccessor: May}},

		"a new type":                    {sceneWith(newType), Disruptions{Stop: Will}},
		"a new type, stopped already":   {sceneWith(newType, isStopped), Disruptions{}},
		"a new type for spot":           {sceneWith(newType, isSpot), Disruptions{Terminate: Will}},
		"a new type that is refused":    {sceneWith(newType, hasCPUOptions), Disruptions{}},
		"to be stopped":                 {sceneWith(toBeStopped), Disruptions{Stop: Will}},
		"to be started":                 {sceneWith(isStopped, toBeRunning), Disruptions{}},
		"an unknown state":              {sceneWith(stateUnknown), Disruptions{Stop: May}},
		"an unknown type":               {sceneWith(unknownType), Disruptions{Stop: May}},
		"an unknown type for spot":      {sceneWith(unknownType, isSpot), Disruptions{Terminate: May}},
		"unknown user data":             {sceneWith(unknown("user_data")), Disruptions{Stop: May}},
		"a new type, an unknown image":  {sceneWith(newType, unknown("ami")), Disruptions{Terminate: May, Stop: May}},
		"a new type, an unknown switch": {sceneWith(newType, resizeReplaces, switchUnknown), Disruptions{Terminate: May, Stop: May}},
		"a new type, unknown keys":      {sceneWith(newType, keysUnknown), Disruptions{Terminate: May, Stop: May}},

		"the same volume":                    {sceneWith(hasVolume, namesVolume("vol-a")), Disruptions{}},
		"a first volume":                     {sceneWith(namesVolume("vol-a")), Disruptions{}},
		"a volume dropped":                   {sceneWith(hasVolume), Disruptions{Detach: Will}},
		"one that only a failed apply named": {sceneWith(hasVolume, foundAttached), Disruptions{}},
		"another volume":                     {sceneWith(hasVolume, namesVolume("vol-b")), Disruptions{Detach: Will}},
		"an unknown volume":                  {sceneWith(hasVolume, namesVolume("")), Disruptions{Detach: May}},
		"a volume dropped, a new type":       {sceneWith(hasVolume, newType), Disruptions{Stop: Will, Detach: Will}},
		"a volume dropped, an unknown image": {sceneWith(hasVolume, unknown("ami")), Disruptions{Terminate: May, Detach: May}},
		"a key renamed, with its volume":     {sceneWith(hasVolume, namesVolume("vol-a"), keyRenamed), Disruptions{}},
		"a key renamed, an unknown volume":   {sceneWith(hasVolume, namesVolume(""), keyRenamed), Disruptions{Terminate: May, Stop: May, Detach: May}},
	} {
		own := c.scene.plan().Where(func(o *Outcome) bool { return o.Member == c.scene.member() })
		if len(own) != 1 {
			t.Errorf("%s: the member has %d outcomes", name, len(own))
		} else if got := own[0].Disruptions; got != c.want {
			t.Errorf("%s: %+v, want %+v", name, got, c.want)
		}
	}
}

func TestTalliesAndWhoIsAtRisk(t *testing.T) {
	for name, c := range map[string]struct {
		scene  *scene
		want   Tallies
		atRisk []string
	}{
		"a launch":                   {sceneWith(noMember), Tallies{}, nil},
		"a new image and a surplus":  {sceneWith(oldImage, spareFor("0"), spareFor("")), Tallies{Terminate: Tally{Will: 2}}, []string{"i-0", "i-s"}},
		"a successor that may go":    {sceneWith(newTrigger, spareFor("0"), switchUnknown), Tallies{Terminate: Tally{Will: 1, May: 1}}, []string{"i-0", "i-s"}},
		"unknown keys":               {sceneWith(keysUnknown), Tallies{Terminate: Tally{May: 2}}, []string{"i-0", "i-1"}},
		"stopped, less a volume":     {sceneWith(toBeStopped, hasVolume), Tallies{Stop: Tally{Will: 2}, Erase: Tally{May: 2}, Detach: Tally{Will: 1}}, nil},
		"adopted by a stopped batch": {sceneWith(noMember, adopts, toBeStopped), Tallies{Stop: Tally{Will: 1, May: 1}, Erase: Tally{May: 2}}, nil},
		"a stop with local disks":    {sceneWith(newType, withLocalDisks), Tallies{Stop: Tally{Will: 1}, Erase: Tally{Will: 1}}, nil},
	} {
		changes := c.scene.plan()
		if got := changes.Tallies(); got != c.want {
			t.Errorf("%s: %+v, want %+v", name, got, c.want)
		}
		if atRisk := fleet.IDs(changes.AtRisk()); !slices.Equal(atRisk, c.atRisk) {
			t.Errorf("%s: %v are at risk, want %v", name, atRisk, c.atRisk)
		}
	}
}

func withLocalDisks(s *scene) { s.record.InstanceStore = map[string]bool{s.member().Type: true} }
