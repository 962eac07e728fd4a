package fleet

import (
	"fmt"
	"strconv"
	"strings"
)

// KeysShown is how many members a message names.
const KeysShown = 5

// Sample quotes the first few of the keys, for a message.
func Sample(keys []string) string { return List(Map(keys, strconv.Quote), KeysShown) }

// List joins at most so many items, and counts the rest.
func List(items []string, most int) string {
	if more := len(items) - most; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), more)
	}
	return strings.Join(items, ", ")
}
