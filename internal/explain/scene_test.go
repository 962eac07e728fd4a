package explain

import (
	"slices"
	"strings"
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

const batchID = "000000000002-aaaaaaaaaaaaaaaa"

// scene is a batch, its record, and what has been said of them. It starts with one key, "a", whose member "i-a" is as configured.
type scene struct {
	batch, prior *fleet.Batch
	slot         *fleet.Slot
	record       *fleet.Record
	member       *fleet.Member
	// changed and unknown name arguments.
	changed, unknown []string

	summaries, details []string
}

// twist makes a scene differ in one respect.
type twist func(*scene)

func (s *scene) AddWarning(summary, detail string) { s.add("Warning: "+summary, detail) }
func (s *scene) AddError(summary, detail string)   { s.add("Error: "+summary, detail) }

func (s *scene) add(summary, detail string) {
	s.summaries = append(s.summaries, summary)
	s.details = append(s.details, detail)
}

func firstSpec() fleet.Spec {
	return fleet.Spec{AMI: "ami-1", KeyName: "ops", Root: fleet.Disk{SizeGiB: 20}}
}

func firstBatch() *fleet.Batch {
	b := &fleet.Batch{Name: "web", ID: batchID, Spec: firstSpec(), ReplaceOutdated: true, UpdateInPlace: true, OwnsTags: true, Roll: fleet.Roll{Surge: 1}}
	b.SetSlots([]*fleet.Slot{{Key: "a", Types: []string{"m5.large"}, Spec: &b.Spec}})
	return b
}

func newMember(id string, role fleet.Role, key string) *fleet.Member {
	m := fleet.NewMember(&fleet.Instance{
		ID: id, State: fleet.Running, Type: "m5.large", Subnet: "subnet-a", Token: fleet.TokenPrefix, Observed: firstSpec(), UserDataRead: true,
		Tags:    fleet.Tags{fleet.TagBatch: "web", fleet.TagID: batchID, fleet.TagSpec: firstSpec().Hash()},
		Volumes: []*fleet.Volume{{ID: "vol-root", Disk: fleet.Disk{Device: fleet.RootDevice, SizeGiB: 20}}},
	})
	m.Assign(role, key)
	return m
}

func sceneWith(twists ...twist) *scene {
	s := &scene{batch: firstBatch(), prior: firstBatch(), member: newMember("i-a", fleet.Current, "a")}
	s.slot = s.batch.Slots[0]
	s.record = &fleet.Record{Members: []*fleet.Member{s.member}, Specs: map[string]fleet.RecordedSpec{s.member.SpecHash: {Settings: firstSpec().Settings(), Configured: true}}}
	for _, apply := range twists {
		apply(s)
	}
	s.slot.SpecHash = s.batch.Spec.Hash()
	s.batch.SetSlots(s.batch.Slots)
	return s
}

func (s *scene) plan() *Plan {
	among := func(names []string) func(...string) bool {
		return func(arguments ...string) bool {
			return slices.ContainsFunc(arguments, func(name string) bool { return slices.Contains(names, name) })
		}
	}
	return &Plan{
		Situation: &Situation{To: s, Batch: s.batch, Record: s.record, Region: "us-east-1"},
		Changes:   diff.Plan(s.batch, s.record),
		Changed:   among(slices.Concat(s.changed, s.unknown)),
		Unknown:   among(s.unknown),
	}
}

// said is every summary in order, a line each, and some phrases that the details have or lack.
type said struct {
	summaries  string
	has, lacks []string
}

func warning(summary string, phrases ...string) said {
	return said{summaries: `Warning: Batch "web"` + summary, has: phrases}
}

func refusal(summary string, phrases ...string) said {
	return said{summaries: `Error: Batch "web"` + summary, has: phrases}
}

func (w said) without(phrases ...string) said {
	w.lacks = phrases
	return w
}

func (w said) and(next said) said {
	return said{w.summaries + "\n" + next.summaries, slices.Concat(w.has, next.has), slices.Concat(w.lacks, next.lacks)}
}

var nothing said

func (s *scene) check(t *testing.T, want said) {
	t.Helper()
	if got := strings.Join(s.summaries, "\n"); got != want.summaries {
		t.Errorf("the summaries are\n%s\nwant\n%s", got, want.summaries)
	}
	details := strings.Join(s.details, "\n\n")
	for _, phrase := range want.has {
		if !strings.Contains(details, phrase) {
			t.Errorf("want %q in:\n%s", phrase, details)
		}
	}
	for _, phrase := range want.lacks {
		if strings.Contains(details, phrase) {
			t.Errorf("want no %q in:\n%s", phrase, details)
		}
	}
}

// edit is a change to an argument in this plan.
func edit(argument string, change twist) twist {
	return func(s *scene) {
		s.changed = append(s.changed, argument)
		change(s)
	}
}

var (
	newImage    = edit("ami", func(s *scene) { s.batch.Spec.AMI = "ami-2" })
	newType     = edit("instance_type", func(s *scene) { s.slot.Types = []string{"c5.large"} })
	newScript   = edit("user_data", func(s *scene) { s.batch.Spec.SetUserDataText("#new") })
	newProfile  = edit("iam_instance_profile", func(s *scene) { s.batch.Spec.InstanceProfile = "web" })
	ownCores    = edit("cpu_options", func(s *scene) { s.batch.Spec.CPU.Cores = 1 })
	keyDropped  = edit("members", func(s *scene) { s.batch.Slots = nil })
	keyRenamed  = edit("members", func(s *scene) { s.slot.Key = "b" })
	toBeStopped = edit("instance_state", func(s *scene) { s.batch.State = fleet.Stopped })
)

func rootOf(size int32) twist {
	return edit("root_block_device", func(s *scene) { s.batch.Spec.Root.SizeGiB = size })
}

func unknown(argument string) twist {
	return func(s *scene) {
		s.unknown = append(s.unknown, argument)
		s.slot.Unknown = fleet.UnknownSettings{argument: true}
	}
}

func noMember(s *scene)  { s.record.Members = nil }
func isSpot(s *scene)    { s.member.Spot = true }
func isStopped(s *scene) { s.member.State = fleet.Stopped }
func adopts(s *scene)    { s.slot.Adopt = "i-x" }

func keysUnknown(s *scene) {
	s.batch.KeysUnknown = true
	s.batch.AnySlot = s.slot
	s.batch.Slots = nil
}

func hasSpare(s *scene) {
	s.record.Members = append(s.record.Members, newMember("i-s", fleet.Spare, ""))
}

// hasVolume gives the member "vol-a", which an earlier apply has named.
func hasVolume(s *scene) {
	s.member.Volumes = append(s.member.Volumes, &fleet.Volume{ID: "vol-a", Later: true, Disk: fleet.Disk{Device: "/dev/sdf", Keep: true}})
	s.record.Named = map[string]bool{"vol-a": true}
}

// namesVolume takes "" for a volume that is unknown until apply.
func namesVolume(id string) twist {
	return func(s *scene) {
		s.slot.Attachments = map[string]string{"/dev/sdf": id}
		s.slot.AttachmentsUnknown = id == ""
	}
}
