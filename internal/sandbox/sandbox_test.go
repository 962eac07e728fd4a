package sandbox

import (
	"os"
	"strings"
	"testing"
)

func TestIsolateLeavesNoWayToARealAccount(t *testing.T) {
	for _, name := range []string{
		"AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN", "AWS_PROFILE", "AWS_CONFIG_FILE", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_EC2",
		"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_FULL_URI",
		"AWS_EC2_METADATA_DISABLED", "TF_CLI_CONFIG_FILE", "TF_CLI_ARGS_apply", "TF_DATA_DIR", "TF_REATTACH_PROVIDERS",
	} {
		t.Setenv(name, "the user's")
	}
	if err := Isolate(); err != nil {
		t.Fatal(err)
	}
	for _, variable := range os.Environ() {
		if strings.HasSuffix(variable, "=the user's") {
			t.Errorf("%s survived", variable)
		}
	}
	if endpoint := os.Getenv("AWS_ENDPOINT_URL"); !strings.HasPrefix(endpoint, "http://127.0.0.1:") {
		t.Errorf("the default endpoint is %q", endpoint)
	}
}
