package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Adoptions has no adoptees if they could not be looked up.
func (p *Plan) Adoptions(adoptees []*fleet.Member) {
	slots := p.Adopting().Slots()
	var lost, groups []string
	var all, spot diff.Outcomes
	for n, m := range adoptees {
		o := &diff.Outcome{Key: slots[n].Key, Slot: slots[n], Member: m, Differences: p.Differences(slots[n], m)}
		if all, lost = append(all, o), append(lost, diff.TagsLostInAdoption(p.Batch, o.Slot, m)...); m.Spot && o.Slot.Spec.Spot == nil {
			spot = append(spot, o)
		}
		if len(o.Slot.Spec.SecurityGroups) == 0 && o.Slot.Spec.Template == (fleet.Template{}) {
			groups = append(groups, m.Observed.SecurityGroups...)
		}
	}
	verb, more := "will", []string{fmt.Sprintf("Keys: %s. They get the configured tags and security groups. "+
		"Once this apply has succeeded, destroying the batch will terminate them.", fleet.Sample(fleet.KeysOf(slots)))}
	if adoptees == nil {
		verb, more = "may", append(more, "They could not be checked now, so the apply may yet refuse them, or remove tags of theirs. Their zones and addresses "+
			"are unknown too: if that makes this plan replace a volume or anything else, do not apply it, but plan again.")
	}
	if lines := p.findings(all, p.treatment); len(lines) > 0 {
		more = append(more, "They differ from the configuration, which a member that is rebuilt will follow:\n"+strings.Join(lines, "\n"))
	}
	if len(groups) > 0 {
		more = append(more, "vpc_security_group_ids is not set, so they keep their groups"+ec2Shows(slices.Compact(slices.Sorted(slices.Values(groups))))+
			", and a member that is rebuilt gets the default group of its VPC.")
	}
	if len(lost) > 0 {
		more = append(more, p.lostTags(lost)+" So is any other tag that they have by then.")
	}
	if len(spot) > 0 {
		more = append(more, "These are spot instances, which EC2 may reclaim, though the batch does not ask for any: "+labels(spot)+".")
	}
	p.warn(fmt.Sprintf(": this apply %s adopt %s", verb, plural(len(slots), "instance")), paragraphs(more...))
}

// AdoptionRefused is for entries of adopt_instance_ids that cannot be carried out.
func (p *Plan) AdoptionRefused(err error) {
	p.fail(" cannot adopt an instance", Describe(err), "Nothing was changed.",
		"Correct or remove those entries of adopt_instance_ids. One that has been carried out is no longer needed.")
}

// KeptAndDestroyed refuses a plan in which one address destroys instances that another holds too, as after an import.
func (s *Situation) KeptAndDestroyed(both []string) {
	if len(both) > 0 {
		s.fail(" would destroy instances that another block keeps",
			"State has "+fleet.Sample(both)+" under two addresses, and one of those has no block any more.", "Nothing was changed.",
			"To give a batch a new address, use a moved block and no import. If it has been imported already, forget the old address "+
				"with a removed block that has destroy = false, or with terraform state rm.")
	}
}

// AdoptedAndTerminated refuses a plan in which one block terminates instances that another adopts.
func (s *Situation) AdoptedAndTerminated(adopted []string) {
	advice := "Remove those entries: a batch cannot adopt another's members."
	if s.Leaving {
		advice = "If the block was only renamed, add a moved block. Otherwise remove those entries."
	}
	if len(adopted) > 0 {
		s.fail(" would terminate instances that another is to adopt", "The other's adopt_instance_ids names "+fleet.Sample(adopted)+".", "Nothing was changed.", advice)
	}
}
