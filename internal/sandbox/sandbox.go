// Package sandbox runs real Terraform and the built provider where they cannot reach an
// AWS account. The demo, the tests and the benchmarks use it; the provider does not.
package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hc-install/product"
	"github.com/hashicorp/hc-install/releases"
)

const (
	terraformToFetch = "1.11.4"

	// nowhere is a loopback port that nothing listens on.
	nowhere = "http://127.0.0.1:1"
)

// Isolate rids this process's environment of everything that could lead to a real account
// or to the user's Terraform settings, and puts fake keys in its place.
func Isolate() error {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "TF_") && !strings.HasPrefix(name, "TF_ACC") {
			if err := os.Unsetenv(name); err != nil {
				return err
			}
		}
	}
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID":           "fake",
		"AWS_SECRET_ACCESS_KEY":       "fake",
		"AWS_REGION":                  "us-east-1",
		"AWS_ENDPOINT_URL":            nowhere,
		"AWS_EC2_METADATA_DISABLED":   "true",
		"AWS_CONFIG_FILE":             os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"TF_CLI_CONFIG_FILE":          os.DevNull,
		"CHECKPOINT_DISABLE":          "1",
	} {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	return nil
}

// Terraform returns the path of TF_ACC_TERRAFORM_PATH, or of terraform or tofu on PATH.
// Failing those, it fetches Terraform into the user's cache, once.
func Terraform(ctx context.Context) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "throttlesafe", "terraform-"+terraformToFetch)
	for _, name := range []string{os.Getenv("TF_ACC_TERRAFORM_PATH"), "terraform", "tofu", filepath.Join(cache, "terraform")} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	release := releases.ExactVersion{Product: product.Terraform, Version: version.Must(version.NewVersion(terraformToFetch)), InstallDir: cache}
	path, err := release.Install(ctx)
	if err != nil {
		return "", fmt.Errorf("neither terraform nor tofu is on PATH, and fetching Terraform failed; install one: %w", err)
	}
	return path, nil
}
