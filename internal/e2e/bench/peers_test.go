//go:build bench && peers

package bench

import (
	"fmt"
	"net/url"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// Each takes the AMI and the subnet.
const (
	hundredInBatch = Required + `
		resource "throttlesafe_instance_batch" "web" {
		  name           = "web"
		  instance_count = 100
		  ami            = %q
		  instance_type  = "m5.large"
		  subnet_id      = %q
		}`
	hundredInstances = `
		resource "aws_instance" "web" {
		  count         = 100
		  ami           = %q
		  instance_type = "m5.large"
		  subnet_id     = %q
		}`
	hundredInFleet = `
		resource "aws_launch_template" "web" {
		  image_id      = %q
		  instance_type = "m5.large"
		}
		resource "aws_ec2_fleet" "web" {
		  type                = "instant"
		  terminate_instances = true
		  launch_template_config {
		    launch_template_specification {
		      launch_template_id = aws_launch_template.web.id
		      version            = aws_launch_template.web.latest_version
		    }
		    override { subnet_id = %q }
		  }
		  target_capacity_specification {
		    default_target_capacity_type = "on-demand"
		    total_target_capacity        = 100
		    on_demand_target_capacity    = 100
		  }
		}`
)

func TestBenchPeers(t *testing.T) {
	runAsUsersDo(t)
	header("100 instances (real Terraform; moto behind our throttling; one run each)",
		"Resource", "Boot", "Apply", "Calls", "Throttled", "Plan", "Calls", "Destroy", "Calls")
	for _, boot := range []time.Duration{0, 20 * time.Second} {
		for _, c := range []struct {
			name, config string
			parallelism  int
		}{
			{"throttlesafe_instance_batch", hundredInBatch, 10},
			{"aws_instance, parallelism 10", hundredInstances, 10},
			{"aws_instance, parallelism 100", hundredInstances, 100},
			{"aws_ec2_fleet, instant", hundredInFleet, 10},
		} {
			t.Run(fmt.Sprint(c.name, " boot ", boot), func(t *testing.T) {
				m := StartMoto(t)
				server, err := url.Parse(m.URL)
				NoError(t, err)
				w := m.NewCLI(Peer("terraform"))
				w.Front = sim.NewFront(sim.Moto(server, boot), sim.Limits{})
				w.Endpoint = w.Serve()
				image, _ := m.Images()
				w.WriteMain(fmt.Sprintf(c.config, image, m.Subnets()[0]))

				run := func(live int, args ...string) (took time.Duration, calls sim.Log) {
					calls = w.CallsDuring(func() { took = Timed(func() { w.Must(append(args, fmt.Sprint("-parallelism=", c.parallelism))...) }) })
					ids, _ := m.Live()
					Equal(t, "instances after "+args[0], len(ids), live)
					return took, calls
				}
				apply, applyCalls := run(100, "apply", "-auto-approve")
				plan, planCalls := run(100, "plan")
				destroy, destroyCalls := run(0, "destroy", "-auto-approve")
				row(c.name, boot, apply, len(applyCalls), applyCalls.Throttles(), plan, len(planCalls), destroy, len(destroyCalls))
			})
		}
	}
}
