package batch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/plan"
)

const protectedShown = 10

// terminate ends instances in bulk. One protected instance fails a whole call, so those
// are picked out, and kept unless force_destroy says otherwise.
func (r *run) terminate(ctx context.Context, instances []*plan.Instance) (progressed bool, err error) {
	r.needsListing = true
	defer r.pace.hurry()

	protected, err := r.terminateUnprotected(ctx, instances)
	if err == nil && r.batch.ForceDestroy {
		_, err = each(ctx, protected, func(i *plan.Instance) error { return r.Cloud.Unprotect(ctx, i.ID) }, func(*plan.Instance) {})
		if err == nil {
			protected, err = r.terminateUnprotected(ctx, protected)
		}
	}
	if err != nil {
		return slices.ContainsFunc(instances, func(i *plan.Instance) bool { return !i.Live() }), err
	}
	for _, i := range protected {
		r.planner.Keep(i)
	}
	r.protected = append(r.protected, protected...)
	return true, nil
}

func (r *run) terminateUnprotected(ctx context.Context, instances []*plan.Instance) (protected []*plan.Instance, err error) {
	for len(instances) > 0 {
		asked, err := r.Cloud.Terminate(ctx, plan.IDs(instances))
		sent := instances[:asked]
		instances = instances[asked:]
		switch {
		case err == nil:
			for _, i := range sent {
				i.NoteTerminated()
			}
			r.progress.terminated.Add(int64(asked))
		case errors.Is(err, plan.ErrProtected):
			found, err := r.pickOutProtected(ctx, sent, err)
			if protected = append(protected, found...); err != nil {
				return protected, err
			}
		default:
			return protected, err
		}
	}
	return protected, nil
}

// pickOutProtected takes the error's word for the instances that it names. It may not name
// them all, so the rest go again in halves.
func (r *run) pickOutProtected(ctx context.Context, sent []*plan.Instance, refusal error) (protected []*plan.Instance, err error) {
	var rest []*plan.Instance
	message := refusal.Error()
	for _, i := range sent {
		if len(sent) == 1 || strings.Contains(message, i.ID) {
			protected = append(protected, i)
		} else {
			rest = append(rest, i)
		}
	}
	for _, half := range [][]*plan.Instance{rest[:len(rest)/2], rest[len(rest)/2:]} {
		found, err := r.terminateUnprotected(ctx, half)
		if protected = append(protected, found...); err != nil {
			return protected, err
		}
	}
	return protected, nil
}

func (r *run) protectedError() error {
	if len(r.protected) == 0 {
		return nil
	}
	var names []string
	for _, i := range r.protected[:min(len(r.protected), protectedShown)] {
		names = append(names, fmt.Sprintf("%q (%s)", i.Key, i.ID))
	}
	if more := len(r.protected) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return fmt.Errorf("%w for %s", plan.ErrProtected, strings.Join(names, ", "))
}
