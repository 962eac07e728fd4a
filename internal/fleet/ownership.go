package fleet

import (
	"fmt"
	"slices"
	"time"
)

// This file alone decides whose an instance is.

// Owner is a batch as far as ownership goes. It travels from a plan to Delete as JSON.
type Owner struct {
	Name  string          `json:"name"`
	ID    string          `json:"id,omitzero"`
	Specs map[string]bool `json:"specs,omitempty"`
	// AnySpec means that Specs is unknown until apply.
	AnySpec bool            `json:"any_spec,omitzero"`
	Adopts  map[string]bool `json:"adopts,omitempty"`
	// AnyAdoption means the same of Adopts.
	AnyAdoption bool `json:"any_adoption,omitzero"`
}

// Owner returns the batch's part in ownership.
func (b *Batch) Owner() Owner {
	o := Owner{
		Name:        b.Name,
		ID:          b.ID,
		Specs:       map[string]bool{},
		AnySpec:     b.KeysUnknown,
		Adopts:      map[string]bool{},
		AnyAdoption: b.KeysUnknown,
	}
	for _, slot := range b.Slots {
		o.Specs[slot.SpecHash] = true
		o.AnySpec = o.AnySpec || slot.SpecUnknown()
		o.AnyAdoption = o.AnyAdoption || slot.TriggerUnknown
		if slot.Adopt != "" {
			o.Adopts[slot.Adopt] = true
		}
	}
	return o
}

// Relation is what a batch has to do with an instance that its record does not hold.
type Relation int

// The relations.
const (
	Foreign    Relation = iota // not of this name, a copy, or only borrowed by another batch: never touched or mentioned
	Ours                       // tagged with our ID
	Orphan                     // left by an older, unfinished batch with a launch spec of ours: taken over
	OtherBatch                 // of any other batch of this name: reported, never touched
	Unproven                   // a spot instance that is either a copy, or ours without our token: reported, never touched
)

// Relation judges an instance by its tags.
func (o Owner) Relation(i *Instance) Relation {
	tagged := i.Identity()
	// A spot instance may not show the client token of its launch.
	mayLackToken := i.Spot && IsID(tagged.ID) && i.Tags[TagAdopted] == ""
	switch {
	case tagged.Name != o.Name:
		return Foreign
	case !i.Genuine() && mayLackToken:
		return Unproven
	case !i.Genuine():
		return Foreign
	case tagged.ID == o.ID:
		return Ours
	case o.resumes(tagged) && (i.TaggedBorrowed() || o.wants(i.taggedHash())):
		return Orphan
	case i.TaggedBorrowed():
		return Foreign
	}
	return OtherBatch
}

func (o Owner) wants(spec string) bool { return o.AnySpec || o.Specs[spec] }

// resumes reports whether the other is an unfinished batch of this name, and no newer than this one.
func (o Owner) resumes(other Identity) bool {
	return other.Name == o.Name && other.Pending && !o.precedes(other.ID)
}

// precedes reports whether the batch with that ID is the newer.
func (o Owner) precedes(id string) bool { return o.ID != "" && id > o.ID && IsID(id) }

// Ownership says whether a member of the record is still ours, going by a listing.
type Ownership int

// What a listing can show.
const (
	Held  Ownership = iota // still ours, and the listing's ownership tags are the truth
	Stale                  // the listing is older than our last write of those tags
	Lost                   // another batch has it
)

// Ownership judges a member by a listing. Tags that are missing or garbled are only drift.
//
// Processes share no lock, so each reads back what it writes: a takeover its ID, and a
// finishing Create the absence of the pending tag. Of two that race, at least one sees the
// other's write, and gives way. That is why a takeover never writes the pending tag.
func (o Owner) Ownership(m *Member, listed *Instance, now time.Time) Ownership {
	known := m.Identity()
	tagged := listed.Identity()
	write := m.Unconfirmed
	awaited := write != nil && now.Sub(write.At) < ListingLag
	takingOver := awaited && write.Before.ID != o.ID && write.Before.Pending
	pendingRemovedByOther := known.Pending && !tagged.Pending
	switch {
	case tagged == known:
		return Held
	case awaited && tagged == write.Before:
		return Stale
	case tagged.ID == o.ID && takingOver && pendingRemovedByOther:
		return Lost // the other batch's Create finished just before we took it over
	case tagged.ID == o.ID:
		return Held
	case o.LostTo(listed):
		return Lost
	case awaited:
		return Stale
	}
	return Held
}

// LostTo reports whether the listing shows the instance with a batch that we cannot take it from.
func (o Owner) LostTo(listed *Instance) bool {
	tagged := listed.Identity()
	return tagged.ID != o.ID && IsID(tagged.ID) && !o.resumes(tagged)
}

// TagsToRestore returns the tags that undo our takeover of a lost member, or nil if we wrote none.
func (o Owner) TagsToRestore(m *Member, listed *Instance) Tags {
	write := m.Unconfirmed
	if write == nil || write.Before.ID == o.ID {
		return nil
	}
	if tagged := listed.Identity(); tagged.ID != o.ID {
		return Tags{TagBatch: tagged.Name, TagID: tagged.ID}
	}
	return Tags{TagID: write.Before.ID}
}

