package reconcile

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

const refusalsShown = 10

var instanceID = regexp.MustCompile(`\bi-[0-9a-f]+\b`)

// bulkCall acts on as many of the first IDs as the buckets allow, and returns that number.
type bulkCall func(ctx context.Context, ids []string) (asked int, err error)

// bulk is a call that acts on many instances, and that a single one can fail for all.
type bulk struct {
	call    bulkCall
	refused func(error) bool // true of an error that lies with some of the instances
	done    func([]*fleet.Member)
}

// send acts on all of the members that AWS lets it, and returns the rest.
func (b bulk) send(ctx context.Context, members []*fleet.Member) (refused refusals, err error) {
	for len(members) > 0 {
		asked, err := b.call(ctx, fleet.IDs(members))
		sent := members[:asked]
		members = members[asked:]
		switch {
		case err == nil:
			b.done(sent)
		case b.refused(err):
			found, err := b.pickOut(ctx, sent, err)
			if refused.merge(found); err != nil {
				return refused, err
			}
		default:
			return refused, err
		}
	}
	return refused, nil
}

// pickOut takes the error's word for the instances that it names. It may not name them all,
// so the rest go again in halves.
func (b bulk) pickOut(ctx context.Context, sent []*fleet.Member, cause error) (refused refusals, err error) {
	named := map[string]bool{}
	for _, id := range instanceID.FindAllString(cause.Error(), -1) {
		named[id] = true
	}
	var rest []*fleet.Member
	for _, m := range sent {
		if len(sent) == 1 || named[m.ID] {
			refused.add(m, cause)
		} else {
			rest = append(rest, m)
		}
	}
	for _, half := range [][]*fleet.Member{rest[:len(rest)/2], rest[len(rest)/2:]} {
		found, err := b.send(ctx, half)
		if refused.merge(found); err != nil {
			return refused, err
		}
	}
	return refused, nil
}

// refusals are the members that AWS would not act on.
type refusals struct {
	members []*fleet.Member
	causes  map[*fleet.Member]error
}

func (r *refusals) has(m *fleet.Member) bool { return r.causes[m] != nil }

func (r *refusals) add(m *fleet.Member, cause error) {
	if r.causes == nil {
		r.causes = map[*fleet.Member]error{}
	}
	r.members, r.causes[m] = append(r.members, m), cause
}

func (r *refusals) merge(more refusals) {
	for _, m := range more.members {
		r.add(m, more.causes[m])
	}
}

// err names the members, and gives AWS's words for the first.
func (r *refusals) err(verb string) error {
	if len(r.members) == 0 {
		return nil
	}
	var names []string
	for _, m := range r.members[:min(len(r.members), refusalsShown)] {
		names = append(names, fmt.Sprintf("%q (%s)", m.Key(), m.ID))
	}
	if more := len(r.members) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return fmt.Errorf("EC2 would not %s %s: %w", verb, strings.Join(names, ", "), r.causes[r.members[0]])
}
