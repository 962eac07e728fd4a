package provider

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
)

// EC2's limits.
const (
	maxTagKey   = 128
	maxTagValue = 256
	maxUserData = 16 * 1024
)

// singleBlockIndex is no part of how a user writes a block.
var singleBlockIndex = regexp.MustCompile(`^(\w+)\[0\]\.`)

func refuse(diags *diag.Diagnostics, at path.Path, format string, args ...any) {
	diags.AddAttributeError(at, "Invalid "+singleBlockIndex.ReplaceAllString(at.String(), "$1."), fmt.Sprintf(format, args...))
}

func inBlock(block, argument string) path.Path {
	return path.Root(block).AtListIndex(0).AtName(argument)
}

func checkDuration(diags *diag.Diagnostics, at path.Path, v value, least, most time.Duration) {
	if !v.given() {
		return
	}
	d, err := time.ParseDuration(v.text())
	switch {
	case err != nil:
		refuse(diags, at, `%q is not a duration. Write a number and a unit, such as "500ms", "30s" or "1h30m".`, v.text())
	case d < least:
		refuse(diags, at, "It must be at least %s, not %q.", least, v.text())
	case d > most:
		refuse(diags, at, "It must be at most %.0fh, not %q.", most.Hours(), v.text())
	}
}

func checkUserDataSize(diags *diag.Diagnostics, at path.Path, size int) {
	if size > maxUserData {
		refuse(diags, at, "It is %d bytes, and EC2 allows %d (16 KB). Shorten it, or pass it through base64gzip() to user_data_base64.", size, maxUserData)
	}
}

// wholeNumber stands in for the framework's integer types, whose error for 2.5 cannot be read.
func wholeNumber(least, most int) validator.Number { return wholeNumberValidator{least, most} }

type wholeNumberValidator struct{ least, most int }

func (v wholeNumberValidator) Description(context.Context) string {
	if v.most == math.MaxInt32 {
		return fmt.Sprintf("a whole number of at least %d", v.least)
	}
	return fmt.Sprintf("a whole number between %d and %d", v.least, v.most)
}

func (v wholeNumberValidator) MarkdownDescription(ctx context.Context) string {
	return v.Description(ctx)
}

func (v wholeNumberValidator) ValidateNumber(ctx context.Context, req validator.NumberRequest, resp *validator.NumberResponse) {
	number := req.ConfigValue.ValueBigFloat()
	if number == nil {
		return
	}
	switch n, _ := number.Float64(); {
	case n != math.Trunc(n):
		refuse(&resp.Diagnostics, req.Path, "It must be %s, not %.6g. Round it with floor() or ceil().", v.Description(ctx), n)
	case n < float64(v.least) || n > float64(v.most):
		refuse(&resp.Diagnostics, req.Path, "It must be %s, not %.0f.", v.Description(ctx), n)
	}
}
