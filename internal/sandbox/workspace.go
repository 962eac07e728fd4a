package sandbox

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Workspace is a directory in which Terraform runs against one endpoint. Call Isolate first.
type Workspace struct {
	Terraform string // the program
	Mirror    string // where all providers come from
	Dir       string
	Endpoint  string
	Env       []string
}

// Command prepares a Terraform command. Ending ctx interrupts it, as Ctrl-C does.
func (w Workspace) Command(ctx context.Context, args ...string) *exec.Cmd {
	if args[0] == "init" {
		args = append(args, "-plugin-dir="+w.Mirror)
	}
	cmd := exec.CommandContext(ctx, w.Terraform, args...)
	cmd.Dir = w.Dir
	cmd.Env = append(os.Environ(), "AWS_ENDPOINT_URL="+w.Endpoint, "TF_IN_AUTOMATION=1", "TF_INPUT=0", "TF_CLI_ARGS=-no-color")
	cmd.Env = append(cmd.Env, w.Env...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	return cmd
}

// Write puts a file in the workspace.
func (w Workspace) Write(name, content string) error {
	return os.WriteFile(filepath.Join(w.Dir, name), []byte(content), 0o644)
}

// CopyFrom puts the files of a directory in the workspace, less any state, variables and lock file that a user has left there.
func (w Workspace) CopyFrom(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.IsDir() || strings.HasPrefix(entry.Name(), ".") || strings.HasPrefix(entry.Name(), "terraform.tf") {
			continue
		}
		content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return err
		}
		if err := w.Write(entry.Name(), string(content)); err != nil {
			return err
		}
	}
	return nil
}
