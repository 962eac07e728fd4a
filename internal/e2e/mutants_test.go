package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

var runMutants = flag.Bool("mutants", false, "run the fault simulation against each of the known faults")

const seedsPerMutant = 300

// mutant is a known fault. Its patch applies only where MUTANT is true, so that one build serves all.
type mutant struct{ name, file, old, patched string }

func mutants() []mutant {
	or := func(name, file, condition string) mutant {
		return mutant{name, file, condition, "(MUTANT || " + condition + ")"}
	}
	not := func(name, file, condition string) mutant {
		return mutant{name, file, condition, "(!MUTANT && " + condition + ")"}
	}
	before := func(name, file, line, statement string) mutant {
		return mutant{name, file, line, "if MUTANT {\n" + statement + "\n}\n" + line}
	}
	return []mutant{
		or("no drain before a termination", "diff/repairs.go", "r.drain(m, m.Targets)"),
		not("min_instance_count is ignored", "reconcile/loop.go", "len(l.batch.Slots)-len(c.Launch) < l.batch.Min"),
		before("no safeguards against a rival", "reconcile/rivals.go", "switch {\n\tcase o.deleting:", "return nil"),
		before("a stopped member counts as ready", "fleet/power.go", "if m.Phase >= Retyped {", "m.Fresh = m.Fresh && !m.Off()"),
		or("an adoption's outputs are unknown", "provider/outputs.go", "adoptees == nil"),
		before("an adopted instance is ours at once", "reconcile/adopt.go", "return l.observer.read(ctx)",
			"for _, slot := range slots {\nl.record.ByID()[slot.Adopt].SpecHash = slot.SpecHash\n}"),
		{"an adopted instance need not be ready", "diff/roll.go", "(b.Ready(successor) ||", "(MUTANT && successor.Borrowed() || b.Ready(successor) ||"},
		not("an Auto Scaling group's instance is adopted", "fleet/ownership.go", `i.manager() != ""`),
		not("a plan imports a batch and destroys it", "reconcile/ledger.go", "planned && other != destroying"),
		or("a Delete that has waited does not look again", "reconcile/terminator.go", "len(contested) == 0"),
		before("a decision to replace is stored", "reconcile/loop.go", "c.FillEmptyKeysIn(l.record)", "for _, r := range c.Replace {\nr.Member.SpecHash = \"doomed\"\n}"),
		or("one member's refusal counts for its whole call", "reconcile/setbacks.go", "len(sent) == 1 || slices.Contains(named, e.Resource) && !is(fleet.ErrNoCapacity)"),
		not("a drained member is not put back", "fleet/edit.go", "m.State == Running && m.role != Spare"),
		not("what a failed apply left is forgotten", "fleet/record.go", "m.Fresh && !succeeded"),
		{"an empty slot stops the roll", "diff/roll.go", "open := permit.Roll &&", "open := !(MUTANT && len(c.Launch) > 0) && permit.Roll &&"},
		before("dropped keys go before the launch is checked", "reconcile/preflight.go", "for _, r := range c.Replace {", "ahead = false"),
		or("a member leaves its group before it serves in the new", "diff/repairs.go", "t.Health != fleet.Serving"),
		{"an outdated member is not woken", "diff/power.go", "m.Off() && b.State == fleet.Running:", "m.Off() && b.State == fleet.Running && !(MUTANT && p.replace):"},
		not("deaths after the plan are no error", "reconcile/loop.go", "len(c.Keep) < l.batch.Survivors"),
		before("a start after the plan is not reported", "explain/outcome.go", "if report.Short != nil {", "report.Switched = nil"),
		or("an unknown value hides a resize", "explain/plan.go", "!p.Unsure()"),
		not("outgoing members get the groups of another VPC", "diff/settings.go", "d.Action == fleet.Regroup && p.outdated != none"),
		before("one type's quota stops all", "launch/placer.go", "p.overQuota[pool.Type] = err", "for _, name := range slot.Types {\np.overQuota[name] = err\n}"),
		not("a start without capacity is not tried again", "reconcile/setbacks.go", "is(fleet.ErrNoCapacity) && waits"),
		before("a member is parked during its first boot", "diff/power.go", "return m.Fresh && !m.Off()", "return m.Fresh && !m.Off() && !m.ChecksPassed && r.batch.WaitForChecks"),
		not("a stop erases local disks without a word", "explain/plan.go", "len(losing) > 0"),
		not("force_destroy does not lift stop protection", "reconcile/setbacks.go", "lifts(fleet.ErrStopProtected, fleet.GuardStop)"),
		before("a change counts as made before a read shows it", "reconcile/setbacks.go", "s.deferred, s.unshown[e.Resource] =", "continue"),
		or("drift replaces a member", "diff/settings.go", "d.Edited && !m.Borrowed()"),
		before("a marked volume is deleted with its instance", "awsapi/instance.go", "return volumes\n", "for _, v := range volumes {\nv.Keep = v.Keep || v.Device == \"/dev/sdh\"\n}"),
		before("members with volumes all go at once", "diff/roll.go", "most = max(most, 1)", "most += 3 * len(p.Slot.Attachments)"),
		or("a member without its volume counts as available", "diff/roll.go", "len(k.Slot.Lacks(&k.Member.Instance)) == 0"),
		{"a detach is forced", "awsapi/write.go", "&ec2.DetachVolumeInput{", "&ec2.DetachVolumeInput{Force: optional(MUTANT), "},
		not("a volume is not attached", "diff/named.go", "!p.replace && !leaving[device]"),
	}
}

