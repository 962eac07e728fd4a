//go:build peers

package conformance

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/edits"
	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
)

// namedByEdits makes what the table of edits names, where moto insists that it exists.
const namedByEdits = `
# moto answers what it lacks with a 500, which would be retried for an hour.
provider "aws" { max_retries = 2 }

resource "aws_vpc" "main" { cidr_block = "10.0.0.0/16" }

resource "aws_subnet" "main" {
  count             = 2
  vpc_id            = aws_vpc.main.id
  cidr_block        = cidrsubnet(aws_vpc.main.cidr_block, 8, count.index)
  availability_zone = ["us-east-1a", "us-east-1b"][count.index]
}

resource "aws_security_group" "main" {
  count  = 2
  vpc_id = aws_vpc.main.id
}

resource "aws_network_interface" "main" {
  count     = 4
  subnet_id = aws_subnet.main[1].id
}

resource "aws_iam_instance_profile" "main" {
  for_each = toset(["one", "two"])
  name     = each.key
}

resource "aws_ebs_volume" "main" {
  availability_zone = "us-east-1a"
  size              = 8
}

resource "aws_ebs_snapshot" "main" {
  count       = 2
  volume_id   = aws_ebs_volume.main.id
  description = "data" # moto shows a missing one as "None", for which the snapshot would be replaced
}
`

// TestConformanceTheTableOfEdits has an aws_instance for each row, and makes all of the edits in one plan.
func TestConformanceTheTableOfEdits(t *testing.T) {
	underTerraform(t, func(t *testing.T, c conformance) {
		onMoto := c.namesOnMoto()
		NoError(t, c.Write("named.tf", namedByEdits))
		c.WriteMain("")
		c.MustApply() // so that the next plan knows every ID

		before := onMoto.Replace(instancesOfEdits(func(row edits.Row) edits.ArgumentValues { return row.Before }))
		c.WriteMain(before)
		created := c.plannedInstances()
		// moto has no MonitorInstances, which hashicorp/aws calls after such a launch.
		c.WriteMain(strings.ReplaceAll(before, "monitoring = true", ""))
		c.MustApply("-parallelism=100")
		c.fillInWhatMotoHides(created)
		c.WriteMain(before)
		unedited := c.plannedInstances("-refresh=false")

		c.WriteMain(onMoto.Replace(instancesOfEdits(func(row edits.Row) edits.ArgumentValues { return row.After })))
		edited := c.plannedInstances("-refresh=false")
		for n, row := range edits.Table {
			withoutEdit := unedited[nameOfEdit(n)].effect()
			if withoutEdit != edits.TheyIgnore {
				t.Errorf("%s: hashicorp/aws plans %q even without the edit", row, withoutEdit)
			}
			got := edited[nameOfEdit(n)].effect()
			if got != row.Theirs {
				t.Errorf("%s: hashicorp/aws plans %q, and the table says %q", row, got, row.Theirs)
			}
		}
	})
}

func nameOfEdit(n int) string { return fmt.Sprint("row", n) }

func instancesOfEdits(side func(edits.Row) edits.ArgumentValues) string {
	var config strings.Builder
	for n, row := range edits.Table {
		values := row.Required().With(side(row))
		if values["network_interface_id"] != nil {
			values["primary_network_interface.network_interface_id"] = values["network_interface_id"]
			delete(values, "network_interface_id")
		}
		fmt.Fprintf(&config, "resource \"aws_instance\" %q {\n%s}\n", nameOfEdit(n), values.HCL())
	}
	return config.String()
}

// namesOnMoto turns the simulator's names in a configuration into moto's.
func (c conformance) namesOnMoto() *strings.Replacer {
	return strings.NewReplacer(
		OldAMI, c.image, NewAMI, c.upgrade, "sim-1", "us-east-1",
		"lt-base", template(c.moto, "base", c.image), "lt-other", template(c.moto, "other", c.image),
		`"subnet-a"`, "aws_subnet.main[0].id", `"subnet-b"`, "aws_subnet.main[1].id",
		`"sg-1"`, "aws_security_group.main[0].id", `"sg-2"`, "aws_security_group.main[1].id",
		`"snap-1"`, "aws_ebs_snapshot.main[0].id", `"snap-2"`, "aws_ebs_snapshot.main[1].id",
		`"eni-1"`, "aws_network_interface.main[0].id", `"eni-2"`, "aws_network_interface.main[1].id",
		`"eni-3"`, "aws_network_interface.main[2].id", `"eni-4"`, "aws_network_interface.main[3].id",
		`iam_instance_profile = "one"`, `iam_instance_profile = aws_iam_instance_profile.main["one"].name`,
	)
}

