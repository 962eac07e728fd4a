//go:build pulumi

package conformance

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

var pulumiBin = flag.String("pulumi", "", "the directory into which build-pulumi.sh has built Pulumi's programs")

// stack is the Pulumi example, with a backend and a home of its own.
type stack struct {
	*Account
	dir, home string
	env       []string
}

// newStack starts with another build of the provider, if it is given one.
func newStack(t *testing.T, provider string) stack {
	home := t.TempDir()
	s := stack{Account: NewAccount(t, sim.Options{}, sim.Limits{}), dir: t.TempDir(), home: home}
	s.env = append(os.Environ(), "PATH="+*pulumiBin+string(os.PathListSeparator)+os.Getenv("PATH"), "AWS_ENDPOINT_URL="+s.Serve(),
		"PULUMI_HOME="+home, "PULUMI_BACKEND_URL=file://"+t.TempDir(), "PULUMI_CONFIG_PASSPHRASE=test", "PULUMI_SKIP_UPDATE_CHECK=true",
		"PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true", "PULUMI_DISABLE_REGISTRY_RESOLVE=true", "PULUMI_SKIP_CONFIRMATIONS=true")
	const bridge = "pulumi-resource-terraform-provider"
	plugin := filepath.Join(home, "plugins", "resource-terraform-provider-v1.0.0")
	NoError(t, os.MkdirAll(plugin, 0o755))
	NoError(t, os.Symlink(filepath.Join(*pulumiBin, bridge), filepath.Join(plugin, bridge)))
	NoError(t, os.CopyFS(s.dir, os.DirFS(Path("examples/pulumi"))))

	s.use(provider)
	s.run(true, "stack", "init", "test")
	s.run(true, "config", "set-all", "--plaintext", "ami="+OldAMI, "--plaintext", "subnet=subnet-a")
	return s
}

// use gives the stack a build of the provider, or with "" this one. Pulumi keeps running the path
// that a stack was made with, so an upgrade overwrites the file.
func (s stack) use(provider string) {
	installed := filepath.Join(s.dir, "terraform-provider-throttlesafe")
	install := exec.CommandContext(s.T.Context(), "cp", provider, installed)
	if provider == "" {
		install = exec.CommandContext(s.T.Context(), "go", "build", "-o", installed, Path())
	}
	NoError(s.T, install.Run())
	// Pulumi caches the schema by version, and every local build has the same.
	NoError(s.T, os.RemoveAll(filepath.Join(s.home, "schemas")))
	s.run(true, "package", "add", "terraform-provider", installed)
}

// edit replaces a text in the program.
func (s stack) edit(old, with string) {
	program := filepath.Join(s.dir, "Pulumi.yaml")
	content, err := os.ReadFile(program)
	NoError(s.T, err)
	Says(s.T, string(content), old)
	NoError(s.T, os.WriteFile(program, []byte(strings.Replace(string(content), old, with, 1)), 0o644))
}

func (s stack) run(succeeds bool, args ...string) string {
	s.T.Helper()
	cmd := exec.CommandContext(s.T.Context(), filepath.Join(*pulumiBin, "pulumi"), append([]string{"--non-interactive"}, args...)...)
	cmd.Dir, cmd.Env = s.dir, s.env
	output, err := cmd.CombinedOutput()
	if (err == nil) != succeeds {
		s.T.Fatalf("pulumi %v: error %v\n%s", args, err, output)
	}
	return string(output)
}

func (s stack) has(live, everLaunched int) {
	s.T.Helper()
	Equal(s.T, "live instances, and all ever launched", []int{len(s.Live()), len(s.Instances())}, []int{live, everLaunched})
}

func (s stack) setQuota(instances int) {
	s.Configure(func(o *sim.Options) { o.VCPUQuota = 2 * instances })
}

func TestPulumiExample(t *testing.T) {
	s := newStack(t, "")
	s.setQuota(12)
	Says(t, s.run(true, "up"), "is short: 12 of 20")
	s.setQuota(0)
	s.run(true, "up")
	s.has(20, 20)
	s.run(true, "preview", "--expect-no-changes")

	s.run(true, "config", "set", "size", "25")
	s.Reclaim(s.Live()[0].ID)
	s.run(true, "up")
	s.has(25, 26)
	s.run(true, "config", "set", "size", "5")
	Says(t, s.run(true, "up"), "will terminate 20 instances")
	s.run(true, "destroy")
	s.has(0, 26)
}

func TestPulumiCreateThatFails(t *testing.T) {
	s := newStack(t, "")
	s.edit("minInstanceCount: 0", "")
	s.setQuota(12)
	Says(t, s.run(false, "up"), "12 of 20 members exist")
	s.setQuota(0)
	s.run(true, "up")
	s.has(20, 20)
	s.run(true, "destroy")
	s.has(0, 20)

	s.setQuota(12)
	s.run(false, "up")
	s.run(true, "destroy")
	s.has(12, 32)
	s.run(true, "import", "throttlesafe:index/instanceBatch:InstanceBatch", "web", "web-test", "--protect=false", "--generate-code=false")
	s.run(true, "destroy")
	s.has(0, 32)
}

const (
	counted      = "instanceCount: ${size}"
	inCamelCase  = "members: {web_1: {instanceType: c5.large, tags: {cost_center: a}}, db: {privateIp: 10.9.0.10}}"
	inOurOwnCase = "members: {web_1: {instance_type: c5.large, tags: {cost_center: a}}, db: {private_ip: 10.9.0.10}}"
)

func (s stack) hasTheMembers() {
	s.has(2, 2)
	Equal(s.T, "types", s.LiveBy(ByType), map[string]int{"c5.large": 1, "m6i.large": 1})
	Equal(s.T, "tags", s.LiveBy(ByTag("cost_center")), map[string]int{"a": 1, "": 1})
	Equal(s.T, "stops", len(s.Log().Of("StopInstances")), 0)
	s.run(true, "preview", "--expect-no-changes")
}

func TestPulumiMembers(t *testing.T) {
	s := newStack(t, "")
	s.edit(counted, inCamelCase)
	Says(t, s.run(false, "up"), `Did you mean "instance_type"?`)
	s.edit(inCamelCase, inOurOwnCase)
	s.run(true, "up")
	s.hasTheMembers()
}

func TestPulumiStackWithTypedMembersUpgrades(t *testing.T) {
	if *Recorder == "" {
		t.Skip("-recorder names no release with schema version 1")
	}
	s := newStack(t, *Recorder)
	s.edit(counted, inCamelCase)
	s.run(true, "up")

	s.use("")
	s.edit(inCamelCase, inOurOwnCase)
	s.run(true, "up", "--refresh=false") // a refresh would plan with the names that the stack has stored
	s.run(true, "up")
	s.hasTheMembers()
}
