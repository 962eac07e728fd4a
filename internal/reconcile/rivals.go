package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// A rival is an apply in another process that uses the same batch name. No lock keeps it out,
// so an operation watches the listings for signs of one, and gives way.

// quietOrphans is how long a running Create can go without a visible sign: its longest poll, and a margin.
const quietOrphans = 15 * time.Second

// rivals is what an observer has seen of them.
type rivals struct {
	// membersLost counts those that another batch has taken since the operation began to write.
	membersLost      int
	lostToOtherNames []string
	// launched is true if another batch has launched an instance since the operation began.
	launched bool
	// everListed holds the ID of every instance seen so far. It is nil before the first listing.
	everListed map[string]bool
	// undo is the writes that return instances to the batches that had them first.
	undo []fleet.Write
}

// lose drops a member that another batch has.
func (o *observer) lose(m *fleet.Member, listed *fleet.Instance) {
	if tags := o.owner.TagsToRestore(m, listed); tags != nil {
		restore := fleet.Write{Change: fleet.Change{Action: fleet.Tag, Tags: tags}, Resources: []string{m.ID}}
		o.rivals.undo = append(o.rivals.undo, restore)
		listed.Tags = listed.Tags.With(tags)
	}
	o.gone[m.ID] = true
	if !listed.Live() {
		return
	}
	o.rivals.membersLost++
	if listed.Identity().Name == o.owner.Name {
		o.others[m.ID] = listed
	} else {
		o.rivals.lostToOtherNames = append(o.rivals.lostToOtherNames, m.ID)
	}
}

// undoTakeovers restores the ownership tags of the instances that we took over and that turned out to be another's.
func (o *observer) undoTakeovers(ctx context.Context) error {
	var errs []error
	for _, write := range o.rivals.undo {
		_, err := o.cloud.Write(ctx, write, func(context.Context) error { return nil })
		errs = append(errs, err)
	}
	o.rivals.undo = nil
	return errors.Join(errs...)
}

// noteRivalLaunches looks for instances that another batch has launched since the first listing.
func (o *observer) noteRivalLaunches(listed []*fleet.Instance) {
	first := o.rivals.everListed == nil
	if first {
		o.rivals.everListed = map[string]bool{}
	}
	for _, i := range listed {
		appeared := !first && !o.rivals.everListed[i.ID]
		o.rivals.everListed[i.ID] = true
		if appeared && i.Live() && i.Launched.After(o.started) {
			if relation := o.owner.Relation(i); relation == fleet.Orphan || relation == fleet.OtherBatch {
				o.rivals.launched = true
			}
		}
	}
}

// catchUpToWrite is catchUp for an operation that is about to write.
func (o *observer) catchUpToWrite(ctx context.Context) error {
	if err := o.catchUp(ctx); err != nil {
		return err
	}
	o.rivals.membersLost = 0 // those were lost before it began
	return o.watchOrphans(ctx)
}

// watchOrphans waits until young orphans have booted and then been quiet for a while.
// If the Create that launched them is still running, it shows itself meanwhile: it launches more, or finishes.
func (o *observer) watchOrphans(ctx context.Context) error {
	youngOrphan := func(m *fleet.Member) bool { return o.isOrphan(m) && mayBeUnlisted(m) }
	booting := func(m *fleet.Member) bool { return m.State == fleet.Pending }
	quietSince := time.Now()
	lastCount := 0
	for {
		orphans := where(o.record.Members, youngOrphan)
		if len(orphans) != lastCount || slices.ContainsFunc(orphans, booting) {
			quietSince = time.Now()
			lastCount = len(orphans)
		}
		if err := o.yieldToRival(); err != nil {
			return err
		}
		if len(orphans) == 0 || time.Since(quietSince) >= quietOrphans {
			return nil
		}
		if err := o.poller.wait(ctx); err != nil {
			return err
		}
		if err := o.observe(ctx); err != nil {
			return err
		}
	}
}

// yieldToRival returns an error if the operation must give way to another batch.
// A finished batch has nothing to give up, unless it loses members. A Delete never gives way.
func (o *observer) yieldToRival() (err error) {
	if o.purpose == forDelete {
		return nil
	}
	switch {
	case o.record.Unfinished && o.nameInUse() != nil:
		err = o.nameInUse()
	case o.rivals.membersLost > 0:
		err = fmt.Errorf("%w, and has taken %d of the instances", ErrRival, o.rivals.membersLost)
	case o.record.Unfinished && o.rivals.launched:
		err = fmt.Errorf("%w, and has launched instances since this one began", ErrRival)
	}
	if err != nil {
		o.releaseOrphans()
	}
	return err
}

// releaseOrphans lets go of the orphans that do not carry our ID yet, since they may be the rival's.
func (o *observer) releaseOrphans() {
	for _, m := range o.record.Members {
		o.gone[m.ID] = o.isOrphan(m)
		if o.gone[m.ID] {
			o.others[m.ID] = &m.Instance
		}
	}
	o.dropGone()
	o.noteOthers()
}

func (o *observer) isOrphan(m *fleet.Member) bool {
	return m.Live() && m.Origin == fleet.Known && o.owner.Relation(&m.Instance) == fleet.Orphan
}

// nameInUse returns an error if another batch has the name, so that launching would double the fleet.
func (o *observer) nameInUse() error {
	for _, other := range o.record.Others {
		if other.Blocks(o.record) {
			return fmt.Errorf("%w, with the ID %s", ErrNameInUse, other.ID)
		}
	}
	return nil
}
