package reconcile

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

const (
	// firstListingLag is how long AWS advises to wait for a new instance to show in a listing.
	firstListingLag = 5 * time.Minute
	// idsPerListing is how many instances one call can ask for by ID.
	idsPerListing = 200
	// byNameAdvantage is how many times as many a call returns when it asks by the batch's name.
	byNameAdvantage = 5
)

// observer keeps the record in step with EC2's listings.
type observer struct {
	details
	instanceLog *instanceLog
	owner       fleet.Owner
	poller      *poller
	rivals      rivals
	started     time.Time
	lastListing time.Time
	// lastLook is when the latest reads began that together show how every member fares.
	lastLook time.Time

	// ownLaunch says whether a client token is this operation's, and whether its reply is still to come.
	ownLaunch func(token string) (own, awaited bool)
	// onEnd is called for a member that has died, or whose shutdown is complete.
	onEnd func(m *fleet.Member, key string, died bool)

	// By instance ID.
	seen   map[string]bool            // members whose tags have been read
	gone   map[string]bool            // former members, which a listing that lags must not bring back
	others map[string]*fleet.Instance // the live instances of other batches of the name

	// stale is true if something has happened since the last listing of the whole batch.
	stale bool
	// expectsMore is true if the next listing has to be of the whole batch, as it may show an instance that the record lacks.
	expectsMore     bool
	locationChecked bool
}

func (r Runner) newObserver(b *fleet.Batch, record *fleet.Record) *observer {
	return &observer{
		details:     newDetails(r.Cloud, b, record),
		instanceLog: r.Ledger.instances,
		owner:       b.Owner(),
		poller:      &poller{started: time.Now(), restarted: time.Now()},
		started:     time.Now(),
		ownLaunch:   func(string) (bool, bool) { return false, false },
		onEnd:       func(*fleet.Member, string, bool) {},
		seen:        map[string]bool{},
		gone:        map[string]bool{},
		others:      map[string]*fleet.Instance{},
	}
}

// catchUp observes until everything that the record mentions has been seen or is surely gone.
func (o *observer) catchUp(ctx context.Context) error {
	r := o.record
	if err := CheckRegion(r, o.cloud.Region()); err != nil {
		return err
	}
	unseen := func(m *fleet.Member) bool { return !o.seen[m.ID] }
	for {
		if err := o.observe(ctx); err != nil {
			return err
		}
		if len(r.Unanswered) == 0 && !slices.ContainsFunc(r.Members, unseen) {
			break
		}
		if err := o.poller.wait(ctx); err != nil {
			return err
		}
	}
	// Now that all tags are known, they settle a guess.
	pending := func(m *fleet.Member) bool { return m.Identity().Pending }
	if r.UnfinishedGuessed && !slices.ContainsFunc(r.Members, pending) {
		r.Unfinished = false
	}
	return nil
}

// observe lists the whole batch.
func (o *observer) observe(ctx context.Context) error {
	began := time.Now()
	listed, err := o.cloud.List(ctx, fleet.TagBatch, o.owner.Name)
	if err != nil {
		return err
	}
	// A member whose tags were removed is still a member, so ask for the missing ones by ID.
	present := index(listed)
	missing := where(o.record.Members, func(m *fleet.Member) bool {
		justLaunched := m.Origin == fleet.Launched && mayBeUnlisted(m)
		return present[m.ID] == nil && !justLaunched
	})
	found, err := o.cloud.Find(ctx, fleet.IDs(missing))
	if err != nil {
		return err
	}
	all := slices.Concat(listed, found)
	if err := o.locate(ctx, all); err != nil {
		return err
	}
	o.stale = false
	o.expectsMore = false
	o.merge(all, missing)
	o.settleUnanswered(listed)
	return o.endLook(ctx, began)
}

