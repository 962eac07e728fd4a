package batch

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/plan"
)

// How long after its launch an instance may be missing from listings without being gone.
// One that has never been seen running gets the five minutes that AWS advises.
const (
	listingLag      = 2 * time.Minute
	firstListingLag = 5 * time.Minute
)

// sightings is what this run has seen, beyond what the record keeps.
type sightings struct {
	seen         map[string]bool // instances and volumes
	gone         map[string]bool // a stale listing must not bring these back
	leftovers    map[string]*plan.Instance
	lost         bool
	needsListing bool
	missingGroup error
}

func newSightings() sightings {
	return sightings{seen: map[string]bool{}, gone: map[string]bool{}, leftovers: map[string]*plan.Instance{}}
}

// survey observes until everything that the record mentions has been seen or is surely gone.
func (r *run) survey(ctx context.Context) error {
	for {
		if err := r.observe(ctx); err != nil {
			return err
		}
		unseen := slices.ContainsFunc(r.record.Instances, func(i *plan.Instance) bool { return !r.seen[i.ID] })
		if !unseen && len(r.record.Unanswered) == 0 {
			r.lost = false
			return nil
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-r.pace.due():
			r.pace.polled()
		}
	}
}

// observe lists the whole batch.
func (r *run) observe(ctx context.Context) error {
	listed, err := r.Cloud.List(ctx, r.batch.Name)
	if err != nil {
		return err
	}
	// A member whose tags were removed is still a member, so ask for the missing ones by ID.
	present := index(listed)
	missing := slices.DeleteFunc(slices.Clone(r.record.Instances), func(i *plan.Instance) bool {
		return present[i.ID] != nil || i.Fresh && mayBeUnlisted(i)
	})
	found, err := r.Cloud.Find(ctx, plan.IDs(missing))
	if err != nil {
		return err
	}
	r.merge(slices.Concat(listed, found), missing)
	r.settleUnanswered(listed)
	r.needsListing = false
	return r.observeAttachments(ctx)
}

func (r *run) observeOnly(ctx context.Context, instances []*plan.Instance) error {
	if len(instances) == 0 {
		return nil
	}
	found, err := r.Cloud.Find(ctx, plan.IDs(instances))
	if err != nil {
		return err
	}
	r.merge(found, instances)
	r.needsListing = true
	return r.observeAttachments(ctx)
}

func mayBeUnlisted(i *plan.Instance) bool {
	age := time.Since(i.Launched)
	return age < listingLag || i.State == plan.Pending && age < firstListingLag
}

// merge brings a listing into the record. Instances that were asked for by ID and are not in it may be gone.
func (r *run) merge(listed, askedFor []*plan.Instance) {
	known, present := index(r.record.Instances), index(listed)
	for _, i := range askedFor {
		if present[i.ID] == nil && !mayBeUnlisted(i) {
			r.drop(i, "it is no longer listed")
		}
	}
	for _, now := range listed {
		i := known[now.ID]
		switch {
		case r.gone[now.ID]:
			continue
		case i != nil && r.owner.Lost(now):
			r.gone[i.ID], r.lost = true, true
			continue
		case i != nil:
			r.refresh(i, now)
		case r.discover(now):
			i, known[now.ID] = now, now
		default:
			continue
		}
		r.seen[i.ID] = true
		if r.release(i) {
			r.gone[i.ID] = true
		}
	}
	r.record.Instances = slices.DeleteFunc(r.record.Instances, func(i *plan.Instance) bool { return r.gone[i.ID] })
}

// discover adds an instance that the record lacks, if it is ours.
func (r *run) discover(i *plan.Instance) bool {
	if i.State == plan.Terminated || r.launches.awaits(i.Token) {
		return false
	}
	switch r.owner.Claim(i) {
	case plan.Ours:
		i.Fresh = strings.HasPrefix(i.Token, r.launches.tokenPrefix)
		r.record.Instances = append(r.record.Instances, i)
		return true
	case plan.Leftover:
		if i.Live() {
			r.leftovers[i.ID] = i
		}
	case plan.Foreign:
	}
	return false
}

