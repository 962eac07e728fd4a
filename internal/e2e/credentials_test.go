package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/provider"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// withEnvironment is virtually for tests that change the environment, which cannot run in parallel.
func withEnvironment(t *testing.T, variables map[string]string, test func(*testing.T, *Workspace)) {
	t.Helper()
	for name, value := range variables {
		t.Setenv(name, value)
	}
	synctest.Test(t, func(t *testing.T) { test(t, NewAccount(t, sim.Options{}, sim.Limits{}).NewWorkspace()) })
}

func TestCredentialPrecedence(t *testing.T) {
	dir := t.TempDir()
	config, credentials := filepath.Join(dir, "config"), filepath.Join(dir, "credentials")
	NoError(t, os.WriteFile(config, []byte(`
[default]
region = sa-east-1
[profile dev]
region = eu-west-1
[profile helper]
region = eu-west-2
credential_process = echo '{"Version": 1, "AccessKeyId": "process", "SecretAccessKey": "x"}'
[profile deploy]
region = eu-west-3
source_profile = dev
role_arn = `+DeployRole), 0o600))
	NoError(t, os.WriteFile(credentials, []byte(`
[default]
aws_access_key_id = default
aws_secret_access_key = x
[dev]
aws_access_key_id = dev
aws_secret_access_key = x`), 0o600))

	const files = "shared_config_files = [\"~/config\"]\nshared_credentials_files = [\"~/credentials\"]\n"
	const keys = "access_key = \"block\"\nsecret_key = \"x\"\n"
	type env = map[string]string
	for name, c := range map[string]struct {
		provider    string
		env         env
		key, region string
	}{
		"environment over files":   {files, nil, "fake", "us-east-1"},
		"block over environment":   {keys + `region = "ap-south-1"`, nil, "block", "ap-south-1"},
		"keys over profile":        {files + keys + `profile = "dev"`, env{"AWS_REGION": ""}, "block", "eu-west-1"},
		"profile over environment": {files + `profile = "dev"`, nil, "dev", "us-east-1"},
		"default profile":          {files, env{"AWS_ACCESS_KEY_ID": "", "AWS_REGION": ""}, "default", "sa-east-1"},
		"credential_process":       {files + `profile = "helper"`, env{"AWS_REGION": ""}, "process", "eu-west-2"},
		"role in a profile":        {files + `profile = "deploy"`, env{"AWS_REGION": ""}, "ASIA2222222222220001", "eu-west-3"},
		"paths with variables":     {strings.ReplaceAll(files, "~", "$HOME") + `profile = "dev"`, nil, "dev", "us-east-1"},
		"two roles":                {`assume_role { role_arn = "` + DeployRole + "\" }\nassume_role { role_arn = \"arn:aws:iam::333333333333:role/x\" }", nil, "ASIA3333333333330003", "us-east-1"},
		"web identity over keys":   {webIdentity(`web_identity_token_file = "$HOME/config"`), nil, "ASIA2222222222220001", "us-east-1"},
		"empty strings":            {"profile = \"\"\nregion = \"\"\nassume_role { role_arn = \"\" }", nil, "fake", "us-east-1"},
		"files and profile from the environment": {"", env{
			"AWS_ACCESS_KEY_ID": "", "AWS_REGION": "", "AWS_PROFILE": "dev", "AWS_CONFIG_FILE": config, "AWS_SHARED_CREDENTIALS_FILE": credentials,
		}, "dev", "eu-west-1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("HOME", dir)
			withEnvironment(t, c.env, func(t *testing.T, w *Workspace) {
				w.Provider = c.provider
				w.MustApply(Count(1))
				launch := w.Log().Of("RunInstances")[0]
				Equal(t, "key and region", []string{launch.AccessKey, launch.Region}, []string{c.key, c.region})
			})
		})
	}
}

func TestMissingSettingsFailQuickly(t *testing.T) {
	for problem, c := range map[string]struct{ provider, unset string }{
		"Set region in the provider block": {"", "AWS_REGION"},
		"No usable AWS credentials":        {"", "AWS_ACCESS_KEY_ID"},
		"nobody":                           {`profile = "nobody"`, "AWS_PROFILE"},
	} {
		t.Run(problem, func(t *testing.T) {
			withEnvironment(t, map[string]string{c.unset: ""}, func(t *testing.T, w *Workspace) {
				w.Provider = c.provider
				AtMost(t, "virtual time", Timed(func() { Says(t, w.ApplyFails(Count(1)), problem) }), time.Second)
				Equal(t, "calls", len(w.Log()), 0)
			})
		})
	}
}

