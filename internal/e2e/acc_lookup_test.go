package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestAccTheDataSourceDescribesMembersAndAllowsNone(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	configure := func(size int, allowance string) {
		c.WriteMain(Required + ResourceBlock(Count(size), `member_tags = { Name = "web-{key}" }`, "ipv6_address_count = 1") + `
			data "throttlesafe_instance_batch" "web" {
			  name       = "web"
			  depends_on = [` + Address + `]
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
	c.MustApply()
	NoError(t, json.Unmarshal([]byte(c.Must("output", "-json", "found")), &found))
	id, last := c.IDs()["10"], found.Instances["10"]
	Equal(t, "keys", found.Keys, strings.Fields("0 1 2 3 4 5 6 7 8 9 10"))
	Equal(t, "the last member", fmt.Sprintln(last.ARN, last.Tags, len(last.IPv6), last.Interface),
		fmt.Sprintln("arn:aws:ec2:us-east-1:"+sim.Account+":instance/"+id, "map[Name:web-10]", 1, "eni-"+id[2:]))

	configure(0, "")
	Says(t, c.Exits(1, "apply", "-auto-approve"), "allow_empty = true")
	configure(0, "allow_empty = true")
	Says(t, c.MustApply(), `"member_keys" = tolist([])`)
	c.Must("destroy", "-auto-approve")
}
