package e2e

import (
	"testing"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
)

func TestMain(m *testing.M) { MainWithTerraform(m) }
