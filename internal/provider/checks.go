package provider

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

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

func checkDuration(diags *diag.Diagnostics, at path.Path, value types.String, least time.Duration) {
	if value.IsNull() {
		return
	}
	if d, err := time.ParseDuration(value.ValueString()); err != nil {
		refuse(diags, at, `%s is not a duration. Write a number and a unit, such as "500ms", "30s" or "1h30m".`, value)
	} else if d < least {
		refuse(diags, at, "It must be at least %s, not %s.", least, value)
	}
}

// checkTags also counts the inherited tags that the same resource will get.
func checkTags(diags *diag.Diagnostics, at path.Path, tags map[string]types.String, inherited fleet.Tags) {
	for key, value := range tags {
		lower := strings.ToLower(key)
		switch keyLength, valueLength := utf8.RuneCountInString(key), utf8.RuneCountInString(value.ValueString()); {
		case strings.HasPrefix(lower, "aws:"), strings.HasPrefix(lower, fleet.TagPrefix):
			refuse(diags, at, "The key %q is reserved: keys may not start with \"aws:\" or %q. Choose another.", key, fleet.TagPrefix)
		case keyLength == 0 || keyLength > maxTagKey:
			refuse(diags, at, "The key %q has %d characters; EC2 allows 1 to %d.", key, keyLength, maxTagKey)
		case valueLength > maxTagValue:
			refuse(diags, at, "The value of %q has %d characters; EC2 allows %d.", key, valueLength, maxTagValue)
		}
	}
	if count := len(inherited.With(toTags(tags))); count > fleet.MaxUserTags && len(inherited) <= fleet.MaxUserTags {
		refuse(diags, at, "That makes %d tags, with shared and default tags. The limit is %d: EC2 allows 50, and the provider keeps the rest for its own.",
			count, fleet.MaxUserTags)
	}
}

func checkUserData(diags *diag.Diagnostics, at path.Path, size int) {
	if size > maxUserData {
		refuse(diags, at, "It is %d bytes, and EC2 allows %d (16 KB). Shorten it, or pass it through base64gzip() to user_data_base64.", size, maxUserData)
	}
}
