package edits

import (
	"slices"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
)

// The table of edits says what aws_instance does for each, and what a batch is to do when no switch is set.
// make conformance holds the first against hashicorp/aws, and make test the second against the provider.
var Table = slices.Concat(
	editsOfTheMachine, editsOfUserData, editsOfThePlace, editsOfTheNetwork, editsOfSettings,
	editsOfMetadata, editsOfCPUs, editsOfTheRoot, editsOfAFurtherVolume, editsOfCapacity, editsOfTheTemplate,
)

const (
	spotMarket        = "instance_market_options."
	SpotOption        = spotMarket + "spot_options."
	reservationChoice = "capacity_reservation_specification.capacity_reservation_preference"
	reservationTarget = "capacity_reservation_specification.capacity_reservation_target."

	ReservationGroupARN = "arn:aws:resource-groups:us-east-1:111111111111:group/"
	kmsKeyARN           = "arn:aws:kms:us-east-1:111111111111:key/"
)

var editsOfTheMachine = slices.Concat(
	[]Row{
		changing("ami", OldAMI, NewAMI, theyReplace, WeRoll),
		changing("instance_type", "m5.large", "c5.large", theyUpdate, WeRestart),

		adding("key_name", "one", theyReplace, WeRoll),
		changing("key_name", "one", "two", theyReplace, WeRoll),
		deleting("key_name", "one", TheyIgnore, WeKeep),

		adding("ebs_optimized", true, theyReplace, WeRoll),
		changing("ebs_optimized", true, false, theyReplace, WeRoll),
		deleting("ebs_optimized", true, TheyIgnore, WeKeep),
	},
	// The template has oldAMI and m5.large.
	beside(ArgumentValues{"launch_template.name": "base"},
		adding("ami", NewAMI, theyReplace, WeRoll),
		restating("ami", OldAMI),
		deleting("ami", NewAMI, TheyIgnore, WeKeep),
		adding("instance_type", "c5.large", theyUpdate, WeRestart),
		restating("instance_type", "m5.large"),
		deleting("instance_type", "c5.large", TheyIgnore, WeKeep),
	),
)

var editsOfUserData = []Row{
	adding("user_data", "echo one", theyUpdate, WeRestart),
	changing("user_data", "echo one", "echo two", theyUpdate, WeRestart),
	deleting("user_data", "echo one", theyUpdate, WeRestart),

	adding("user_data_base64", "b25l", theyUpdate, WeRestart),
	changing("user_data_base64", "b25l", "dHdv", theyUpdate, WeRestart),
	deleting("user_data_base64", "b25l", TheyIgnore, WeRestart),
	{
		Path: "user_data_base64", Kind: editRestated, Theirs: theyUpdate, Ours: WeKeep,
		Before: ArgumentValues{"user_data": "one"}, After: ArgumentValues{"user_data_base64": "b25l"},
	},
}

var editsOfThePlace = slices.Concat(
	[]Row{
		adding("subnet_id", "subnet-b", theyReplace, WeRoll),
		changing("subnet_id", "subnet-a", "subnet-b", theyReplace, WeRoll),
		deleting("subnet_id", "subnet-a", TheyIgnore, WeKeep),

		adding("availability_zone", "sim-1c", theyReplace, WeRoll),
		changing("availability_zone", "sim-1a", "sim-1c", theyReplace, WeRoll),
		deleting("availability_zone", "sim-1c", TheyIgnore, WeKeep),

		adding("tenancy", "dedicated", theyReplace, WeRoll),
		restating("tenancy", "default"),
		changing("tenancy", "default", "dedicated", theyReplace, WeRoll),
		deleting("tenancy", "default", TheyIgnore, WeKeep),
		deleting("tenancy", "dedicated", TheyIgnore, WeKeep),

		adding("placement_group", "one", theyReplace, WeRoll),
		changing("placement_group", "one", "two", theyReplace, WeRoll),
		deleting("placement_group", "one", TheyIgnore, WeKeep),
	},
	beside(ArgumentValues{"subnet_id": "subnet-a"},
		restating("availability_zone", "sim-1a"),
		deleting("availability_zone", "sim-1a", TheyIgnore, WeKeep),
	),
	beside(ArgumentValues{"placement_group": "one"},
		adding("placement_partition_number", 2, theyReplace, WeRoll),
		changing("placement_partition_number", 2, 3, theyReplace, WeRoll),
		deleting("placement_partition_number", 2, TheyIgnore, WeKeep),
	),
)