func TestAssumedRoleIsRenewed(t *testing.T) {
	Virtually(t, sim.Options{Boot: 50 * time.Minute}, func(t *testing.T, w *Workspace) {
		w.Provider = fmt.Sprintf("assume_role {\nrole_arn = %q\nsession_name = \"ci\"\nexternal_id = \"42\"\nduration = \"20m\"\n}", DeployRole)
		plan := w.MustPlan(Count(1), `timeouts { create = "1h" }`)
		w.OnCall("AssumeRole", 1, Refused("Throttling", "Rate exceeded"))
		sessions := w.CallsDuring(func() { w.ApplySaved(plan) }).Of("AssumeRole")
		Equal(t, "sessions, and the throttled attempt", len(sessions), 5)
		// The SDK renews five minutes early.
		AtMost(t, "time to the first renewal", sessions[2].At.Sub(sessions[1].At), 16*time.Minute)
		asked := sessions[1].Params
		Equal(t, "request", []string{asked.Get("RoleSessionName"), asked.Get("ExternalId"), asked.Get("DurationSeconds")}, []string{"ci", "42", "1200"})
		Equal(t, "a call used the base key or an expired one",
			slices.ContainsFunc(w.Log().Of("DescribeInstances", "RunInstances"), func(e sim.Entry) bool { return e.Failed || e.AccessKey == "fake" }), false)
	})
}

func TestRoleThatCannotBeAssumed(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.Hide(DeployRole, time.Hour)
		w.Provider = `assume_role { role_arn = "` + DeployRole + `" }`
		var plan tfcore.Plan
		Equal(t, "calls of the plan, which works without", len(w.CallsDuring(func() { plan = w.MustPlan(Count(1)) })), 1)
		calls := w.CallsDuring(func() { Says(t, w.Apply(t.Context(), plan).Errors, "sts:AssumeRole", DeployRole) })
		Equal(t, "calls of the apply", len(calls), 1)
	})
}

func TestAllowedAccountIDs(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		Equal(t, "STS calls to plan without it", len(w.CallsDuring(func() { w.MustPlan(Count(1)) }).Of("GetCallerIdentity")), 0)
		w.Provider = `allowed_account_ids = ["222222222222"]`
		Equal(t, "calls", len(w.CallsDuring(func() { Says(t, w.ApplyFails(), "account "+sim.Account, "not in allowed_account_ids") })), 1)
		w.Provider += "\n" + `assume_role { role_arn = "` + DeployRole + `" }`
		w.MustApply()
		w.Finish(1)
	})
}

func TestProviderValuesUnknownAtPlanTime(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.Provider = `
			region      = later("eu-north-1")
			rate_share  = later(0.5)
			rate_limits = later({ RunInstances = { burst = 4 } })
			retry { interval = later("1s") }
			assume_role { role_arn = later("` + DeployRole + `") }`
		w.MustApply(Count(2))
		Equal(t, "region", w.Log().Of("RunInstances")[0].Region, "eu-north-1")
		var plan tfcore.Plan
		Equal(t, "calls of the next plan", len(w.CallsDuring(func() { plan = w.MustPlan(Count(3)) })), 0)
		Says(t, plan.Warnings, "not refreshed")
		w.ApplySaved(plan)
		Equal(t, "live instances", len(w.Live()), 3)
	})
}

func webIdentity(token string) string {
	return fmt.Sprintf("assume_role_with_web_identity {\nrole_arn = %q\n%s\n}", DeployRole, token)
}

func TestRolesAreAssumedInOrder(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.Provider = webIdentity(`web_identity_token = "token"`) + "\nassume_role { role_arn = \"arn:aws:iam::333333333333:role/x\" }"
		var signers []string
		for _, call := range w.CallsDuring(func() { w.MustPlan(Count(1)) }) {
			signers = append(signers, call.Action+" "+call.AccessKey)
		}
		Equal(t, "calls", signers, []string{"AssumeRoleWithWebIdentity ", "AssumeRole ASIA2222222222220000", "DescribeInstances ASIA3333333333330001"})
	})
}

// hosts notes where requests are addressed, and delivers them in memory, so a wrong address reaches nothing.
type hosts struct {
	sim.Network
	seen *[]string
}

func (h hosts) Do(r *http.Request) (*http.Response, error) {
	*h.seen = append(*h.seen, r.URL.Host)
	return h.Network.Do(r)
}

func TestWebIdentityProfileObeysTheEndpoint(t *testing.T) {
	config := filepath.Join(t.TempDir(), "config")
	NoError(t, os.WriteFile(config, []byte("[profile ci]\nrole_arn = "+DeployRole+"\nweb_identity_token_file = "+config), 0o600))
	for block, want := range map[string]string{"": "127.0.0.1:1", `endpoints { sts = "http://127.0.0.1:2" }`: "127.0.0.1:2"} {
		withEnvironment(t, map[string]string{"AWS_CONFIG_FILE": config}, func(t *testing.T, w *Workspace) {
			var seen []string
			w.Start = provider.New(provider.Options{HTTPClient: hosts{sim.Network{Handler: w.Front}, &seen}})
			w.Provider = "profile = \"ci\"\n" + block
			w.MustPlan(Count(1))
			Equal(t, "the first call", w.Log()[0].Action, "AssumeRoleWithWebIdentity")
			Equal(t, "hosts", seen, []string{want, "127.0.0.1:1"})
		})
	}
}

