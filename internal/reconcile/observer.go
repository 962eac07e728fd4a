package reconcile

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// An instance that has never been seen running gets the five minutes that AWS advises to show in a listing.
const firstListingLag = 5 * time.Minute

// idsPerListing is how many instances one call can ask for by ID.
const idsPerListing = 200

// observer keeps the record in step with EC2's listings.
type observer struct {
	details
	instanceLog     *instanceLog
	owner           fleet.Owner
	started, looked time.Time // looked is when the last listing came
	poller          *poller

	// ownLaunch says whether a client token is this operation's, and whether its reply is still to come.
	ownLaunch func(token string) (own, awaited bool)
	// ended hears of a member that has died, or whose shutdown is complete.
	ended func(m *fleet.Member, key string, died bool)

	seen map[string]bool // members whose tags have been read
	gone map[string]bool // a stale listing must not bring these back
	// others holds the live instances of other batches of the name.
	others map[string]*fleet.Instance
	// stale is true if something has happened since the last whole listing.
	stale bool
	// expectsMore is true if the next listing has to be whole, as it may show an instance that the record lacks.
	expectsMore bool
	located     bool
	rivalry
}

func (r Runner) newObserver(b *fleet.Batch, record *fleet.Record) *observer {
	return &observer{
		details: newDetails(r.Cloud, b, record), instanceLog: r.Ledger.instances, owner: b.Owner(),
		started: time.Now(), poller: &poller{started: time.Now(), restarted: time.Now()},
		ownLaunch: func(string) (bool, bool) { return false, false }, ended: func(*fleet.Member, string, bool) {},
		seen: map[string]bool{}, gone: map[string]bool{}, others: map[string]*fleet.Instance{},
	}
}

// survey observes until everything that the record mentions has been seen or is surely gone.
func (o *observer) survey(ctx context.Context) error {
	if err := CheckRegion(o.record, o.cloud.Region()); err != nil {
		return err
	}
	for {
		if err := o.observe(ctx); err != nil {
			return err
		}
		if len(o.record.Unanswered) == 0 && !slices.ContainsFunc(o.record.Members, func(m *fleet.Member) bool { return !o.seen[m.ID] }) {
			r := o.record
			r.Unfinished = r.Unfinished && (!r.UnfinishedGuessed || slices.ContainsFunc(r.Members, func(m *fleet.Member) bool { return m.Identity().Pending }))
			return nil
		}
		if err := o.poller.wait(ctx); err != nil {
			return err
		}
	}
}

// observe lists the whole batch.
func (o *observer) observe(ctx context.Context) error {
	listed, err := o.cloud.List(ctx, fleet.TagBatch, o.owner.Name)
	if err != nil {
		return err
	}
	// A member whose tags were removed is still a member, so ask for the missing ones by ID.
	present := index(listed)
	missing := slices.DeleteFunc(slices.Clone(o.record.Members), func(m *fleet.Member) bool {
		return present[m.ID] != nil || m.Origin == fleet.Launched && mayBeUnlisted(m)
	})
	found, err := o.cloud.Find(ctx, fleet.IDs(missing))
	if err != nil {
		return err
	}
	all := slices.Concat(listed, found)
	if err := o.locate(ctx, all); err != nil {
		return err
	}
	o.stale, o.expectsMore = false, false
	o.merge(all, missing)
	o.settleUnanswered(listed)
	return o.read(ctx)
}

// observeOnly looks again at some members.
func (o *observer) observeOnly(ctx context.Context, members []*fleet.Member) error {
	// By name, a call reads five times as many instances as by ID.
	all := len(o.record.Members)
	byName := len(members) > 0 && 5*len(members) >= all && (len(members) > idsPerListing || all <= idsPerListing)
	if byName || o.expectsMore || len(o.record.Unanswered) > 0 {
		return o.observe(ctx)
	}
	if len(members) == 0 {
		return nil
	}
	found, err := o.cloud.Find(ctx, fleet.IDs(members))
	if err != nil {
		return err
	}
	o.merge(found, members)
	o.stale = true
	return o.read(ctx)
}

func mayBeUnlisted(m *fleet.Member) bool {
	age := time.Since(m.Launched)
	return age < fleet.ListingLag || m.State == fleet.Pending && age < firstListingLag
}

