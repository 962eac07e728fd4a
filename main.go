// Command terraform-provider-throttlesafe is the plugin that Terraform starts.
package main

import (
	"flag"
	"log"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/provider"
)

// version is set by the linker.
var version = "dev"

func main() {
	debug := flag.Bool("debug", false, "serve for a debugger instead of Terraform")
	flag.Parse()
	provider.QuietFramework()

	var options []tf6server.ServeOpt
	if *debug {
		options = append(options, tf6server.WithManagedDebug())
	}
	err := tf6server.Serve(provider.Address, provider.New(provider.Options{Version: version}), options...)
	if err != nil {
		log.Fatal(err)
	}
}
