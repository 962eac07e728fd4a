package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/edits"
	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/provider"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

const wholeSpec = `
key_name                    = "ops"
iam_instance_profile        = "web"
user_data                   = "hello"
associate_public_ip_address = true
availability_zone           = "sim-1a"
placement_group             = "close"
monitoring                  = true
ebs_optimized               = true
subnet_id                   = "subnet-a"
vpc_security_group_ids      = ["sg-1"]
root_block_device {
  volume_size = 30
  volume_type = "gp3"
  iops        = 4000
  throughput  = 200
  encrypted   = true
  kms_key_id  = "alias/disks"
}
ebs_block_device {
  device_name           = "/dev/sdf"
  snapshot_id           = "snap-1"
  delete_on_termination = false
}
metadata_options {
  http_endpoint               = "enabled"
  http_protocol_ipv6          = "disabled"
  http_tokens                 = "required"
  http_put_response_hop_limit = 2
  instance_metadata_tags      = "disabled"
}
instance_market_options {
  spot_options { max_price = "0.05" }
}
launch_template {
  name    = "base"
  version = "7"
}`

func TestLaunchSpecReachesTheWire(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.PutTemplate("base", sim.Template{})
		w.MustApply(Count(2), wholeSpec)
		i := w.Live()[0]
		got := map[string]string{}
		for name := range i.Request {
			if !strings.HasPrefix(name, "TagSpecification") && name != "ClientToken" && name != "Version" {
				got[name] = i.Request.Get(name)
			}
		}
		Equal(t, "request", got, map[string]string{
			"Action": "RunInstances", "MinCount": "1", "MaxCount": "2", "ImageId": OldAMI, "InstanceType": "m5.large",
			"KeyName": "ops", "IamInstanceProfile.Name": "web", "UserData": "aGVsbG8=", "Monitoring.Enabled": "true", "EbsOptimized": "true",
			"Placement.AvailabilityZone": "sim-1a", "Placement.GroupName": "close",
			"LaunchTemplate.LaunchTemplateName": "base", "LaunchTemplate.Version": "7",

			"NetworkInterface.1.DeviceIndex": "0", "NetworkInterface.1.SubnetId": "subnet-a", "NetworkInterface.1.SecurityGroupId.1": "sg-1",
			"NetworkInterface.1.AssociatePublicIpAddress": "true", "NetworkInterface.1.DeleteOnTermination": "true",

			"BlockDeviceMapping.1.DeviceName": "/dev/xvda", "BlockDeviceMapping.1.Ebs.DeleteOnTermination": "true",
			"BlockDeviceMapping.1.Ebs.VolumeSize": "30", "BlockDeviceMapping.1.Ebs.VolumeType": "gp3",
			"BlockDeviceMapping.1.Ebs.Iops": "4000", "BlockDeviceMapping.1.Ebs.Throughput": "200",
			"BlockDeviceMapping.1.Ebs.Encrypted": "true", "BlockDeviceMapping.1.Ebs.KmsKeyId": "alias/disks",
			"BlockDeviceMapping.2.DeviceName": "/dev/sdf", "BlockDeviceMapping.2.Ebs.SnapshotId": "snap-1",
			"BlockDeviceMapping.2.Ebs.DeleteOnTermination": "false",

			"MetadataOptions.HttpEndpoint": "enabled", "MetadataOptions.HttpProtocolIpv6": "disabled", "MetadataOptions.HttpTokens": "required",
			"MetadataOptions.HttpPutResponseHopLimit": "2", "MetadataOptions.InstanceMetadataTags": "disabled",

			"InstanceMarketOptions.MarketType": "spot", "InstanceMarketOptions.SpotOptions.MaxPrice": "0.05",
			"InstanceMarketOptions.SpotOptions.SpotInstanceType":             "one-time",
			"InstanceMarketOptions.SpotOptions.InstanceInterruptionBehavior": "terminate",
		})
		Equal(t, "tag keys in the call", w.Log().Of("RunInstances")[0].List("TagSpecification.1.Tag.%d.Key"),
			[]string{"throttlesafe:batch", "throttlesafe:id", "throttlesafe:pending", "throttlesafe:spec"})
		Equal(t, "instances", w.IDs(), map[string]string{"0": w.Live()[0].ID, "1": w.Live()[1].ID})
		Equal(t, "public addresses", w.State.Strings("public_ips"), map[string]string{"0": "198.18.0.4", "1": "198.18.0.5"})
		Equal(t, "public names", w.State.Strings("public_dns_names"), map[string]string{"0": "ec2-198-18-0-4.example", "1": "ec2-198-18-0-5.example"})
		Equal(t, "private addresses", w.State.Strings("private_ips"), map[string]string{"0": "10.0.0.4", "1": "10.0.0.5"})
		Says(t, w.Log()[0].UserAgent, "terraform-provider-throttlesafe/1.2.3")
		w.Finish(2)
	})
}