// merge brings a listing into the record. Members that were asked for by ID and are not in it may be gone.
func (o *observer) merge(listed []*fleet.Instance, askedFor []*fleet.Member) {
	o.looked = time.Now()
	o.noteRivalLaunches(listed)
	known, present := o.record.ByID(), index(listed)
	for _, m := range askedFor {
		if present[m.ID] == nil && !mayBeUnlisted(m) && !o.gone[m.ID] && len(m.Busy) == 0 {
			o.gone[m.ID] = true
			o.ended(m, m.Key(), m.Live())
		}
	}
	for _, i := range listed {
		if m := known[i.ID]; m != nil && !o.gone[i.ID] {
			o.refresh(m, i)
		} else {
			known[i.ID] = o.discover(i)
		}
	}
	o.record.Members = slices.DeleteFunc(o.record.Members, func(m *fleet.Member) bool { return o.gone[m.ID] })
	o.noteOthers()
}

func (o *observer) refresh(m *fleet.Member, listed *fleet.Instance) {
	if len(m.Busy) > 0 {
		o.stale = true
		return
	}
	standing := o.owner.Ownership(m, listed, time.Now())
	if standing == fleet.Lost {
		o.lose(m, listed)
		return
	}
	// Tags are read once, and again when the owner changes. Otherwise our own writes are newer than any listing.
	tags := standing == fleet.Held && (!o.seen[m.ID] || listed.Identity() != m.Identity())
	if standing == fleet.Held {
		m.Unconfirmed = nil
	}
	wasLive, key := m.Live(), m.Key()
	m.Refresh(listed, tags, time.Now())
	o.seen[m.ID], o.gone[m.ID] = true, m.State == fleet.Terminated
	if died := wasLive && !m.Live(); died || o.gone[m.ID] {
		o.ended(m, key, died)
	}
}

// discover judges an instance that the record lacks, and returns it as a member if it is to be one.
func (o *observer) discover(i *fleet.Instance) *fleet.Member {
	own, awaited := o.ownLaunch(i.Token)
	if !i.Live() {
		delete(o.others, i.ID)
	}
	if i.State == fleet.Terminated || awaited || o.instanceLog.isTerminated(i.ID) {
		return nil
	}
	// A Delete leaves alone what the Create before it has taken over.
	taken := o.gone[i.ID] || o.deleting && o.instanceLog.heldByAnother(i.ID, o.owner.ID)
	switch relation := o.owner.Relation(i); {
	case relation == fleet.Foreign:
	case relation == fleet.OtherBatch, relation == fleet.Unproven, relation == fleet.Orphan && (taken || o.rivalLaunched):
		if i.Live() {
			o.others[i.ID] = i
		}
	case !taken:
		m := o.add(i)
		// State lacks it, so the apply that adopted it did not get to its end, whatever its tags say.
		if !i.ShowsOurToken() && !i.Spot {
			m.Borrow()
		}
		if m.Fresh = i.ShowsOurToken(); own {
			m.Origin = fleet.Launched
		}
		return m
	}
	return nil
}

// add puts an instance in the record, as a spare.
func (o *observer) add(i *fleet.Instance) *fleet.Member {
	m := fleet.NewMember(i)
	o.record.Members, o.seen[i.ID] = append(o.record.Members, m), true
	delete(o.others, i.ID)
	return m
}

// noteOthers puts the other batches in the record, oldest first.
func (o *observer) noteOthers() {
	byBatch := map[string][]*fleet.Instance{}
	for _, i := range slices.SortedFunc(maps.Values(o.others), func(a, b *fleet.Instance) int { return strings.Compare(a.ID, b.ID) }) {
		byBatch[i.Identity().ID] = append(byBatch[i.Identity().ID], i)
	}
	o.record.Others = nil
	for _, id := range slices.Sorted(maps.Keys(byBatch)) {
		other := o.owner.Other(id, byBatch[id])
		other.InState = !slices.ContainsFunc(other.Instances, func(instance string) bool { return !o.instanceLog.heldByAnother(instance, o.owner.ID) })
		o.record.Others = append(o.record.Others, other)
	}
}

// settleUnanswered forgets the launches that have shown in full, or that would have by now.
func (o *observer) settleUnanswered(listed []*fleet.Instance) {
	shown := map[string]int{}
	for _, i := range listed {
		shown[i.Token]++
	}
	o.record.Unanswered = slices.DeleteFunc(o.record.Unanswered, func(u fleet.Unanswered) bool {
		return shown[u.Token] >= u.Count || time.Since(u.At) > fleet.ListingLag
	})
}

func index(instances []*fleet.Instance) map[string]*fleet.Instance {
	byID := make(map[string]*fleet.Instance, len(instances))
	for _, i := range instances {
		byID[i.ID] = i
	}
	return byID
}
