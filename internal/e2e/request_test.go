package e2e

import (
	"strings"
	"testing"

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
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.PutTemplate("base", sim.Template{})
		w.apply(count(2), wholeSpec)
		i := w.Live()[0]
		got := map[string]string{}
		for name := range i.Request {
			if !strings.HasPrefix(name, "TagSpecification") && name != "ClientToken" && name != "Version" {
				got[name] = i.Request.Get(name)
			}
		}
		equal(t, "request", got, map[string]string{
			"Action": "RunInstances", "MinCount": "1", "MaxCount": "2", "ImageId": oldAMI, "InstanceType": "m5.large",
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
		equal(t, "tag keys in the call", w.Log().Of("RunInstances")[0].List("TagSpecification.1.Tag.%d.Key"),
			[]string{"throttlesafe:batch", "throttlesafe:id", "throttlesafe:pending", "throttlesafe:spec"})
		equal(t, "instances", w.ids(), map[string]string{"0": w.Live()[0].ID, "1": w.Live()[1].ID})
		equal(t, "public addresses", w.State.Strings("public_ips"), map[string]string{"0": "198.18.0.4", "1": "198.18.0.5"})
		equal(t, "private addresses", w.State.Strings("private_ips"), map[string]string{"0": "10.0.0.4", "1": "10.0.0.5"})
		says(t, w.Log()[0].UserAgent, "terraform-provider-throttlesafe/1.2.3")
		w.finish(2)
	})
}

func TestLaunchTemplate(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.PutTemplate("lt-1", sim.Template{AMI: newAMI, Type: "c5.large", InterfaceGroups: []string{"sg-7"}})
		w.PutTemplate("lt-2", sim.Template{AMI: newAMI, PersistentSpot: true})
		using := func(id string) []string {
			return []string{count(3), "ami = null", "instance_type = null", threeSubnets, `launch_template { id = "` + id + `" }`}
		}
		says(t, w.applyFails(using("lt-2")...), "persistent spot")
		says(t, w.applyFails(using("lt-3")...), "launch_template", "NotFound")
		w.apply(using("lt-1")...)
		equal(t, "members", w.liveBy(func(i *sim.Instance) string { return i.AMI + " " + i.Type + " " + i.Groups[0] }), map[string]int{newAMI + " c5.large sg-7": 3})
		equal(t, "subnets", len(w.liveBy(bySubnet)), 3)
		w.finish(3)
	})
}
