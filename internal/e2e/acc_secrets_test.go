package e2e

import (
	"testing"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
)

func TestAccAMembersSecretIsNeverPrinted(t *testing.T) {
	t.Parallel()
	CheckSecretsStayHidden(t, TerraformPath, "v1-sensitive", "v2-sensitive")
}
