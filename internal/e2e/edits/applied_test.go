package edits

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// An editPlace turns a row into the lines of a batch before and after. The member "0" meets the edit.
type editPlace func(Row) (before, after string)

// onTheBatch edits the batch's own argument.
func onTheBatch(row Row) (before, after string) {
	shared := row.Required().With(ArgumentValues{"instance_count": 2})
	return shared.With(row.Before).HCL(), shared.With(row.After).HCL()
}

// onAMember edits the value of "0" alone. It has the whole of the edited block, and the batch the rest.
func onAMember(row Row) (before, after string) {
	shared := row.Required().With(row.Before)
	maps.DeleteFunc(shared, func(path string, _ any) bool { return row.isInItsBlock(path) })
	if row.Kind == Changed {
		shared = row.Required().With(shared)
	}
	own := func(values ArgumentValues) string {
		values = values.With(nil)
		maps.DeleteFunc(values, func(path string, _ any) bool { return !row.isInItsBlock(path) })
		return shared.HCL() + membersWhere(values)
	}
	return own(row.Before), own(row.After)
}

func (r Row) isInItsBlock(path string) bool { return topLevel(path) == topLevel(r.Path) }

func topLevel(path string) string {
	name, _, _ := strings.Cut(path, ".")
	return name
}

// overTheBatch gives "0" its first value of its own, in place of the batch's. The rest of a block stays the batch's.
func overTheBatch(row Row) (before, after string) {
	shared := row.Required().With(row.Before).HCL()
	own := ArgumentValues{row.Path: row.After[row.Path]}
	if topLevel(row.Path) == "ebs_block_device" {
		own[deviceName] = row.After[deviceName]
	}
	return shared + membersWhere(nil), shared + membersWhere(own)
}

const deviceName = "ebs_block_device.device_name"

func membersWhere(own ArgumentValues) string { return "members = { 0 = " + own.object() + ", 1 = {} }" }

func TestEditsDoWhatTheirTableSays(t *testing.T) {
	t.Parallel()
	w := NewAccount(t, sim.Options{}, sim.Limits{}).NewWorkspace()
	w.Declare([]string{Count(1)})
	arguments := w.Arguments(t.Context())
	for _, row := range Table {
		_, ofTheBatch := arguments[row.Edited()[0]]
		ofAMember := topLevel(row.Path) != "launch_template"
		if ofTheBatch {
			t.Run("batch/"+row.String(), func(t *testing.T) { tryEdit(t, row, onTheBatch, "0", "1") })
		}
		if ofAMember {
			t.Run("member/"+row.String(), func(t *testing.T) { tryEdit(t, row, onAMember, "0") })
		}
		if ofTheBatch && ofAMember && row.Kind == Changed && row.Path != deviceName {
			t.Run("override/"+row.String(), func(t *testing.T) { tryEdit(t, row, overTheBatch, "0") })
		}
	}
}

// tryEdit makes a row's edit, which is to reach the members with the keys and no other.
func tryEdit(t *testing.T, row Row, place editPlace, keys ...string) {
	options := sim.Options{Verbose: true, Boot: 2 * time.Second, Shutdown: 2 * time.Second}
	Virtually(t, options, func(t *testing.T, w *Workspace) {
		putWhatEditsName(w)
		before, after := place(row)
		w.Resource = "name = \"web\"\n" + before
		w.MustApply()
		time.Sleep(time.Hour)
		ids := w.IDs()
		want := map[string]map[string]string{}
		for key, id := range ids {
			want[key] = row.valuesOn(w.Instance(id))
		}

		w.Resource = "name = \"web\"\n" + after
		effect := row.Ours
		if effect == WeRefuse {
			Says(t, w.Plan(t.Context()).Errors, row.switchToRoll())
			w.Resource += "\n" + row.switchToRoll()
			effect = WeRoll
		}
		calls := w.CallsDuring(func() { w.MustApply() })

		for key, id := range ids {
			reached := slices.Contains(keys, key)
			Equal(t, "member "+key+" is terminated", !w.Instance(id).Live(), reached && effect == WeRoll)
			stopped := slices.ContainsFunc(calls.Of("StopInstances"), func(e sim.Entry) bool { return e.Names(id) })
			Equal(t, "member "+key+" is stopped", stopped, reached && effect == WeRestart)
			if reached && effect != WeKeep {
				want[key] = row.valuesWanted()
			}
			member := w.Instance(w.IDs()[key])
			Equal(t, "values of member "+key, row.valuesOn(member), want[key])
			Equal(t, "state of member "+key, member.State(), "running")
		}
		w.Settled(2)
	})
}

func putWhatEditsName(w *Workspace) {
	w.PutPartitionGroup("one")
	for _, name := range []string{"base", "other", "lt-base", "lt-other"} {
		w.PutTemplate(name, sim.Template{AMI: OldAMI, Type: "m5.large"})
	}
	for n := 1; n <= 4; n++ {
		w.PutInterface(fmt.Sprint("eni-", n), sim.Interface{Subnet: "subnet-b", Address: fmt.Sprint("10.9.0.", n), Groups: []string{"sg-1"}})
	}
}

// switchToRoll is the line that a refusal must offer.
func (r Row) switchToRoll() string {
	if strings.HasSuffix(r.Path, ".volume_size") {
		return "resize_in_place = false"
	}
	return "update_in_place = false"
}

// valuesOn returns what the simulator has for each argument that the row edits.
func (r Row) valuesOn(i *sim.Instance) map[string]string {
	values := map[string]string{}
	for _, argument := range r.Edited() {
		values[argument] = trueValue(i, argument)
	}
	return values
}

