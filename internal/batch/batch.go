// Package batch carries out what package plan decides. Every operation is the same loop:
// observe the cloud, ask the planner, act.
package batch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/plan"
)

// Cloud is AWS as one operation sees it. Its methods pace and retry their calls.
type Cloud interface {
	// List returns every instance tagged with the batch name, or an error: never a part.
	List(ctx context.Context, name string) ([]*plan.Instance, error)
	// Find leaves out the IDs that EC2 does not know.
	Find(ctx context.Context, ids []string) ([]*plan.Instance, error)
	VolumeTags(ctx context.Context, ids []string) (map[string]plan.Tags, error)
	Targets(ctx context.Context, group string) ([]plan.Target, error)

	// Prepare must be called once before Launch.
	Prepare(ctx context.Context, spec plan.Spec) error
	// Launch and Terminate make one call, for as many as the buckets allow, and return that number.
	Launch(ctx context.Context, launch plan.Launch) (launched []*plan.Instance, asked int, err error)
	Terminate(ctx context.Context, ids []string) (asked int, err error)
	Unprotect(ctx context.Context, id string) error

	Tag(ctx context.Context, ids []string, tags plan.Tags) error
	Untag(ctx context.Context, ids, keys []string) error
	SetSecurityGroups(ctx context.Context, instance *plan.Instance, groups []string) error
	Register(ctx context.Context, group string, ids []string) error
	Deregister(ctx context.Context, group string, targets []plan.Target) error

	LeastTime(work plan.Work) time.Duration
	Counts() (calls, throttles int64)
}

// Runner performs one operation on one batch. Each brings the record it is given up to
// date on every path, so the record is worth saving even with an error.
type Runner struct {
	Cloud  Cloud
	Ledger *Ledger
	Log    *slog.Logger
}

// Report is what the user should hear of an operation besides its error.
type Report struct {
	// Short is why the batch has fewer members than wanted, though no fewer than its minimum.
	Short error
	// StillPending is why the pending tag could not be removed from a complete batch.
	StillPending error
	// Leftovers are the instances of an unfinished batch of this name and another launch spec.
	Leftovers []*plan.Instance
}

// The failures for which the user needs particular advice.
var (
	ErrNameInUse   = errors.New("a finished batch of this name exists")
	ErrNameClaimed = errors.New("another resource in this configuration has the same name")
	ErrTakenOver   = errors.New("another apply of the same name has taken over members")
	ErrAdoption    = errors.New("an instance cannot be adopted")
	ErrUnhealthy   = errors.New("a wave did not become healthy")
	ErrDying       = errors.New("instances terminate as they start")
	ErrNotFound    = errors.New("no live instance carries this name")
	ErrAmbiguous   = errors.New("several batches carry this name")
)

// Create launches a batch into an empty record, keeping what earlier attempts left. It sets b.ID.
func (r Runner) Create(ctx context.Context, b *plan.Batch, record *plan.Record) (Report, error) {
	inherited, ok := r.Ledger.claimName(b.Name)
	if !ok {
		return Report{}, ErrNameClaimed
	}
	record.Unfinished, record.Instances = true, inherited
	listed, err := r.Cloud.List(ctx, b.Name)
	b.ID = plan.NewID(time.Now(), randomText(), slices.Concat(inherited, listed))
	if err != nil {
		return Report{}, err
	}
	ours := index(inherited)
	if slices.ContainsFunc(listed, func(i *plan.Instance) bool { return i.Live() && i.Genuine() && !i.Unfinished() && ours[i.ID] == nil }) {
		record.Instances = nil
		return Report{}, ErrNameInUse
	}
	run := r.newRun(b, record)
	run.merge(listed, nil)
	defer func() { r.Ledger.claimInstances(b.ID, record.Instances) }()
	return run.apply(ctx)
}

// Read refreshes the record. It writes nothing to the cloud.
func (r Runner) Read(ctx context.Context, b *plan.Batch, record *plan.Record) (Report, error) {
	run := r.newRun(b, record)
	err := run.survey(ctx)
	// The Delete of a tainted batch is told only of instances that hold a slot.
	if record.Unfinished && !record.Imported {
		run.planner.Seat()
	}
	return run.report(), err
}

// Update makes the changes that a plan of this batch and record shows, and no others.
func (r Runner) Update(ctx context.Context, b *plan.Batch, record *plan.Record) (Report, error) {
	run := r.newRun(b, record)
	run.planner.Commit()
	if err := run.survey(ctx); err != nil {
		return Report{}, err
	}
	return run.apply(ctx)
}

// Delete terminates the batch and waits until it is gone. If the batch is unfinished, it
// leaves what the successor, which may be nil, will take over.
func (r Runner) Delete(ctx context.Context, b *plan.Batch, record *plan.Record, successor *plan.Successor) error {
	empty := *b
	empty.Slots, empty.VolumeTags, empty.DeviceTags = nil, nil, nil
	adopted := record.Adopted
	run := r.newRun(&empty, record)
	record.Adopted = adopted // still true of whatever survives
	run.owner.Specs = b.SpecHashes()
	run.deleting = true
	defer run.logCounts(ctx, "summary")

	var inherited []*plan.Instance
	run.release = func(i *plan.Instance) bool {
		if successor == nil || !record.Unfinished || !i.Live() || !successor.Inherits(i, b.ID) {
			return false
		}
		if successor.Name == b.Name && i.Genuine() && successor.Specs[i.Spec] {
			inherited = append(inherited, i)
		}
		return true
	}
	// Under create_before_destroy the successor came first, and listings may not show its tags yet.
	for _, id := range r.Ledger.claimedByOthers(b.ID) {
		run.gone[id] = true
	}
	record.Instances = slices.DeleteFunc(record.Instances, func(i *plan.Instance) bool { return run.gone[i.ID] })

	err := run.survey(ctx)
	if err == nil {
		err = run.converge(ctx)
	}
	if err != nil {
		record.Instances = append(record.Instances, inherited...)
		return err
	}
	r.Ledger.bequeath(b.Name, inherited)
	return nil
}

// Import finds the batch of a name. A finished one is preferred to unfinished attempts.
func (r Runner) Import(ctx context.Context, name string) (id string, record *plan.Record, err error) {
	listed, err := r.Cloud.List(ctx, name)
	if err != nil {
		return "", nil, err
	}
	listed = slices.DeleteFunc(listed, func(i *plan.Instance) bool { return !i.Live() || !i.Genuine() })
	if len(listed) == 0 {
		return "", nil, ErrNotFound
	}
	finished := map[string]bool{}
	for _, i := range listed {
		id = max(id, i.Tags[plan.TagID])
		if !i.Unfinished() {
			finished[i.Tags[plan.TagID]] = true
		}
	}
	switch ids := slices.Sorted(maps.Keys(finished)); len(ids) {
	case 0:
	case 1:
		// The latest ID stays, or what a later attempt left would never be ours to remove.
		listed = slices.DeleteFunc(listed, func(i *plan.Instance) bool { return i.Tags[plan.TagID] != ids[0] })
	default:
		return "", nil, fmt.Errorf("%w: their %s tags are %s", ErrAmbiguous, plan.TagID, strings.Join(ids, ", "))
	}
	return id, plan.Import(listed), nil
}

func randomText() string { return strings.ToLower(rand.Text()[:16]) }
