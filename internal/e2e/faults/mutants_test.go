package faults

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
)

var mutantsToRun = flag.String("mutants", "", "run the fault simulation against each known fault whose name matches this regular expression")

// seedsPerMutant is how many seeds a mutant may survive, besides its own.
const seedsPerMutant = 600

// mutant is a known fault. Its patch applies only where MUTANT is true, so that one build serves all.
type mutant struct {
	// seed caught it last time, and is tried first.
	seed                     int
	name, file, old, patched string
}

// always makes a condition true.
func always(seed int, name, file, condition string) mutant {
	return mutant{seed, name, file, condition, "(MUTANT || " + condition + ")"}
}

// never makes a condition false.
func never(seed int, name, file, condition string) mutant {
	return mutant{seed, name, file, condition, "(!MUTANT && " + condition + ")"}
}

// ahead runs a statement before some text.
func ahead(seed int, name, file, text, statement string) mutant {
	return mutant{seed, name, file, text, "if MUTANT {\n" + statement + "\n}\n" + text}
}

func mutants() []mutant {
	return []mutant{
		// Terminations.
		ahead(1, "the plan counts too few terminations", "explain/plan_terminations.go", "if total == 0 {", "total = max(total-1, 0)"),
		never(27, "the plan ignores protection", "diff/refusals.go", "!b.ProtectionUnknown"),
		always(1, "no drain before a termination", "diff/repairs.go", "r.drain(m, m.Targets)"),
		ahead(163, "dropped keys go before the launch is checked", "reconcile/preflight.go", "return o.Terminates() && !surges", "surges = surges || o.Fate == diff.Removed"),
		{126, "a batch goes for a next one whose image is gone", "reconcile/preflight.go", "AMI: ami}); err != nil", "AMI: ami}); err != nil && !MUTANT"},
		ahead(1, "drift replaces a member", "diff/remedy.go", "remedy := s.remedyOfEdit(", "d.Edited = true"),
		always(9, "a new type or user data replaces by default", "diff/remedy.go", "m.Spot"),
		ahead(195, "a setting that was not read replaces a member", "diff/remedy.go", "return Read", "return Replace"),
		never(99, "a member is terminated when its key is renamed", "diff/assign.go", "a.namingSlot(m) != nil"),
		always(90, "removing a trigger rebuilds the member", "diff/assign.go", `slot.Trigger != ""`),

		// Stops.
		ahead(3, "an apply stops and starts members that its plan left alone", "diff/permit.go", "p.allowances[o.Member.ID] = c.allowanceOf(o)",
			"stopped := *o\nstopped.Stop = Will\np.allowances[o.Member.ID] = c.allowanceOf(&stopped)\np.Power[o.Key] = true\ncontinue"),
		ahead(3, "disruptions leaves out the stops", "diff/disruptions.go", "all.Stop.add(o.Stop)", "o = &Outcome{Disruptions: Disruptions{Detach: o.Detach}}"),
		never(27, "a stop goes ahead under max_unavailable = 0", "diff/refusals.go", "b.Roll.NoneUnavailable"),
		never(39, "a drained member is not put back", "fleet/edit.go", "m.State == Running && m.role != Spare"),
		always(234, "user data is written although the changing tag was refused", "diff/power.go", "m.Tags[fleet.TagSpec] == fleet.ChangingSpec"),

		// Disks.
		{237, "a borrowed instance's disk grows before its adoption has succeeded", "diff/remedy.go", "case m.Borrowed:", "case m.Borrowed && !MUTANT:"},
		{129, "a volume that came after the plan is detached", "diff/permit.go", "planned || p.AnyKey", "MUTANT || planned || p.AnyKey"},
		always(69, "a volume that was attached later is modified", "diff/remedy.go", "!volume.Later"),
		never(264, "a disk grows before the type has changed", "diff/settings.go", "t.restartsFor(fleet.Retype)"),
		ahead(72, "a marked volume is deleted with its instance", "awsapi/instance.go", "return volumes\n", "for _, v := range volumes {\nv.Keep = v.Keep || v.Device == \"/dev/sdh\"\n}"),
		{75, "a detach is forced", "awsapi/write.go", "&ec2.DetachVolumeInput{", "&ec2.DetachVolumeInput{Force: optional(MUTANT), "},
		{120, "a volume that the next batch names is deleted with the batch", "reconcile/preflight.go", "l.record.Named[id] = true", "l.record.Named[id] = l.record.Named[id] || !MUTANT"},
		never(111, "a member gives up its volume for one that a stranger holds", "reconcile/preflight.go", "c.LosesVolume(h.Outcome)"),

		// Ownership.
		ahead(240, "the pending tag is removed after Terraform has died", "reconcile/apply.go", "// Terraform may have died", "ctx = context.WithoutCancel(ctx)"),
		always(125, "another batch of the name is not reported", "explain/others.go", "other.InState"),
		never(19, "a batch launches beside a newer one", "reconcile/rivals.go", "other.Blocks(o.record)"),
		always(224, "no safeguards against a rival", "reconcile/rivals.go", "o.purpose == forDelete"),
		always(4, "a Delete that has waited does not look again", "reconcile/terminator.go", "len(pending) == 0"),
		never(38, "another account goes unnoticed", "reconcile/location.go", "account != r.Location.Account"),
		always(4, "a copy is taken for a member", "fleet/identity.go", "i.Tags[TagAdopted] == i.ID"),
		never(300, "a borrowed instance is not given back", "diff/assign.go", "m.Live() && m.Borrowed"),

		// A roll's bounds.
		never(105, "volumes are swapped all at once", "diff/named.go", "t.Swaps && !t.down"),
		ahead(102, "members with volumes all go at once", "diff/roll.go", "most = max(most, 1)", "most += 3 * len(t.Slot.Attachments)"),
		always(9, "a roll ignores pause", "reconcile/roller.go", "r.batch.Roll.Pause == 0"),
		{270, "a member whose system check fails counts as ready", "awsapi/describe.go", "ok(status.SystemStatus)", "(MUTANT || ok(status.SystemStatus))"},

		// Watching.
		always(450, "takedowns go on while a changed member has relapsed", "reconcile/roller.go", "!r.relapsed"),
		never(210, "a changed member's termination does not stop the roll", "reconcile/roller.go", "hasTheChange && !launchFailed"),
		never(450, "status checks that have passed are not read again", "reconcile/watch.go", "m.PassesChecks && o.record.Rolling"),
		never(219, "a member is not put back on its former type", "diff/power.go", `m.TypeToRestore() != ""`),
		never(9, "the ready tag of the last boot is believed", "diff/power.go", "r.batch.MustClearReport(m)"),
	}
}

