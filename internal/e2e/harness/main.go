package harness

import (
	"context"
	"errors"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/provider"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sandbox"
)

const DisablePluginTLS = "TF_DISABLE_PLUGIN_TLS"

var (
	TerraformPath string
	Scratch       string // a directory for what the tests share, such as the built provider
)

// Path locates a file of the repository, from whichever package's directory a test runs in.
func Path(elements ...string) string {
	_, thisFile, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(thisFile), "..", "..", "..", filepath.Join(elements...))
}

// Main is the TestMain of a package that needs no Terraform. Its tests cannot reach a real account.
func Main(m *testing.M) {
	isolate()
	m.Run()
}

func isolate() {
	if err := sandbox.Isolate(); err != nil {
		log.Fatal(err)
	}
	provider.QuietFramework()
}

// MainWithTerraform is Main for a package that runs real Terraform.
func MainWithTerraform(m *testing.M) {
	isolate()
	var err error
	if TerraformPath, err = sandbox.Terraform(context.Background()); err != nil {
		log.Fatal(err)
	}
	// terraform-plugin-testing takes its settings from the environment only.
	err = os.Setenv("TF_ACC_TERRAFORM_PATH", TerraformPath)
	// Making certificates for each start of the provider is a third of a small command's CPU time.
	err = errors.Join(err, os.Setenv(DisablePluginTLS, "1"))
	if filepath.Base(TerraformPath) == "tofu" {
		err = errors.Join(err, os.Setenv("TF_ACC_PROVIDER_HOST", "registry.opentofu.org"), os.Setenv("TF_ACC_PROVIDER_NAMESPACE", "hashicorp"))
	}
	if err != nil {
		log.Fatal(err)
	}
	if Scratch, err = os.MkdirTemp("", "throttlesafe-e2e-"); err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(Scratch) }()
	m.Run()
}
