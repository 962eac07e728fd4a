package reconcile

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// deleteGrace is how long a Create waits for the Delete of a renamed block, which Terraform
// starts at about the same time.
const deleteGrace = 5 * time.Second

// Runner performs one operation on one batch. Each brings the record that it is given up to
// date on every path, so the record is worth saving even with an error.
type Runner struct {
	Cloud  Cloud
	Ledger *Ledger
	Log    *slog.Logger
	Random func() uint64
	// Progressed, if set, is called whenever less is left to do than ever before.
	Progressed func()
}

// Report is what the user should hear of an operation, besides its error and the record's Others.
type Report struct {
	// Short is why keys have no member, though the operation succeeded.
	Short error
	// StillPending is why the pending tag may still be on a complete batch.
	StillPending error
	// PoweredOff is the members that were launched and then stopped by themselves, with their condition.
	PoweredOff []string
	// Switched is the members that were stopped or started after the plan, against instance_state.
	Switched []string
	// Outdated is the members that need a change which the plan could not know of.
	Outdated []string
	// TagsLeft is the keys of tags that the plan did not show, and that the next will remove.
	TagsLeft []string
	// Idle is the live instances without a key that the operation was not permitted to terminate.
	Idle []string
	// GivenBack is the borrowed instances that have lost our tags, and run on.
	GivenBack []string
	// Lost is the members that a batch of another name has taken.
	Lost []string
	// Grew means that volumes were made larger.
	Grew bool
	// Surplus counts the terminated instances that the operation did not launch.
	Surplus int
}

// Create launches a batch into an empty record, keeping what earlier attempts left. It sets b.ID.
// Earlier instances that it has no key for are terminated only if a Delete has handed them over,
// or if the plan showed a surplus.
func (r Runner) Create(ctx context.Context, b *fleet.Batch, record *fleet.Record, surplusShown bool) (Report, error) {
	if !r.Ledger.names.firstCreate(b.Name) {
		return Report{}, ErrNameClaimed
	}
	listed, unlock, err := r.lockAndList(ctx, b.Name)
	defer unlock()

	record.Unfinished = true
	record.Members = r.Ledger.instances.inheritance(b.Name)
	permit := diff.Permit{AnyKey: true, AnyInstance: surplusShown, Instances: map[string]bool{}}
	earlier := slices.Clone(listed)
	for _, m := range record.Members {
		permit.Instances[m.ID] = true
		earlier = append(earlier, &m.Instance)
	}
	b.ID = fleet.NewID(time.Now(), r.Random(), earlier) // the caller gets an ID even with an error
	if err != nil {
		return Report{}, err
	}
	defer r.Ledger.instances.hold(b.ID, record)

	l := r.newLoop(b, record, permit)
	defer r.noteLocation(ctx, record)
	l.observer.merge(listed, nil)
	if err := l.observer.watchOrphans(ctx); err != nil {
		return l.report(), err
	}
	return l.apply(ctx)
}

// lockAndList locks the name and lists it. If a finished batch shows, its Delete gets a moment to go first.
func (r Runner) lockAndList(ctx context.Context, name string) (listed []*fleet.Instance, unlock func(), err error) {
	for waited := false; ; waited = true {
		unlock, err = r.Ledger.names.lock(ctx, name)
		if err == nil {
			listed, err = r.Cloud.List(ctx, fleet.TagBatch, name)
		}
		if err != nil || waited || !slices.ContainsFunc(listed, r.isOfFinishedBatch) {
			return listed, unlock, err
		}
		unlock()
		_ = sleep(ctx, deleteGrace) // lock reports the end of ctx
	}
}

func (r Runner) isOfFinishedBatch(i *fleet.Instance) bool {
	live := i.Live() && !r.Ledger.instances.isTerminated(i.ID)
	finished := i.Genuine() && !i.Identity().Pending && !i.TaggedBorrowed()
	return live && finished
}

