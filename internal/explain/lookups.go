package explain

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
)

// Listed is a batch's line in a query.
func Listed(found reconcile.Found) string {
	return fmt.Sprintf("%s: %s, %sfinished", found.Name, plural(len(found.Instances), "instance"), when(found.Pending, "un"))
}

// Imported says what an import could not read.
func (s *Situation) Imported() {
	if !slices.ContainsFunc(s.Record.Members, func(m *fleet.Member) bool { return !m.Off() }) {
		s.warn(": the import left out associate_public_ip_address",
			"EC2 does not show it of stopped instances. If the batch had it, add it to a generated configuration, so that new members get it.")
	}
}

// ImportFailed is LookupFailed for an import.
func ImportFailed(err error) (detail string) {
	if detail = LookupFailed(err); errors.Is(err, reconcile.ErrNotFound) {
		detail += " The import ID is the batch's name, or its ID. Instances that the provider did not launch come in through adopt_instance_ids."
	}
	return detail
}

// DataSourceFailed is LookupFailed for the data source.
func DataSourceFailed(err error) (detail string) {
	return LookupFailed(err) + when(errors.Is(err, reconcile.ErrNotFound), " If the batch may have no members, set allow_empty = true.")
}

// LookupFailed words an error that has changed nothing.
func LookupFailed(err error) (detail string) {
	return paragraphs(Describe(err), "Nothing was changed.", cmp.Or(generalAdvice(err), "Correct the cause, then try again."))
}

// Skipped warns of a lookup that a plan has gone without, as it failed.
func (s *Situation) Skipped(err error) {
	var next string
	if errors.Is(err, fleet.ErrDenied) {
		next = "Grant the action named above to have it done. The provider's IAM guide lists all that it can use."
	}
	s.warn(": a lookup was skipped", Describe(err), next)
}
