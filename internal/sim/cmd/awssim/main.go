// Command awssim serves the simulator on a loopback port, for trying configurations by hand.
package main

import (
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func main() {
	port := flag.Int("port", 4599, "port on 127.0.0.1; 0 picks a free one")
	boot := flag.Duration("boot", 3*time.Second, "how long an instance stays pending")
	quota := flag.Int("vcpu-quota", 0, "the account's vCPU quota, at two an instance; 0 is none")
	flag.Parse()

	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", *port))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("export AWS_ENDPOINT_URL=http://%s AWS_REGION=us-east-1 AWS_ACCESS_KEY_ID=fake AWS_SECRET_ACCESS_KEY=fake AWS_EC2_METADATA_DISABLED=true\n", listener.Addr())
	cloud := sim.New(sim.Options{Verbose: true, Boot: *boot, Shutdown: time.Second, VCPUQuota: *quota})
	log.Fatal(http.Serve(listener, sim.NewFront(cloud, sim.Limits{})))
}
