package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Whatever runs under a batch's name and is not in its state is reported here, with the ways out.

// idsInACommand is the most instance IDs that a suggested command spells out.
const idsInACommand = 20

// Others warns of each other batch that has this batch's name.
func (s *Situation) Others() {
	for _, other := range s.Record.Others {
		if other.InState {
			continue
		}
		if other.Unproven {
			s.warnOfPossibleCopies(other)
		} else {
			s.warnOfOtherBatch(other)
		}
	}
}

// warnOfPossibleCopies is for spot instances that have the batch's tags, but no proof that the provider launched them.
func (s *Situation) warnOfPossibleCopies(other fleet.Other) {
	s.warn(fmt.Sprintf(": its tags (%s) are on %s that it does not hold", other.ID, plural(len(other.Instances), "spot instance")),
		"They lack the provider's client token. Either they are copies, or an apply was killed just after launching them. The batch does not touch them.",
		"If they are not copies, take them in with adopt_instance_ids, or remove them:", s.terminateByID(other.Instances))
}

func (s *Situation) warnOfOtherBatch(other fleet.Other) {
	count := plural(len(other.Instances), "instance")
	summary := fmt.Sprintf(": another batch of this name (%s) has %s", other.ID, count)
	isEarlierAttempt := !other.Finished && !other.Newer
	if isEarlierAttempt && other.OtherSpec {
		summary = fmt.Sprintf(": an earlier attempt (%s) left %s with other launch settings", other.ID, count)
	}
	what := "They are not members of this batch, and it does not touch them."
	if other.Blocks(s.Record) && !s.Leaving {
		what += " While they live, it launches nothing."
	}
	s.warn(summary,
		what+" If this plan destroys them as a deposed object or under another address, ignore this. "+
			"If another configuration or workspace has them, give each its own name.",
		"If state was lost or restored, and they are the ones to keep:", s.importCommands(other),
		"To remove them:", s.terminateCommand(other.ID, other.Instances))
}

// importCommands puts the other batch in this one's place in state.
func (s *Situation) importCommands(other fleet.Other) string {
	id := other.ID
	nameIsUnambiguous := len(s.Record.Others) == 1 && len(s.Record.Live()) == 0
	if nameIsUnambiguous {
		id = s.Batch.Name
	}
	command := "  terraform import ADDRESS " + shellQuote(id)

	neverSaved := s.Batch.ID == "" || s.Record.Unfinished && s.Record.Empty()
	if s.Leaving || neverSaved {
		return command
	}
	command = "  terraform state rm ADDRESS\n" + command
	if s.Record.Empty() {
		return command
	}
	return paragraphs(command, "The next plan then reports this batch's "+plural(len(s.Record.Live()), "instance")+" in the same way.")
}

// terminateCommand lists a few instances by ID, and finds many by their tag.
// It then filters by our client token too, since someone else's instance may have copied the tag.
func (s *Situation) terminateCommand(batchID string, instances []string) string {
	if len(instances) <= idsInACommand {
		return s.terminateByID(instances)
	}
	return fmt.Sprintf("  aws ec2 describe-instances --region %s --filters Name=tag:%s,Values=%s 'Name=client-token,Values=%s*'"+
		" --query 'Reservations[].Instances[].InstanceId' --output text | xargs -n 1000 %s",
		s.Region, fleet.TagID, shellQuote(batchID), fleet.TokenPrefix, strings.TrimSpace(s.terminateByID(nil)))
}

func (s *Situation) terminateByID(instances []string) string {
	return "  aws ec2 terminate-instances --region " + s.Region + " --instance-ids " + strings.Join(instances, " ")
}

func (s *Situation) nameInUseAdvice() string {
	blocks := func(o fleet.Other) bool { return o.Blocks(s.Record) }
	blocker := s.Record.Others[slices.IndexFunc(s.Record.Others, blocks)]
	return paragraphs(
		"If it is this batch and its state was lost, take it in, with this resource's address:", s.importCommands(blocker),
		"If it is the object that create_before_destroy is replacing, or a deposed one, apply under a name that is not in use. "+
			"That destroys it, and a second apply can then change the name back.",
		"If this apply destroys it under another address, apply again. Otherwise choose another name.")
}

// Survivors warns that the Delete of a tainted batch has left its members running, for the Create that follows.
func (s *Situation) Survivors() {
	left := s.Record.Live()
	if len(left) == 0 {
		return
	}
	next := "In that case apply again to take them over."
	// Nobody is told to terminate an instance whose adoption has not succeeded.
	own := slices.DeleteFunc(slices.Clone(left), func(m *fleet.Member) bool { return m.Borrowed })
	if len(own) > 0 {
		next = paragraphs("In that case apply again to take them over, or remove them:", s.terminateCommand(s.Batch.ID, fleet.IDs(own)))
	}
	s.warn(fmt.Sprintf(" (%s): %s left running for its replacement", s.Batch.ID, plural(len(left), "instance")),
		fmt.Sprintf("The create that comes next takes them over: %s. If this apply ends before that, they are in no state, "+
			"and terraform destroy will not find them.", fleet.Sample(fleet.IDs(left))), next)
}

// GivingBack warns of adoptions that are undone. verb is "gives back" or "may give back" in a plan, and "gave back" after it.
func (s *Situation) GivingBack(verb string, ids []string) {
	if len(ids) > 0 {
		s.warn(": this apply "+verb+" "+plural(len(ids), "instance"), fmt.Sprintf(
			"No apply has adopted %s with success, so the batch does not terminate them. They only lose its %s tags. "+
				"Any other tags, security groups and target groups that it has given them stay.", fleet.Sample(ids), fleet.TagPrefix))
	}
}
