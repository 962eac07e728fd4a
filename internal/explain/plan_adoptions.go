package explain

import (
	"fmt"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Adoptions says what becomes of the instances in adopt_instance_ids.
// adoptees is in the order of the keys that adopt, or nil if the instances could not be looked up.
func (p *Plan) Adoptions(adoptees []*fleet.Member) {
	slots := p.Adopting().Slots()
	var adopted diff.Outcomes
	var lostTags, keptGroups []string
	for n, m := range adoptees {
		slot := slots[n]
		adopted = append(adopted, &diff.Outcome{Key: slot.Key, Slot: slot, Member: m, Differences: p.Differences(slot, m)})
		lostTags = append(lostTags, p.TagsLostInAdoption(slot, m)...)
		mayConfigureGroups := len(slot.Spec.SecurityGroups) > 0 || slot.Spec.Template != (fleet.Template{})
		if !mayConfigureGroups {
			keptGroups = append(keptGroups, m.Observed.SecurityGroups...)
		}
	}
	differences := p.bySetting(adopted, p.treatment)
	spot := adopted.Where(func(o *diff.Outcome) bool { return o.Member.Spot && o.Slot.Spec.Spot == nil })

	p.warn(fmt.Sprintf(": this apply %s adopt %s", willOrMay(adoptees != nil), plural(len(slots), "instance")),
		"Keys: "+fleet.Sample(fleet.KeysOf(slots))+". They get the configured tags and security groups. "+
			"Once this apply has succeeded, destroying the batch will terminate them.",
		when(adoptees == nil, "They could not be checked now, so the apply may yet refuse them, or remove tags of theirs. Their zones and addresses "+
			"are unknown too: if that makes this plan replace a volume or anything else, do not apply it, but plan again."),
		when(len(differences) > 0, "They differ from the configuration, which a member that is rebuilt will follow:\n"+differences.String()),
		when(len(keptGroups) > 0, "vpc_security_group_ids is not set, so they keep their groups"+ec2Shows(fleet.Distinct(keptGroups))+
			", and a member that is rebuilt gets the default group of its VPC."),
		when(len(lostTags) > 0, p.lostTags(lostTags)+" So is any other tag that they have by then."),
		when(len(spot) > 0, "These are spot instances, which EC2 may reclaim, though the batch does not ask for any: "+labels(spot)+"."))
}

// AdoptionRefused is for entries of adopt_instance_ids that cannot be carried out.
func (p *Plan) AdoptionRefused(err error) {
	p.fail(" cannot adopt an instance", Describe(err), nothingChanged,
		"Correct or remove those entries of adopt_instance_ids. One that has been carried out is no longer needed.")
}

// KeptAndDestroyed refuses a plan that destroys instances under one resource address, and keeps them under another.
// That happens when a block is renamed with an import block instead of a moved block.
func (s *Situation) KeptAndDestroyed(both []string) {
	if len(both) > 0 {
		s.fail(" would destroy instances that another block keeps",
			"State has "+fleet.Sample(both)+" under two addresses, and one of those has no block any more.", nothingChanged,
			"To give a batch a new address, use a moved block and no import. If it has been imported already, forget the old address "+
				"with a removed block that has destroy = false, or with terraform state rm. "+
				"If the other is a deposed object of this address, run terraform taint: the replacement keeps the instances.")
	}
}

// AdoptedAndTerminated refuses a plan in which one block terminates instances that another adopts.
func (s *Situation) AdoptedAndTerminated(adopted []string) {
	advice := "Remove those entries: a batch cannot adopt another's members."
	if s.Leaving {
		advice = "If the block was only renamed, add a moved block. Otherwise remove those entries."
	}
	if len(adopted) > 0 {
		s.fail(" would terminate instances that another is to adopt", "The other's adopt_instance_ids names "+fleet.Sample(adopted)+".", nothingChanged, advice)
	}
}
