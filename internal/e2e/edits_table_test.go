package e2e

import "slices"

// The table of edits says what aws_instance does for each, and what a batch is to do when no switch is set.
// make conformance holds the first against hashicorp/aws, and make test the second against the provider.
var editsTable = slices.Concat(
	editsOfTheMachine, editsOfUserData, editsOfThePlace, editsOfTheNetwork, editsOfSettings,
	editsOfMetadata, editsOfCPUs, editsOfTheRoot, editsOfAFurtherVolume, editsOfCapacity, editsOfTheTemplate,
)

const (
	spotMarket        = "instance_market_options."
	spotOption        = spotMarket + "spot_options."
	reservationChoice = "capacity_reservation_specification.capacity_reservation_preference"
	reservationTarget = "capacity_reservation_specification.capacity_reservation_target."

	reservationGroupARN = "arn:aws:resource-groups:us-east-1:111111111111:group/"
	kmsKeyARN           = "arn:aws:kms:us-east-1:111111111111:key/"
)

var editsOfTheMachine = slices.Concat(
	[]editRow{
		changing("ami", oldAMI, newAMI, theyReplace, weRoll),
		changing("instance_type", "m5.large", "c5.large", theyUpdate, weRestart),

		adding("key_name", "one", theyReplace, weRoll),
		changing("key_name", "one", "two", theyReplace, weRoll),
		deleting("key_name", "one", theyIgnore, weKeep),

		adding("ebs_optimized", true, theyReplace, weRoll),
		changing("ebs_optimized", true, false, theyReplace, weRoll),
		deleting("ebs_optimized", true, theyIgnore, weKeep),
	},
	// The template has oldAMI and m5.large.
	beside(argumentValues{"launch_template.name": "base"},
		adding("ami", newAMI, theyReplace, weRoll),
		restating("ami", oldAMI),
		deleting("ami", newAMI, theyIgnore, weKeep),
		adding("instance_type", "c5.large", theyUpdate, weRestart),
		restating("instance_type", "m5.large"),
		deleting("instance_type", "c5.large", theyIgnore, weKeep),
	),
)

var editsOfUserData = []editRow{
	adding("user_data", "echo one", theyUpdate, weRestart),
	changing("user_data", "echo one", "echo two", theyUpdate, weRestart),
	deleting("user_data", "echo one", theyUpdate, weRestart),

	adding("user_data_base64", "b25l", theyUpdate, weRestart),
	changing("user_data_base64", "b25l", "dHdv", theyUpdate, weRestart),
	deleting("user_data_base64", "b25l", theyIgnore, weRestart),
	{
		path: "user_data_base64", kind: editRestated, theirs: theyUpdate, ours: weKeep,
		before: argumentValues{"user_data": "one"}, after: argumentValues{"user_data_base64": "b25l"},
	},
}

var editsOfThePlace = slices.Concat(
	[]editRow{
		adding("subnet_id", "subnet-b", theyReplace, weRoll),
		changing("subnet_id", "subnet-a", "subnet-b", theyReplace, weRoll),
		deleting("subnet_id", "subnet-a", theyIgnore, weKeep),

		adding("availability_zone", "sim-1c", theyReplace, weRoll),
		changing("availability_zone", "sim-1a", "sim-1c", theyReplace, weRoll),
		deleting("availability_zone", "sim-1c", theyIgnore, weKeep),

		adding("tenancy", "dedicated", theyReplace, weRoll),
		restating("tenancy", "default"),
		changing("tenancy", "default", "dedicated", theyReplace, weRoll),
		deleting("tenancy", "default", theyIgnore, weKeep),
		deleting("tenancy", "dedicated", theyIgnore, weKeep),

		adding("placement_group", "one", theyReplace, weRoll),
		changing("placement_group", "one", "two", theyReplace, weRoll),
		deleting("placement_group", "one", theyIgnore, weKeep),
	},
	beside(argumentValues{"subnet_id": "subnet-a"},
		restating("availability_zone", "sim-1a"),
		deleting("availability_zone", "sim-1a", theyIgnore, weKeep),
	),
	beside(argumentValues{"placement_group": "one"},
		adding("placement_partition_number", 2, theyReplace, weRoll),
		changing("placement_partition_number", 2, 3, theyReplace, weRoll),
		deleting("placement_partition_number", 2, theyIgnore, weKeep),
	),
)

