package e2e

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func manyTags(prefix string, n int) string {
	entries := make([]string, n)
	for k := range entries {
		entries[k] = fmt.Sprintf("%s%d = \"x\"", prefix, k)
	}
	return "tags = { " + strings.Join(entries, ", ") + " }"
}

func reserving(preference string) string {
	return fmt.Sprintf("capacity_reservation_specification {\ncapacity_reservation_preference = %q\ncapacity_reservation_target { capacity_reservation_id = \"cr-1\" }\n}", preference)
}

func TestBadInputIsRefusedAtPlanTime(t *testing.T) {
	const inMetadata = `metadata_options { instance_metadata_tags = "enabled" }`
	one := Count(1) + "\n"
	for _, c := range []struct{ provider, resource, argument, problem string }{
		{"", Count(-1), "instance_count", "between 0 and 10000"},
		{"", Count(10001), "instance_count", "between 0 and 10000"},
		{"", "monitoring = true", "instance_count", "Give instance_count or members"},
		{"", NamedMembers(10001), "members", "at most 10000"},
		{"", one + NamedMembers(1), "members", "conflict"},
		{"", one + `name = ""`, "name", "between 1 and 256"},
		{"", one + "ami = null", "ami", "required"},
		{"", one + "instance_type = null", "instance_type", "required"},
		{"", one + "min_instance_count = 2", "min_instance_count", "only 1"},
		{"", one + ThreeSubnets + "\nsubnet_id = \"subnet-a\"", "subnet_ids", "conflict"},
		{"", one + "user_data = \"b\"\nuser_data_base64 = \"YQ==\"", "user_data_base64", "conflict"},
		{"", one + `user_data_base64 = "#!/bin/sh"`, "user_data_base64", "not base64"},
		{"", one + `user_data = "` + strings.Repeat("あ", 5462) + `"`, "user_data", "16386 bytes"},
		{"", `members = { a = { user_data = "` + strings.Repeat("x", 16385) + `" } }`, `members["a"].user_data`, "16 KB"},
		{"", one + manyTags("t", 45), "tags", "45 tags"},
		{"default_tags { " + manyTags("d", 40) + " }", one + manyTags("t", 5), "tags", "45 tags"},
		{"", one + `tags = { "aws:x" = "" }`, "tags", "reserved"},
		{"", one + `volume_tags = { "throttlesafe:id" = "" }`, "volume_tags", "reserved"},
		{"", one + `tags = { a = "` + strings.Repeat("あ", 257) + `" }`, "tags", "257 characters"},
		{"", one + `timeouts { create = "soon" }`, "timeouts", "Duration"},
		{"", one + `timeouts { delete = "0s" }`, "timeouts.delete", "longer than 0"},
		{"", one + Rolling(0, 0), "rolling_update", "no member could ever be replaced"},
		{"", one + `rolling_update { health_timeout = "5" }`, "rolling_update.health_timeout", "not a duration"},
		{"", "instance_count = 5 / 2", "instance_count", "a whole number between 0 and 10000, not 2.5"},
		{"", one + "max_terminations = -1", "max_terminations", "at least 0"},
		{"", one + "rolling_update { max_surge = 1 / 3 }", "max_surge", "not 0.333333"},
		{"", one + `rolling_update { pause = "5" }`, "rolling_update.pause", "not a duration"},
		{"", one + `target_ports = { "` + Group + `" = 8080 }`, "target_ports", "not in target_group_arns"},
		{"", one + InGroup + "\n" + `target_ports = { "` + Group + `" = 70000 }`, "target_ports", "between 1 and 65535"},
		{"", one + "instance_state = \"stopped\"\ninstance_market_options {}", "instance_state", "Spot instances cannot be stopped"},
		{"", one + "tenancy = \"host\"\ninstance_market_options {}", "instance_market_options", "tenancy set to host"},
		{"", one + `instance_state = "paused"`, "instance_state", "stopped"},
		{"", one + "placement_partition_number = 2", "placement_partition_number", "needs a placement_group"},
		{"", "placement_group = \"g\"\nmembers = { a = { placement_partition_number = 1 / 3 } }", `members["a"].placement_partition_number`, "whole number"},
		{"", `members = { "" = {} }`, "members", "between 1 and 256"},
		{"", "ami = null\nmembers = { a = { ami = \"ami-1\" }, b = {} }", "ami", "required"},
		{"", one + manyTags("t", 44) + "\nmember_tags = { Name = \"{key}\" }", "member_tags", "45 tags"},
		{"", Count(11) + "\nmember_tags = { Name = \"{key}" + strings.Repeat("x", 255) + `" }`, "member_tags", "257 characters"},
		{"", one + "tags = { \"a b\" = \"\" }\n" + inMetadata, "tags", "instance_metadata_tags"},
		{"", "members = { a = { tags = { \"k8s.io/x\" = \"\" } } }\n" + inMetadata, `members["a"].tags`, "instance_metadata_tags"},
		{`default_tags { tags = { "名前" = "" } }`, one + inMetadata, "default_tags", "instance_metadata_tags"},
		{"", one + "ami = \"resolve:ssm:/base\"\nroot_block_device { volume_size = 20 }", "ami", "Resolve the parameter first"},
		{`assume_role_with_web_identity { role_arn = "x" }`, one, "assume_role_with_web_identity", "exactly one"},
		{"", Count(2) + "\n" + `adopt_instance_ids = { 0 = "i-1", 1 = "i-1" }`, "adopt_instance_ids", "only one member"},
		{"", one + "cpu_options { core_count = 2 }", "cpu_options", "only together"},
		{"", one + "cpu_options { threads_per_core = 1 }", "cpu_options", "only together"},
		{"", one + reserving("open"), "capacity_reservation_preference", "conflicts with capacity_reservation_target"},
		{"", one + reserving("none"), "capacity_reservation_preference", "conflicts with capacity_reservation_target"},
		{"", one + "launch_template {}", "launch_template", "exactly one"},
		{"", one + "instance_market_options {\nspot_options { spot_instance_type = \"persistent\" }\n}", "spot_instance_type", "one-time"},
		{`retry { interval = "30" }`, one, "retry.interval", "not a duration"},
		{"retry {\ninterval = \"30s\"\nmax_interval = \"1s\"\n}", one, "retry.max_interval", "at least 30s"},
		{`retry { backoff = "random" }`, one, "backoff", "exponential"},
		{"retry { max_attempts = 0 }", one, "max_attempts", "at least 1"},
		{"rate_share = 0", one, "rate_share", "between"},
		{"rate_limits = { runinstances = {} }", one, "rate_limits", "RunInstances"},
		{"rate_limits = { CreateTags = { instance_burst = 5 } }", one, "rate_limits", "limits only the calls of CreateTags"},
		{`access_key = "alone"`, one, "access_key", "need both"},
		{`endpoints { ec2 = "localhost" }`, one, "ec2", "http://"},
		{`assume_role { duration = "13h" }`, one, "assume_role.duration", "at most 12h"},
	} {
		t.Run(c.argument+" "+c.problem, func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				w.Provider, w.Resource = c.provider, Batch(c.resource)
				Says(t, w.Plan(t.Context()).Errors, c.argument, c.problem)
				Equal(t, "calls", len(w.Log()), 0)
			})
		})
	}
}

func TestAnUnknownCPUOptionIsNotTakenForAMissingOne(t *testing.T) {
	Virtually(t, sim.Options{}, func(_ *testing.T, w *Workspace) {
		w.MustApply(Count(1), "cpu_options {\ncore_count = later(1)\nthreads_per_core = 1\n}")
	})
}

func TestInputAtTheLimitsWorks(t *testing.T) {
	Virtually(t, sim.Options{}, func(_ *testing.T, w *Workspace) {
		id := w.Put(sim.Instance{AMI: OldAMI, Type: "m5.large", Subnet: "subnet-a"})
		w.MustApply(Count(2), manyTags("t", 44), `name = "`+strings.Repeat("あ", 256)+`"`, `user_data = "`+strings.Repeat("x", 16384)+`"`,
			`adopt_instance_ids = { 0 = "`+id+`" }`)
		w.MustApply(Count(2), manyTags("u", 44), `name = "`+strings.Repeat("あ", 256)+`"`, `user_data = "`+strings.Repeat("x", 16384)+`"`)
		w.Finish(2)
	})
}
