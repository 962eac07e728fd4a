package fleet

import "slices"

// Map returns the result of convert for each of the values.
func Map[From, To any](values []From, convert func(From) To) []To {
	converted := make([]To, len(values))
	for n, value := range values {
		converted[n] = convert(value)
	}
	return converted
}

// Distinct returns the strings in order, each once.
func Distinct(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }
