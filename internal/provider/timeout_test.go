package provider

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/explain"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
)

func TestALookupGetsNoAdviceThatIsMeantForTheResource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limited, cancel := withBaseTimeout(t.Context())
		defer cancel()
		<-limited.Done()
		for err, unfit := range map[error]string{context.Cause(limited): "timeouts block", reconcile.ErrNotFound: "import"} {
			if detail := explain.LookupFailed(err); strings.Contains(detail, unfit) {
				t.Errorf("the advice speaks of the %s:\n%s", unfit, detail)
			}
		}
	})
}
