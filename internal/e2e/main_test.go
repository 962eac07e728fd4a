package e2e

import (
	"context"
	"errors"
	"log"
	"os"
	"path/filepath"
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/provider"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sandbox"
)

const disablePluginTLS = "TF_DISABLE_PLUGIN_TLS"

var (
	terraformPath string
	scratch       string // a directory for what the tests share, such as the built provider
)

func TestMain(m *testing.M) {
	var err error
	if err = sandbox.Isolate(); err != nil {
		log.Fatal(err)
	}
	provider.QuietFramework()
	if terraformPath, err = sandbox.Terraform(context.Background()); err != nil {
		log.Fatal(err)
	}
	// terraform-plugin-testing takes its settings from the environment only.
	err = os.Setenv("TF_ACC_TERRAFORM_PATH", terraformPath)
	// Making certificates for each start of the provider is a third of a small command's CPU time.
	err = errors.Join(err, os.Setenv(disablePluginTLS, "1"))
	if filepath.Base(terraformPath) == "tofu" {
		err = errors.Join(err, os.Setenv("TF_ACC_PROVIDER_HOST", "registry.opentofu.org"), os.Setenv("TF_ACC_PROVIDER_NAMESPACE", "hashicorp"))
	}
	if err != nil {
		log.Fatal(err)
	}
	if scratch, err = os.MkdirTemp("", "throttlesafe-e2e-"); err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	m.Run()
}
