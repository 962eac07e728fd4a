package e2e

import (
	"os"
	"os/exec"
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// This is make test-aws, with this process's fake keys and a simulator for an endpoint.
func TestSlowAccTheRealAccountTestsPassOnTheSimulator(t *testing.T) {
	t.Parallel()
	a := newAccount(t, sim.Options{}, sim.Limits{})
	cmd := exec.CommandContext(t.Context(), "go", "test", "./realaws", "-count=1", "-v", "-tags=realaws", "-grace=0",
		"-account="+sim.Account, "-ami="+oldAMI, "-subnet=subnet-a")
	cmd.Env = append(os.Environ(), "AWS_ENDPOINT_URL="+a.serve())
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	says(t, string(output), "That costs under", "spot-token our token our token", "stop-protection", "--- PASS: TestLifeCycle")
	equal(t, "instances left", len(a.Live()), 0)
}
