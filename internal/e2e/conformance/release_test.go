//go:build peers

package conformance

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// A registry checks the signature, the checksums and the names. Terraform then has to run what the zip holds.
func TestConformanceASignedRelease(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	const name = "terraform-provider-throttlesafe_1.2.3_"
	mirror := t.TempDir()
	dist := filepath.Join(mirror, "registry.terraform.io", "throttlesafe", "throttlesafe")
	keys, err := os.MkdirTemp("", "gpg") //nolint:usetesting // the path of its agent's socket has to be short
	NoError(t, err)
	run := func(dir string, command ...string) (string, error) {
		cmd := exec.Command(command[0], command[1:]...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GNUPGHOME="+keys)
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	must := func(dir string, command ...string) string {
		output, err := run(dir, command...)
		if err != nil {
			t.Fatalf("%v: %v\n%s", command, err, output)
		}
		return output
	}
	t.Cleanup(func() { must(".", "gpgconf", "--kill", "all"); NoError(t, os.RemoveAll(keys)) })
	must(".", "gpg", "--batch", "--passphrase", "", "--quick-generate-key", "throwaway", "rsa2048", "sign", "1d")

	// A release build compiles the SDK anew, for minutes, so the provider that the tests have built takes its place.
	built, err := filepath.Glob(filepath.Join(c.Mirror, "built", "*", "*", "*", "*", "*"))
	NoError(t, err)
	must(Path(), "make", "dist", "VERSION=1.2.3", "GPG_KEY=throwaway", "DIST="+dist, `RELEASE_BUILD=sh -c 'mkdir -p $$(dirname $$2) && cp `+built[0]+` $$2'`)
	verify := []string{"gpg", "--verify", name + "SHA256SUMS.sig", name + "SHA256SUMS"}
	Says(t, must(dist, verify...), `Good signature from "throwaway"`)
	Says(t, must(dist, "shasum", "-a", "256", "-c", name+"SHA256SUMS"), name+runtime.GOOS+"_"+runtime.GOARCH+".zip: OK", name+"manifest.json: OK")
	signature, err := os.ReadFile(filepath.Join(dist, name+"SHA256SUMS.sig"))
	NoError(t, err)
	Equal(t, "the signature is armoured", bytes.HasPrefix(signature, []byte("-----")), false)

	c.Terraform, c.Mirror = Peer("terraform"), mirror
	c.Declare(Count(1))
	c.Must("validate")

	NoError(t, os.WriteFile(filepath.Join(dist, name+"SHA256SUMS"), []byte("tampered"), 0o644))
	_, err = run(dist, verify...)
	Equal(t, "tampered checksums verify", err == nil, false)
}
