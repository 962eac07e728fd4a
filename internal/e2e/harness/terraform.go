package harness

import (
	"context"
	"encoding/json"
	"errors"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sandbox"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

const (
	Address  = "throttlesafe_instance_batch.web"
	Required = `
terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}
`
)

var builtMirror = sync.OnceValues(func() (string, error) {
	mirror := filepath.Join(Scratch, "mirror")
	return mirror, sandbox.BuildProvider(context.Background(), mirror)
})

// ResourceBlock declares the batch at address.
func ResourceBlock(lines ...string) string {
	return `resource "throttlesafe_instance_batch" "web" {` + Batch(lines...) + "}\n"
}

// Serve puts the account on a loopback port, and returns its URL.
func (a *Account) Serve() string {
	server := httptest.NewServer(a.Front)
	a.T.Cleanup(server.Close)
	return server.URL
}

// CLI is a directory in which real Terraform runs the built provider, each a process of its own.
type CLI struct {
	sandbox.Workspace
	*Account
}

func NewCLI(t *testing.T, options sim.Options) CLI {
	t.Parallel()
	return NewAccount(t, options, sim.Limits{}).NewCLI(TerraformPath)
}

func (a *Account) NewCLI(terraform string) CLI {
	mirror, err := builtMirror()
	NoError(a.T, err)
	return CLI{sandbox.Workspace{Terraform: terraform, Mirror: mirror, Dir: a.T.TempDir(), Endpoint: a.Serve()}, a}
}

// WriteMain sets the whole configuration.
func (c CLI) WriteMain(config string) {
	c.T.Helper()
	NoError(c.T, c.Write("main.tf", config))
	if _, err := os.Stat(filepath.Join(c.Dir, ".terraform")); err != nil {
		c.Must("init")
	}
}

// Declare sets the configuration to one batch.
func (c CLI) Declare(lines ...string) { c.WriteMain(Required + ResourceBlock(lines...)) }

// Example sets the configuration to a directory of examples/, as it is, and holds it to the example policy.
func (c CLI) Example(name string) {
	c.T.Helper()
	c.UnderExamplePolicy()
	NoError(c.T, c.CopyFrom(Path("examples", name)))
	c.Must("init")
}

// Exits runs a command, checks its exit code and returns its output.
func (c CLI) Exits(code int, args ...string) string {
	c.T.Helper()
	cmd := c.Command(c.T.Context(), args...)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		c.T.Fatalf("%v: %v, want exit code %d\n%s", args, err, code, Tail(string(output)))
	}
	return string(output)
}

func (c CLI) Must(args ...string) string {
	c.T.Helper()
	return c.Exits(0, args...)
}

func (c CLI) MustApply(args ...string) string {
	c.T.Helper()
	return c.Must(append([]string{"apply", "-auto-approve"}, args...)...)
}

// Signalled applies, sends Terraform a signal once the nth launch call has taken
// effect, and withholds that call's reply until the provider stops waiting for it.
func (c CLI) Signalled(signal os.Signal, nth int) (*exec.Cmd, string) {
	c.T.Helper()
	j := c.JobHeldAt(nth)
	NoError(c.T, j.Process.Signal(signal))
	if j.Wait() == nil {
		c.T.Fatalf("apply succeeded:\n%s", &j.Output)
	}
	return j.Cmd, j.Output.String()
}

// IDs returns the members of the one batch in state.
func (c CLI) IDs() map[string]string {
	c.T.Helper()
	var state struct {
		Resources []struct {
			Type      string
			Instances []struct {
				Attributes struct {
					IDs map[string]*string `json:"instance_ids"`
				}
			}
		}
	}
	NoError(c.T, json.Unmarshal(c.StateFile(), &state))
	ids := map[string]string{}
	for _, r := range state.Resources {
		for key, id := range r.Instances[0].Attributes.IDs {
			if id != nil {
				ids[key] = *id
			}
		}
	}
	return ids
}

func (c CLI) StateFile() []byte {
	c.T.Helper()
	content, err := os.ReadFile(filepath.Join(c.Dir, "terraform.tfstate"))
	NoError(c.T, err)
	return content
}

// Finish checks that state lists the n live instances, the next plan is empty, and destroy leaves nothing.
func (c CLI) Finish(n int) {
	c.T.Helper()
	c.HoldsExactly(n, c.IDs())
	c.Must("plan", "-detailed-exitcode")
	c.Must("destroy", "-auto-approve")
	Equal(c.T, "instances after destroy", len(c.Live()), 0)
}

// MirrorOf offers another build of the provider.
func MirrorOf(t *testing.T, binary string) string {
	mirror := t.TempDir()
	dir := filepath.Join(mirror, "built", "throttlesafe", "throttlesafe", "0.0.1", runtime.GOOS+"_"+runtime.GOARCH)
	NoError(t, errors.Join(os.MkdirAll(dir, 0o755), os.Symlink(binary, filepath.Join(dir, "terraform-provider-throttlesafe_v0.0.1")), sandbox.AddToMirror(mirror, dir)))
	return mirror
}
