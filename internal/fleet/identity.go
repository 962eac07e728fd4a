package fleet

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
	// TagResizing is on a member from before a resize stops it until it is ready again. See Member.Mark.
	TagResizing = TagPrefix + "resizing"

	// MaxUserTags leaves room for six of them within EC2's 50. No member is pending and resizing at once.
	MaxUserTags = 44
)

// OwnTags returns the keys of all our tags, to remove them.
func OwnTags() Tags {
	return Tags{TagBatch: "", TagID: "", TagSpec: "", TagPending: "", TagMember: "", TagAdopted: "", TagResizing: ""}
}

// The values of the spec tag that are no hash.
const (
	// BorrowedSpec is the tag of a member that is Borrowed.
	BorrowedSpec = "borrowed"
	// ChangingSpec is the tag from before a member's user data is changed until its new hash is known.
	// After a crash, the next run then reads the user data instead of trusting the record.
	ChangingSpec = "changing"
)

// TokenPrefix starts the client token of every launch of ours.
const TokenPrefix = "throttlesafe-"

// Identity is the batch that an instance's tags name.
type Identity struct {
	Name, ID string
	Pending  bool // that batch's Create has not completed
}

// IdentityWrite is a change that we made to an instance's identity.
type IdentityWrite struct {
	Before Identity
	At     time.Time
}

// Identity reads the ownership tags.
func (i *Instance) Identity() Identity {
	_, pending := i.Tags[TagPending]
	return Identity{i.Tags[TagBatch], i.Tags[TagID], pending}
}

// Genuine reports whether the ownership tags were written by us. Consoles copy tags, but a
// copy has neither our client token nor its own ID in a tag.
func (i *Instance) Genuine() bool {
	return i.Tags[TagID] != "" && (i.ShowsOurToken() || i.Tags[TagAdopted] == i.ID)
}

// TaggedBorrowed reports whether the tags say that no apply has adopted the instance with success.
func (i *Instance) TaggedBorrowed() bool {
	if i.Tags[TagSpec] == BorrowedSpec {
		return true
	}
	// Earlier releases wrote the hash at once, but left the instance pending until their create had succeeded.
	adoptionPending := i.Identity().Pending && !i.Spot
	return !i.ShowsOurToken() && (i.Tags[TagSpec] == "" || adoptionPending)
}

// taggedHash is the spec hash that the tags give an instance that is not borrowed.
func (i *Instance) taggedHash() string {
	if i.Tags[TagSpec] == ChangingSpec {
		// Its user data may be the old or the new, so it gets a hash that no other member or slot has.
		return ChangingSpec + "-" + i.ID
	}
	return i.Tags[TagSpec]
}

// takeSpecFrom sets Borrowed and SpecHash from a listing's tags.
func (m *Member) takeSpecFrom(listed *Instance) {
	if listed.TaggedBorrowed() {
		m.Borrow()
	} else {
		m.SpecHash = listed.taggedHash()
	}
}

// Borrow makes the member Borrowed.
func (m *Member) Borrow() {
	m.Borrowed = true
	m.SpecHash = ""
}

// SpecTag is what the member's spec tag is to say, unless its user data is being changed.
func (m *Member) SpecTag() string {
	if m.Borrowed {
		return BorrowedSpec
	}
	return m.SpecHash
}

// ShowsOurToken reports whether the instance's client token is one of ours.
func (i *Instance) ShowsOurToken() bool { return strings.HasPrefix(i.Token, TokenPrefix) }

// NewID returns a batch ID that is newer than that of every batch among earlier, whatever
// the clock says. The order tells earlier batches of a name from later ones.
func NewID(now time.Time, random uint64, earlier []*Instance) string {
	millis := now.UnixMilli()
	for _, i := range earlier {
		millis = max(millis, createdAt(i.Tags[TagID])+1)
	}
	return fmt.Sprintf("%012x-%016x", millis, random)
}

// IsID reports whether the text has the form of a batch ID.
func IsID(text string) bool { return createdAt(text) > 0 }

// createdAt returns the time in a batch ID, in Unix milliseconds, or 0 for any other text.
func createdAt(id string) int64 {
	stamp, random, _ := strings.Cut(id, "-")
	millis, err := strconv.ParseInt(stamp, 16, 64)
	if err != nil || len(stamp) != 12 || len(random) != 16 {
		return 0
	}
	return millis
}
