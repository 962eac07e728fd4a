package e2e

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// patience is how long an apply may take to reach a point, on a busy machine.
const patience = 3 * time.Minute

// job is an apply in a process group of its own, as a CI runner starts one.
type job struct {
	*exec.Cmd
	t      *testing.T
	output bytes.Buffer
	// lifeline is a pipe whose other end Terraform and all its children inherit.
	lifeline *os.File
}

func (c cli) startJob() *job {
	lifeline, inherited, err := os.Pipe()
	noError(c.t, err)
	j := &job{Cmd: c.Command(c.t.Context(), "apply", "-auto-approve"), t: c.t, lifeline: lifeline}
	j.Stdout = &j.output
	j.Stderr = &j.output
	j.ExtraFiles = []*os.File{inherited}
	j.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	noError(c.t, j.Start())
	c.t.Cleanup(func() {
		_ = j.signalAll(syscall.SIGKILL) // fails if all have ended
		_ = lifeline.Close()
	})
	noError(c.t, inherited.Close())
	return j
}

func (j *job) signalAll(signal syscall.Signal) error { return syscall.Kill(-j.Process.Pid, signal) }

// ends waits for Terraform, checks that the provider follows it, and returns Terraform's exit code.
func (j *job) ends() int {
	j.t.Helper()
	_ = j.Wait() // the exit code tells
	noError(j.t, j.lifeline.SetReadDeadline(time.Now().Add(time.Minute)))
	if _, err := io.Copy(io.Discard, j.lifeline); err != nil {
		j.t.Fatalf("the provider has outlived Terraform: %v", err)
	}
	return j.ProcessState.ExitCode()
}

// jobHeldAt starts an apply, and returns once its nth launch call has taken effect. That call's reply is withheld.
func (c cli) jobHeldAt(nth int) *job {
	c.t.Helper()
	reached := make(chan struct{})
	c.onCall("RunInstances", nth, sim.Fault{Then: func() { close(reached) }, Delay: caughtUp})
	defer c.SetFaults(nil)
	j := c.startJob()
	select {
	case <-reached:
	case <-time.After(patience):
		c.t.Fatalf("the apply has not made %d launch calls", nth)
	}
	return j
}

func TestAccSIGTERMToTheProcessGroup(t *testing.T) {
	c := newCLI(t, sim.Options{})
	c.configure(count(6), threeSubnets)
	j := c.jobHeldAt(3)
	noError(t, j.signalAll(syscall.SIGTERM))
	equal(t, "exit code", j.ends(), 1)
	says(t, j.output.String(), "is unfinished", "Interrupted")
	equal(t, "live instances", len(c.Live()), 6)

	c.ok("destroy", "-auto-approve")
	equal(t, "instances after destroy", len(c.Live()), 0)
}

// The provider is idle here, while Terraform waits for what the batch depends on.
func TestAccTheProviderEndsWhenTerraformIsKilled(t *testing.T) {
	c := newCLI(t, sim.Options{})
	c.write(required + resourceBlock(count(1), "depends_on = [terraform_data.wait]") + `
		resource "throttlesafe_instance_batch" "first" {` + batch(`name = "first"`, count(1)) + `}
		resource "terraform_data" "wait" {
		  depends_on = [throttlesafe_instance_batch.first]
		  provisioner "local-exec" { command = "touch waiting; while [ -e waiting ]; do sleep 1; done" }
		}`)
	j := c.startJob()
	waiting := filepath.Join(c.Dir, "waiting")
	deadline := time.Now().Add(patience)
	for _, err := os.Stat(waiting); err != nil; _, err = os.Stat(waiting) {
		if time.Now().After(deadline) {
			t.Fatal("the provisioner has not begun")
		}
		time.Sleep(time.Second)
	}
	noError(t, j.Process.Kill())
	noError(t, os.Remove(waiting))
	equal(t, "exit code", j.ends(), -1)
}