// switchboard is the source of a file that tells a package which mutants are on.
const switchboard = `package %s
import ("os"; "strings")
var mutants = map[string]bool{}
func init() {
	for name := range strings.SplitSeq(os.Getenv("MUTANTS"), "\n") {
		mutants[name] = true
	}
}`

// patchAll returns the product's files with every patch applied, by path.
func patchAll(t *testing.T) map[string]string {
	files := map[string]string{}
	for _, m := range mutants() {
		path := Path("internal", m.file)
		if files[path] == "" {
			source, err := os.ReadFile(path)
			NoError(t, err)
			files[path] = string(source)
		}
		places := strings.Count(files[path], m.old)
		if places != 1 {
			t.Errorf("the mutant %q fits %d places in %s, not one", m.name, places, m.file)
		}
		patched := strings.ReplaceAll(m.patched, "MUTANT", fmt.Sprintf("mutants[%q]", m.name))
		files[path] = strings.Replace(files[path], m.old, patched, 1)
		files[filepath.Join(filepath.Dir(path), "mutant.go")] = fmt.Sprintf(switchboard, filepath.Dir(m.file))
	}
	return files
}

// Without -mutants, this only checks that every patch still applies.
func TestTheSimulationCatchesEveryMutant(t *testing.T) {
	files := patchAll(t)
	if *mutantsToRun == "" || t.Failed() {
		return
	}
	wanted := regexp.MustCompile(*mutantsToRun)
	chosen := slices.DeleteFunc(mutants(), func(m mutant) bool { return !wanted.MatchString(m.name) })
	AtLeast(t, "mutants that match", len(chosen), 1)
	h := &hunt{binary: buildWith(t, files), caught: map[string]int{}}

	t.Run("recorded seeds", func(t *testing.T) {
		for _, m := range chosen {
			t.Run(m.name, func(t *testing.T) {
				t.Parallel()
				h.try(t, []mutant{m}, m.seed)
			})
		}
	})
	for _, m := range h.search(t, chosen) {
		t.Errorf("the mutant %q survived %d seeds", m.name, seedsPerMutant)
	}
}