// Preview returns the record that a Create would start from. It writes nothing.
func (r Runner) Preview(ctx context.Context, b *fleet.Batch) (*fleet.Record, error) {
	listed, err := r.Cloud.List(ctx, fleet.TagBatch, b.Name)
	if err != nil {
		return nil, err
	}
	record := &fleet.Record{Unfinished: true, Members: r.Ledger.instances.inheritance(b.Name)}
	r.newObserver(b, record).merge(listed, nil)
	return record, nil
}

// Read refreshes the record. It writes nothing to the cloud.
func (r Runner) Read(ctx context.Context, b *fleet.Batch, record *fleet.Record) (Report, error) {
	o := r.newObserver(b, record)
	o.forget()
	if err := o.catchUp(ctx); err != nil {
		return Report{}, err
	}
	if err := r.readProtections(ctx, b, record); err != nil {
		return Report{}, err
	}
	// The Delete of a tainted batch is told only of instances that hold a key.
	if record.Unfinished && !record.KeysGuessed {
		changes := diff.Plan(b, record)
		changes.FillEmptyKeysIn(record)
	}
	r.Ledger.instances.hold(b.ID, record)
	return Report{Lost: o.rivals.lostToOtherNames}, nil
}

// Update makes the changes that a plan of this batch and record shows, and no others.
func (r Runner) Update(ctx context.Context, b *fleet.Batch, record *fleet.Record) (Report, error) {
	plan := diff.Plan(b, record)
	permit := plan.Permit()
	if err := CheckGuard(b.MaxTerminations, len(plan.Where((*diff.Outcome).Terminates)), plan.ErasedByEdits(diff.May)); err != nil {
		return Report{}, err
	}
	if record.KeysGuessed {
		plan.AssignIn(record)
	}
	unlock, err := r.Ledger.names.lock(ctx, b.Name)
	defer unlock()
	if err != nil {
		return Report{}, err
	}
	defer r.Ledger.instances.hold(b.ID, record)

	l := r.newLoop(b, record, permit)
	l.terminator.maxTerminations = b.MaxTerminations
	if err := l.observer.catchUpToWrite(ctx); err != nil {
		return l.report(), err
	}
	return l.apply(ctx)
}

// Delete terminates the batch and waits until it is gone. What the next batch, which may be
// nil, inherits is left running, and stays in the record.
func (r Runner) Delete(ctx context.Context, b *fleet.Batch, record *fleet.Record, next *fleet.NextBatch) (Report, error) {
	unlock, err := r.Ledger.names.lock(ctx, b.Name)
	defer unlock()
	if err != nil {
		return Report{}, err
	}
	// A Create that came first may have taken members over, and listings may not show that yet.
	record.Members = slices.DeleteFunc(record.Members, func(m *fleet.Member) bool { return r.Ledger.instances.heldByAnother(m.ID, b.ID) })

	keysGuessed := record.KeysGuessed
	adopted := record.Adopted
	permit := diff.Permit{AnyInstance: true, Except: func(m *fleet.Member) bool {
		return m.Live() && next != nil && next.Inherits(m, record.Unfinished)
	}}
	l := r.newLoop(b, record, permit)
	l.wantNothing()
	defer l.progress.log(ctx, "summary")
	err = l.observer.catchUpToWrite(ctx)
	if err == nil && next != nil {
		err = l.makeWayFor(ctx, next)
	}
	if err == nil {
		err = l.converge(ctx)
	}
	record.EndOperation(b, false)
	// The loop has reset these, but they are still true of whatever survives.
	record.KeysGuessed = keysGuessed
	record.Adopted = adopted
	if err == nil && next != nil && next.Name == b.Name {
		r.Ledger.instances.handOver(b.Name, record.Live())
	}
	return Report{Lost: l.observer.rivals.lostToOtherNames, GivenBack: l.givenBack}, err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return context.Cause(ctx)
}
