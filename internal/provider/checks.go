package provider

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// EC2's limits.
const (
	maxTagKey   = 128
	maxTagValue = 256
	maxUserData = 16 * 1024
)

func refuse(diags *diag.Diagnostics, at path.Path, format string, args ...any) {
	diags.AddAttributeError(at, "Invalid "+strings.Replace(at.String(), "[0].", ".", 1), fmt.Sprintf(format, args...))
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

// tagRules are what the tags of one kind of resource must keep to.
type tagRules struct {
	// inMetadata means that the metadata service shows them, which narrows the keys.
	inMetadata bool
}

// check also counts the inherited tags that the same resource will get.
func (r tagRules) check(diags *diag.Diagnostics, at path.Path, tags, inherited fleet.Tags) {
	count := len(inherited)
	for key, value := range tags {
		lower := strings.ToLower(key)
		keyLength := utf8.RuneCountInString(key)
		valueLength := utf8.RuneCountInString(value)
		switch {
		case strings.HasPrefix(lower, "aws:"), strings.HasPrefix(lower, fleet.TagPrefix):
			refuse(diags, at, "The key %q is reserved: keys may not start with \"aws:\" or %q. Choose another.", key, fleet.TagPrefix)
		case keyLength == 0 || keyLength > maxTagKey:
			refuse(diags, at, "The key %q has %d characters; EC2 allows 1 to %d.", key, keyLength, maxTagKey)
		case valueLength > maxTagValue:
			refuse(diags, at, "The value of %q has %d characters; EC2 allows %d.", key, valueLength, maxTagValue)
		case r.inMetadata && !fleet.FitsMetadata(key):
			refuse(diags, at, "With metadata_options.instance_metadata_tags, EC2 allows only ASCII letters, digits and + - = . , _ : @ in a tag key, "+
				"so not %q. Rename the tag, or disable that option.", key)
		}
		if _, overrides := inherited[key]; !overrides {
			count++
		}
	}
	if count > fleet.MaxUserTags && len(inherited) <= fleet.MaxUserTags {
		refuse(diags, at, "That makes %d tags, with shared and default tags. The limit is %d: EC2 allows 50, and the provider keeps the rest for its own.", count, fleet.MaxUserTags)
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
	if number := req.ConfigValue.ValueBigFloat(); number != nil {
		n, _ := number.Float64()
		v.check(ctx, &resp.Diagnostics, req.Path, n)
	}
}

func (v wholeNumberValidator) check(ctx context.Context, diags *diag.Diagnostics, at path.Path, n float64) {
	switch {
	case n != math.Trunc(n):
		refuse(diags, at, "It must be %s, not %.6g. Round it with floor() or ceil().", v.Description(ctx), n)
	case n < float64(v.least) || n > float64(v.most):
		refuse(diags, at, "It must be %s, not %.0f.", v.Description(ctx), n)
	}
}
