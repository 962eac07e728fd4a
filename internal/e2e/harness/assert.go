package harness

import (
	"cmp"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func Equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.IgnoreUnexported(sim.Volume{})); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func AtMost[T cmp.Ordered](t *testing.T, what string, got, limit T) {
	t.Helper()
	if got > limit {
		t.Fatalf("%s: %v, want at most %v", what, got, limit)
	}
}

func AtLeast[T cmp.Ordered](t *testing.T, what string, got, limit T) {
	t.Helper()
	if got < limit {
		t.Fatalf("%s: %v, want at least %v", what, got, limit)
	}
}

// Says ignores line breaks, which Terraform puts where it likes.
func Says(t *testing.T, text string, phrases ...string) {
	t.Helper()
	flowed := strings.Join(strings.Fields(text), " ")
	for _, phrase := range phrases {
		if !strings.Contains(flowed, phrase) {
			t.Fatalf("want %q in:\n%s", phrase, Tail(text))
		}
	}
}

// Tail leaves out the plan, whose thousands of lines come before whatever went wrong.
func Tail(output string) string { return output[max(len(output)-3000, 0):] }

func NoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