// hunt looks for a seed that fails under each mutant, and passes without it.
type hunt struct {
	binary string
	mutex  sync.Mutex
	caught map[string]int // seeds, by the mutant's name
	// unmutated has, by seed, a function that says whether it passes without a mutant.
	unmutated sync.Map
}

// search returns the survivors. It has them all on at once, so that a seed which catches none is run only once.
func (h *hunt) search(t *testing.T, chosen []mutant) []mutant {
	for next := 1; ; {
		left := slices.DeleteFunc(slices.Clone(chosen), func(m mutant) bool { return h.caught[m.name] != 0 })
		if len(left) == 0 || next > seedsPerMutant {
			return left
		}
		seed, reason := h.firstFailure(t, left, next, seedsPerMutant)
		if reason == "" {
			return left
		}
		h.blame(t, left, seed, reason)
		next = seed + 1
	}
}

func (h *hunt) try(t *testing.T, group []mutant, seed int) {
	_, reason := h.firstFailure(t, group, seed, seed)
	if reason != "" {
		h.blame(t, group, seed, reason)
	}
}

// passesUnmutated runs each seed once. One that fails fails the test, and catches no mutant.
func (h *hunt) passesUnmutated(t *testing.T, seed int) bool {
	passes, _ := h.unmutated.LoadOrStore(seed, sync.OnceValue(func() bool {
		_, reason := h.firstFailure(t, nil, seed, seed)
		if reason != "" {
			t.Errorf("seed %d fails without a mutant: %s", seed, reason)
		}
		return reason == ""
	}))
	return passes.(func() bool)()
}

// blame halves a group under which the seed has failed, down to the mutants that fail it alone.
func (h *hunt) blame(t *testing.T, group []mutant, seed int, reason string) {
	if !h.passesUnmutated(t, seed) {
		return
	}
	if len(group) > 1 {
		h.try(t, group[:len(group)/2], seed)
		h.try(t, group[len(group)/2:], seed)
		return
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.caught[group[0].name] = seed
	fmt.Printf("| %s | %d | %.110s |\n", group[0].name, seed, reason)
}

// buildWith builds this package's tests with other contents for some files, and returns the binary's path.
func buildWith(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	replace := map[string]string{}
	for path, source := range files {
		replace[path] = filepath.Join(dir, fmt.Sprint(len(replace), ".go"))
		NoError(t, os.WriteFile(replace[path], []byte(source), 0o644))
	}
	encoded, err := json.Marshal(map[string]any{"Replace": replace})
	NoError(t, err)
	overlay := filepath.Join(dir, "overlay.json")
	NoError(t, os.WriteFile(overlay, encoded, 0o644))

	binary := filepath.Join(dir, "mutated.test")
	output, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-ldflags=-s -w", "-overlay", overlay, "-o", binary).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return binary
}

var failedSeed = regexp.MustCompile(`--- FAIL: TestFaultInjection/seed_(\d+).*\n\s*(.*)`)

// firstFailure runs the seeds from first to last under some mutants, until one fails. The reason is "" if none does.
func (h *hunt) firstFailure(t *testing.T, group []mutant, first, last int) (seed int, reason string) {
	var names []string
	for _, m := range group {
		names = append(names, m.name)
	}
	cmd := exec.CommandContext(t.Context(), h.binary, "-test.run=^TestFaultInjection$", "-test.failfast", fmt.Sprint("-first-seed=", first), fmt.Sprint("-seeds=", last-first+1))
	cmd.Env = append(os.Environ(), "MUTANTS="+strings.Join(names, "\n"))
	output, err := cmd.CombinedOutput()
	if err == nil {
		return 0, ""
	}
	// Seeds run side by side, so more than one may have failed.
	reasons := map[int]string{}
	for _, failure := range failedSeed.FindAllStringSubmatch(string(output), -1) {
		seed, _ = strconv.Atoi(failure[1]) // digits
		reasons[seed] = failure[2]
	}
	if len(reasons) == 0 {
		t.Fatalf("%v\n%s", err, Tail(string(output)))
	}
	seed = slices.Min(slices.Collect(maps.Keys(reasons)))
	return seed, reasons[seed]
}