// template makes a launch template with two versions, and returns its ID.
func template(m Moto, name, image string) string {
	data := &types.RequestLaunchTemplateData{ImageId: &image, InstanceType: types.InstanceTypeM5Large}
	made, err := m.EC2().CreateLaunchTemplate(m.T.Context(), &ec2.CreateLaunchTemplateInput{LaunchTemplateName: &name, LaunchTemplateData: data})
	NoError(m.T, err)
	_, err = m.EC2().CreateLaunchTemplateVersion(m.T.Context(), &ec2.CreateLaunchTemplateVersionInput{LaunchTemplateName: &name, LaunchTemplateData: data})
	NoError(m.T, err)
	return *made.LaunchTemplate.LaunchTemplateId
}

type plannedInstance struct {
	Actions []string
	After   map[string]any
}

func (p plannedInstance) effect() edits.TheirEffect {
	return edits.TheirEffect(strings.Join(p.Actions, ", "))
}

// plannedInstances returns what a plan has for each aws_instance, by name.
func (c conformance) plannedInstances(flags ...string) map[string]plannedInstance {
	c.Must(append([]string{"plan", "-out=saved"}, flags...)...)
	var plan struct {
		Changes []struct {
			Type, Name string
			Change     plannedInstance
		} `json:"resource_changes"`
	}
	NoError(c.T, json.Unmarshal([]byte(c.Must("show", "-json", "saved")), &plan))
	instances := map[string]plannedInstance{}
	for _, resource := range plan.Changes {
		if resource.Type == "aws_instance" {
			instances[resource.Name] = resource.Change
		}
	}
	return instances
}

// unsetOnEC2 is what EC2 shows for what a row's launch leaves unset, where moto shows something else.
var unsetOnEC2 = edits.ArgumentValues{
	"instance_type":                    "m5.large", // the launch template's
	"associate_public_ip_address":      false,
	"credit_specification.cpu_credits": "unlimited",
	"root_block_device.encrypted":      false,
	"ebs_block_device.encrypted":       false,
}

// fillInWhatMotoHides writes into state what EC2 would show and moto does not, and logs each such value.
// Without that, hashicorp/aws would plan for moto's gap, and not for the edit.
func (c conformance) fillInWhatMotoHides(created map[string]plannedInstance) {
	var state map[string]any
	NoError(c.T, json.Unmarshal(c.StateFile(), &state))
	stored := map[string]map[string]any{}
	for _, resource := range state["resources"].([]any) {
		resource := resource.(map[string]any)
		stored[resource["name"].(string)] = firstOf(resource["instances"])["attributes"].(map[string]any)
	}
	for n, row := range edits.Table {
		for _, path := range slices.Sorted(maps.Keys(row.Before.With(row.After))) {
			names := strings.Split(path, ".")
			value := attributeAt(names, created[nameOfEdit(n)].After)
			if row.Before[path] == nil {
				value = unsetOnEC2[path]
			}
			if value != nil && !reflect.DeepEqual(value, attributeAt(names, stored[nameOfEdit(n)])) {
				c.T.Logf("%s: moto does not show %s = %v", row, path, value)
				setAttribute(names, stored[nameOfEdit(n)], value)
			}
		}
	}
	filled, err := json.Marshal(state)
	NoError(c.T, err)
	NoError(c.T, c.Write("terraform.tfstate", string(filled)))
}

// firstOf returns the first object of a JSON list, or nil.
func firstOf(list any) map[string]any {
	objects, _ := list.([]any)
	if len(objects) == 0 {
		return nil
	}
	return objects[0].(map[string]any)
}

// attributeAt returns the value at a path of single blocks, or nil.
func attributeAt(path []string, object map[string]any) any {
	if len(path) == 1 {
		return object[path[0]]
	}
	return attributeAt(path[1:], firstOf(object[path[0]]))
}

// setAttribute makes the blocks that the path lacks.
func setAttribute(path []string, object map[string]any, value any) {
	name := path[0]
	if len(path) == 1 {
		object[name] = value
		return
	}
	if firstOf(object[name]) == nil {
		object[name] = []any{map[string]any{}}
	}
	setAttribute(path[1:], firstOf(object[name]), value)
}
