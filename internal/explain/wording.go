// Package explain words what a plan will do, and how an operation has ended. It knows no framework type.
package explain

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Describe words an error as a sentence.
func Describe(err error) string {
	text := strings.TrimSuffix(strings.ReplaceAll(err.Error(), context.Canceled.Error(), "interrupted"), ".") + "."
	if word, _, _ := strings.Cut(text, " "); strings.ContainsAny(word, "_") {
		return text // an argument's name keeps its spelling
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

func paragraphs(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
}

func shellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

func quoted(keys []string, most int) string { return fleet.List(fleet.Map(keys, strconv.Quote), most) }

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
