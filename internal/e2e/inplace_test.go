package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func userTags(tags map[string]string) map[string]string {
	maps.DeleteFunc(tags, func(key, _ string) bool { return strings.HasPrefix(key, "throttlesafe:") })
	return tags
}

func TestTags(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.Provider = `
			default_tags { tags = { team = "基盤" } }
			ignore_tags {
				keys         = ["scanned"]
				key_prefixes = ["k8s/"]
			}`
		w.SetFaults(func(call sim.Call) sim.Fault {
			if call.Action == "RunInstances" && strings.Count(call.Params.Encode(), "Key=team") != 2 {
				return refused("UnauthorizedOperation", "Instances and volumes need a team tag.")
			}
			return sim.Fault{}
		})
		const volumeTags = `volume_tags = { backup = "daily" }`
		w.apply(count(1000), `tags = { env = "dev", old = "" }`, volumeTags)
		equal(t, "tag calls", len(w.Log().Of("CreateTags")), 0)

		id := w.ids()["5"]
		w.Edit(id, func(i *sim.Instance) { i.Tags["scanned"], i.Tags["k8s/role"], i.Tags["aws:origin"] = "1", "2", "3" })
		w.Attach(id, "/dev/sdz")
		w.settled(1000)

		calls := w.calls(func() { w.apply(count(1000), `tags = { env = "prod" }`, volumeTags) })
		equal(t, "write calls", len(writes(calls)), 2)
		i := w.Instance(id)
		equal(t, "tags", userTags(i.Tags), map[string]string{"team": "基盤", "env": "prod", "scanned": "1", "k8s/role": "2", "aws:origin": "3"})
		equal(t, "tags of the root volume", i.Volumes[0].Tags, map[string]string{"team": "基盤", "backup": "daily"})
		equal(t, "tags of someone else's volume", i.Volumes[1].Tags, nil)
		equal(t, "tags_all", w.State.Strings("tags_all"), map[string]string{"team": "基盤", "env": "prod"})
		w.finish(1000)
	})
}

func TestDefaultTagsChangeInPlace(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		for _, c := range []struct {
			provider string
			want     map[string]string
		}{
			{`default_tags { tags = { a = "1" } }`, map[string]string{"a": "1"}},
			{`default_tags { tags = { b = later("2") } }`, map[string]string{"b": "2"}},
			{"", nil},
		} {
			w.Provider = c.provider
			w.apply(count(2))
			equal(t, "tags", userTags(w.Live()[1].Tags), c.want)
			equal(t, "volume tags", w.Live()[1].Volumes[0].Tags, c.want)
		}
		equal(t, "ever launched", len(w.Instances()), 2)
		w.finish(2)
	})
}

func TestOutsideEditsAreRepaired(t *testing.T) {
	for name, c := range map[string]struct {
		edit    func(*sim.Instance)
		warning string
	}{
		"tag changed":        {func(i *sim.Instance) { i.Tags["env"] = "x" }, `1 to retag, on the instance or a volume (EC2 shows "env" = "x")`},
		"tag added":          {func(i *sim.Instance) { i.Tags["extra"] = "x" }, "1 to retag"},
		"own tag removed":    {func(i *sim.Instance) { delete(i.Tags, "Name") }, "1 to retag"},
		"volume tag changed": {func(i *sim.Instance) { i.Volumes[0].Tags["role"] = "x" }, "1 to retag"},
		"group swapped":      {func(i *sim.Instance) { i.Groups = []string{"sg-9"} }, "vpc_security_group_ids, 1 member: changed in place (EC2 shows sg-9)"},
		"group swapped, with two interfaces": {
			func(i *sim.Instance) { i.Groups, i.SecondInterface = []string{"sg-9"}, true }, "vpc_security_group_ids, 1 member: changed in place (EC2 shows sg-9)",
		},
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				w.apply(namedMembers(3), `tags = { env = "dev" }`, `vpc_security_group_ids = ["sg-1"]`, `root_block_device { tags = { role = "root" } }`)
				id := w.ids()["m1"]
				before := w.Instance(id)
				w.Edit(id, c.edit)
				var plan tfcore.Plan
				equal(t, "writes of plan", len(writes(w.calls(func() { plan = w.plan() }))), 0)
				says(t, plan.Warnings, c.warning, `"m1" (`+id)
				equal(t, "writes of apply", len(writes(w.calls(func() { w.applySaved(plan) }))), 1)
				after := w.Instance(id)
				equal(t, "tags", after.Tags, before.Tags)
				equal(t, "volumes", after.Volumes, before.Volumes)
				equal(t, "groups", after.Groups, before.Groups)
				w.finish(3)
			})
		})
	}
}

func TestUserDataArrivesByteForByte(t *testing.T) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write([]byte("#cloud-config\n"))
	noError(t, errors.Join(err, writer.Close()))

	for name, c := range map[string]struct{ line, want string }{
		"CRLF":            {`user_data = "echo こんにちは\r\nexit\r\n"`, "echo こんにちは\r\nexit\r\n"},
		"gzip":            {`user_data_base64 = "` + base64.StdEncoding.EncodeToString(packed.Bytes()) + `"`, packed.String()},
		"from a template": {`launch_template { name = "base" }`, "inherited"},
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				w.PutTemplate("base", sim.Template{UserData: "inherited", Tags: map[string]string{"from": "template"}})
				w.apply(count(2), c.line, `vpc_security_group_ids = ["sg-3", "sg-1", "sg-2"]`)
				equal(t, "user data", string(w.Live()[0].UserData), c.want)
				w.settled(2)
				w.settled(2)
				w.finish(2)
			})
		})
	}
}

func TestSecurityGroupsChangeInPlaceAndPaced(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(200), `vpc_security_group_ids = ["sg-1"]`)
		w.apply(count(200), `vpc_security_group_ids = ["sg-2", "sg-1"]`)
		equal(t, "groups", w.liveBy(func(i *sim.Instance) string { return strings.Join(i.Groups, " ") }), map[string]int{"sg-1 sg-2": 200})
		equal(t, "ever launched", len(w.Instances()), 200)
		equal(t, "throttles", w.Log().Throttles(), 0)
		w.finish(200)
	})
}

func TestOtherSpellingsChangeNothing(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(3), threeSubnets, `user_data = "hello"`)
		for _, lines := range [][]string{
			{count(3), `user_data_base64 = "aGVsbG8="`, `user_data = ""`},
			{"members = { 0 = {}, 1 = null, 2 = { tags = {} } }", `user_data = "hello"`},
			{count(3), "members = {}", `user_data = "hello"`, `subnet_id = ""`, `key_name = ""`, "monitoring = false", "root_block_device {}"},
			{count(3), `user_data = "hello"`, "tags = { a = null }", "vpc_security_group_ids = []", "target_group_arns = []", "replace_triggers = {}"},
		} {
			const reordered = `subnet_ids = ["subnet-c", "subnet-a", "subnet-b"]`
			calls := w.calls(func() { equal(t, "warnings", w.apply(append(lines, reordered)...), "") })
			equal(t, "writes", len(writes(calls)), 0)
			w.settled(3)
		}
	})
}