var editsOfTheNetwork = slices.Concat(
	beside(ArgumentValues{"subnet_id": "subnet-a"},
		adding("associate_public_ip_address", true, theyReplace, WeRoll),
		changing("associate_public_ip_address", true, false, theyReplace, WeRoll),
		deleting("associate_public_ip_address", true, TheyIgnore, WeKeep),

		adding("ipv6_address_count", 1, theyUpdate, WeRefuse),
		restating("ipv6_address_count", 0),
		changing("ipv6_address_count", 0, 1, theyUpdate, WeRefuse),
		deleting("ipv6_address_count", 0, TheyIgnore, WeKeep),
		deleting("ipv6_address_count", 1, TheyIgnore, WeKeep),

		adding("vpc_security_group_ids", []string{"sg-1"}, theyUpdate, WeUpdate),
		changing("vpc_security_group_ids", []string{"sg-1"}, []string{"sg-2"}, theyUpdate, WeUpdate),
		deleting("vpc_security_group_ids", []string{"sg-1"}, TheyIgnore, WeKeep),

		adding("source_dest_check", false, theyUpdate, WeUpdate),
		changing("source_dest_check", false, true, theyUpdate, WeUpdate),
		deleting("source_dest_check", false, theyUpdate, WeKeep),

		// In a batch, only a member has this and the next.
		adding("private_ip", "10.0.0.101", theyReplace, WeRoll),
		changing("private_ip", "10.0.0.102", "10.0.0.103", theyReplace, WeRoll),
		deleting("private_ip", "10.0.0.104", TheyIgnore, WeKeep),
	),
	// aws_instance has it in the block primary_network_interface.
	[]Row{
		adding("network_interface_id", "eni-1", theyReplace, WeRoll),
		changing("network_interface_id", "eni-2", "eni-3", theyReplace, WeRoll),
		deleting("network_interface_id", "eni-4", TheyIgnore, WeKeep),
	},
)

var editsOfSettings = []Row{
	adding("iam_instance_profile", "one", theyUpdate, WeUpdate),
	changing("iam_instance_profile", "one", "two", theyUpdate, WeUpdate),
	respelling("iam_instance_profile", "one", "arn:aws:iam::111111111111:instance-profile/one", theyUpdate),
	respelling("iam_instance_profile", "one", "One", theyUpdate),
	deleting("iam_instance_profile", "one", TheyIgnore, WeUpdate),

	adding("monitoring", true, theyUpdate, WeUpdate),
	restating("monitoring", false),
	changing("monitoring", true, false, theyUpdate, WeUpdate),
	deleting("monitoring", true, TheyIgnore, WeUpdate),

	adding("disable_api_termination", true, theyUpdate, WeUpdate),
	changing("disable_api_termination", true, false, theyUpdate, WeUpdate),
	deleting("disable_api_termination", true, TheyIgnore, WeKeep),

	adding("disable_api_stop", true, theyUpdate, WeUpdate),
	changing("disable_api_stop", true, false, theyUpdate, WeUpdate),
	deleting("disable_api_stop", true, TheyIgnore, WeKeep),

	adding("instance_initiated_shutdown_behavior", "terminate", theyUpdate, WeUpdate),
	changing("instance_initiated_shutdown_behavior", "terminate", "stop", theyUpdate, WeUpdate),
	deleting("instance_initiated_shutdown_behavior", "terminate", TheyIgnore, WeKeep),

	adding("tags", envTag("one"), theyUpdate, WeUpdate),
	changing("tags", envTag("one"), envTag("two"), theyUpdate, WeUpdate),
	deleting("tags", envTag("one"), theyUpdate, WeUpdate),

	adding("volume_tags", envTag("one"), theyUpdate, WeUpdate),
	changing("volume_tags", envTag("one"), envTag("two"), theyUpdate, WeUpdate),
	deleting("volume_tags", envTag("one"), theyUpdate, WeUpdate),
}

func envTag(value string) map[string]string { return map[string]string{"env": value} }

