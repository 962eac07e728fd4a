package fleet

// Each returns what one makes of each of the values.
func Each[From, To any](values []From, one func(From) To) []To {
	converted := make([]To, len(values))
	for n, value := range values {
		converted[n] = one(value)
	}
	return converted
}