var editsOfTheNetwork = slices.Concat(
	beside(argumentValues{"subnet_id": "subnet-a"},
		adding("associate_public_ip_address", true, theyReplace, weRoll),
		changing("associate_public_ip_address", true, false, theyReplace, weRoll),
		deleting("associate_public_ip_address", true, theyIgnore, weKeep),

		adding("ipv6_address_count", 1, theyUpdate, weRefuse),
		restating("ipv6_address_count", 0),
		changing("ipv6_address_count", 0, 1, theyUpdate, weRefuse),
		deleting("ipv6_address_count", 0, theyIgnore, weKeep),
		deleting("ipv6_address_count", 1, theyIgnore, weKeep),

		adding("vpc_security_group_ids", []string{"sg-1"}, theyUpdate, weUpdate),
		changing("vpc_security_group_ids", []string{"sg-1"}, []string{"sg-2"}, theyUpdate, weUpdate),
		deleting("vpc_security_group_ids", []string{"sg-1"}, theyIgnore, weKeep),

		adding("source_dest_check", false, theyUpdate, weUpdate),
		changing("source_dest_check", false, true, theyUpdate, weUpdate),
		deleting("source_dest_check", false, theyUpdate, weKeep),

		// In a batch, only a member has this and the next.
		adding("private_ip", "10.0.0.101", theyReplace, weRoll),
		changing("private_ip", "10.0.0.102", "10.0.0.103", theyReplace, weRoll),
		deleting("private_ip", "10.0.0.104", theyIgnore, weKeep),
	),
	// aws_instance has it in the block primary_network_interface.
	[]editRow{
		adding("network_interface_id", "eni-1", theyReplace, weRoll),
		changing("network_interface_id", "eni-2", "eni-3", theyReplace, weRoll),
		deleting("network_interface_id", "eni-4", theyIgnore, weKeep),
	},
)

var editsOfSettings = []editRow{
	adding("iam_instance_profile", "one", theyUpdate, weUpdate),
	changing("iam_instance_profile", "one", "two", theyUpdate, weUpdate),
	respelling("iam_instance_profile", "one", "arn:aws:iam::111111111111:instance-profile/one", theyUpdate),
	respelling("iam_instance_profile", "one", "One", theyUpdate),
	deleting("iam_instance_profile", "one", theyIgnore, weUpdate),

	adding("monitoring", true, theyUpdate, weUpdate),
	restating("monitoring", false),
	changing("monitoring", true, false, theyUpdate, weUpdate),
	deleting("monitoring", true, theyIgnore, weUpdate),

	adding("disable_api_termination", true, theyUpdate, weUpdate),
	changing("disable_api_termination", true, false, theyUpdate, weUpdate),
	deleting("disable_api_termination", true, theyIgnore, weKeep),

	adding("disable_api_stop", true, theyUpdate, weUpdate),
	changing("disable_api_stop", true, false, theyUpdate, weUpdate),
	deleting("disable_api_stop", true, theyIgnore, weKeep),

	adding("instance_initiated_shutdown_behavior", "terminate", theyUpdate, weUpdate),
	changing("instance_initiated_shutdown_behavior", "terminate", "stop", theyUpdate, weUpdate),
	deleting("instance_initiated_shutdown_behavior", "terminate", theyIgnore, weKeep),

	adding("tags", envTag("one"), theyUpdate, weUpdate),
	changing("tags", envTag("one"), envTag("two"), theyUpdate, weUpdate),
	deleting("tags", envTag("one"), theyUpdate, weUpdate),

	adding("volume_tags", envTag("one"), theyUpdate, weUpdate),
	changing("volume_tags", envTag("one"), envTag("two"), theyUpdate, weUpdate),
	deleting("volume_tags", envTag("one"), theyUpdate, weUpdate),
}

func envTag(value string) map[string]string { return map[string]string{"env": value} }

