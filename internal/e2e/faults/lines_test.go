package faults

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// optionalLine is a launch argument or block that a drawn configuration either has or lacks.
type optionalLine struct {
	argument string
	hcl      string            // what follows the argument's name
	sets     map[string]string // by the names of checkedSettings
}

// The lines that other parts of the simulation depend on.
const (
	inZoneA       = "a zone"
	inRacks       = "a placement group"
	withCredits   = "standard credits"
	withTemplate  = "a template"
	onSpot        = "spot"
	withProfile   = "a profile"
	monitored     = "monitoring"
	withIMDSv2    = "IMDSv2"
	withUserData  = "user data"
	otherUserData = "other user data"
	withDataDisk  = "a data disk"
	oneThread     = "one thread a core"
	usualTenancy  = "default tenancy"
	rootDetails   = "details of the root"
)

const (
	dataDevice  = "/dev/sdf"
	diskDetails = `volume_type = "gp3"
		iops                  = 4000
		throughput            = 200
		encrypted             = true
		kms_key_id            = "alias/disks"
		delete_on_termination = false
	`
)

// optionalLines has several lines for most arguments. One of them usually spells out what members have anyway.
var optionalLines = map[string]optionalLine{
	"a key pair":       attribute("key_name", `"ops"`),
	"another key pair": attribute("key_name", `"dev"`),
	withProfile:        attribute("iam_instance_profile", `"web"`),
	"another profile":  attribute("iam_instance_profile", `"api"`),
	withUserData:       attribute("user_data", `"hello"`),
	otherUserData:      attribute("user_data", `"hello again"`),
	"a public address": attribute("associate_public_ip_address", "true"),
	monitored:          attribute("monitoring", "true"),
	"no monitoring":    attribute("monitoring", "false"),
	"EBS-optimized":    attribute("ebs_optimized", "true"),
	"not optimized":    attribute("ebs_optimized", "false"),
	"dedicated":        attribute("tenancy", `"dedicated"`),
	usualTenancy:       attribute("tenancy", `"default"`),
	inZoneA:            attribute("availability_zone", `"sim-1a"`),
	"an IPv6 address":  attribute("ipv6_address_count", "1"),
	"no IPv6 address":  attribute("ipv6_address_count", "0"),

	"user data in base64": {"user_data_base64", `= "aGVsbG8="`, map[string]string{"user_data": "hello"}},

	inRacks: {"placement_group", "= \"racks\"\nplacement_partition_number = 1", map[string]string{
		"placement_group":            "racks",
		"placement_partition_number": "1",
	}},

	oneThread:           block("cpu_options", "core_count", "1", "threads_per_core", "1"),
	"the usual threads": block("cpu_options", "core_count", "1", "threads_per_core", "2"),
	"SEV-SNP":           block("cpu_options", "amd_sev_snp", "enabled"),
	withCredits:         block("credit_specification", "cpu_credits", "standard"),
	withTemplate:        block("launch_template", "name", "base", "version", "1"),
	"metadata is on":    block("metadata_options", "http_endpoint", "enabled"),
	withIMDSv2: block("metadata_options", "http_endpoint", "enabled", "http_protocol_ipv6", "enabled", "http_tokens", "required",
		"instance_metadata_tags", "enabled", "http_put_response_hop_limit", "2"),

	"any reservation": block("capacity_reservation_specification", "capacity_reservation_preference", "open"),
	"a reservation": {"capacity_reservation_specification", `{
		capacity_reservation_preference = "capacity-reservations-only"
		capacity_reservation_target { capacity_reservation_id = "cr-1" }
	}`, map[string]string{reservationID: "cr-1"}},

	onSpot: {"instance_market_options", `{
		market_type = "spot"
		spot_options {
		  max_price                      = "0.5"
		  spot_instance_type             = "one-time"
		  instance_interruption_behavior = "terminate"
		}
	}`, map[string]string{"instance_market_options.market_type": "spot"}},

	withDataDisk: {"ebs_block_device", `{
		device_name = "` + dataDevice + `"
		snapshot_id = "snap-1"
		volume_size = 50
		tags        = { role = "data" }
		` + diskDetails + "}",
		detailsOf("ebs_block_device", map[string]string{"device_name": dataDevice, "snapshot_id": "snap-1", "volume_size": "50"})},

	// config.lines joins these to the rest of the block.
	rootDetails: {"root_block_device", "", detailsOf("root_block_device", nil)},
}

// linesOfAMember go with any of the batch's. The other arguments that a member can have are among its overrides.
var linesOfAMember = []string{
	"a key pair", "another key pair", "a public address", monitored, "no monitoring", "EBS-optimized", "dedicated",
	"an IPv6 address", oneThread, withIMDSv2, onSpot, withDataDisk, rootDetails,
}

func attribute(argument, value string) optionalLine {
	return optionalLine{argument, "= " + value, map[string]string{argument: strings.Trim(value, `"`)}}
}

// block takes its attributes as name, value, name, value. Terraform converts the strings.
func block(argument string, attributes ...string) optionalLine {
	sets := map[string]string{}
	var body string
	for pair := range slices.Chunk(attributes, 2) {
		sets[argument+"."+pair[0]] = pair[1]
		body += pair[0] + " = " + strconv.Quote(pair[1]) + "\n"
	}
	return optionalLine{argument, "{\n" + body + "}", sets}
}

// detailsOf is what diskDetails and some more attributes set in a block.
func detailsOf(block string, more map[string]string) map[string]string {
	attributes := map[string]string{
		"volume_type": "gp3", "iops": "4000", "throughput": "200",
		"encrypted": "true", "kms_key_id": "alias/disks", "delete_on_termination": "false",
	}
	maps.Copy(attributes, more)
	sets := map[string]string{}
	for name, value := range attributes {
		sets[block+"."+name] = value
	}
	return sets
}

func (c config) has(line string) bool { return slices.Contains(c.optional, line) }

// with adds a line, in place of any other for the same argument.
func (c config) with(line string) config {
	argumentOf := func(line string) string { return strings.TrimSuffix(optionalLines[line].argument, "_base64") }
	c.optional = slices.DeleteFunc(slices.Clone(c.optional), func(other string) bool { return argumentOf(other) == argumentOf(line) })
	c.optional = append(c.optional, line)
	slices.Sort(c.optional)
	return c
}

func (c config) without(line string) config {
	c.optional = slices.DeleteFunc(slices.Clone(c.optional), func(other string) bool { return other == line })
	return c
}

func (c config) toggle(line string) config {
	if c.has(line) {
		return c.without(line)
	}
	return c.with(line)
}