var editsOfMetadata = slices.Concat(
	[]Row{
		adding("metadata_options", ArgumentValues{"http_tokens": "required"}, theyUpdate, WeUpdate),
		deleting("metadata_options", ArgumentValues{"http_tokens": "required"}, TheyIgnore, WeKeep),

		adding("metadata_options.http_endpoint", "disabled", theyUpdate, WeUpdate),
		restating("metadata_options.http_endpoint", "enabled"),
		changing("metadata_options.http_endpoint", "disabled", "enabled", theyUpdate, WeUpdate),
		deleting("metadata_options.http_endpoint", "disabled", TheyIgnore, WeKeep),
	},
	beside(ArgumentValues{"metadata_options.http_endpoint": "enabled"},
		adding("metadata_options.http_tokens", "required", theyUpdate, WeUpdate),
		changing("metadata_options.http_tokens", "optional", "required", theyUpdate, WeUpdate),
		deleting("metadata_options.http_tokens", "required", TheyIgnore, WeKeep),

		adding("metadata_options.http_put_response_hop_limit", 3, theyUpdate, WeUpdate),
		changing("metadata_options.http_put_response_hop_limit", 3, 4, theyUpdate, WeUpdate),
		deleting("metadata_options.http_put_response_hop_limit", 3, TheyIgnore, WeKeep),

		adding("metadata_options.http_protocol_ipv6", "enabled", theyUpdate, WeUpdate),
		changing("metadata_options.http_protocol_ipv6", "enabled", "disabled", theyUpdate, WeUpdate),
		deleting("metadata_options.http_protocol_ipv6", "enabled", theyUpdate, WeKeep),

		adding("metadata_options.instance_metadata_tags", "enabled", theyUpdate, WeUpdate),
		changing("metadata_options.instance_metadata_tags", "enabled", "disabled", theyUpdate, WeUpdate),
		deleting("metadata_options.instance_metadata_tags", "enabled", TheyIgnore, WeKeep),
	),
)

var editsOfCPUs = slices.Concat(
	beside(ArgumentValues{"instance_type": "t3.large"},
		adding("credit_specification", ArgumentValues{"cpu_credits": "standard"}, theyUpdate, WeUpdate),
		changing("credit_specification.cpu_credits", "standard", "unlimited", theyUpdate, WeUpdate),
		deleting("credit_specification", ArgumentValues{"cpu_credits": "standard"}, TheyIgnore, WeKeep),
	),
	// EC2 takes cores and threads only together.
	beside(ArgumentValues{"instance_type": "m6a.2xlarge"},
		adding("cpu_options", ArgumentValues{"core_count": 2, "threads_per_core": 1}, theyUpdate, WeRefuse),
		deleting("cpu_options", ArgumentValues{"core_count": 2, "threads_per_core": 1}, TheyIgnore, WeKeep),
	),
	beside(ArgumentValues{"instance_type": "m6a.2xlarge", "cpu_options.core_count": 2, "cpu_options.threads_per_core": 2},
		changing("cpu_options.core_count", 2, 3, theyUpdate, WeRefuse),
		changing("cpu_options.threads_per_core", 2, 1, theyUpdate, WeRefuse),

		adding("cpu_options.amd_sev_snp", "enabled", theyReplace, WeRefuse),
		changing("cpu_options.amd_sev_snp", "enabled", "disabled", theyReplace, WeRefuse),
		deleting("cpu_options.amd_sev_snp", "enabled", TheyIgnore, WeKeep),
	),
)

var editsOfTheRoot = slices.Concat(
	[]Row{
		adding("root_block_device", ArgumentValues{"volume_size": 20}, theyUpdate, WeUpdate),
		deleting("root_block_device", ArgumentValues{"volume_size": 20, "volume_type": "gp2"}, TheyIgnore, WeKeep),
		deleting("root_block_device", ArgumentValues{"volume_size": 20, "delete_on_termination": false, "tags": envTag("one")}, TheyIgnore, WeKeep),
	},
	beside(ArgumentValues{"root_block_device.volume_size": 20},
		adding("root_block_device.volume_type", "standard", theyUpdate, WeUpdate),
		changing("root_block_device.volume_type", "gp2", "gp3", theyUpdate, WeUpdate),
		deleting("root_block_device.volume_type", "gp2", TheyIgnore, WeKeep),
	),
	beside(ArgumentValues{"root_block_device.volume_type": "gp3", "root_block_device.volume_size": 20},
		changing("root_block_device.volume_size", 20, 30, theyUpdate, WeUpdate),
		// aws_instance plans what EC2 cannot do.
		changing("root_block_device.volume_size", 30, 20, theyUpdate, WeRefuse),

		adding("root_block_device.iops", 4000, theyUpdate, WeUpdate),
		changing("root_block_device.iops", 3000, 4000, theyUpdate, WeUpdate),
		deleting("root_block_device.iops", 3000, TheyIgnore, WeKeep),
		deleting("root_block_device.iops", 4000, TheyIgnore, WeKeep),

		adding("root_block_device.throughput", 250, theyUpdate, WeUpdate),
		changing("root_block_device.throughput", 250, 300, theyUpdate, WeUpdate),
		deleting("root_block_device.throughput", 250, TheyIgnore, WeKeep),

		adding("root_block_device.delete_on_termination", false, theyUpdate, WeUpdate),
		changing("root_block_device.delete_on_termination", true, false, theyUpdate, WeUpdate),
		changing("root_block_device.delete_on_termination", false, true, theyUpdate, WeUpdate),
		deleting("root_block_device.delete_on_termination", false, theyUpdate, WeKeep),

		adding("root_block_device.encrypted", true, theyReplace, WeRoll),
		changing("root_block_device.encrypted", false, true, theyReplace, WeRoll),
		deleting("root_block_device.encrypted", true, TheyIgnore, WeKeep),

		adding("root_block_device.tags", envTag("one"), theyUpdate, WeUpdate),
		changing("root_block_device.tags", envTag("one"), envTag("two"), theyUpdate, WeUpdate),
		deleting("root_block_device.tags", envTag("one"), theyUpdate, WeUpdate),
	),
	beside(ArgumentValues{"root_block_device.volume_type": "gp3"},
		deleting("root_block_device.volume_size", 20, TheyIgnore, WeKeep),
	),
	beside(ArgumentValues{"root_block_device.encrypted": true, "root_block_device.volume_size": 20},
		adding("root_block_device.kms_key_id", kmsKeyARN+"one", theyReplace, WeRoll),
		changing("root_block_device.kms_key_id", kmsKeyARN+"one", kmsKeyARN+"two", theyReplace, WeRoll),
		respelling("root_block_device.kms_key_id", kmsKeyARN+"one", "one", theyReplace),
		respelling("root_block_device.kms_key_id", kmsKeyARN+"one", "alias/one", theyReplace),
		respelling("root_block_device.kms_key_id", "alias/one", "arn:aws:kms:us-east-1:111111111111:alias/one", theyReplace),
		deleting("root_block_device.kms_key_id", kmsKeyARN+"one", TheyIgnore, WeKeep),
	),
)