// observeOnly looks again at some members.
func (o *observer) observeOnly(ctx context.Context, members []*fleet.Member) error {
	if o.cheaperByName(len(members)) || o.expectsMore || len(o.record.Unanswered) > 0 {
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
	return o.read(ctx, members)
}

// cheaperByName reports whether to list the whole batch, rather than n of its members by ID.
func (o *observer) cheaperByName(n int) bool {
	all := len(o.record.Members)
	if n == 0 || n*byNameAdvantage < all {
		return false
	}
	// Where one call by ID is enough, the whole batch is listed only if it is no larger than such a call.
	return n > idsPerListing || all <= idsPerListing
}

// mayBeUnlisted reports whether the member is so new that its absence from a listing proves nothing.
func mayBeUnlisted(m *fleet.Member) bool {
	age := time.Since(m.Launched)
	return age < fleet.ListingLag || m.State == fleet.Pending && age < firstListingLag
}

// merge brings a listing into the record. Members that were asked for by ID and are not in it may be gone.
func (o *observer) merge(listed []*fleet.Instance, askedFor []*fleet.Member) {
	o.lastListing = time.Now()
	o.noteRivalLaunches(listed)
	members := o.record.ByID()
	present := index(listed)
	for _, m := range askedFor {
		vanished := present[m.ID] == nil && !mayBeUnlisted(m) && len(m.Busy) == 0
		if vanished && !o.gone[m.ID] {
			o.gone[m.ID] = true
			o.onEnd(m, m.Key(), m.Live())
		}
	}
	for _, i := range listed {
		if m := members[i.ID]; m != nil && !o.gone[i.ID] {
			o.refresh(m, i)
		} else {
			members[i.ID] = o.discover(i)
		}
	}
	o.dropGone()
	o.noteOthers()
}

func (o *observer) dropGone() {
	o.record.Members = slices.DeleteFunc(o.record.Members, func(m *fleet.Member) bool { return o.gone[m.ID] })
}

func (o *observer) refresh(m *fleet.Member, listed *fleet.Instance) {
	// The listing may be from before or after the call that is under way.
	if len(m.Busy) > 0 {
		o.stale = true
		return
	}
	takeTags := false
	switch o.owner.Ownership(m, listed, time.Now()) {
	case fleet.Lost:
		o.lose(m, listed)
		return
	case fleet.Held:
		// Tags are taken once, and again when the owner changes. Otherwise our own writes are newer than any listing.
		takeTags = !o.seen[m.ID] || listed.Identity() != m.Identity()
		m.Unconfirmed = nil
	}
	o.seen[m.ID] = true
	if m.Outdates(listed, time.Now()) {
		return
	}
	wasLive := m.Live()
	key := m.Key() // Refresh takes it from a member that has died
	m.Refresh(listed, takeTags, time.Now())
	o.batch.TakeReport(m, listed)
	o.gone[m.ID] = m.State == fleet.Terminated
	if died := wasLive && !m.Live(); died || o.gone[m.ID] {
		o.onEnd(m, key, died)
	}
}

// discover judges an instance that the record lacks, and returns it as a member if it is to be one.
func (o *observer) discover(i *fleet.Instance) *fleet.Member {
	own, awaited := o.ownLaunch(i.Token)
	if !i.Live() {
		delete(o.others, i.ID)
	}
	// The reply to an awaited launch will add the instance, with its key.
	if i.State == fleet.Terminated || awaited || o.instanceLog.isTerminated(i.ID) {
		return nil
	}
	relation := o.owner.Relation(i)
	// A Delete leaves alone what the Create before it has taken over.
	takenOver := o.purpose == forDelete && o.instanceLog.heldByAnother(i.ID, o.owner.ID)
	offLimits := o.gone[i.ID] || takenOver
	mayTakeOver := relation == fleet.Orphan && !o.rivals.launched
	if !offLimits && (relation == fleet.Ours || mayTakeOver) {
		return o.addDiscovered(i, own)
	}
	if relation != fleet.Ours && relation != fleet.Foreign && i.Live() {
		o.others[i.ID] = i
	}
	return nil
}

func (o *observer) addDiscovered(i *fleet.Instance, ownLaunch bool) *fleet.Member {
	m := o.add(i)
	m.Fresh = i.ShowsOurToken()
	// We did not launch it and state lacks it, so the apply that adopted it never succeeded, whatever its tags say.
	if !i.ShowsOurToken() && !i.Spot {
		m.Borrow()
	}
	if ownLaunch {
		m.Origin = fleet.Launched
	}
	return m
}

// add puts an instance in the record, as a spare.
func (o *observer) add(i *fleet.Instance) *fleet.Member {
	m := fleet.NewMember(i)
	o.record.Members = append(o.record.Members, m)
	o.seen[i.ID] = true
	delete(o.others, i.ID)
	return m
}

// noteOthers puts the other batches in the record, oldest first.
func (o *observer) noteOthers() {
	byBatch := map[string][]*fleet.Instance{}
	for _, id := range slices.Sorted(maps.Keys(o.others)) {
		i := o.others[id]
		byBatch[i.Identity().ID] = append(byBatch[i.Identity().ID], i)
	}
	notInState := func(id string) bool { return !o.instanceLog.heldByAnother(id, o.owner.ID) }
	o.record.Others = nil
	for _, id := range slices.Sorted(maps.Keys(byBatch)) {
		other := o.owner.Other(id, byBatch[id])
		other.InState = !slices.ContainsFunc(other.Instances, notInState)
		o.record.Others = append(o.record.Others, other)
	}
}

// settleUnanswered stops waiting for the launches without a reply whose instances are all listed, or would be by now.
func (o *observer) settleUnanswered(listed []*fleet.Instance) {
	byToken := map[string]int{}
	for _, i := range listed {
		byToken[i.Token]++
	}
	o.record.Unanswered = slices.DeleteFunc(o.record.Unanswered, func(u fleet.Unanswered) bool {
		return byToken[u.Token] >= u.Count || time.Since(u.At) > fleet.ListingLag
	})
}

func index(instances []*fleet.Instance) map[string]*fleet.Instance {
	byID := make(map[string]*fleet.Instance, len(instances))
	for _, i := range instances {
		byID[i.ID] = i
	}
	return byID
}

// where returns the items that pass the test, in a new slice.
func where[T any](items []T, test func(T) bool) (passed []T) {
	for _, item := range items {
		if test(item) {
			passed = append(passed, item)
		}
	}
	return passed
}
