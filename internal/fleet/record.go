package fleet

import (
	"maps"
	"slices"
	"strconv"
	"time"
)

// Record is all that we know of a batch. State keeps it between runs.
type Record struct {
	Members []*Member
	// Others are the batches of the same name that the last listings showed.
	Others []Other

	// Unfinished is true until Create has completed.
	Unfinished bool
	// Rolling means that the fresh members belong to a roll or resize, and so have to become healthy.
	Rolling bool
	// Suspect is the Revision of a slot whose member was ready in the unfinished roll, and then failed.
	Suspect string
	// KeysGuessed means that no configuration has said yet which member has which key, as after an import.
	KeysGuessed bool
	// UnfinishedGuessed means that Unfinished holds only if a listing shows a member with the pending tag.
	// Both are true of a record that had to be rebuilt, from tags or from the instance IDs in state.
	UnfinishedGuessed bool
	// Adopted holds the adopt_instance_ids entries that have been carried out.
	Adopted map[string]string
	// Unanswered are launches that may have started instances which are not listed yet.
	Unanswered []Unanswered

	// The keys that we have set, so that they can be removed where other tags are left alone.
	TagKeys, VolumeTagKeys []string
	// BlockTagKeys is the keys that the block of each device has ever set.
	BlockTagKeys map[string][]string
	// Named is the volumes and interfaces that slots name, or named before. One that is dropped is detached, and never deleted.
	Named map[string]bool
	// Found is the volumes that were attached already when a slot first named them, until an apply succeeds.
	// If that edit is reverted, they stay attached.
	Found map[string]bool
	// ForceDestroy is what state has for that argument.
	ForceDestroy bool
	// Ports holds, for a target group that target_ports has named, the ports that we have used. 0 is the group's own.
	Ports map[string][]int32

	// Specs says what each member's SpecTag stands for, where that is known.
	Specs map[string]RecordedSpec
	// Template is what the launch_template stood for, if a plan has had to look that up.
	Template ResolvedTemplate
	// InstanceStore says whether an instance type has any, for the types that a plan has had to look up.
	InstanceStore map[string]bool
	// Zones gives the zone of each subnet in which a member has been seen.
	Zones map[string]string
	// Fixed gives what comes with each interface or address that a member names, by that name.
	Fixed    map[string]Addresses
	Location Location
}

// Location is where a batch lives. A part that is not known yet is empty.
type Location struct{ Region, Account string }

// Note keeps the record's Specs and Zones in step with its members and the batch.
func (r *Record) Note(b *Batch) {
	wanted := map[string]*Spec{}
	r.BlockTagKeys = maps.Collect(maps.All(r.BlockTagKeys))
	for _, slot := range b.Slots {
		r.noteBlockTags(slot)
		if !slot.SpecUnknown() {
			wanted[slot.SpecHash] = slot.Spec
		}
	}
	specs := map[string]RecordedSpec{}
	r.Zones = maps.Collect(maps.All(r.Zones))
	for _, m := range r.Members {
		if m.Zone != "" && m.Subnet != "" {
			r.Zones[m.Subnet] = m.Zone
		}
		if slot := b.Slot(m.key); slot != nil {
			m.noteOwnProtection(b, slot)
		}
		tag := m.SpecTag()
		if _, done := specs[tag]; done {
			continue
		}
		recorded := r.Specs[tag]
		// Until the first apply after an import, what EC2 showed counts for more than the configuration.
		keepsImported := r.KeysGuessed && recorded.imported()
		if wanted[tag] != nil && !keepsImported {
			recorded = RecordedSpec{Settings: wanted[tag].Settings(), Configured: true}
		}
		if recorded.Settings != nil {
			specs[tag] = recorded
		}
	}
	r.Specs = specs
	r.ForceDestroy = b.ForceDestroy
	r.NoteFixed(b)
}

// EndOperation forgets what lasts for one operation. After a failure, the members that it left unready
// stay fresh, and so do all that a roll has changed: the next apply goes on watching them.
func (r *Record) EndOperation(b *Batch, succeeded bool) {
	anyFresh := false
	for _, m := range r.Members {
		m.Fresh = m.Fresh && !succeeded && (r.Rolling || !r.Readiness(b).Ready(m))
		m.Progress = Progress{Drained: m.Drained} // the error names those that could not be put back
		anyFresh = anyFresh || m.Fresh
	}
	r.Rolling = r.Rolling && anyFresh
	if succeeded {
		r.Suspect = ""
	}
}

// Unanswered is a launch whose outcome is unknown.
type Unanswered struct {
	Token string
	Count int
	At    time.Time
}

// Holders returns the live member that holds each key.
func (r *Record) Holders() map[string]*Member {
	holders := make(map[string]*Member, len(r.Members))
	for _, m := range r.Members {
		if m.Live() && m.role == Current {
			holders[m.key] = m
		}
	}
	return holders
}

// Empty is true if nothing exists, or can come to light, that state would have to remember.
func (r *Record) Empty() bool { return len(r.Live())+len(r.Unanswered) == 0 }

// Live returns the members that exist, whatever their role.
func (r *Record) Live() []*Member {
	return slices.DeleteFunc(slices.Clone(r.Members), func(m *Member) bool { return !m.Live() })
}

// ByID returns the members by instance ID.
func (r *Record) ByID() map[string]*Member {
	byID := make(map[string]*Member, len(r.Members))
	for _, m := range r.Members {
		byID[m.ID] = m
	}
	return byID
}

// Import builds a record from the instances of a batch. Those without a member tag are
// numbered, until a configuration says what their keys are.
func Import(instances []*Instance) *Record {
	r := &Record{KeysGuessed: true, Unfinished: true, UnfinishedGuessed: true}
	for _, i := range instances {
		r.Members = append(r.Members, NewMember(i))
		r.Unfinished = r.Unfinished && i.Identity().Pending
	}
	SortByLaunch(r.Members)
	taken := map[string]bool{}
	for _, m := range r.Members {
		if m.key != "" && !taken[m.key] {
			taken[m.key] = true
			m.Assign(Current, m.key)
		}
	}
	next := 0
	for _, m := range r.Members {
		if m.key != "" {
			continue
		}
		for taken[strconv.Itoa(next)] {
			next++
		}
		m.Assign(Current, strconv.Itoa(next))
		next++
	}
	return r
}