var editsOfMetadata = slices.Concat(
	[]editRow{
		adding("metadata_options", argumentValues{"http_tokens": "required"}, theyUpdate, weUpdate),
		deleting("metadata_options", argumentValues{"http_tokens": "required"}, theyIgnore, weKeep),

		adding("metadata_options.http_endpoint", "disabled", theyUpdate, weUpdate),
		restating("metadata_options.http_endpoint", "enabled"),
		changing("metadata_options.http_endpoint", "disabled", "enabled", theyUpdate, weUpdate),
		deleting("metadata_options.http_endpoint", "disabled", theyIgnore, weKeep),
	},
	beside(argumentValues{"metadata_options.http_endpoint": "enabled"},
		adding("metadata_options.http_tokens", "required", theyUpdate, weUpdate),
		changing("metadata_options.http_tokens", "optional", "required", theyUpdate, weUpdate),
		deleting("metadata_options.http_tokens", "required", theyIgnore, weKeep),

		adding("metadata_options.http_put_response_hop_limit", 3, theyUpdate, weUpdate),
		changing("metadata_options.http_put_response_hop_limit", 3, 4, theyUpdate, weUpdate),
		deleting("metadata_options.http_put_response_hop_limit", 3, theyIgnore, weKeep),

		adding("metadata_options.http_protocol_ipv6", "enabled", theyUpdate, weUpdate),
		changing("metadata_options.http_protocol_ipv6", "enabled", "disabled", theyUpdate, weUpdate),
		deleting("metadata_options.http_protocol_ipv6", "enabled", theyUpdate, weKeep),

		adding("metadata_options.instance_metadata_tags", "enabled", theyUpdate, weUpdate),
		changing("metadata_options.instance_metadata_tags", "enabled", "disabled", theyUpdate, weUpdate),
		deleting("metadata_options.instance_metadata_tags", "enabled", theyIgnore, weKeep),
	),
)

var editsOfCPUs = slices.Concat(
	beside(argumentValues{"instance_type": "t3.large"},
		adding("credit_specification", argumentValues{"cpu_credits": "standard"}, theyUpdate, weUpdate),
		changing("credit_specification.cpu_credits", "standard", "unlimited", theyUpdate, weUpdate),
		deleting("credit_specification", argumentValues{"cpu_credits": "standard"}, theyIgnore, weKeep),
	),
	// EC2 takes cores and threads only together.
	beside(argumentValues{"instance_type": "m6a.2xlarge"},
		adding("cpu_options", argumentValues{"core_count": 2, "threads_per_core": 1}, theyUpdate, weRefuse),
		deleting("cpu_options", argumentValues{"core_count": 2, "threads_per_core": 1}, theyIgnore, weKeep),
	),
	beside(argumentValues{"instance_type": "m6a.2xlarge", "cpu_options.core_count": 2, "cpu_options.threads_per_core": 2},
		changing("cpu_options.core_count", 2, 3, theyUpdate, weRefuse),
		changing("cpu_options.threads_per_core", 2, 1, theyUpdate, weRefuse),

		adding("cpu_options.amd_sev_snp", "enabled", theyReplace, weRefuse),
		changing("cpu_options.amd_sev_snp", "enabled", "disabled", theyReplace, weRefuse),
		deleting("cpu_options.amd_sev_snp", "enabled", theyIgnore, weKeep),
	),
)

var editsOfTheRoot = slices.Concat(
	[]editRow{
		adding("root_block_device", argumentValues{"volume_size": 20}, theyUpdate, weUpdate),
		deleting("root_block_device", argumentValues{"volume_size": 20, "volume_type": "gp2"}, theyIgnore, weKeep),
		deleting("root_block_device", argumentValues{"delete_on_termination": false, "tags": envTag("one")}, theyIgnore, weKeep),
	},
	beside(argumentValues{"root_block_device.volume_size": 20},
		adding("root_block_device.volume_type", "standard", theyUpdate, weUpdate),
		changing("root_block_device.volume_type", "gp2", "gp3", theyUpdate, weUpdate),
		deleting("root_block_device.volume_type", "gp2", theyIgnore, weKeep),
	),
	beside(argumentValues{"root_block_device.volume_type": "gp3", "root_block_device.volume_size": 20},
		changing("root_block_device.volume_size", 20, 30, theyUpdate, weUpdate),
		// aws_instance plans what EC2 cannot do.
		changing("root_block_device.volume_size", 30, 20, theyUpdate, weRefuse),

		adding("root_block_device.iops", 4000, theyUpdate, weUpdate),
		changing("root_block_device.iops", 3000, 4000, theyUpdate, weUpdate),
		deleting("root_block_device.iops", 3000, theyIgnore, weKeep),
		deleting("root_block_device.iops", 4000, theyIgnore, weKeep),

		adding("root_block_device.throughput", 250, theyUpdate, weUpdate),
		changing("root_block_device.throughput", 250, 300, theyUpdate, weUpdate),
		deleting("root_block_device.throughput", 250, theyIgnore, weKeep),

		adding("root_block_device.delete_on_termination", false, theyUpdate, weUpdate),
		changing("root_block_device.delete_on_termination", true, false, theyUpdate, weUpdate),
		changing("root_block_device.delete_on_termination", false, true, theyUpdate, weUpdate),
		deleting("root_block_device.delete_on_termination", false, theyUpdate, weKeep),

		adding("root_block_device.encrypted", true, theyReplace, weRoll),
		changing("root_block_device.encrypted", false, true, theyReplace, weRoll),
		deleting("root_block_device.encrypted", true, theyIgnore, weKeep),

		adding("root_block_device.tags", envTag("one"), theyUpdate, weUpdate),
		changing("root_block_device.tags", envTag("one"), envTag("two"), theyUpdate, weUpdate),
		deleting("root_block_device.tags", envTag("one"), theyUpdate, weUpdate),
	),
	beside(argumentValues{"root_block_device.volume_type": "gp3"},
		deleting("root_block_device.volume_size", 20, theyIgnore, weKeep),
	),
	beside(argumentValues{"root_block_device.encrypted": true, "root_block_device.volume_size": 20},
		adding("root_block_device.kms_key_id", kmsKeyARN+"one", theyReplace, weRoll),
		changing("root_block_device.kms_key_id", kmsKeyARN+"one", kmsKeyARN+"two", theyReplace, weRoll),
		respelling("root_block_device.kms_key_id", kmsKeyARN+"one", "one", theyReplace),
		respelling("root_block_device.kms_key_id", kmsKeyARN+"one", "alias/one", theyReplace),
		respelling("root_block_device.kms_key_id", "alias/one", "arn:aws:kms:us-east-1:111111111111:alias/one", theyReplace),
		deleting("root_block_device.kms_key_id", kmsKeyARN+"one", theyIgnore, weKeep),
	),
)

