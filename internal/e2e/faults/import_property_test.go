package faults

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// drawOwnValues returns a members argument in which each member has a few values of its own.
func drawOwnValues(random *rand.Rand, n int) string {
	oneOf := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	return MembersWith(n, func(k int) string {
		network := oneOf("", `vpc_security_group_ids = ["sg-1"]`, `vpc_security_group_ids = ["sg-2", "sg-3"]`, WithInterface(k), WithAddress(k), WithVolume(k))
		settings := config{ownLines: dice{random}.ownLines(), ownRootGiB: 20 * random.IntN(3)}
		if network == WithInterface(k) {
			settings.ownLines = slices.DeleteFunc(settings.ownLines, func(line string) bool { return strings.HasSuffix(line, " address") })
		}
		own := []string{
			fmt.Sprintf(`tags = { Name = "m%d" }`, k),
			oneOf("", "", AMI(NewAMI)),
			oneOf("", "", `instance_type = "c5.large"`, `instance_type = "t3.micro"`),
			oneOf("", `iam_instance_profile = "db"`, `iam_instance_profile = "cache"`),
			oneOf("", "", `user_data = "own"`, `user_data = ""`, `user_data_base64 = "H4sA/w0K"`),
			oneOf("", "", `volume_tags = { Backup = "daily" }`),
			// Some of the drawn disks are to go with their member.
			strings.TrimSuffix(strings.Replace(settings.ownSettings(), "delete_on_termination = false", "", random.IntN(3)), ", "),
			network,
		}
		return strings.Join(slices.DeleteFunc(own, func(line string) bool { return line == "" }), ", ")
	})
}

// drawLaunchLines returns a few of the fault simulation's lines, no two for one argument.
func drawLaunchLines(random *rand.Rand) (lines []string) {
	names := slices.Sorted(maps.Keys(optionalLines))
	var drawn config
	for range random.IntN(5) {
		drawn = drawn.with(names[random.IntN(len(names))])
	}
	for _, name := range drawn.without(rootDetails).optional {
		indented := strings.ReplaceAll(optionalLines[name].hcl, "\n", "\n  ")
		lines = append(lines, optionalLines[name].argument+" "+indented)
	}
	return lines
}

// settingsOf describes an instance by the argument that would give it each value.
func settingsOf(i *sim.Instance, hadOwnAddress bool) map[string]string {
	tags := UserTags(maps.Clone(i.Tags))
	maps.DeleteFunc(tags, func(key, _ string) bool { return strings.HasPrefix(key, "aws:ec2launchtemplate:") }) // they tell of launch_template
	settings := map[string]string{"tags": fmt.Sprint(tags), "volume_tags": fmt.Sprint(i.Volumes[0].Tags)}
	for name, setting := range checkedSettings {
		settings[name] = setting.read(i)
	}
	if disk := dataDisk(i); disk != nil {
		settings["ebs_block_device.tags"] = fmt.Sprint(disk.Tags)
	}
	settings["volume_attachments"] = strconv.FormatBool(slices.ContainsFunc(i.Volumes, func(v *sim.Volume) bool { return v.Device == "/dev/sdh" }))
	// The template has no settings of its own here, and an import names it by its ID.
	settings["launch_template.name"] = i.Tags["aws:ec2launchtemplate:id"]
	// An import names a key by its ARN, and there is only one.
	for _, key := range []string{"root_block_device.kms_key_id", "ebs_block_device.kms_key_id"} {
		settings[key] = strconv.FormatBool(settings[key] != none && settings[key] != "")
	}
	if !hadOwnAddress {
		delete(settings, "private_ip")
	}
	return settings
}

func TestAGeneratedConfigurationRebuildsEachMemberOrTheImportSaysWhatItLacks(t *testing.T) {
	const size = 3
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			Virtually(t, sim.Options{Seed: seed, Verbose: true, Boot: time.Duration(seed%2) * 20 * time.Second}, func(t *testing.T, w *Workspace) {
				random := rand.New(rand.NewPCG(seed, 1))
				w.PutNamed(size)
				w.PutTemplate("base", sim.Template{})
				w.PutTemplate("lt-base", sim.Template{})
				members := drawOwnValues(random, size)
				w.MustApply(append(drawLaunchLines(random), `subnet_id = "subnet-a"`, members)...)
				if random.IntN(3) == 0 {
					// One member is rebuilt with other launch arguments, and the rest are spared.
					w.MustApply(append(drawLaunchLines(random), `subnet_id = "subnet-a"`, members, "replace_outdated_members = false", `replace_triggers = { 0 = "again" }`)...)
				}
				before := w.IDs()
				was := map[string]map[string]string{}
				for key, id := range before {
					was[key] = settingsOf(w.Instance(id), strings.HasPrefix(w.Instance(id).Address(), "10.9."))
				}

				w.State = nil
				imported := w.Import(t.Context(), "web")
				Equal(t, "errors of the import", imported.Errors, "")
				w.Resource = w.Generate(t.Context())
				w.MustApply()
				Equal(t, "members", w.IDs(), before)

				w.Reclaim(w.LiveIDs()...)
				w.MustApply()
				for key, id := range w.IDs() {
					is := settingsOf(w.Instance(id), true)
					for name, value := range was[key] {
						argument, _, _ := strings.Cut(name, ".")
						if is[name] != value && !strings.Contains(imported.Warnings, argument) {
							t.Errorf("%s of member %s was %q and is %q. The import said:\n%s\nand gave:\n%s", name, key, value, is[name], imported.Warnings, w.Resource)
						}
					}
				}
			})
		})
	}
}
