// Command demo applies and destroys examples/demo with real Terraform, against the simulator.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sandbox"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

const example = "examples/demo"

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal("demo: ", err)
	}
}

type demo struct {
	workspace sandbox.Workspace
	cloud     *sim.Cloud
	front     *sim.Front
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "throttlesafe-demo-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	cloud := sim.New(sim.Options{
		Shutdown: 2 * time.Second,
		Fate:     func(n int) sim.Fate { return sim.Fate{Boot: 2*time.Second + time.Duration(n%100)*40*time.Millisecond} },
	})
	front := sim.NewFront(cloud, sim.Limits{})
	server := httptest.NewServer(front)
	defer server.Close()

	terraform, err := sandbox.Terraform(ctx)
	if err != nil {
		return err
	}
	d := demo{sandbox.Workspace{Terraform: terraform, Mirror: filepath.Join(dir, "mirror"), Dir: dir, Endpoint: server.URL}, cloud, front}
	fmt.Println("Building the provider (a few minutes the first time)...")
	if err := errors.Join(sandbox.Isolate(), d.workspace.CopyFrom(example), sandbox.BuildProvider(ctx, d.workspace.Mirror)); err != nil {
		return err
	}
	fmt.Printf("Running %s on %s against a simulated EC2 with AWS's default limits.\n", filepath.Base(terraform), example)
	for _, args := range [][]string{{"init"}, {"apply", "-auto-approve"}, {"plan", "-detailed-exitcode"}, {"destroy", "-auto-approve"}} {
		if err := d.show(ctx, args); err != nil {
			return err
		}
	}
	if left := len(cloud.Live()); left > 0 {
		return fmt.Errorf("destroy left %d instances", left)
	}
	return nil
}

// show runs one command, with a line a second on what the simulator sees.
func (d demo) show(ctx context.Context, args []string) error {
	fmt.Printf("\n$ %s %s\n", filepath.Base(d.workspace.Terraform), args[0])
	started, earlier := time.Now(), len(d.front.Log())
	done := make(chan error)
	go func() {
		output, err := d.workspace.Command(ctx, args...).CombinedOutput()
		if err != nil {
			err = fmt.Errorf("%s: %w\n%s", args[0], err, output)
		}
		done <- err
	}()
	for {
		select {
		case <-time.After(time.Second):
			count := d.cloud.Count()
			fmt.Printf("  %2.0f s  %3d pending  %3d running  %3d shutting down\n",
				time.Since(started).Seconds(), count["pending"], count["running"], count["shutting-down"])
		case err := <-done:
			calls := d.front.Log()[earlier:]
			fmt.Printf("  => instances: %d  calls: %d  throttles: %d  seconds: %.1f\n",
				d.cloud.Count()["running"], len(calls), calls.Throttles(), time.Since(started).Seconds())
			return err
		}
	}
}
