package plan

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// The tags through which the cloud carries the record when state is lost.
const (
	TagPrefix  = "throttlesafe:"
	TagBatch   = TagPrefix + "batch"
	TagID      = TagPrefix + "id"
	TagSpec    = TagPrefix + "spec"
	TagPending = TagPrefix + "pending"
	TagMember  = TagPrefix + "member"
	TagAdopted = TagPrefix + "adopted"

	// MaxUserTags leaves room for the six above within EC2's 50.
	MaxUserTags = 44
)

// TokenPrefix starts the client token of every launch of ours.
const TokenPrefix = "throttlesafe-"

// NewID returns a batch ID that sorts after that of every batch among earlier, whatever
// the clock says. The order tells a batch's predecessors from its successors.
func NewID(now time.Time, random string, earlier []*Instance) string {
	born := now.UnixMilli()
	for _, i := range earlier {
		born = max(born, birth(i.Tags[TagID])+1)
	}
	return fmt.Sprintf("%012x-%s", born, random)
}

// birth is 0 for anything but a batch ID.
func birth(id string) int64 {
	stamp, _, _ := strings.Cut(id, "-")
	born, err := strconv.ParseInt(stamp, 16, 64)
	if err != nil {
		return 0
	}
	return born
}

// Genuine reports whether the instance's bookkeeping tags were written by us. Consoles
// copy tags, but a copy has neither our client token nor its own ID in a tag.
func (i *Instance) Genuine() bool {
	return i.Tags[TagID] != "" && (i.launchedByUs() || i.Tags[TagAdopted] == i.ID)
}

func (i *Instance) launchedByUs() bool { return strings.HasPrefix(i.Token, TokenPrefix) }

// Unfinished reports whether the instance belongs to a Create that has not completed.
func (i *Instance) Unfinished() bool {
	_, pending := i.Tags[TagPending]
	return pending
}

// Claim is a batch's relation to an instance that its record does not list.
type Claim int

// The relations that Owner.Claim tells apart.
const (
	Foreign  Claim = iota
	Ours           // tagged with our ID, or left by an unfinished predecessor with our launch spec
	Leftover       // left by an unfinished predecessor with another launch spec: reported, never touched
)

// Owner is the identity of a batch.
type Owner struct {
	Name, ID string
	Specs    map[string]bool
}

// Claim judges an instance by its tags.
func (o Owner) Claim(i *Instance) Claim {
	switch {
	case !i.Genuine() || i.Tags[TagBatch] != o.Name:
		return Foreign
	case i.Tags[TagID] == o.ID:
		return Ours
	case !i.Unfinished() || o.Lost(i):
		return Foreign
	case o.Specs[i.Tags[TagSpec]]:
		return Ours
	}
	return Leftover
}

// Lost reports whether a later batch has taken the instance over. That is the one case in
// which an instance that the record lists is not ours.
func (o Owner) Lost(i *Instance) bool {
	return i.Genuine() && birth(i.Tags[TagID]) > birth(o.ID)
}

// Successor describes the batch that Terraform will create in place of a deleted one.
// It travels from the plan to Delete as JSON in private state.
type Successor struct {
	Name   string          `json:"name"`
	Specs  map[string]bool `json:"specs,omitempty"`
	Adopts map[string]bool `json:"adopts,omitempty"`
}

// Successor describes the batch to its predecessor.
func (b *Batch) Successor() Successor {
	s := Successor{Name: b.Name, Specs: b.SpecHashes(), Adopts: map[string]bool{}}
	for _, slot := range b.Slots {
		if slot.Adopt != "" {
			s.Adopts[slot.Adopt] = true
		}
	}
	return s
}

// Inherits reports whether the successor's Create will want an instance of the batch with the given ID as it is.
func (s Successor) Inherits(i *Instance, from string) bool {
	// An instance under an earlier ID is one that the batch had not finished taking over.
	unfinished := i.Unfinished() || i.Genuine() && i.Tags[TagID] != from
	if s.Adopts[i.ID] {
		return unfinished || !i.Genuine()
	}
	return unfinished && i.Tags[TagBatch] == s.Name && s.Specs[i.Tags[TagSpec]]
}
