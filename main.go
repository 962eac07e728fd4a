// Command terraform-provider-throttlesafe is the plugin that Terraform starts.
package main

import (
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/provider"
)

// timeToWindDown is how long a cancelled operation may take to collect its calls and undo its drains.
const timeToWindDown = 10 * time.Second

// version is set by the linker.
var version = "dev"

func main() {
	debug := flag.Bool("debug", false, "serve for a debugger instead of Terraform")
	flag.Parse()
	provider.QuietFramework()

	var options []tf6server.ServeOpt
	if *debug {
		options = append(options, tf6server.WithManagedDebug())
	} else {
		// A cancelled job sends SIGTERM to Terraform's whole process group. Terraform then cancels the operation, and
		// needs our answer to save state. signal.Ignore would pass the immunity on to a credential_process.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM)
		go exitAfter(os.Getppid())
	}
	err := tf6server.Serve(provider.Address, provider.New(provider.Options{Version: version}), options...)
	if err != nil {
		log.Fatal(err)
	}
}

// exitAfter ends the provider once its parent has gone, since nothing else then would. An orphan gets a new parent, except on Windows.
func exitAfter(parent int) {
	for os.Getppid() == parent {
		time.Sleep(time.Second)
	}
	time.Sleep(timeToWindDown)
	os.Exit(1)
}
