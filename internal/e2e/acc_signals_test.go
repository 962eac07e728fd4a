package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestAccSIGTERMToTheProcessGroup(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	c.Declare(Count(6), ThreeSubnets)
	j := c.JobHeldAt(3)
	NoError(t, j.SignalAll(syscall.SIGTERM))
	Equal(t, "exit code", j.Ends(), 1)
	Says(t, j.Output.String(), "is unfinished", "Interrupted")
	Equal(t, "live instances", len(c.Live()), 6)

	c.Must("destroy", "-auto-approve")
	Equal(t, "instances after destroy", len(c.Live()), 0)
}

// The provider is idle here, while Terraform waits for what the batch depends on.
func TestAccTheProviderEndsWhenTerraformIsKilled(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	c.WriteMain(Required + ResourceBlock(Count(1), "depends_on = [terraform_data.wait]") + `
		resource "throttlesafe_instance_batch" "first" {` + Batch(`name = "first"`, Count(1)) + `}
		resource "terraform_data" "wait" {
		  depends_on = [throttlesafe_instance_batch.first]
		  provisioner "local-exec" { command = "touch waiting; while [ -e waiting ]; do sleep 1; done" }
		}`)
	j := c.StartJob()
	waiting := filepath.Join(c.Dir, "waiting")
	deadline := time.Now().Add(Patience)
	for _, err := os.Stat(waiting); err != nil; _, err = os.Stat(waiting) {
		if time.Now().After(deadline) {
			t.Fatal("the provisioner has not begun")
		}
		time.Sleep(time.Second)
	}
	NoError(t, j.Process.Kill())
	NoError(t, os.Remove(waiting))
	Equal(t, "exit code", j.Ends(), -1)
}
