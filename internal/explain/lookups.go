package explain

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
)

// Listed is a batch's line in the output of terraform query.
func Listed(found reconcile.Found) string {
	return fmt.Sprintf("%s: %s, %sfinished", found.Name, plural(len(found.Instances), "instance"), when(found.Pending, "un"))
}

// ImportGaps is what the arguments of an import cannot express.
type ImportGaps struct {
	// Unread is the arguments that an import does not read, and that the batch may have had.
	Unread []string
	// Unlike maps an argument that a member cannot override to the keys of the members that have another value.
	Unlike map[string][]string
}

// Imported says what a generated configuration would lack.
func (s *Situation) Imported(gaps ImportGaps) {
	s.warn(": an import does not fill in every argument", fmt.Sprintf(
		"It cannot tell whether the batch had %s. If you generate the configuration, add those that it had, so that new members get them.",
		strings.Join(gaps.Unread, ", ")))
	var lines bullets
	for _, argument := range slices.Sorted(maps.Keys(gaps.Unlike)) {
		lines = append(lines, fmt.Sprintf("- %s: %s", argument, fleet.Sample(gaps.Unlike[argument])))
	}
	if len(lines) > 0 {
		s.warn(": some members differ from the imported arguments",
			"Only the whole batch can have these, so the import gives the commonest value, which these members get in place where the plan says so, or when they are rebuilt:\n"+lines.String())
	}
}

// ImportFailed is LookupFailed for an import.
func ImportFailed(err error) (detail string) {
	return LookupFailed(err) + when(errors.Is(err, reconcile.ErrNotFound),
		" The import ID is the batch's name, or its ID. Instances that the provider did not launch come in through adopt_instance_ids.")
}

// DataSourceFailed is LookupFailed for the data source.
func DataSourceFailed(err error) (detail string) {
	return LookupFailed(err) + when(errors.Is(err, reconcile.ErrNotFound), " If the batch may have no members, set allow_empty = true.")
}

// LookupFailed explains an error that came before any change.
func LookupFailed(err error) (detail string) {
	return paragraphs(Describe(err), nothingChanged, cmp.Or(generalAdvice(err), "Correct the cause, then try again."))
}

// Skipped warns that a lookup failed, and that the plan was made without it.
func (s *Situation) Skipped(err error) {
	var next string
	if errors.Is(err, fleet.ErrDenied) {
		next = "Grant the action named above to have it done. The provider's IAM guide lists all that it can use."
	}
	s.warn(": a lookup was skipped", Describe(err), next)
}
