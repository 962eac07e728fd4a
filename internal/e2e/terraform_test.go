package e2e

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
	address  = "throttlesafe_instance_batch.web"
	required = `
terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}
`
)

var builtMirror = sync.OnceValues(func() (string, error) {
	mirror := filepath.Join(scratch, "mirror")
	return mirror, sandbox.BuildProvider(context.Background(), mirror)
})

// resourceBlock declares the batch at address.
func resourceBlock(lines ...string) string {
	return `resource "throttlesafe_instance_batch" "web" {` + batch(lines...) + "}\n"
}

// serve puts the account on a loopback port, and returns its URL.
func (a *account) serve() string {
	server := httptest.NewServer(a.Front)
	a.t.Cleanup(server.Close)
	return server.URL
}

// cli is a directory in which real Terraform runs the built provider, each a process of its own.
type cli struct {
	sandbox.Workspace
	*account
}

func newCLI(t *testing.T, options sim.Options) cli {
	t.Parallel()
	return newAccount(t, options, sim.Limits{}).cli(terraformPath)
}

func (a *account) cli(terraform string) cli {
	mirror, err := builtMirror()
	noError(a.t, err)
	return cli{sandbox.Workspace{Terraform: terraform, Mirror: mirror, Dir: a.t.TempDir(), Endpoint: a.serve()}, a}
}

// write sets the whole configuration.
func (c cli) write(config string) {
	c.t.Helper()
	noError(c.t, c.Write("main.tf", config))
	if _, err := os.Stat(filepath.Join(c.Dir, ".terraform")); err != nil {
		c.ok("init")
	}
}

// configure sets the configuration to one batch.
func (c cli) configure(lines ...string) { c.write(required + resourceBlock(lines...)) }

// example sets the configuration to a directory of examples/, as it is, and holds it to the example policy.
func (c cli) example(name string) {
	c.t.Helper()
	c.underExamplePolicy()
	noError(c.t, c.CopyFrom(filepath.Join("..", "..", "examples", name)))
	c.ok("init")
}

// exits runs a command, checks its exit code and returns its output.
func (c cli) exits(code int, args ...string) string {
	c.t.Helper()
	cmd := c.Command(c.t.Context(), args...)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		c.t.Fatalf("%v: %v, want exit code %d\n%s", args, err, code, tail(string(output)))
	}
	return string(output)
}

func (c cli) ok(args ...string) string {
	c.t.Helper()
	return c.exits(0, args...)
}

func (c cli) apply(args ...string) string {
	c.t.Helper()
	return c.ok(append([]string{"apply", "-auto-approve"}, args...)...)
}

// signalled applies, sends Terraform a signal once the nth launch call has taken
// effect, and withholds that call's reply until the provider stops waiting for it.
func (c cli) signalled(signal os.Signal, nth int) (*exec.Cmd, string) {
	c.t.Helper()
	j := c.jobHeldAt(nth)
	noError(c.t, j.Process.Signal(signal))
	if j.Wait() == nil {
		c.t.Fatalf("apply succeeded:\n%s", &j.output)
	}
	return j.Cmd, j.output.String()
}

// ids returns the members of the one batch in state.
func (c cli) ids() map[string]string {
	c.t.Helper()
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
	noError(c.t, json.Unmarshal(c.stateFile(), &state))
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

func (c cli) stateFile() []byte {
	c.t.Helper()
	content, err := os.ReadFile(filepath.Join(c.Dir, "terraform.tfstate"))
	noError(c.t, err)
	return content
}

// finish checks that state lists the n live instances, the next plan is empty, and destroy leaves nothing.
func (c cli) finish(n int) {
	c.t.Helper()
	c.holdsExactly(n, c.ids())
	c.ok("plan", "-detailed-exitcode")
	c.ok("destroy", "-auto-approve")
	equal(c.t, "instances after destroy", len(c.Live()), 0)
}

// mirrorOf offers another build of the provider.
func mirrorOf(t *testing.T, binary string) string {
	mirror := t.TempDir()
	dir := filepath.Join(mirror, "built", "throttlesafe", "throttlesafe", "0.0.1", runtime.GOOS+"_"+runtime.GOARCH)
	noError(t, errors.Join(os.MkdirAll(dir, 0o755), os.Symlink(binary, filepath.Join(dir, "terraform-provider-throttlesafe_v0.0.1")), sandbox.AddToMirror(mirror, dir)))
	return mirror
}