// aws_instance tells its ebs_block_device blocks apart by device and snapshot alone, and overlooks any other edit of one.
// A batch makes the edit where EC2 can, and otherwise refuses it.
var editsOfAFurtherVolume = slices.Concat(
	[]Row{
		adding("ebs_block_device", ArgumentValues{"device_name": "/dev/sdf", "volume_size": 5}, theyReplace, WeRoll),
		deleting("ebs_block_device", ArgumentValues{"device_name": "/dev/sdf", "volume_size": 5}, TheyIgnore, WeKeep),
		deleting("ebs_block_device", ArgumentValues{"device_name": "/dev/sdf", "volume_size": 5, "tags": envTag("one")}, TheyIgnore, WeKeep),
	},
	beside(ArgumentValues{"ebs_block_device.device_name": "/dev/sdf", "ebs_block_device.snapshot_id": "snap-1"},
		adding("ebs_block_device.volume_size", 20, TheyIgnore, WeUpdate),
		deleting("ebs_block_device.volume_size", 20, TheyIgnore, WeKeep),
	),
	beside(ArgumentValues{"ebs_block_device.device_name": "/dev/sdf", "ebs_block_device.volume_size": 20},
		changing("ebs_block_device.device_name", "/dev/sdf", "/dev/sdg", theyReplace, WeRoll),

		respelling("ebs_block_device.device_name", "/dev/sdf", "/dev/xvdf", theyReplace),
		changing("ebs_block_device.volume_size", 5, 9, TheyIgnore, WeUpdate),
		changing("ebs_block_device.volume_size", 9, 5, TheyIgnore, WeRefuse),

		adding("ebs_block_device.snapshot_id", "snap-1", theyReplace, WeRoll),
		changing("ebs_block_device.snapshot_id", "snap-1", "snap-2", theyReplace, WeRoll),
		deleting("ebs_block_device.snapshot_id", "snap-1", theyReplace, WeKeep),

		adding("ebs_block_device.volume_type", "standard", TheyIgnore, WeUpdate),
		changing("ebs_block_device.volume_type", "gp2", "gp3", TheyIgnore, WeUpdate),
		deleting("ebs_block_device.volume_type", "gp2", TheyIgnore, WeKeep),

		adding("ebs_block_device.delete_on_termination", false, TheyIgnore, WeUpdate),
		changing("ebs_block_device.delete_on_termination", true, false, TheyIgnore, WeUpdate),
		deleting("ebs_block_device.delete_on_termination", false, TheyIgnore, WeKeep),

		adding("ebs_block_device.encrypted", true, TheyIgnore, WeRefuse),
		changing("ebs_block_device.encrypted", false, true, TheyIgnore, WeRefuse),
		deleting("ebs_block_device.encrypted", true, TheyIgnore, WeKeep),

		adding("ebs_block_device.tags", envTag("one"), TheyIgnore, WeUpdate),
		changing("ebs_block_device.tags", envTag("one"), envTag("two"), TheyIgnore, WeUpdate),
		deleting("ebs_block_device.tags", envTag("one"), TheyIgnore, WeUpdate),
	),
	beside(ArgumentValues{"ebs_block_device.device_name": "/dev/sdf", "ebs_block_device.volume_size": 20, "ebs_block_device.volume_type": "gp3"},
		adding("ebs_block_device.iops", 4000, TheyIgnore, WeUpdate),
		changing("ebs_block_device.iops", 3000, 4000, TheyIgnore, WeUpdate),
		deleting("ebs_block_device.iops", 4000, TheyIgnore, WeKeep),

		adding("ebs_block_device.throughput", 250, TheyIgnore, WeUpdate),
		changing("ebs_block_device.throughput", 250, 300, TheyIgnore, WeUpdate),
		deleting("ebs_block_device.throughput", 250, TheyIgnore, WeKeep),
	),
	beside(ArgumentValues{"ebs_block_device.device_name": "/dev/sdf", "ebs_block_device.volume_size": 20, "ebs_block_device.encrypted": true},
		adding("ebs_block_device.kms_key_id", kmsKeyARN+"one", TheyIgnore, WeRefuse),
		changing("ebs_block_device.kms_key_id", kmsKeyARN+"one", kmsKeyARN+"two", TheyIgnore, WeRefuse),
		deleting("ebs_block_device.kms_key_id", kmsKeyARN+"one", TheyIgnore, WeKeep),
	),
)

