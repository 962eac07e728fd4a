package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// This is make test-aws, with this process's fake keys and a simulator for an endpoint.
func TestSlowAccTheRealAccountTestsPassOnTheSimulator(t *testing.T) {
	t.Parallel()
	binary := filepath.Join(t.TempDir(), "realaws.test")
	if output, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-ldflags=-s -w", "-tags=realaws", "-o", binary, "./realaws").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	// A new account has a quota of 5 vCPUs.
	prepare := func() (*Account, *exec.Cmd) {
		a := NewAccount(t, sim.Options{VCPUQuota: 5}, sim.Limits{})
		a.PutTemplate("lt-1", sim.Template{Groups: []string{"sg-1"}})
		a.Hide("ami-00000000000000000", time.Hour) // the probes take it not to exist
		a.Hide("throttlesafe-no-such-name", time.Hour)
		cmd := exec.CommandContext(t.Context(), binary, "-test.v", "-grace=0", "-account="+sim.Account, "-ami="+OldAMI, "-subnet=subnet-a", "-template=lt-1", "-profile=web")
		cmd.Env = append(os.Environ(), "AWS_ENDPOINT_URL="+a.Serve())
		return a, cmd
	}
	a, cmd := prepare()
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	Says(t, string(output), "That costs under", "spot-token our token our token", "stop-protection", "protection-lifted", "modification-listed", "template-groups", "replace-profile-stopped", "--- PASS: TestLifeCycle")
	Equal(t, "instances left", len(a.Live()), 0)

	a, cmd = prepare()
	a.OnCall("RunInstances", 1, sim.Fault{Then: func() { _ = cmd.Process.Signal(os.Interrupt) }}) // a failure shows in the launches
	Equal(t, "it succeeded after Ctrl-C", cmd.Run() == nil, false)
	Equal(t, "launched, and left, after Ctrl-C", []int{len(a.Instances()), len(a.Live())}, []int{1, 0})
}