func TestRegionOfAnEC2Runner(t *testing.T) {
	metadata := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "60")
		_, _ = io.WriteString(w, `{"region": "ap-northeast-1"}`) // a failure shows as no region
	}))
	defer metadata.Close()
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", metadata.URL)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "false")
	t.Setenv("AWS_REGION", "")
	w := NewAccount(t, sim.Options{}, sim.Limits{}).NewWorkspace()
	w.MustPlan(Count(1))
	Equal(t, "region", w.Log()[0].Region, "ap-northeast-1")
}

func TestAProfilesRoleObeysTheEndpointAndIsRetried(t *testing.T) {
	config := filepath.Join(t.TempDir(), "config")
	profiles := "[profile base]\naws_access_key_id = base\naws_secret_access_key = x\n[profile ci]\nsource_profile = base\nrole_arn = " + DeployRole
	NoError(t, os.WriteFile(config, []byte(profiles), 0o600))
	for block, want := range map[string]string{"": "127.0.0.1:1", `endpoints { sts = "http://127.0.0.1:2" }`: "127.0.0.1:2"} {
		withEnvironment(t, map[string]string{"AWS_CONFIG_FILE": config}, func(t *testing.T, w *Workspace) {
			// The client delivers in memory, so a call to the wrong host goes nowhere either.
			var seen []string
			w.Start = provider.New(provider.Options{HTTPClient: hosts{sim.Network{Handler: w.Front}, &seen}})
			w.Provider = "profile = \"ci\"\n" + block
			w.OnCall("AssumeRole", 1, Refused("Throttling", "Rate exceeded"))
			w.MustPlan(Count(1))
			Equal(t, "hosts", seen, []string{want, want, "127.0.0.1:1"})
			Equal(t, "the key that assumed the role", w.Log()[1].AccessKey, "base")

			w.Provider += "\nassume_role {\nrole_arn = \"" + DeployRole + "\"\nduration = \"2h\"\n}"
			Says(t, w.ApplyFails(), "assume_role", "at most 1h")
		})
	}
}

func TestAChainedRoleLastsAnHourAtMost(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		role := "assume_role {\nrole_arn = \"" + DeployRole + "\"\nduration = \"2h\"\n}\n"
		w.Provider = role + role
		Says(t, w.ApplyFails(Count(1)), "at most 1h", "ElementKeyInt(1)")
		Equal(t, "calls", len(w.Log()), 0)
		w.Provider = role
		w.MustApply()
	})
}

func TestAnIdentityProviderThatIsBrieflyDownIsRetried(t *testing.T) {
	Virtually(t, sim.Options{}, func(_ *testing.T, w *Workspace) {
		w.Provider = webIdentity(`web_identity_token = "token"`)
		w.MustApply(Count(1))
		for _, code := range []string{"InvalidIdentityToken", "IDPCommunicationError"} {
			w.OnCall("AssumeRoleWithWebIdentity", 1, Refused(code, "Try again."))
			w.Settled(1)
		}
	})
}

func TestAWrongClockIsCorrected(t *testing.T) {
	for _, ahead := range []time.Duration{20 * time.Minute, -20 * time.Minute} {
		t.Run(ahead.String(), func(t *testing.T) {
			Virtually(t, sim.Options{ClockAhead: ahead}, func(_ *testing.T, w *Workspace) {
				w.Provider = `assume_role { role_arn = "` + DeployRole + `" }`
				w.MustApply(Count(2), InGroup)
				w.Finish(2)
			})
		})
	}
}

func TestForbiddenAccountIDs(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.Provider = `forbidden_account_ids = ["` + sim.Account + `"]`
		Says(t, w.ApplyFails(Count(1)), "which is in forbidden_account_ids")
		w.Provider += "\n" + `allowed_account_ids = ["1"]`
		Says(t, w.ApplyFails(), "conflict")
		Equal(t, "instances", len(w.Instances()), 0)
		w.Provider = `forbidden_account_ids = ["222222222222"]`
		w.MustApply()
	})
}

func TestARolesSessionOptionsReachSTS(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.Provider = `assume_role {
			role_arn            = "` + DeployRole + `"
			source_identity     = "ci"
			policy              = "{}"
			policy_arns         = ["arn:aws:iam::aws:policy/A"]
			tags                = { team = "基盤" }
			transitive_tag_keys = ["team"]
		}`
		w.MustApply(Count(1))
		sent := w.Log().Of("AssumeRole")[0].Params
		for parameter, want := range map[string]string{
			"SourceIdentity": "ci", "Policy": "{}", "PolicyArns.member.1.arn": "arn:aws:iam::aws:policy/A", "Tags.member.1.Value": "基盤", "TransitiveTagKeys.member.1": "team",
		} {
			Equal(t, parameter, sent.Get(parameter), want)
		}
	})
}