var spotInFull = ArgumentValues{
	"market_type": "spot", "spot_options.spot_instance_type": "one-time", "spot_options.instance_interruption_behavior": "terminate",
}

var editsOfCapacity = slices.Concat(
	[]Row{
		adding("capacity_reservation_specification", ArgumentValues{"capacity_reservation_preference": "none"}, theyUpdate, WeRefuse),
		changing(reservationChoice, "open", "none", theyUpdate, WeRefuse),
		deleting("capacity_reservation_specification", ArgumentValues{"capacity_reservation_preference": "none"}, TheyIgnore, WeKeep),

		adding(reservationTarget+"capacity_reservation_id", "cr-1", theyUpdate, WeRefuse),
		changing(reservationTarget+"capacity_reservation_id", "cr-1", "cr-2", theyUpdate, WeRefuse),
		deleting(reservationTarget+"capacity_reservation_id", "cr-1", TheyIgnore, WeKeep),

		adding(reservationTarget+"capacity_reservation_resource_group_arn", ReservationGroupARN+"one", theyUpdate, WeRefuse),
		changing(reservationTarget+"capacity_reservation_resource_group_arn", ReservationGroupARN+"one", ReservationGroupARN+"two", theyUpdate, WeRefuse),
		deleting(reservationTarget+"capacity_reservation_resource_group_arn", ReservationGroupARN+"one", TheyIgnore, WeKeep),

		adding("instance_market_options", spotInFull, theyReplace, WeRoll),
		deleting("instance_market_options", spotInFull, TheyIgnore, WeKeep),
	},
	beside(valuesAt("instance_market_options", spotInFull),
		// No listing shows the price, so a member may have had it all along.
		adding(SpotOption+"max_price", "0.05", theyReplace, WeKeep),
		changing(SpotOption+"max_price", "0.05", "0.06", theyReplace, WeRoll),
		respelling(SpotOption+"max_price", "0.05", "0.050", TheyIgnore),
		deleting(SpotOption+"max_price", "0.05", TheyIgnore, WeKeep),
	),
)

var editsOfTheTemplate = slices.Concat(
	[]Row{
		adding("launch_template", ArgumentValues{"name": "base"}, theyReplace, WeRoll),
		changing("launch_template.name", "base", "other", theyReplace, WeRoll),
		deleting("launch_template", ArgumentValues{"name": "base"}, theyReplace, WeRoll),

		adding("launch_template.id", "lt-base", theyReplace, WeRoll),
		changing("launch_template.id", "lt-base", "lt-other", theyReplace, WeRoll),
		deleting("launch_template.id", "lt-base", theyReplace, WeRoll),
	},
	// Version 1 is the default.
	beside(ArgumentValues{"launch_template.name": "base"},
		adding("launch_template.version", "2", theyReplace, WeRoll),
		changing("launch_template.version", "1", "2", theyReplace, WeRoll),
		respelling("launch_template.version", "1", "$Default", theyUpdate),
		respelling("launch_template.version", "1", "$Latest", theyReplace),
		deleting("launch_template.version", "2", theyReplace, WeKeep),
	),
)