func TestLaunchTemplate(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.PutTemplate("lt-1", sim.Template{AMI: NewAMI, Type: "c5.large", InterfaceGroups: []string{"sg-7"}})
		w.PutTemplate("lt-2", sim.Template{AMI: NewAMI, PersistentSpot: true})
		using := func(id string) []string {
			return []string{Count(3), "ami = null", "instance_type = null", ThreeSubnets, `launch_template { id = "` + id + `" }`}
		}
		Says(t, w.ApplyFails(using("lt-2")...), "persistent spot")
		Says(t, w.ApplyFails(using("lt-3")...), "launch_template", "NotFound")
		w.MustApply(using("lt-1")...)
		Equal(t, "members", w.LiveBy(func(i *sim.Instance) string { return i.AMI + " " + i.Type + " " + i.Groups[0] }), map[string]int{NewAMI + " c5.large sg-7": 3})
		Equal(t, "subnets", len(w.LiveBy(BySubnet)), 3)
		w.Finish(3)
	})
}

// Each argument is set to what it would be anyway, or to false, since those are the values that get lost.
func TestEveryLaunchArgumentReachesTheRequest(t *testing.T) {
	cases := map[string]struct{ value, parameter, want string }{
		"ami": {`"` + NewAMI + `"`, "ImageId", NewAMI}, "instance_type": {`"t3.nano"`, "InstanceType", "t3.nano"},
		"key_name": {`"ops"`, "KeyName", "ops"}, "iam_instance_profile": {`"web"`, "IamInstanceProfile.Name", "web"},
		"user_data": {`"a"`, "UserData", "YQ=="}, "user_data_base64": {`"YQ=="`, "UserData", "YQ=="},
		"subnet_id": {`"subnet-a"`, "SubnetId", "subnet-a"}, "subnet_ids": {`["subnet-a"]`, "SubnetId", "subnet-a"},
		"vpc_security_group_ids":      {`["sg-1"]`, "SecurityGroupId.1", "sg-1"},
		"associate_public_ip_address": {"false", "NetworkInterface.1.AssociatePublicIpAddress", "false"},
		"monitoring":                  {"false", "Monitoring.Enabled", "false"}, "ebs_optimized": {"false", "EbsOptimized", "false"},
		"availability_zone": {`"sim-1a"`, "Placement.AvailabilityZone", "sim-1a"}, "placement_group": {`"g"`, "Placement.GroupName", "g"},
		"tenancy": {`"default"`, "Placement.Tenancy", "default"}, "placement_partition_number": {"2", "Placement.PartitionNumber", "2"},
		"tags": {`{ a = "" }`, "TagSpecification.1.Tag.1.Key", "a"}, "volume_tags": {`{ a = "" }`, "TagSpecification.2.Tag.1.Key", "a"},

		"ipv6_address_count": {"0", "Ipv6AddressCount", "0"}, "instance_initiated_shutdown_behavior": {`"stop"`, "InstanceInitiatedShutdownBehavior", "stop"},
		"disable_api_termination": {"false", "DisableApiTermination", "false"}, "disable_api_stop": {"false", "DisableApiStop", "false"},

		"capacity_reservation_specification.capacity_reservation_preference": {`"open"`, "CapacityReservationSpecification.CapacityReservationPreference", "open"},

		"cpu_options.core_count":                       {"1\nthreads_per_core = 2", "CpuOptions.CoreCount", "1"},
		"cpu_options.threads_per_core":                 {"2\ncore_count = 1", "CpuOptions.ThreadsPerCore", "2"},
		"cpu_options.amd_sev_snp":                      {`"disabled"`, "CpuOptions.AmdSevSnp", "disabled"},
		"credit_specification.cpu_credits":             {`"standard"`, "CreditSpecification.CpuCredits", "standard"},
		"metadata_options.http_endpoint":               {`"enabled"`, "MetadataOptions.HttpEndpoint", "enabled"},
		"metadata_options.http_tokens":                 {`"optional"`, "MetadataOptions.HttpTokens", "optional"},
		"metadata_options.http_protocol_ipv6":          {`"disabled"`, "MetadataOptions.HttpProtocolIpv6", "disabled"},
		"metadata_options.instance_metadata_tags":      {`"disabled"`, "MetadataOptions.InstanceMetadataTags", "disabled"},
		"metadata_options.http_put_response_hop_limit": {"1", "MetadataOptions.HttpPutResponseHopLimit", "1"},
		"instance_market_options.market_type":          {`"spot"`, "InstanceMarketOptions.MarketType", "spot"},
		"launch_template.id":                           {`"base"`, "LaunchTemplate.LaunchTemplateId", "base"},
		"launch_template.name":                         {`"base"`, "LaunchTemplate.LaunchTemplateName", "base"},
		"launch_template.version":                      {"1\nid = \"base\"", "LaunchTemplate.Version", "1"},
		"ebs_block_device.snapshot_id":                 {`"snap-1"`, "BlockDeviceMapping.1.Ebs.SnapshotId", "snap-1"},
	}
	for _, block := range []string{"root_block_device", "ebs_block_device"} {
		for name, c := range map[string][3]string{
			"delete_on_termination": {"true", "DeleteOnTermination", "true"}, "encrypted": {"false", "Encrypted", "false"},
			"kms_key_id": {`"k"`, "KmsKeyId", "k"}, "iops": {"3000", "Iops", "3000"}, "throughput": {"125", "Throughput", "125"},
			"volume_size": {"8", "VolumeSize", "8"}, "volume_type": {`"gp2"`, "VolumeType", "gp2"},
		} {
			cases[block+"."+name] = struct{ value, parameter, want string }{c[0], "BlockDeviceMapping.1.Ebs." + c[1], c[2]}
		}
	}
	// The others are written after the launch, or are in the test above.
	notInTheRequest := slices.Concat(edits.SteeringArguments, strings.Fields(`members member_tags target_group_arns target_ports source_dest_check
		instance_state root_block_device.tags ebs_block_device.tags ebs_block_device.device_name`))

	schemas, err := provider.New(provider.Options{})().GetProviderSchema(t.Context(), &tfprotov6.GetProviderSchemaRequest{})
	NoError(t, err)
	root := schemas.ResourceSchemas["throttlesafe_instance_batch"].Block
	for _, nested := range append(root.BlockTypes, &tfprotov6.SchemaNestedBlock{Block: root}) {
		for _, attribute := range nested.Block.Attributes {
			name := strings.TrimPrefix(nested.TypeName+"."+attribute.Name, ".")
			if !attribute.Optional || slices.Contains(notInTheRequest, name) || slices.Contains(notInTheRequest, nested.TypeName) {
				continue
			}
			t.Run(name, func(t *testing.T) {
				c, listed := cases[name]
				Equal(t, "the argument has a case", listed, true)
				lines := []string{Count(1), attribute.Name + " = " + c.value}
				if nested.TypeName == "ebs_block_device" {
					lines[1] += "\ndevice_name = \"/dev/sdf\""
				}
				if nested.TypeName != "" {
					lines[1] = nested.TypeName + " {\n  " + lines[1] + "\n}"
				}
				lines = append(lines, map[string]string{"cpu_credits": `instance_type = "t3.nano"`, "placement_partition_number": `placement_group = "g"`,
					"encrypted": `launch_template { id = "base" }`}[attribute.Name])
				Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
					w.PutTemplate("base", sim.Template{})
					w.MustApply(lines...)
					Equal(t, c.parameter, w.Live()[0].Request.Get(c.parameter), c.want)
				})
			})
		}
	}
}