func (r *run) refresh(i, now *plan.Instance) {
	// Tags and groups are read once in a run. After that our own writes are newer than any listing.
	if !r.seen[i.ID] {
		// Nothing puts the pending tag back, so a listing that has it again is stale.
		if i.Tags[plan.TagID] == r.owner.ID && !i.Unfinished() && now.Unfinished() {
			now.Tags = i.Tags
		}
		i.Tags, i.Groups = now.Tags, now.Groups
	}
	i.Spec, i.Token = cmp.Or(i.Spec, now.Spec), cmp.Or(i.Token, now.Token)
	i.Type, i.Subnet, i.Interface = now.Type, now.Subnet, now.Interface
	i.PrivateIP, i.PublicIP = now.PrivateIP, now.PublicIP
	for _, volume := range now.Volumes {
		if n := slices.IndexFunc(i.Volumes, func(v *plan.Volume) bool { return v.ID == volume.ID }); n >= 0 {
			volume.Tags = i.Volumes[n].Tags
		}
	}
	i.Volumes = now.Volumes

	switch {
	case now.State == plan.Terminated:
		r.drop(i, now.StateReason)
	case !i.Live():
	case !now.Live():
		r.noteDeath(i, now.StateReason)
		i.State, i.Role, i.Key = now.State, plan.Retiring, ""
	default:
		i.State = now.State
	}
}

func (r *run) drop(i *plan.Instance, reason string) {
	r.gone[i.ID] = true
	if i.Live() {
		r.noteDeath(i, reason)
	} else if !i.Fresh {
		r.launches.quotaFreed()
	}
}

// settleUnanswered forgets the launches that have shown in full, or that would have by now.
func (r *run) settleUnanswered(listed []*plan.Instance) {
	shown := map[string]int{}
	for _, i := range listed {
		shown[i.Token]++
	}
	r.record.Unanswered = slices.DeleteFunc(r.record.Unanswered, func(u plan.Unanswered) bool {
		return shown[u.Token] >= u.Count || time.Since(u.At) > listingLag
	})
}

func (r *run) observeAttachments(ctx context.Context) error {
	if err := r.observeVolumes(ctx); err != nil {
		return err
	}
	return r.observeTargets(ctx)
}

func (r *run) observeVolumes(ctx context.Context) error {
	if r.deleting || !r.batch.ManagesVolumeTags(r.record) {
		return nil
	}
	var volumes []*plan.Volume
	var ids []string
	for _, i := range r.record.Live() {
		for _, v := range r.batch.OwnVolumes(i) {
			if !r.seen[v.ID] {
				volumes, ids = append(volumes, v), append(ids, v.ID)
			}
		}
	}
	tags, err := r.Cloud.VolumeTags(ctx, ids)
	if err != nil {
		return err
	}
	for _, v := range volumes {
		r.seen[v.ID] = true
		if current, listed := tags[v.ID]; listed {
			v.Tags = current
		}
	}
	return nil
}

// observeTargets reads the wanted target groups, and any others that we registered members in.
func (r *run) observeTargets(ctx context.Context) error {
	groups := slices.Clone(r.batch.TargetGroups)
	for _, i := range r.record.Instances {
		for _, t := range i.Targets {
			if !slices.Contains(groups, t.Group) {
				groups = append(groups, t.Group)
			}
		}
	}
	byInstance := map[string][]plan.Target{}
	for _, group := range groups {
		targets, err := r.Cloud.Targets(ctx, group)
		// A deleted group must not block a refresh or a destroy.
		if err != nil && !errors.Is(err, plan.ErrNoTargetGroup) {
			return err
		}
		if err != nil && slices.Contains(r.batch.TargetGroups, group) {
			r.missingGroup = err
		}
		for _, t := range targets {
			byInstance[t.InstanceID] = append(byInstance[t.InstanceID], t)
		}
	}
	for _, i := range r.record.Instances {
		i.Targets = byInstance[i.ID]
	}
	return nil
}

func index(instances []*plan.Instance) map[string]*plan.Instance {
	byID := make(map[string]*plan.Instance, len(instances))
	for _, i := range instances {
		byID[i.ID] = i
	}
	return byID
}
