package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestAccTheDataSourceDescribesMembersAndAllowsNone(t *testing.T) {
	c := newCLI(t, sim.Options{})
	configure := func(size int, allowance string) {
		c.write(required + resourceBlock(count(size), `member_tags = { Name = "web-{key}" }`, "ipv6_address_count = 1") + `
			data "throttlesafe_instance_batch" "web" {
			  name       = "web"
			  depends_on = [` + address + `]
			  ` + allowance + `
			}
			output "found" { value = data.throttlesafe_instance_batch.web }`)
	}
	var found struct {
		Keys      []string `json:"member_keys"`
		Instances map[string]struct {
			ARN       string
			Tags      map[string]string
			IPv6      []string `json:"ipv6_addresses"`
			Interface string   `json:"primary_network_interface_id"`
		}
	}
	configure(11, "")
	c.apply()
	noError(t, json.Unmarshal([]byte(c.ok("output", "-json", "found")), &found))
	id, last := c.ids()["10"], found.Instances["10"]
	equal(t, "keys", found.Keys, strings.Fields("0 1 2 3 4 5 6 7 8 9 10"))
	equal(t, "the last member", fmt.Sprintln(last.ARN, last.Tags, len(last.IPv6), last.Interface),
		fmt.Sprintln("arn:aws:ec2:us-east-1:"+sim.Account+":instance/"+id, "map[Name:web-10]", 1, "eni-"+id[2:]))

	configure(0, "")
	says(t, c.exits(1, "apply", "-auto-approve"), "allow_empty = true")
	configure(0, "allow_empty = true")
	says(t, c.apply(), `"member_keys" = tolist([])`)
	c.ok("destroy", "-auto-approve")
}
