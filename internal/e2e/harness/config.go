package harness

import (
	"encoding/json"
	"fmt"
	"strings"
)

func HCLList(values []string) string {
	encoded, _ := json.Marshal(append([]string{}, values...)) // strings always encode
	return string(encoded)
}

const (
	OldAMI     = "ami-11111111"
	NewAMI     = "ami-22222222"
	Group      = "arn:aws:elasticloadbalancing:us-east-1:111111111111:targetgroup/web/1"
	OtherGroup = Group + "-2"
	// Tests put these two in a VPC of their own.
	FarSubnet, FarGroup = "subnet-far", "sg-far"

	ThreeSubnets = `subnet_ids = ["subnet-a", "subnet-b", "subnet-c"]`
	InGroup      = `target_group_arns = ["` + Group + `"]`
)

// Batch is the body of a resource with the given lines, and whatever else it must have.
func Batch(lines ...string) string {
	body := "\n" + strings.Join(lines, "\n") + "\n"
	for _, required := range []string{`name = "web"`, `ami = "` + OldAMI + `"`, `instance_type = "m5.large"`} {
		if argument, _, _ := strings.Cut(required, "="); !strings.Contains(body, "\n"+argument) {
			body += required + "\n"
		}
	}
	return body
}

func Count(n int) string   { return fmt.Sprintf("instance_count = %d", n) }
func AMI(id string) string { return fmt.Sprintf("ami = %q", id) }

// NamedMembers is a members argument in which each of "m0", "m1"... has its key as its Name tag.
func NamedMembers(n int) string {
	var entries strings.Builder
	for k := range n {
		fmt.Fprintf(&entries, "m%d = { tags = { Name = \"m%[1]d\" } }\n", k)
	}
	return "members = {\n" + entries.String() + "}"
}

const DeployRole = "arn:aws:iam::222222222222:role/deploy"

func HCLMap(entries map[string]string) string { return HCLMapOf("%q", entries) }

// HCLMapOf writes each value in a format.
func HCLMapOf(format string, entries map[string]string) string {
	var text string
	for key, value := range entries {
		text += key + " = " + fmt.Sprintf(format, value) + ", "
	}
	return "{ " + text + "}"
}
func VolumeID(n int) string    { return fmt.Sprintf("vol-%08x", n) }
func InterfaceID(n int) string { return fmt.Sprintf("eni-%08x", n) }

// Each of these gives the nth member something of its own.
func WithAddress(n int) string {
	return fmt.Sprintf(`subnet_id = "subnet-a", private_ip = "10.9.%d.%d"`, n/200, 10+n%200)
}
func WithInterface(n int) string { return fmt.Sprintf("network_interface_id = %q", InterfaceID(n)) }
func WithVolume(n int) string {
	return fmt.Sprintf(`subnet_id = "subnet-a", volume_attachments = { "/dev/sdh" = %q }`, VolumeID(n))
}

// MembersWith is a members argument with the keys "0" to "n-1".
func MembersWith(n int, own ...func(int) string) string {
	var entries strings.Builder
	for k := range n {
		fmt.Fprintf(&entries, "%d = { ", k)
		for _, part := range own {
			entries.WriteString(part(k) + ", ")
		}
		entries.WriteString("}\n")
	}
	return "members = {\n" + entries.String() + "}"
}

const (
	Parked  = `instance_state = "stopped"`
	Awake   = `instance_state = "running"`
	InPlace = "resize_in_place = true"
	Bigger  = `instance_type = "m5.4xlarge"`
	WithIP  = "associate_public_ip_address = true"
	Checked = "wait_for_status_checks = true"
)
const ReadyTag = `ready_tag = "Ready"`

func Rolling(surge, unavailable int) string {
	return fmt.Sprintf("rolling_update {\nmax_surge = %d\nmax_unavailable = %d\n}", surge, unavailable)
}

const (
	Updating    = "update_in_place = true"
	RollsForAll = "update_in_place = false\nresize_in_place = false\nuser_data_replace_on_change = true"
	Hardened    = `
		iam_instance_profile = "locked"
		monitoring           = true
		metadata_options { http_tokens = "required" }
		credit_specification { cpu_credits = "standard" }
		root_block_device {
		  volume_type           = "gp3"
		  iops                  = 6000
		  throughput            = 250
		  delete_on_termination = false
		}`
	Unhardened = "iam_instance_profile = \"open\"\nroot_block_device { volume_type = \"gp2\" }"
	Burstable  = `instance_type = "t3.large"`
)