// MustClaim reports whether the batch has yet to put its ID on a member that may be another's.
func (b *Batch) MustClaim(m *Member) bool {
	id := m.Tags[TagID]
	return id != b.ID && (m.role == Spare || IsID(id))
}

// MayChange reports whether the member is surely the batch's. Until then, only its claim is written.
func (b *Batch) MayChange(m *Member) bool {
	return !b.MustClaim(m) && (m.Unconfirmed == nil || m.Unconfirmed.Before.ID == b.ID)
}

// Inherits reports whether a Delete must leave the member for o, the Create that replaces its batch.
func (o Owner) Inherits(m *Member, unfinished bool) bool {
	if o.Adopts[m.ID] {
		return true
	}
	mayAdopt := o.AnyAdoption && !m.ShowsOurToken()
	takesOver := !m.Borrowed && o.resumes(m.Identity()) && o.wants(m.SpecHash)
	return unfinished && (mayAdopt || takesOver)
}

// CheckAdoption says why the slot cannot adopt the instance, which is nil if EC2 does not know it.
// holder is the member that has the key now, or nil.
func (b *Batch) CheckAdoption(slot *Slot, i *Instance, holder *Member) error {
	if i == nil {
		return fmt.Errorf("adopt_instance_ids[%q]: %s %w", slot.Key, slot.Adopt, ErrUnknownID)
	}
	ofAnotherBatch := i.Genuine() && i.Tags[TagID] != b.ID
	displacesRunning := holder != nil && !holder.Off() && holder.ID != i.ID
	elsewhere := slices.IndexFunc(i.Volumes, func(v *Volume) bool { return slot.DeviceOf(v) != "" && !slot.Places(v) })
	var problem string
	switch {
	case !i.Live():
		problem = fmt.Sprintf("is %s", i.State)
	case ofAnotherBatch && !(Owner{Name: b.Name, ID: b.ID}).resumes(i.Identity()):
		problem = fmt.Sprintf("belongs to the batch %q (%s)", i.Tags[TagBatch], i.Tags[TagID])
	case i.manager() != "":
		problem = fmt.Sprintf("belongs to %s, which may replace or terminate it; detach it there first", i.manager())
	case i.Off() && b.State == "" && displacesRunning:
		problem = "is stopped, and would take the place of a member that runs; start it first"
	case elsewhere >= 0:
		v := i.Volumes[elsewhere]
		problem = fmt.Sprintf("has %s at %s, and not at %s; write that device in volume_attachments", v.ID, v.Mapping, slot.DeviceOf(v))
	case slot.SpecUnknown() || !b.ReplaceOutdated:
		return nil
	case slot.Spec.AMI != "" && !slot.Spec.ImageIsAlias() && i.Observed.AMI != slot.Spec.AMI:
		problem = fmt.Sprintf("runs %s, but ami is %s", i.Observed.AMI, slot.Spec.AMI)
	case !slot.AllowsType(i.Type):
		problem = fmt.Sprintf("has the type %s, which is not among %v", i.Type, slot.Types)
	case !slot.AllowsSubnet(i.Subnet):
		problem = fmt.Sprintf("is in %s, which is not among %v", i.Subnet, slot.Subnets)
	default:
		return nil
	}
	return fmt.Errorf("adopt_instance_ids[%q]: %s %s", slot.Key, slot.Adopt, problem)
}

// manager names the AWS service that looks after the instance, if one does.
func (i *Instance) manager() string {
	managers := []struct{ tag, kind string }{
		{"aws:autoscaling:groupName", "the Auto Scaling group"},
		{"aws:ec2:fleet-id", "the EC2 Fleet"},
		{"aws:ec2spot:fleet-request-id", "the Spot Fleet"},
	}
	for _, by := range managers {
		if name := i.Tags[by.tag]; name != "" {
			return fmt.Sprintf("%s %q", by.kind, name)
		}
	}
	return ""
}

// Other is another batch of the same name.
type Other struct {
	ID              string
	Instances       []string // live ones
	Finished, Newer bool
	OtherSpec       bool
	// InState means that another resource of this Terraform state is known to hold it.
	InState bool
	// Unproven means that only tags, which can be copied, tie the instances to the batch.
	Unproven bool
}

// Other describes the batch with the given ID and live instances.
func (o Owner) Other(id string, instances []*Instance) Other {
	other := Other{ID: id, Newer: o.precedes(id), Unproven: true}
	for _, i := range instances {
		other.Unproven = other.Unproven && !i.Genuine()
		other.Instances = append(other.Instances, i.ID)
		other.OtherSpec = other.OtherSpec || !o.wants(i.Tags[TagSpec])
		other.Finished = other.Finished || !i.Identity().Pending
	}
	return other
}

// Blocks reports whether launching beside the other batch would double the fleet.
func (o Other) Blocks(r *Record) bool {
	finishedFirst := o.Finished && r.Unfinished
	return !o.Unproven && (o.Newer || finishedFirst)
}
