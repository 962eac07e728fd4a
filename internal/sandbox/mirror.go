package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

const module = "github.com/throttlesafe/terraform-provider-throttlesafe"

// BuildProvider compiles the provider into a mirror directory, given by its absolute path.
func BuildProvider(ctx context.Context, mirror string) error {
	const version = "0.0.1"
	dir := filepath.Join(mirror, "built", "throttlesafe", "throttlesafe", version, runtime.GOOS+"_"+runtime.GOARCH)
	binary := filepath.Join(dir, "terraform-provider-throttlesafe_v"+version)
	if output, err := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", binary, module).CombinedOutput(); err != nil {
		return fmt.Errorf("building the provider: %w\n%s", err, output)
	}
	return AddToMirror(mirror, dir)
}

// AddToMirror offers a directory that ends in NAMESPACE/TYPE/VERSION/PLATFORM to Terraform
// and OpenTofu alike. They follow a link only at that last level.
func AddToMirror(mirror, dir string) error {
	parts := strings.Split(dir, string(filepath.Separator))
	for _, registry := range []string{"registry.terraform.io", "registry.opentofu.org"} {
		link := filepath.Join(mirror, registry, filepath.Join(parts[len(parts)-4:]...))
		if err := os.MkdirAll(filepath.Dir(link), 0o755); err != nil {
			return err
		}
		if err := os.Symlink(dir, link); err != nil {
			return err
		}
	}
	return nil
}
