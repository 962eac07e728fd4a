package e2e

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
		// Success is true.
		never(20, "min_instance_count is ignored", "reconcile/apply.go", "len(l.batch.Slots)-c.Count(diff.Launched) < l.batch.Min"),
		ahead(53, "a stopped member counts as ready", "fleet/power.go", "if m.Phase >= Retyped {", "m.Fresh = m.Fresh && !m.Off()"),
		never(6, "deaths after the plan are no error", "reconcile/apply.go", "c.Count(diff.Kept, diff.Restarted) < l.batch.Survivors"),
		ahead(3, "a start after the plan is not reported", "explain/outcome.go", "if report.Short != nil {", "report.Switched = nil"),
		ahead(15, "a change counts as made before a read shows it", "reconcile/retries.go", "r.awaitReadBack(e, state.accepted)", "continue"),
		never(81, "what a failed apply left is forgotten", "fleet/record.go", "m.Fresh && !succeeded"),
		never(20, "a shortfall is not reported", "explain/outcome.go", "report.Short != nil"),
		{24, "a member whose system check fails counts as ready", "awsapi/describe.go", "ok(status.SystemStatus)", "(MUTANT || ok(status.SystemStatus))"},
		ahead(159, "a refresh does not see that a protection is lifted", "reconcile/protection.go", "for _, m := range members {", "continue"),

		// Only what was shown.
		{313, "an open count of disruptions vanishes in the apply", "provider/outputs.go", "result[disruptions] = value{cty.UnknownAsNull(o[disruptions].Value)}",
			"if !MUTANT {\nresult[disruptions] = value{cty.UnknownAsNull(o[disruptions].Value)}\n}"},
		ahead(174, "the tags that end an adoption know no permit", "diff/permit.go", "return Permit{allowances: p.allowances}", "return Permit{}"),
		never(186, "disruptions hides the stop of an unknown instance to adopt", "diff/disruptions.go", "o.Slot.AdoptUnknown"),
		{162, "one lookup that fails silences the rest", "provider/plan_lookups.go", "errors.Is(err, fleet.ErrNoAnswer)", "errors.Is(err, fleet.ErrNoAnswer) || MUTANT && err != nil"},
		{171, "the address of a member that has died turns unknown", "provider/plan_outputs.go", `if fixed == "" ||`, `if fixed == "" || MUTANT && o.Member == nil ||`},
		always(29, "an adoption's outputs are unknown", "provider/plan_outputs.go", "adoptee == nil"),
		never(198, "a stop erases local disks without a word", "explain/plan.go", "len(losing) > 0"),
		never(12, "an unknown value hides a resize", "explain/plan.go", "o.Stop == diff.May"),
		always(11, "the plan does not warn of a stop", "explain/plan.go", "len(stopping) == 0"),
		ahead(7, "the plan counts too few terminations", "explain/plan_terminations.go", "if total == 0 {", "total = max(total-1, 0)"),
		ahead(3, "an apply stops and starts members that its plan left alone", "diff/permit.go", "p.allowances[o.Member.ID] = c.allowanceOf(o)",
			"stopped := *o\nstopped.Stop = Will\np.allowances[o.Member.ID] = c.allowanceOf(&stopped)\np.Power[o.Key] = true\ncontinue"),
		never(11, "the plan ignores protection", "diff/refusals.go", "!b.ProtectionUnknown"),
		{129, "a tag that came after the plan is removed", "diff/permit.go", "planned || !known", "MUTANT || planned || !known"},
		{129, "a volume that came after the plan is detached", "diff/permit.go", "planned || p.AnyKey", "MUTANT || planned || p.AnyKey"},
		always(19, "an adoption removes volume tags that its plan did not show", "diff/tags.go", "!b.OwnsVolume(v)"),
		ahead(3, "disruptions leaves out the stops", "diff/disruptions.go", "stop.add(o.Stop)", "o = &Outcome{Disruptions: Disruptions{Detach: o.Detach}}"),
		ahead(99, "disruptions counts a detach that is not made", "diff/disruptions.go", "detach.add(o.Detach)", "detach.add(o.Terminate)"),
		ahead(3, "disruptions is unknown, and the plan does not say may", "diff/disruptions.go", "terminate.add(o.TerminateSuccessor)", "detach.add(May)"),
		ahead(102, "an address that the configuration fixes turns unknown", "fleet/addresses.go", "fixed.Zone = cmp.Or(", `fixed.PrivateIP = ""`),
		ahead(72, "a zone that the configuration fixes turns unknown", "fleet/addresses.go", "zone := r.Zones[", `return ""`),

		// Nothing runs unreported.
		always(55, "another batch of the name is not reported", "explain/others.go", "other.InState"),
		never(14, "a batch launches beside a newer one", "reconcile/rivals.go", "other.Blocks(o.record)"),
		{150, "stopped instances of another batch go unreported", "reconcile/observer.go", "fleet.Foreign && i.Live()", "fleet.Foreign && i.Live() && !(MUTANT && i.Off())"},

		// One name, one operation at a time.
		always(280, "no safeguards against a rival", "reconcile/rivals.go", "o.purpose == forDelete"),
		always(82, "a Delete that has waited does not look again", "reconcile/terminator.go", "len(pending) == 0"),
		never(68, "a plan imports a batch and destroys it", "reconcile/conflicts.go", "planned && other != destroying"),

		// State knows where it lives.
		never(11, "another region goes unnoticed", "reconcile/location.go", "here != region"),
		never(23, "another account goes unnoticed", "reconcile/location.go", "account != r.Location.Account"),
		{147, "a namesake in another account passes for the batch", "reconcile/location.go", "members[i.ID] != nil", "members[i.ID] != nil || MUTANT && i.Genuine()"},

		// Touch only what is ours, and look before destroying.
		{138, "launches in different subnets count as alike", "fleet/batch.go", "fmt.Sprint(s.Subnets, s.Types)", "fmt.Sprint(map[bool][]string{false: s.Subnets}[MUTANT], s.Types)"},
		never(180, "a profile is not put back after a call that was cut short", "reconcile/executor.go", `edits[0].Former != ""`),
		always(2, "no drain before a termination", "diff/repairs.go", "r.drain(m, m.Targets)"),
		ahead(7, "dropped keys go before the launch is checked", "reconcile/preflight.go", "return o.Terminates() && !surges", "surges = surges || o.Fate == diff.Removed"),
		never(76, "an Auto Scaling group's instance is adopted", "fleet/ownership.go", `i.manager() != ""`),
		never(19, "outgoing members get the groups of another VPC", "diff/settings.go", "outgoing && d.Action == fleet.Regroup"),
		always(3, "a copy is taken for a member", "fleet/identity.go", "i.Tags[TagAdopted] == i.ID"),
		{17, "tags that ignore_tags covers are removed", "diff/tags.go", "key) && !b.Ignore.Covers(key)", "key) && (MUTANT || !b.Ignore.Covers(key))"},
		always(5, "tags are removed from someone else's volume", "fleet/tags.go", "v.Device == RootDevice"),
		always(69, "a volume that was attached later is modified", "diff/remedy.go", "!volume.Later"),
		never(18, "a disk grows before the type has changed", "diff/settings.go", "t.restartsFor(fleet.Retype)"),
		never(51, "a stop drops someone else's registration", "diff/power.go", "!r.record.OwnsTarget(t)"),
		ahead(138, "the dry run skips a member that differs only in its subnet", "reconcile/preflight.go", "if _, tried := verdicts[kind]", "kind = fmt.Sprint(slot.SpecHash, slot.Spec.SecurityGroups, slot.Types)"),
		{114, "a key is dropped for one whose address a stranger holds", "reconcile/preflight.go", "if removes ||", "if removes && !MUTANT ||"},
		never(111, "a member gives up its volume for one that a stranger holds", "reconcile/preflight.go", "c.LosesVolume(h.Outcome)"),
		always(111, "the plan does not name a holder", "explain/plan.go", "len(held) == 0"),
		always(117, "a batch goes for a next one that names what is held", "reconcile/preflight.go", "members[h.Holder] != nil"),
		{126, "a batch goes for a next one whose image is gone", "reconcile/preflight.go", "AMI: ami}); err != nil", "AMI: ami}); err != nil && !MUTANT"},
		{11, "the plan replaces a protected batch", "stored/record.go", "s.ForceDestroy", "MUTANT || s.ForceDestroy"},
		never(153, "a member goes for an image that maps its volume's device", "reconcile/named.go", "sameDevice(mapped, device)"),

		// What we did not make is borrowed.
		always(156, "a volume that only a failed apply named is detached", "fleet/named.go", "!r.Found[id]"),
		ahead(29, "an adopted instance is ours at once", "reconcile/adopt.go", "return l.observer.read(ctx)",
			"for _, slot := range slots {\nl.record.ByID()[slot.Adopt].Borrowed = false\nl.record.ByID()[slot.Adopt].SpecHash = slot.SpecHash\n}"),
		ahead(72, "a marked volume is deleted with its instance", "awsapi/instance.go", "return volumes\n", "for _, v := range volumes {\nv.Keep = v.Keep || v.Device == \"/dev/sdh\"\n}"),
		{75, "a detach is forced", "awsapi/write.go", "&ec2.DetachVolumeInput{", "&ec2.DetachVolumeInput{Force: optional(MUTANT), "},
		always(201, "a volume is detached from a borrowed instance", "diff/named.go", "!m.Borrowed"),
		never(29, "a borrowed instance is not given back", "diff/assign.go", "m.Live() && m.Borrowed"),
		{132, "the interface of a dropped key is deleted with its member", "fleet/named.go", "name != slot.Spec.PrivateIP", "name != slot.Spec.PrivateIP && !(MUTANT && name == slot.Spec.Interface)"},
		{120, "a volume that the next batch names is deleted with the batch", "reconcile/preflight.go", "l.record.Named[id] = true", "l.record.Named[id] = l.record.Named[id] || !MUTANT"},

		// A termination needs a cause that the user wrote.
		{177, "resize_in_place allows a stop for user data", "diff/refusals.go", "c.restartSwitch(d) == fleet.Unset", "(MUTANT && c.batch.ResizeInPlace == fleet.Unset || !MUTANT && c.restartSwitch(d) == fleet.Unset)"},
		always(183, "an alias of the key that a disk has replaces its member", "diff/remedy.go", `d.Wanted != ""`),
		{192, "a member is replaced for a value that it has", "diff/compare.go", "d.Wanted != d.Observed", "(d.Wanted != d.Observed || MUTANT && d.Edited && d.Way == fleet.ByReplacement)"},
		always(90, "removing a trigger rebuilds the member", "diff/assign.go", `slot.Trigger != ""`),
		ahead(44, "drift replaces a member", "diff/remedy.go", "remedy := s.remedyOfEdit(", "d.Edited = true"),
		always(2, "a deleted line is taken for its default", "diff/compare.go", "c.undoes(d)"),
		always(9, "a new type or user data replaces by default", "diff/remedy.go", "m.Spot"),
		never(15, "a larger volume replaces by default", "diff/remedy.go", "b.ResizeInPlace != fleet.Off"),
		ahead(195, "a setting that was not read replaces a member", "diff/remedy.go", "return Read", "return Replace"),
		ahead(33, "an edit that the plan should refuse replaces", "diff/remedy.go", "switch d.Way {", "if d.Way == fleet.NotInPlace {\nreturn Replace\n}"),
		never(27, "a stop goes ahead under max_unavailable = 0", "diff/refusals.go", "b.Roll.NoneUnavailable"),
		ahead(30, "replace_outdated_members = false spares no stop", "diff/remedy.go", "return !s.batch.ReplaceOutdated", "askedFor = askedFor || remedy == Restart"),
		never(141, "a line deleted under a launch template is taken for EC2's default", "diff/compare.go", "c.slot.Spec.Template != fleet.Template{}"),
		never(99, "a member is terminated when its key is renamed", "diff/assign.go", "a.namingSlot(m) != nil"),
		ahead(168, "a member's unknown profile may replace it", "diff/remedy.go", "b := s.batch", "if d.Unknown && d.Name == \"iam_instance_profile\" {\nreturn Replace\n}"),

		// One member's trouble is its own.
		ahead(165, "one key's refused launch stops all", "reconcile/launcher.go", "load := l.loadBySubnet(c)",
			"if slices.ContainsFunc(c.Launch, l.placer.Refused) {\nfor _, slot := range c.Launch {\nl.placer.Refuse(slot, fleet.ErrImage)\n}\n}"),
		{165, "the error of a refused launch names no key", "launch/placer.go", "for n, err := range refusals {", "for n, err := range refusals {\nif MUTANT {\nbreak\n}"},
		always(48, "one member's refusal counts for its whole call", "reconcile/retries.go", "len(f.sent) == 1 || slices.Contains(named, e.Resource)"),
		never(33, "a drained member is not put back", "fleet/edit.go", "m.State == Running && m.role != Spare"),
		ahead(17, "one type's quota stops all", "launch/placer.go", "p.overQuota[pool.Type] = err", "for _, name := range slot.Types {\np.overQuota[name] = err\n}"),
		never(11, "force_destroy does not lift stop protection", "reconcile/retries.go", "errors.Is(cause, fleet.ErrStopProtected)"),
		never(36, "a start without capacity is not tried again", "reconcile/retries.go", "f.is(fleet.ErrNoCapacity) && r.mayWait(f)"),
		always(144, "three refusals halt a resize that has worked for others", "reconcile/executor.go", "!l.hasSucceeded"),

		// Nothing written is dropped.
		never(6, "a volume is not attached", "diff/named.go", "!leaving[device]"),
		{39, "an outdated member is not woken", "diff/power.go", "m.Off() && b.State == fleet.Running:", "m.Off() && b.State == fleet.Running && !(MUTANT && t.Fate == Replaced):"},
		ahead(11, "new user data is not applied", "diff/compare.go", "return justLaunched", "justLaunched = justLaunched || setting.Name == fleet.UserDataSetting"),
		never(11, "a new trigger rebuilds nothing", "diff/assign.go", "slot.Trigger != m.Trigger"),
		ahead(147, "ipv6_address_count is dropped beside an interface block", "awsapi/request.go", "primary.Ipv6AddressCount = ", "return"),

		// Rolls.
		never(189, "members that get no volume in return give theirs up all at once", "diff/named.go", "a.batch.Naming(v.ID) != nil"),
		ahead(135, "a roll does not look again after its pause", "reconcile/loop.go", "return false, l.observer.observe(ctx) // the members", "return false, nil"),
		never(105, "volumes are swapped all at once", "diff/named.go", "t.Swaps && !t.down"),
		{54, "an adopted instance need not be ready", "diff/roll.go", "ready := b.Ready(successor)", "ready := MUTANT && successor.Borrowed || b.Ready(successor)"},
		{204, "an empty slot stops the roll", "diff/roll.go", "open := mayBegin &&", "open := !(MUTANT && len(c.Launch) > 0) && mayBegin &&"},
		always(45, "a member leaves its group before it serves in the new", "diff/repairs.go", "t.Health != fleet.Serving"),
		ahead(19, "a member is parked during its first boot", "diff/power.go", "return awaitsChecks", "awaitsChecks = r.batch.StatusChecks == fleet.On"),
		never(1072, "a member that serves in its former group goes before one that serves nowhere", "diff/roll.go", "!servesInAnyGroup(o.Member)"),
		ahead(102, "members with volumes all go at once", "diff/roll.go", "most = max(most, 1)", "most += 3 * len(t.Slot.Attachments)"),
		always(105, "a member without its volume counts as available", "diff/roll.go", "len(o.Slot.Lacks(&m.Instance)) == 0"),
		always(7, "a roll ignores pause", "reconcile/roller.go", "r.batch.Roll.Pause == 0"),
		never(24, "a roll does not wait for status checks", "reconcile/operations.go", "plan.Rolls()"),
		ahead(84, "status checks that cannot be read count as passed", "reconcile/details.go", "for _, m := range unproven {", "if err != nil {\nfor _, m := range unproven {\nm.ChecksPassed = true\n}\nreturn nil\n}"),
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
		path, err := filepath.Abs(filepath.Join("..", m.file))
		noError(t, err)
		if files[path] == "" {
			source, err := os.ReadFile(path)
			noError(t, err)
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
	atLeast(t, "mutants that match", len(chosen), 1)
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
		noError(t, os.WriteFile(replace[path], []byte(source), 0o644))
	}
	encoded, err := json.Marshal(map[string]any{"Replace": replace})
	noError(t, err)
	overlay := filepath.Join(dir, "overlay.json")
	noError(t, os.WriteFile(overlay, encoded, 0o644))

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
		t.Fatalf("%v\n%s", err, tail(string(output)))
	}
	seed = slices.Min(slices.Collect(maps.Keys(reasons)))
	return seed, reasons[seed]
}
