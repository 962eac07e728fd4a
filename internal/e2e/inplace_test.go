package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"strings"
	"testing"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestTags(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.Provider = `
			default_tags { tags = { team = "基盤" } }
			ignore_tags {
				keys         = ["scanned"]
				key_prefixes = ["k8s/"]
			}`
		w.SetFaults(func(call sim.Call) sim.Fault {
			if call.Action == "RunInstances" && strings.Count(call.Params.Encode(), "Key=team") != 2 {
				return Refused("UnauthorizedOperation", "Instances and volumes need a team tag.")
			}
			return sim.Fault{}
		})
		const volumeTags = `volume_tags = { backup = "daily" }`
		w.MustApply(Count(1000), `tags = { env = "dev", old = "" }`, volumeTags)
		Equal(t, "tag calls", len(w.Log().Of("CreateTags")), 0)

		id := w.IDs()["5"]
		w.Edit(id, func(i *sim.Instance) { i.Tags["scanned"], i.Tags["k8s/role"], i.Tags["aws:origin"] = "1", "2", "3" })
		w.Attach(id, "/dev/sdz")
		w.Settled(1000)

		calls := w.CallsDuring(func() { w.MustApply(Count(1000), `tags = { env = "prod" }`, volumeTags) })
		Equal(t, "write calls", len(Writes(calls)), 2)
		i := w.Instance(id)
		Equal(t, "tags", UserTags(i.Tags), map[string]string{"team": "基盤", "env": "prod", "scanned": "1", "k8s/role": "2", "aws:origin": "3"})
		Equal(t, "tags of the root volume", i.Volumes[0].Tags, map[string]string{"team": "基盤", "backup": "daily"})
		Equal(t, "tags of someone else's volume", i.Volumes[1].Tags, nil)
		Equal(t, "tags_all", w.State.Strings("tags_all"), map[string]string{"team": "基盤", "env": "prod"})
		w.Finish(1000)
	})
}

func TestDefaultTagsChangeInPlace(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		for _, c := range []struct {
			provider string
			want     map[string]string
		}{
			{`default_tags { tags = { a = "1" } }`, map[string]string{"a": "1"}},
			{`default_tags { tags = { b = later("2") } }`, map[string]string{"b": "2"}},
			{"", nil},
		} {
			w.Provider = c.provider
			w.MustApply(Count(2))
			Equal(t, "tags", UserTags(w.Live()[1].Tags), c.want)
			Equal(t, "volume tags", w.Live()[1].Volumes[0].Tags, c.want)
		}
		Equal(t, "ever launched", len(w.Instances()), 2)
		w.Finish(2)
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
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				w.MustApply(NamedMembers(3), `tags = { env = "dev" }`, `vpc_security_group_ids = ["sg-1"]`, `root_block_device { tags = { role = "root" } }`)
				id := w.IDs()["m1"]
				before := w.Instance(id)
				w.Edit(id, c.edit)
				var plan tfcore.Plan
				Equal(t, "writes of plan", len(Writes(w.CallsDuring(func() { plan = w.MustPlan() }))), 0)
				Says(t, plan.Warnings, c.warning, `"m1" (`+id)
				Equal(t, "writes of apply", len(Writes(w.CallsDuring(func() { w.ApplySaved(plan) }))), 1)
				after := w.Instance(id)
				Equal(t, "tags", after.Tags, before.Tags)
				Equal(t, "volumes", after.Volumes, before.Volumes)
				Equal(t, "groups", after.Groups, before.Groups)
				w.Finish(3)
			})
		})
	}
}

func TestUserDataArrivesByteForByte(t *testing.T) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write([]byte("#cloud-config\n"))
	NoError(t, errors.Join(err, writer.Close()))

	for name, c := range map[string]struct{ line, want string }{
		"CRLF":            {`user_data = "echo こんにちは\r\nexit\r\n"`, "echo こんにちは\r\nexit\r\n"},
		"gzip":            {`user_data_base64 = "` + base64.StdEncoding.EncodeToString(packed.Bytes()) + `"`, packed.String()},
		"from a template": {`launch_template { name = "base" }`, "inherited"},
	} {
		t.Run(name, func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				w.PutTemplate("base", sim.Template{UserData: "inherited", Tags: map[string]string{"from": "template"}})
				w.MustApply(Count(2), c.line, `vpc_security_group_ids = ["sg-3", "sg-1", "sg-2"]`)
				Equal(t, "user data", string(w.Live()[0].UserData), c.want)
				w.Settled(2)
				w.Settled(2)
				w.Finish(2)
			})
		})
	}
}

func TestSecurityGroupsChangeInPlaceAndPaced(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(200), `vpc_security_group_ids = ["sg-1"]`)
		w.MustApply(Count(200), `vpc_security_group_ids = ["sg-2", "sg-1"]`)
		Equal(t, "groups", w.LiveBy(func(i *sim.Instance) string { return strings.Join(i.Groups, " ") }), map[string]int{"sg-1 sg-2": 200})
		Equal(t, "ever launched", len(w.Instances()), 200)
		Equal(t, "throttles", w.Log().Throttles(), 0)
		w.Finish(200)
	})
}

func TestOtherSpellingsChangeNothing(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(3), ThreeSubnets, `user_data = "hello"`)
		for _, lines := range [][]string{
			{Count(3), `user_data_base64 = "aGVsbG8="`, `user_data = ""`},
			{"members = { 0 = {}, 1 = null, 2 = { tags = {} } }", `user_data = "hello"`},
			{Count(3), "members = {}", `user_data = "hello"`, `subnet_id = ""`, `key_name = ""`, "monitoring = false", "root_block_device {}"},
			{Count(3), `user_data = "hello"`, "tags = { a = null }", "vpc_security_group_ids = []", "target_group_arns = []", "replace_triggers = {}"},
		} {
			const reordered = `subnet_ids = ["subnet-c", "subnet-a", "subnet-b"]`
			calls := w.CallsDuring(func() { Equal(t, "warnings", w.MustApply(append(lines, reordered)...), "") })
			Equal(t, "writes", len(Writes(calls)), 0)
			w.Settled(3)
		}
	})
}