// aws_instance tells its ebs_block_device blocks apart by device and snapshot alone, and overlooks any other edit of one.
// A batch makes the edit where EC2 can, and otherwise refuses it.
var editsOfAFurtherVolume = slices.Concat(
	[]editRow{
		adding("ebs_block_device", argumentValues{"device_name": "/dev/sdf", "volume_size": 5}, theyReplace, weRoll),
		deleting("ebs_block_device", argumentValues{"device_name": "/dev/sdf", "volume_size": 5}, theyIgnore, weKeep),
		deleting("ebs_block_device", argumentValues{"device_name": "/dev/sdf", "volume_size": 5, "tags": envTag("one")}, theyIgnore, weKeep),
	},
	beside(argumentValues{"ebs_block_device.device_name": "/dev/sdf", "ebs_block_device.snapshot_id": "snap-1"},
		adding("ebs_block_device.volume_size", 20, theyIgnore, weUpdate),
		deleting("ebs_block_device.volume_size", 20, theyIgnore, weKeep),
	),
	beside(argumentValues{"ebs_block_device.device_name": "/dev/sdf", "ebs_block_device.volume_size": 20},
		changing("ebs_block_device.device_name", "/dev/sdf", "/dev/sdg", theyReplace, weRoll),

		respelling("ebs_block_device.device_name", "/dev/sdf", "/dev/xvdf", theyReplace),
		changing("ebs_block_device.volume_size", 5, 9, theyIgnore, weUpdate),
		changing("ebs_block_device.volume_size", 9, 5, theyIgnore, weRefuse),

		adding("ebs_block_device.snapshot_id", "snap-1", theyReplace, weRoll),
		changing("ebs_block_device.snapshot_id", "snap-1", "snap-2", theyReplace, weRoll),
		deleting("ebs_block_device.snapshot_id", "snap-1", theyReplace, weKeep),

		adding("ebs_block_device.volume_type", "standard", theyIgnore, weUpdate),
		changing("ebs_block_device.volume_type", "gp2", "gp3", theyIgnore, weUpdate),
		deleting("ebs_block_device.volume_type", "gp2", theyIgnore, weKeep),

		adding("ebs_block_device.delete_on_termination", false, theyIgnore, weUpdate),
		changing("ebs_block_device.delete_on_termination", true, false, theyIgnore, weUpdate),
		deleting("ebs_block_device.delete_on_termination", false, theyIgnore, weKeep),

		adding("ebs_block_device.encrypted", true, theyIgnore, weRefuse),
		changing("ebs_block_device.encrypted", false, true, theyIgnore, weRefuse),
		deleting("ebs_block_device.encrypted", true, theyIgnore, weKeep),

		adding("ebs_block_device.tags", envTag("one"), theyIgnore, weUpdate),
		changing("ebs_block_device.tags", envTag("one"), envTag("two"), theyIgnore, weUpdate),
		deleting("ebs_block_device.tags", envTag("one"), theyIgnore, weUpdate),
	),
	beside(argumentValues{"ebs_block_device.device_name": "/dev/sdf", "ebs_block_device.volume_size": 20, "ebs_block_device.volume_type": "gp3"},
		adding("ebs_block_device.iops", 4000, theyIgnore, weUpdate),
		changing("ebs_block_device.iops", 3000, 4000, theyIgnore, weUpdate),
		deleting("ebs_block_device.iops", 4000, theyIgnore, weKeep),

		adding("ebs_block_device.throughput", 250, theyIgnore, weUpdate),
		changing("ebs_block_device.throughput", 250, 300, theyIgnore, weUpdate),
		deleting("ebs_block_device.throughput", 250, theyIgnore, weKeep),
	),
	beside(argumentValues{"ebs_block_device.device_name": "/dev/sdf", "ebs_block_device.volume_size": 20, "ebs_block_device.encrypted": true},
		adding("ebs_block_device.kms_key_id", kmsKeyARN+"one", theyIgnore, weRefuse),
		changing("ebs_block_device.kms_key_id", kmsKeyARN+"one", kmsKeyARN+"two", theyIgnore, weRefuse),
		deleting("ebs_block_device.kms_key_id", kmsKeyARN+"one", theyIgnore, weKeep),
	),
)

