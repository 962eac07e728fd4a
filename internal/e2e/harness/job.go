package harness

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// Patience is how long an apply may take to reach a point, on a busy machine.
const Patience = 3 * time.Minute

// Job is an apply in a process group of its own, as a CI runner starts one.
type Job struct {
	*exec.Cmd
	t      *testing.T
	Output bytes.Buffer
	// lifeline is a pipe whose other end Terraform and all its children inherit.
	lifeline *os.File
}

func (c CLI) StartJob() *Job {
	lifeline, inherited, err := os.Pipe()
	NoError(c.T, err)
	j := &Job{Cmd: c.Command(c.T.Context(), "apply", "-auto-approve"), t: c.T, lifeline: lifeline}
	j.Stdout = &j.Output
	j.Stderr = &j.Output
	j.ExtraFiles = []*os.File{inherited}
	j.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	NoError(c.T, j.Start())
	c.T.Cleanup(func() {
		_ = j.SignalAll(syscall.SIGKILL) // fails if all have ended
		_ = lifeline.Close()
	})
	NoError(c.T, inherited.Close())
	return j
}

func (j *Job) SignalAll(signal syscall.Signal) error { return syscall.Kill(-j.Process.Pid, signal) }

// Ends waits for Terraform, checks that the provider follows it, and returns Terraform's exit code.
func (j *Job) Ends() int {
	j.t.Helper()
	_ = j.Wait() // the exit code tells
	NoError(j.t, j.lifeline.SetReadDeadline(time.Now().Add(time.Minute)))
	if _, err := io.Copy(io.Discard, j.lifeline); err != nil {
		j.t.Fatalf("the provider has outlived Terraform: %v", err)
	}
	return j.ProcessState.ExitCode()
}

// JobHeldAt starts an apply, and returns once its nth launch call has taken effect. That call's reply is withheld.
func (c CLI) JobHeldAt(nth int) *Job {
	c.T.Helper()
	reached := make(chan struct{})
	c.OnCall("RunInstances", nth, sim.Fault{Then: func() { close(reached) }, Delay: CaughtUp})
	defer c.SetFaults(nil)
	j := c.StartJob()
	select {
	case <-reached:
	case <-time.After(Patience):
		c.T.Fatalf("the apply has not made %d launch calls", nth)
	}
	return j
}
