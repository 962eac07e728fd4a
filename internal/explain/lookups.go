package explain

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
)

// Listed is a batch's line in the output of terraform query.
func Listed(found reconcile.Found) string {
	return fmt.Sprintf("%s: %s, %sfinished", found.Name, plural(len(found.Instances), "instance"), when(found.Pending, "un"))
}

// Imported says what the members may have, and a generated configuration would not give their successors.
func (s *Situation) Imported() {
	unread := []string{"target_group_arns", "ready_tag"}
	for _, row := range fleet.SpecRows {
		if row.NotImported {
			unread = append(unread, fleet.Argument(row.Name))
		}
	}
	members := s.Record.Members
	var kept []string
	for _, m := range members {
		for argument, mayBeSet := range map[string]bool{
			"associate_public_ip_address":                                        m.Observed.PublicIP == nil,
			"capacity_reservation_specification.capacity_reservation_preference": m.Observed.Reservation.Preference == "" && m.Observed.Reservation != fleet.Reservation{},
			fleet.PathOf("instance_market_options.max_price"):                    m.Spot,
			"instance_state":  m.Off(),
			"launch_template": m.Observed.Template != members[0].Observed.Template,
		} {
			if mayBeSet && !slices.Contains(unread, argument) {
				unread = append(unread, argument)
			}
		}
		for _, v := range m.Volumes {
			if v.Keep && v.Device != fleet.RootDevice {
				kept = append(kept, fmt.Sprintf("- %s: %s at %s", m.Label(), v.ID, v.Mapping))
			}
		}
	}
	s.warn(": an import does not fill in every argument", fmt.Sprintf(
		"It cannot tell whether the batch had %s, or members a private_ip. If you generate the configuration, add those that it had, so that new members get them.",
		strings.Join(fleet.Distinct(unread), ", ")))
	if len(kept) > 0 {
		s.warn(": an import leaves out "+plural(len(kept), "disk")+" that would outlive a member", strings.Join(atMost(linesShown, kept), "\n"),
			"Nothing tells whether a launch made them. In a generated configuration, write each in volume_attachments if the member's successor is to take it over, "+
				"or as an ebs_block_device with delete_on_termination = false if that is to get a new one.")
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
