package fleet

import (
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
	// Imported means that the record was rebuilt from tags and has not met a configuration yet.
	Imported bool
	// Adopted holds the adopt_instance_ids entries that have been carried out.
	Adopted map[string]string
	// Unanswered are launches that may have started instances which are not listed yet.
	Unanswered []Unanswered

	// The keys that we have set, so that they can be removed where other tags are left alone.
	TagKeys, VolumeTagKeys []string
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
		if m.Live() && (m.role == Current || m.role == Retiring && m.key != "" && holders[m.key] == nil) {
			holders[m.key] = m
		}
	}
	return holders
}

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
	r := &Record{Imported: true, Unfinished: true}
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
		for ; m.key == ""; next++ {
			if key := strconv.Itoa(next); !taken[key] {
				m.Assign(Current, key)
			}
		}
	}
	return r
}
