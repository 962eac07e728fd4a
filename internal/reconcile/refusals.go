package reconcile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// How much one error lists.
const (
	entriesShown  = 10
	refusalsShown = 20
)

// listRefusals makes one error of the first few refusals. It is nil if there are none.
func listRefusals(kind error, refusals []error) error {
	if len(refusals) == 0 {
		return nil
	}
	first := refusals[:min(len(refusals), entriesShown)]
	return fmt.Errorf("%w (%d in all):\n%w", kind, len(refusals), errors.Join(first...))
}

// refusedEdits names the members that AWS would not act on, with its reasons. A member that has gone since no longer matters.
func refusedEdits(record *fleet.Record) error {
	var order []fleet.Refusal
	var listed, more int
	labels := map[fleet.Refusal][]string{}
	for _, m := range record.Live() {
		for _, r := range m.Refusals {
			if slices.Contains(labels[r], m.Label()) {
				continue
			}
			if listed == refusalsShown {
				more++
				continue
			}
			if labels[r] == nil {
				order = append(order, r)
			}
			labels[r] = append(labels[r], m.Label())
			listed++
		}
	}
	var errs []error
	for _, r := range order {
		errs = append(errs, &RefusedError{r, strings.Join(labels[r], ", ")})
	}
	if more > 0 {
		errs = append(errs, fmt.Errorf("AWS refused %d more", more))
	}
	return errors.Join(errs...)
}

// RefusedError is an action that AWS would not take on some members.
type RefusedError struct {
	fleet.Refusal
	members string
}

func (e *RefusedError) Error() string {
	return fmt.Sprintf("AWS would not %s %s: %v", e.Action, e.members, e.Cause)
}

func (e *RefusedError) Unwrap() error { return e.Cause }

// restoredTypes names the members that were put back on their former types, if there are any.
func restoredTypes(record *fleet.Record) error {
	restored := where(record.Live(), func(m *fleet.Member) bool { return m.TypeRestored })
	if len(restored) == 0 {
		return nil
	}
	labels := fleet.Map(restored, func(m *fleet.Member) string { return m.Label() + " as " + m.Type })
	return fmt.Errorf("%w: %s", ErrPutBack, fleet.List(labels, entriesShown))
}
