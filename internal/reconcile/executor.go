package reconcile

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// parallelWrites is how many calls of one action run at once, unless it is serial.
const parallelWrites = 10

// executor makes every write but the launches. Each action has a lane, and no lane waits for another.
type executor struct {
	cloud      Cloud
	calls      *calls
	observer   *observer
	terminator *terminator

	lanes map[*fleet.Action]*lane
	made  int // edits
	grew  bool
	setbacks
}

type lane struct {
	queue    [][]fleet.Edit // a call each
	underWay int
	// failingSince is when the first of the failures came that have followed its last success.
	failingSince time.Time
	worked       bool
	refusals     int
}

// company is what the edits of one call have in common.
type company struct {
	action            *fleet.Action
	tags, part, value string
	port              int32
	party             int
}

func companyOf(e fleet.Edit, party int) company {
	return company{e.Action, e.Tags.Signature(), e.Group + e.Device, e.Value, e.Port, party}
}

// dispatch replaces what is queued by the edits of a new diff, and starts as many calls as may run at once.
func (x *executor) dispatch(ctx context.Context, edits []fleet.Edit) error {
	for _, l := range x.lanes {
		l.queue = nil
	}
	var order []company
	together := map[company][]fleet.Edit{}
	for _, e := range x.due(edits) {
		c := companyOf(e, x.of(e).party)
		if together[c] == nil {
			order = append(order, c)
		}
		together[c] = append(together[c], e)
	}
	// Both halves of a call that failed go before the halves of either.
	slices.SortStableFunc(order, func(a, b company) int { return a.party - b.party })
	for _, c := range order {
		l := x.lane(c.action)
		l.queue = slices.AppendSeq(l.queue, slices.Chunk(together[c], c.action.PerCall))
	}
	byVerb := func(a, b *fleet.Action) int { return strings.Compare(a.Verb, b.Verb) }
	for _, action := range slices.SortedFunc(maps.Keys(x.lanes), byVerb) {
		if l := x.lanes[action]; len(l.queue)+l.underWay == 0 {
			l.failingSince = time.Time{}
		}
		if err := x.fill(ctx, action); err != nil {
			return err
		}
	}
	return nil
}

func (x *executor) lane(action *fleet.Action) *lane {
	if x.lanes[action] == nil {
		x.lanes[action] = &lane{}
	}
	return x.lanes[action]
}

// busy reports whether a write is under way.
func (x *executor) busy() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(x.lanes)), func(l *lane) bool { return l.underWay > 0 })
}

// restartsAreFutile reports whether further restarts would only stop members for a change that EC2 refuses.
func (x *executor) restartsAreFutile() bool {
	return slices.ContainsFunc([]*fleet.Action{fleet.Retype, fleet.SetUserData}, func(action *fleet.Action) bool {
		l := x.lanes[action]
		return l != nil && !l.worked && l.refusals >= mostRefusedTypes
	})
}

// fill starts calls from the action's queue.
func (x *executor) fill(ctx context.Context, action *fleet.Action) error {
	l := x.lanes[action]
	for len(l.queue) > 0 && l.underWay < parallelWrites && (l.underWay == 0 || !action.Serial) && ctx.Err() == nil {
		edits := l.queue[0]
		confirm, err := x.terminator.clear(edits)
		if err != nil {
			return err
		}
		write := fleet.Write{Change: edits[0].Change}
		for _, e := range edits {
			write.Resources = append(write.Resources, e.Resource)
			e.Member.Busy = append(e.Member.Busy, action)
		}
		l.queue, l.underWay = l.queue[1:], l.underWay+1
		x.calls.start(func() answer {
			asked, err := x.cloud.Write(ctx, write, confirm)
			return func() (bool, error) { return x.receive(ctx, edits, asked, err) }
		})
	}
	return nil
}

func (x *executor) receive(ctx context.Context, edits []fleet.Edit, asked int, err error) (again bool, _ error) {
	action, sent := edits[0].Action, edits[:asked]
	l := x.lanes[action]
	l.underWay--
	for _, e := range edits {
		n := slices.Index(e.Member.Busy, action)
		e.Member.Busy = slices.Delete(e.Member.Busy, n, n+1)
	}
	// A call that was cut short may have taken something away, which is put back like any other.
	takesAway := action == fleet.Drain || edits[0].Former != ""
	if err == nil || takesAway && ctx.Err() != nil {
		x.note(sent)
	}
	switch {
	case endsOperation(ctx, err):
		return false, err
	case err != nil:
		x.failed(l, sent, err)
		return true, nil
	}
	l.failingSince, l.worked = time.Time{}, true
	if len(l.queue) == 0 || asked < len(edits) {
		return true, nil
	}
	return false, x.fill(ctx, action)
}

func (x *executor) note(sent []fleet.Edit) {
	o := x.observer
	x.made, x.grew = x.made+len(sent), x.grew || sent[0].Disk.SizeGiB > 0
	for _, e := range sent {
		e.Note(time.Now())
		if e.Action == fleet.SetUserData {
			x.record.NoteUserData(e.Member, e.Spec.GuestUserData())
		}
		x.succeeded(e)
		if x.terminator.note(e); e.Member.Unconfirmed != nil {
			o.pace.now()
		}
	}
	if effect := sent[0].Action.Effect; effect != fleet.Immediate {
		o.behind = true
		o.pace.restart(effect == fleet.Slow)
	}
}

// putBack returns what an operation has taken from members for a step that never came: their registrations
// and their profiles. It works after Ctrl-C or a timeout too, for a few seconds.
func (x *executor) putBack(ctx context.Context, members []*fleet.Member) {
	most := 2 * time.Minute
	if ctx.Err() != nil {
		most = 4 * time.Second
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), most)
	defer func() { cancel(); _ = x.calls.collect() }() // the operation has its error already
	x.hurried = true
	defer func() { x.hurried = false }() // the tags that end a Create are yet to be written
	for {
		var edits []fleet.Edit
		for _, m := range members {
			edits = append(edits, m.PutBack()...)
			edits = append(edits, m.PutProfileBack()...)
		}
		if x.dispatch(ctx, edits) != nil || !x.busy() {
			return
		}
		if _, err := x.calls.await(ctx, most); err != nil {
			return
		}
	}
}
