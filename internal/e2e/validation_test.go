package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func manyTags(prefix string, n int) string {
	entries := make([]string, n)
	for k := range entries {
		entries[k] = fmt.Sprintf("%s%d = \"x\"", prefix, k)
	}
	return "tags = { " + strings.Join(entries, ", ") + " }"
}

func TestBadInputIsRefusedAtPlanTime(t *testing.T) {
	one := count(1) + "\n"
	for _, c := range []struct{ provider, resource, argument, problem string }{
		{"", count(-1), "instance_count", "between 0 and 10000"},
		{"", count(10001), "instance_count", "between 0 and 10000"},
		{"", "monitoring = true", "instance_count", "Give instance_count or members"},
		{"", namedMembers(10001), "members", "at most 10000"},
		{"", one + namedMembers(1), "members", "conflict"},
		{"", one + `name = ""`, "name", "between 1 and 256"},
		{"", one + "ami = null", "ami", "required"},
		{"", one + "instance_type = null", "instance_type", "required"},
		{"", one + "min_instance_count = 2", "min_instance_count", "only 1"},
		{"", one + threeSubnets + "\nsubnet_id = \"subnet-a\"", "subnet_ids", "conflict"},
		{"", one + "user_data = \"a\"\nuser_data_base64 = \"YQ==\"", "user_data_base64", "conflict"},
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
		{"", one + rolling(0, 0), "rolling_update", "no member could ever be replaced"},
		{"", one + `rolling_update { health_timeout = "5" }`, "rolling_update.health_timeout", "not a duration"},
		{"", one + `replace_triggers = { 1 = "x" }`, "replace_triggers", `no member with the key "1"`},
		{"", count(2) + "\n" + `adopt_instance_ids = { 0 = "i-1", 1 = "i-1" }`, "adopt_instance_ids", "only one member"},
		{"", one + "launch_template {}", "launch_template", "exactly one"},
		{"", one + "instance_market_options {\nspot_options { spot_instance_type = \"persistent\" }\n}", "spot_instance_type", "one-time"},
		{`retry { interval = "30" }`, one, "retry.interval", "not a duration"},
		{"retry {\ninterval = \"30s\"\nmax_interval = \"1s\"\n}", one, "retry.max_interval", "at least 30s"},
		{`retry { backoff = "random" }`, one, "backoff", "exponential"},
		{"retry { max_attempts = 0 }", one, "max_attempts", "at least 1"},
		{"rate_share = 0", one, "rate_share", "between"},
		{"rate_limits = { runinstances = {} }", one, "rate_limits", "RunInstances"},
		{"rate_limits = { CreateTags = { instance_burst = 5 } }", one, "rate_limits", "no instance bucket"},
		{`access_key = "alone"`, one, "access_key", "need both"},
		{`endpoints { ec2 = "localhost" }`, one, "ec2", "http://"},
		{`assume_role { duration = "13h" }`, one, "assume_role.duration", "at most 12h"},
	} {
		t.Run(c.argument+" "+c.problem, func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				w.Provider, w.Resource = c.provider, batch(c.resource)
				says(t, w.Plan(t.Context()).Errors, c.argument, c.problem)
				equal(t, "calls", len(w.Log()), 0)
			})
		})
	}
}

func TestInputAtTheLimitsWorks(t *testing.T) {
	virtually(t, sim.Options{}, func(_ *testing.T, w *workspace) {
		id := w.Put(sim.Instance{AMI: oldAMI, Type: "m5.large", Subnet: "subnet-a"})
		w.apply(count(2), manyTags("t", 44), `name = "`+strings.Repeat("あ", 256)+`"`, `user_data = "`+strings.Repeat("x", 16384)+`"`,
			`adopt_instance_ids = { 0 = "`+id+`" }`)
		w.apply(count(2), manyTags("u", 44), `name = "`+strings.Repeat("あ", 256)+`"`, `user_data = "`+strings.Repeat("x", 16384)+`"`)
		w.finish(2)
	})
}