// patchAll returns the product's files with every patch applied, by path.
func patchAll(t *testing.T) map[string]string {
	files := map[string]string{}
	for _, m := range mutants() {
		path, err := filepath.Abs(filepath.Join("..", m.file))
		noError(t, err)
		if files[path] == "" {
			source, err := os.ReadFile(path)
			noError(t, err)
			files[path] = string(source)
		}
		equal(t, "places in "+m.file+" for the mutant "+strconv.Quote(m.name), strings.Count(files[path], m.old), 1)
		files[path] = strings.Replace(files[path], m.old, strings.ReplaceAll(m.patched, "MUTANT", fmt.Sprintf("(mutant == %q)", m.name)), 1)
		files[filepath.Join(filepath.Dir(path), "mutant.go")] = "package " + filepath.Dir(m.file) + "\nimport \"os\"\nvar mutant = os.Getenv(\"MUTANT\")\n"
	}
	return files
}

// Without -mutants, this only checks that every patch still applies.
func TestTheSimulationCatchesEveryMutant(t *testing.T) {
	files := patchAll(t)
	if !*runMutants {
		return
	}
	dir, overlay := t.TempDir(), struct{ Replace map[string]string }{map[string]string{}}
	for path, source := range files {
		overlay.Replace[path] = filepath.Join(dir, fmt.Sprint(len(overlay.Replace), ".go"))
		noError(t, os.WriteFile(overlay.Replace[path], []byte(source), 0o644))
	}
	encoded, err := json.Marshal(overlay)
	noError(t, errors.Join(err, os.WriteFile(filepath.Join(dir, "overlay.json"), encoded, 0o644)))
	binary := filepath.Join(dir, "mutated.test")
	if output, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-ldflags=-s -w", "-overlay", filepath.Join(dir, "overlay.json"), "-o", binary).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	simulate := func(name string, first, seeds int) []byte {
		cmd := exec.CommandContext(t.Context(), binary, "-test.run=^TestFaultInjection$", "-test.failfast", fmt.Sprint("-first-seed=", first), fmt.Sprint("-seeds=", seeds))
		cmd.Env = append(os.Environ(), "MUTANT="+name)
		output, _ := cmd.CombinedOutput() // it is meant to fail
		return output
	}
	failure := regexp.MustCompile(`--- FAIL: TestFaultInjection/seed_(\d+).*\n\s*(.*)`)
	for _, m := range mutants() {
		t.Run(m.name, func(t *testing.T) {
			caught := failure.FindSubmatch(simulate(m.name, 1, seedsPerMutant))
			if caught == nil {
				t.Fatalf("it survived %d seeds", seedsPerMutant)
			}
			seed, _ := strconv.Atoi(string(caught[1])) // digits
			equal(t, "the same seed passes without the mutant", bytes.HasPrefix(simulate("", seed, 1), []byte("PASS")), true)
			fmt.Printf("| %s | %d | %.90s |\n", m.name, seed, caught[2])
		})
	}
}
