package provider

import (
	"math"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/awsapi"
)

const (
	rolls          = " A change replaces the members."
	rollsOrResizes = " A change replaces the members, unless `resize_in_place` applies."
	rollsOrUpdates = " A change replaces the members, unless `update_in_place` is set."
	unchecked      = " Changed in place, and not checked by a refresh. If unset, members keep what they have."
	maxPartition   = 7
)

// specAttributes and specBlocks are the rows of the table of settings, with the names and shapes of aws_instance.
func specAttributes() attributes {
	return attributes{
		"ami":                         text("Image ID, or `resolve:ssm:` and a parameter. Required without a `launch_template`, unless every member has its own." + rolls),
		"key_name":                    text("Key pair." + rolls),
		"iam_instance_profile":        text("Name or ARN of the instance profile." + rollsOrUpdates),
		"user_data":                   text("User data as text, at most 16 KB." + rolls),
		"user_data_base64":            text("Instead of `user_data`: any bytes, such as gzip, in base64." + rolls),
		"associate_public_ip_address": flag("Default: the subnet's setting." + rolls),
		"ipv6_address_count":          number("IPv6 addresses of each member, from its subnet. Default: the subnet's setting."+rolls, wholeNumber(0, math.MaxInt32)),
		"availability_zone":           text("Zone to launch in." + rolls),
		"placement_group":             text("Name of a placement group." + rolls),
		"placement_partition_number":  number("Partition of the `placement_group`, from 1 to 7."+rolls, wholeNumber(1, maxPartition)),
		"tenancy":                     choice("Whose hardware the members run on."+rolls, "default", "dedicated", "host"),
		"monitoring":                  flag("Detailed CloudWatch monitoring." + rollsOrUpdates),
		"ebs_optimized":               flag("EBS optimisation." + rolls),
		"vpc_security_group_ids":      textSet("Changed in place. If unset or empty, members keep the groups that they have."),
		"source_dest_check":           flag("Changed in place. If unset, members keep the setting that they have."),

		"disable_api_termination":              flag("Termination protection. A plan that would terminate a member fails, unless `force_destroy` is set." + unchecked),
		"disable_api_stop":                     flag("Stop protection. A plan that would stop or terminate a member fails, unless `force_destroy` is set." + unchecked),
		"instance_initiated_shutdown_behavior": choice("What a shutdown from within the guest does."+unchecked, "stop", "terminate"),
	}
}

func specBlocks() map[string]schema.Block {
	ebs := diskAttributes()
	ebs["device_name"] = schema.StringAttribute{Required: true, MarkdownDescription: "Such as `/dev/sdf`."}
	ebs["snapshot_id"] = text("Snapshot to start from.")

	market := singleBlock("Launch spot instances."+rolls, attributes{"market_type": choice("Default: `spot`.", "spot")})
	market.NestedObject.Blocks = map[string]schema.Block{
		"spot_options": singleBlock("Requests are one-time: a persistent one would relaunch what the provider terminates.", attributes{
			"max_price":                      text("Most dollars an hour. Default: the on-demand price."),
			"spot_instance_type":             choice("", "one-time"),
			"instance_interruption_behavior": choice("", "terminate"),
		}),
	}
	reservation := singleBlock("Which capacity reservations the members use."+rolls, attributes{
		"capacity_reservation_preference": choice("Default: `open`.", "open", "none", "capacity-reservations-only"),
	})
	reservation.NestedObject.Blocks = map[string]schema.Block{
		"capacity_reservation_target": singleBlock("Give one of the two.", attributes{
			"capacity_reservation_id":                 text("One reservation."),
			"capacity_reservation_resource_group_arn": text("A group of them."),
		}),
	}
	return map[string]schema.Block{
		"capacity_reservation_specification": reservation,
		"root_block_device":                  singleBlock("The root volume. A change, other than of `tags`, replaces the members, unless `resize_in_place` or `update_in_place` applies.", diskAttributes()),
		"ebs_block_device": schema.SetNestedBlock{
			MarkdownDescription: "Further volumes. A change, other than of `tags`, replaces the members, unless `resize_in_place` or `update_in_place` applies.",
			NestedObject:        schema.NestedBlockObject{Attributes: ebs},
		},
		"metadata_options": singleBlock("The instance metadata service."+rollsOrUpdates, attributes{
			"http_endpoint":               choice("Whether it answers. If not, the other options are not sent.", "enabled", "disabled"),
			"http_protocol_ipv6":          choice("Whether it answers over IPv6.", "enabled", "disabled"),
			"http_tokens":                 choice("Whether it demands IMDSv2.", "optional", "required"),
			"instance_metadata_tags":      choice("Whether it serves the instance's tags.", "enabled", "disabled"),
			"http_put_response_hop_limit": number("From 1 to 64.", wholeNumber(1, 64)),
		}),
		"credit_specification": singleBlock("CPU credits of burstable types; others ignore it."+rollsOrUpdates, attributes{
			"cpu_credits": choice("Default: the account's.", "standard", "unlimited"),
		}),
		"cpu_options": singleBlock("Fewer cores or threads than the type has."+rolls, attributes{
			"core_count":       number("Cores.", wholeNumber(1, math.MaxInt32)),
			"threads_per_core": number("1 turns multithreading off.", wholeNumber(1, 2)),
			"amd_sev_snp":      choice("AMD's memory encryption.", "enabled", "disabled"),
		}),
		"instance_market_options": market,
		"launch_template": singleBlock("A launch template, for whatever has no argument here. Arguments override it."+rolls, attributes{
			"id":   text("Give either this or `name`."),
			"name": text("Give either this or `id`."),
			"version": text("A number, `$Latest` or `$Default` (the default). Members are replaced only when this text changes, " +
				"so refer to the template's `latest_version` to follow it."),
		}),
	}
}

func diskAttributes() attributes {
	return attributes{
		"delete_on_termination": flag("Default: true. If `root_block_device` sets nothing but `tags`, the image decides."),
		"encrypted":             flag("Encrypt the volume."),
		"kms_key_id":            text("Key to encrypt it with."),
		"iops":                  number("Provisioned IOPS.", wholeNumber(0, math.MaxInt32)),
		"throughput":            number("In MiB/s, for `gp3`.", wholeNumber(0, math.MaxInt32)),
		"volume_size":           number("In GiB.", wholeNumber(0, math.MaxInt32)),
		"volume_type":           choice("", awsapi.VolumeTypes()...),
		"tags":                  textMap("Laid over `volume_tags` once the instance runs."),
	}
}

func choice(description string, values ...string) schema.StringAttribute {
	return text(strings.TrimSpace(description+" Allowed: `"+strings.Join(values, "`, `")+"`."), stringvalidator.OneOf(values...))
}
