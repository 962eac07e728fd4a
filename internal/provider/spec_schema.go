package provider

import (
	"math"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/awsapi"
)

const (
	rolls        = " A change replaces the members."
	restarts     = " A change stops and starts the members, unless `user_data_replace_on_change` is true."
	updates      = " Changed in place, unless `update_in_place` is false."
	refused      = " A new value fails the plan, unless `update_in_place = false` asks to replace the members."
	diskEdits    = " A larger size grows the volume. The type, `iops`, `throughput`, `delete_on_termination` and `tags` change in place. Anything else that is added or changed replaces the members."
	keptIfUnset  = " Changed in place. If unset, members keep what they have."
	checked      = keptIfUnset + " While it is true, every refresh checks it, with a call for each member."
	maxPartition = 7
)

// specAttributes and specBlocks are the rows of the table of settings, with the names and shapes of aws_instance.
func specAttributes() attributes {
	return attributes{
		"ami":                         text("Image ID, or `resolve:ssm:` and a parameter. Required without a `launch_template`, unless every member has its own." + rolls),
		"key_name":                    text("Key pair." + rolls),
		"iam_instance_profile":        text("Name or ARN of the instance profile." + updates),
		"user_data":                   text("User data, at most 16 KB. Text that is base64 already is not encoded again." + restarts),
		"user_data_base64":            text("Instead of `user_data`: any bytes, such as gzip, in base64." + restarts),
		"associate_public_ip_address": flag("Default: the subnet's setting." + rolls),
		"ipv6_address_count":          number("IPv6 addresses of each member, from its subnet. Default: the subnet's setting."+refused, wholeNumber(0, math.MaxInt32)),
		"availability_zone":           text("Zone to launch in." + rolls),
		"placement_group":             text("Name of a placement group." + rolls),
		"placement_partition_number":  number("Partition of the `placement_group`, from 1 to 7."+rolls, wholeNumber(1, maxPartition)),
		"tenancy":                     choice("Whose hardware the members run on."+rolls, "default", "dedicated", "host"),
		"monitoring":                  flag("Detailed CloudWatch monitoring." + updates),
		"ebs_optimized":               flag("EBS optimisation." + rolls),
		"vpc_security_group_ids":      textSet("Changed in place. If unset or empty, members keep the groups that they have."),
		"source_dest_check":           flag("Changed in place. If unset, members keep the setting that they have."),

		"disable_api_termination":              flag("Termination protection. A plan that would terminate a member fails, unless `force_destroy` is set." + checked),
		"disable_api_stop":                     flag("Stop protection. A plan that would stop or terminate a member fails, unless `force_destroy` is set." + checked),
		"instance_initiated_shutdown_behavior": choice("What a shutdown from within the guest does. A refresh does not check it."+keptIfUnset, "stop", "terminate"),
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
	reservation := singleBlock("Which capacity reservations the members use."+refused, attributes{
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
		"root_block_device":                  singleBlock("The root volume."+diskEdits, diskAttributes()),
		"ebs_block_device": schema.SetNestedBlock{
			MarkdownDescription: "Further volumes." + diskEdits + " But an edit of their encryption fails the plan, unless `update_in_place = false` asks for that.",
			NestedObject:        schema.NestedBlockObject{Attributes: ebs},
		},
		"metadata_options": singleBlock("The instance metadata service."+updates, attributes{
			"http_endpoint":               choice("Whether it answers. If not, the other options are not sent. Default, once the block is written: `enabled`.", "enabled", "disabled"),
			"http_protocol_ipv6":          choice("Whether it answers over IPv6.", "enabled", "disabled"),
			"http_tokens":                 choice("Whether it demands IMDSv2.", "optional", "required"),
			"instance_metadata_tags":      choice("Whether it serves the instance's tags.", "enabled", "disabled"),
			"http_put_response_hop_limit": number("From 1 to 64.", wholeNumber(1, 64)),
		}),
		"credit_specification": singleBlock("CPU credits of burstable types; others ignore it."+updates, attributes{
			"cpu_credits": choice("Default: the account's.", "standard", "unlimited"),
		}),
		"cpu_options": singleBlock("Fewer cores or threads than the type has."+refused+" A new `instance_type` would reset them, and so needs `resize_in_place = false`.", attributes{
			"core_count":       number("Cores.", wholeNumber(1, math.MaxInt32)),
			"threads_per_core": number("1 turns multithreading off.", wholeNumber(1, 2)),
			"amd_sev_snp":      choice("AMD's memory encryption.", "enabled", "disabled"),
		}),
		"instance_market_options": market,
		"launch_template": singleBlock("A launch template, for whatever has no argument here. Arguments override it."+rolls, attributes{
			"id":   text("Give either this or `name`."),
			"name": text("Give either this or `id`."),
			"version": text("A number, `$Latest` or `$Default`. If unset, new members get the default version. Members are replaced only when this text changes to a version that they lack, " +
				"so refer to the template's `latest_version` to follow it. Under `$Latest` or `$Default`, a plan warns of members on another version."),
		}),
	}
}

func diskAttributes() attributes {
	return attributes{
		"delete_on_termination": flag("Default for a new member: true, or the image's if `root_block_device` sets nothing but `tags`. " +
			"On an existing one, only a written `true` turns it on."),
		"encrypted":   flag("Encrypt the volume."),
		"kms_key_id":  text("Key to encrypt it with."),
		"iops":        number("Provisioned IOPS.", wholeNumber(0, math.MaxInt32)),
		"throughput":  number("In MiB/s, for `gp3`.", wholeNumber(0, math.MaxInt32)),
		"volume_size": number("In GiB.", wholeNumber(0, math.MaxInt32)),
		"volume_type": choice("", awsapi.VolumeTypes()...),
		"tags":        textMap("Laid over `volume_tags` once the instance runs."),
	}
}

func choice(description string, values ...string) schema.StringAttribute {
	return text(strings.TrimSpace(description+" Allowed: `"+strings.Join(values, "`, `")+"`."), stringvalidator.OneOf(values...))
}
