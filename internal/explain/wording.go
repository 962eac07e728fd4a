// Package explain writes the warnings and errors that say what a plan will do, and how an operation has ended.
// It decides nothing, and imports none of Terraform's libraries.
package explain

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// These limits keep a message readable, whatever the size of the batch.
const (
	linesShown        = 20
	valuesShown       = 3
	tagKeysShown      = 50
	longestValueShown = 80
)

const nothingChanged = "Nothing was changed."

// Describe turns an error into a sentence.
func Describe(err error) string {
	text := strings.ReplaceAll(err.Error(), context.Canceled.Error(), "interrupted")
	text = strings.TrimSuffix(text, ".") + "."
	firstWord, _, _ := strings.Cut(text, " ")
	if strings.Contains(firstWord, "_") {
		return text // an argument's name is never capitalised
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

// paragraphs joins the parts that are not empty.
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

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func willOrMay(certain bool) string {
	if certain {
		return "will"
	}
	return "may"
}

func atMost[T any](n int, all []T) []T { return all[:min(len(all), n)] }

// labels names the first few members by key, ID and Name tag.
func labels(members diff.Outcomes) string {
	byKey := func(a, b *diff.Outcome) int { return fleet.CompareKeys(a.Key, b.Key) }
	sorted := slices.SortedFunc(slices.Values(members), byKey)
	return fleet.List(fleet.Map(sorted, label), fleet.KeysShown)
}

func label(o *diff.Outcome) string {
	text := o.Member.ID
	if name := o.Member.Tags["Name"]; name != "" {
		text += ", " + name
	}
	if o.Key == "" {
		return text
	}
	return fmt.Sprintf("%q (%s)", o.Key, text)
}

// bullets is the lines of a list of changes.
type bullets []string

// add appends a line such as `- 2 to stop: "a" (i-1), "b" (i-2)`, unless there are no members.
func (b *bullets) add(members diff.Outcomes, what string) {
	if len(members) > 0 {
		*b = append(*b, bullet(members, what))
	}
}

func (b bullets) String() string { return strings.Join(b, "\n") }

func bullet(members diff.Outcomes, what string) string {
	return fmt.Sprintf("- %d %s: %s", len(members), what, labels(members))
}
