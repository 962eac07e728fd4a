package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// quietOrphans is how long a live Create can go without a visible sign: its longest poll, and a margin.
const quietOrphans = 15 * time.Second

// rivalry is what an observer has seen of other applies that use the name.
type rivalry struct {
	// lost counts the members that another batch has taken since the operation began to write.
	lost             int
	lostToOtherNames []string
	rivalLaunched    bool
	// listed holds every instance seen so far, and is nil until the first listing has been merged.
	listed       map[string]bool
	restitutions []restitution
}

// restitution is the tags that give an instance back to the batch that had it first.
type restitution struct {
	id   string
	tags fleet.Tags
}

// lose drops a member that another batch has.
func (o *observer) lose(m *fleet.Member, listed *fleet.Instance) {
	if tags := o.owner.TagsToRestore(m, listed); tags != nil {
		o.restitutions = append(o.restitutions, restitution{m.ID, tags})
		listed.Tags = listed.Tags.With(tags)
	}
	o.gone[m.ID] = true
	if !listed.Live() {
		return
	}
	o.lost++
	if listed.Identity().Name == o.owner.Name {
		o.others[m.ID] = listed
	} else {
		o.lostToOtherNames = append(o.lostToOtherNames, m.ID)
	}
}

// restitute undoes the takeovers that turned out to have come too late.
func (o *observer) restitute(ctx context.Context) error {
	var errs []error
	for _, r := range o.restitutions {
		write := fleet.Write{Change: fleet.Change{Action: fleet.Tag, Tags: r.tags}, Resources: []string{r.id}}
		_, err := o.cloud.Write(ctx, write, func(context.Context) error { return nil })
		errs = append(errs, err)
	}
	o.restitutions = nil
	return errors.Join(errs...)
}

// noteRivalLaunches looks for instances that another batch has launched since the first listing.
func (o *observer) noteRivalLaunches(listed []*fleet.Instance) {
	first := o.listed == nil
	if first {
		o.listed = map[string]bool{}
	}
	for _, i := range listed {
		if !first && !o.listed[i.ID] && i.Launched.After(o.started) && i.Live() {
			relation := o.owner.Relation(i)
			o.rivalLaunched = o.rivalLaunched || relation == fleet.Orphan || relation == fleet.OtherBatch
		}
		o.listed[i.ID] = true
	}
}

// surveyToWrite is survey for an operation that is about to write.
func (o *observer) surveyToWrite(ctx context.Context) error {
	if err := o.survey(ctx); err != nil {
		return err
	}
	o.lost = 0 // those were lost before it began
	return o.watchOrphans(ctx)
}

// watchOrphans waits until young orphans have booted and then been quiet for a while.
// A Create that is still alive shows itself meanwhile: it launches more, or finishes.
func (o *observer) watchOrphans(ctx context.Context) error {
	for quietSince, before := time.Now(), 0; ; {
		orphans := slices.DeleteFunc(o.record.Live(), func(m *fleet.Member) bool { return !o.isOrphan(m) || !mayBeUnlisted(m) })
		if len(orphans) != before || slices.ContainsFunc(orphans, func(m *fleet.Member) bool { return m.State == fleet.Pending }) {
			quietSince, before = time.Now(), len(orphans)
		}
		if err := o.rival(); err != nil || len(orphans) == 0 || time.Since(quietSince) >= quietOrphans {
			return err
		}
		if err := o.poller.wait(ctx); err != nil {
			return err
		}
		if err := o.observe(ctx); err != nil {
			return err
		}
	}
}

// rival returns the error with which an operation gives way to another batch, if it must.
// A finished batch has nothing to give up, unless it loses members.
func (o *observer) rival() (err error) {
	switch {
	case o.deleting:
	case o.record.Unfinished && o.blocker() != nil:
		err = o.blocker()
	case o.lost > 0:
		err = fmt.Errorf("%w, and has taken %d of the instances", ErrRival, o.lost)
	case o.record.Unfinished && o.rivalLaunched:
		err = fmt.Errorf("%w, and has launched instances since this one began", ErrRival)
	}
	if err != nil {
		o.releaseOrphans()
	}
	return err
}

// releaseOrphans lets go of what has not been claimed yet, since it may be the rival's.
func (o *observer) releaseOrphans() {
	o.record.Members = slices.DeleteFunc(o.record.Members, func(m *fleet.Member) bool {
		if o.gone[m.ID] = o.isOrphan(m); o.gone[m.ID] {
			o.others[m.ID] = &m.Instance
		}
		return o.gone[m.ID]
	})
	o.noteOthers()
}

func (o *observer) isOrphan(m *fleet.Member) bool {
	return m.Live() && m.Origin == fleet.Known && o.owner.Relation(&m.Instance) == fleet.Orphan
}

// blocker returns an error if launching would double the fleet.
func (o *observer) blocker() error {
	for _, other := range o.record.Others {
		if other.Blocks(o.record) {
			return fmt.Errorf("%w, with the ID %s", ErrNameInUse, other.ID)
		}
	}
	return nil
}