// valuesWanted is what valuesOn gives for a member that the edit has changed or replaced.
func (r Row) valuesWanted() map[string]string {
	whenUnset := map[string]string{"monitoring": "false", "tags": "map[]", "volume_tags": "map[]"}
	values := map[string]string{}
	for _, argument := range r.Edited() {
		values[argument] = whenUnset[argument[strings.LastIndex(argument, ".")+1:]]
		if r.After[argument] != nil {
			values[argument] = fmt.Sprint(r.After[argument])
		}
	}
	return values
}

// launchParameters names the parameter of RunInstances that stands for an argument.
var launchParameters = map[string]string{
	"key_name":                             "KeyName",
	"ebs_optimized":                        "EbsOptimized",
	"tenancy":                              "Placement.Tenancy",
	"placement_group":                      "Placement.GroupName",
	"placement_partition_number":           "Placement.PartitionNumber",
	"associate_public_ip_address":          "NetworkInterface.1.AssociatePublicIpAddress",
	"iam_instance_profile":                 "IamInstanceProfile.Name",
	"instance_initiated_shutdown_behavior": "InstanceInitiatedShutdownBehavior",

	"metadata_options.http_endpoint":               "MetadataOptions.HttpEndpoint",
	"metadata_options.http_tokens":                 "MetadataOptions.HttpTokens",
	"metadata_options.http_put_response_hop_limit": "MetadataOptions.HttpPutResponseHopLimit",
	"metadata_options.http_protocol_ipv6":          "MetadataOptions.HttpProtocolIpv6",
	"metadata_options.instance_metadata_tags":      "MetadataOptions.InstanceMetadataTags",

	"credit_specification.cpu_credits": "CreditSpecification.CpuCredits",
	"cpu_options.core_count":           "CpuOptions.CoreCount",
	"cpu_options.threads_per_core":     "CpuOptions.ThreadsPerCore",
	"cpu_options.amd_sev_snp":          "CpuOptions.AmdSevSnp",

	reservationChoice: "CapacityReservationSpecification.CapacityReservationPreference",
	reservationTarget + "capacity_reservation_id":                 "CapacityReservationSpecification.CapacityReservationTarget.CapacityReservationId",
	reservationTarget + "capacity_reservation_resource_group_arn": "CapacityReservationSpecification.CapacityReservationTarget.CapacityReservationResourceGroupArn",

	spotMarket + "market_type":                    "InstanceMarketOptions.MarketType",
	SpotOption + "max_price":                      "InstanceMarketOptions.SpotOptions.MaxPrice",
	SpotOption + "spot_instance_type":             "InstanceMarketOptions.SpotOptions.SpotInstanceType",
	SpotOption + "instance_interruption_behavior": "InstanceMarketOptions.SpotOptions.InstanceInterruptionBehavior",

	"launch_template.id":      "LaunchTemplate.LaunchTemplateId",
	"launch_template.name":    "LaunchTemplate.LaunchTemplateName",
	"launch_template.version": "LaunchTemplate.Version",
}

// trueValue is what the simulator has for an argument, written as fmt.Sprint writes a row's value.
func trueValue(i *sim.Instance, argument string) string {
	block, inner, _ := strings.Cut(argument, ".")
	switch {
	case launchParameters[argument] != "":
		return i.Setting(launchParameters[argument])
	case block == "root_block_device":
		return trueValueOfVolume(i.Volumes[0], inner)
	case block == "ebs_block_device" && len(i.Volumes) == 1:
		return ""
	case block == "ebs_block_device":
		return trueValueOfVolume(i.Volumes[1], inner)
	}
	return mustHave(argument, ArgumentValues{
		"ami":                     i.AMI,
		"instance_type":           i.Type,
		"user_data":               string(i.UserData),
		"user_data_base64":        base64.StdEncoding.EncodeToString(i.UserData),
		"subnet_id":               i.Subnet,
		"availability_zone":       i.Zone(),
		"private_ip":              i.Address(),
		"network_interface_id":    i.Interface,
		"ipv6_address_count":      cmp.Or(i.Setting("Ipv6AddressCount"), i.Setting("NetworkInterface.1.Ipv6AddressCount")),
		"vpc_security_group_ids":  i.Groups,
		"source_dest_check":       !i.SourceDestCheckOff,
		"monitoring":              i.Setting("Monitoring.Enabled") == "true",
		"disable_api_termination": i.Protected,
		"disable_api_stop":        i.StopProtected,
		"tags":                    UserTags(maps.Clone(i.Tags)),
		"volume_tags":             UserTags(maps.Clone(i.Volumes[0].Tags)),
	})
}

func trueValueOfVolume(v *sim.Volume, argument string) string {
	return mustHave(argument, ArgumentValues{
		"device_name":           v.Device,
		"volume_size":           v.SizeGiB,
		"volume_type":           v.Setting("VolumeType"),
		"iops":                  v.Setting("Iops"),
		"throughput":            v.Setting("Throughput"),
		"encrypted":             v.Setting("Encrypted"),
		"kms_key_id":            v.Setting("KmsKeyId"),
		"snapshot_id":           v.Setting("SnapshotId"),
		"delete_on_termination": v.DeleteOnTermination,
		"tags":                  UserTags(maps.Clone(v.Tags)),
	})
}

func mustHave(argument string, values ArgumentValues) string {
	if values[argument] == nil {
		panic("trueValue cannot read " + argument + " from the simulator")
	}
	return fmt.Sprint(values[argument])
}