var spotInFull = argumentValues{
	"market_type": "spot", "spot_options.spot_instance_type": "one-time", "spot_options.instance_interruption_behavior": "terminate",
}

var editsOfCapacity = slices.Concat(
	[]editRow{
		adding("capacity_reservation_specification", argumentValues{"capacity_reservation_preference": "none"}, theyUpdate, weRefuse),
		changing(reservationChoice, "open", "none", theyUpdate, weRefuse),
		deleting("capacity_reservation_specification", argumentValues{"capacity_reservation_preference": "none"}, theyIgnore, weKeep),

		adding(reservationTarget+"capacity_reservation_id", "cr-1", theyUpdate, weRefuse),
		changing(reservationTarget+"capacity_reservation_id", "cr-1", "cr-2", theyUpdate, weRefuse),
		deleting(reservationTarget+"capacity_reservation_id", "cr-1", theyIgnore, weKeep),

		adding(reservationTarget+"capacity_reservation_resource_group_arn", reservationGroupARN+"one", theyUpdate, weRefuse),
		changing(reservationTarget+"capacity_reservation_resource_group_arn", reservationGroupARN+"one", reservationGroupARN+"two", theyUpdate, weRefuse),
		deleting(reservationTarget+"capacity_reservation_resource_group_arn", reservationGroupARN+"one", theyIgnore, weKeep),

		adding("instance_market_options", spotInFull, theyReplace, weRoll),
		deleting("instance_market_options", spotInFull, theyIgnore, weKeep),
	},
	beside(valuesAt("instance_market_options", spotInFull),
		// No listing shows the price, so a member may have had it all along.
		adding(spotOption+"max_price", "0.05", theyReplace, weKeep),
		changing(spotOption+"max_price", "0.05", "0.06", theyReplace, weRoll),
		respelling(spotOption+"max_price", "0.05", "0.050", theyIgnore),
		deleting(spotOption+"max_price", "0.05", theyIgnore, weKeep),
	),
)

var editsOfTheTemplate = slices.Concat(
	[]editRow{
		adding("launch_template", argumentValues{"name": "base"}, theyReplace, weRoll),
		changing("launch_template.name", "base", "other", theyReplace, weRoll),
		deleting("launch_template", argumentValues{"name": "base"}, theyReplace, weRoll),

		adding("launch_template.id", "lt-base", theyReplace, weRoll),
		changing("launch_template.id", "lt-base", "lt-other", theyReplace, weRoll),
		deleting("launch_template.id", "lt-base", theyReplace, weRoll),
	},
	// Version 1 is the default.
	beside(argumentValues{"launch_template.name": "base"},
		adding("launch_template.version", "2", theyReplace, weRoll),
		changing("launch_template.version", "1", "2", theyReplace, weRoll),
		respelling("launch_template.version", "1", "$Default", theyReplace),
		respelling("launch_template.version", "1", "$Latest", theyReplace),
		deleting("launch_template.version", "2", theyReplace, weKeep),
	),
)
