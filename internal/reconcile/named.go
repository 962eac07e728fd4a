package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// CheckNames says why members cannot get the addresses, interfaces and volumes that the changes give them. It writes nothing.
// Who holds them counts only just before a roll: a plan may also destroy the holder, and a launch can wait for it.
func (r Runner) CheckNames(ctx context.Context, record *fleet.Record, c *diff.Changes, rolling bool) error {
	needing := c.Where(func(o *diff.Outcome) bool {
		if o.Slot == nil || !o.Slot.Pinned() || o.Slot.SpecUnknown() {
			return false
		}
		return !o.Stays() || o.Adopting || len(o.Slot.Lacks(&o.Member.Instance)) > 0
	}).Where(func(o *diff.Outcome) bool { return o.Fate != diff.Empty || o.Adopting })
	var names []string
	for _, o := range needing {
		names = append(append(names, o.Slot.Names()...), o.Slot.Subnets...)
	}
	places, err := r.Cloud.Places(ctx, names)
	if err != nil {
		return err
	}
	s := survey{byID: map[string]fleet.Place{}, byAddress: map[[2]string]fleet.Place{}, members: record.ByID(), removed: map[string]bool{}}
	for _, p := range places {
		s.byID[p.ID], s.byAddress[[2]string{p.Subnet, p.Addresses.Addr().String()}] = p, p
	}
	for _, t := range c.With(diff.Removed) {
		s.removed[t.Member.ID] = true
	}
	var refusals []error
	for _, o := range needing {
		problem := s.misplaced(o)
		if problem == "" && o.Fate == diff.Replaced && rolling {
			problem = s.held(o.Slot, o.Member)
		}
		if problem != "" {
			refusals = append(refusals, fmt.Errorf("members[%q]: %s", o.Slot.Key, problem))
		}
	}
	return listRefusals(ErrNamed, refusals)
}

// survey is where the named things are.
type survey struct {
	byID      map[string]fleet.Place
	byAddress map[[2]string]fleet.Place // by subnet and address
	members   map[string]*fleet.Member
	removed   map[string]bool
}

// misplaced is "" if all that the slot names exists where its member lives, or will.
func (s survey) misplaced(o *diff.Outcome) string {
	spec := o.Slot.Spec
	where := cmp.Or(spec.Interface, strings.Join(o.Slot.Subnets, ""))
	home, found := s.byID[where]
	switch address, _ := netip.ParseAddr(spec.PrivateIP); {
	case o.Stays() && !o.Adopting:
		home.Zone = o.Member.Zone
	case !found:
		return where + " does not exist in this account and region"
	case spec.Interface != "" && !o.Slot.AllowsSubnet(home.Subnet):
		return fmt.Sprintf("%s is in %s, not in its subnet_id", where, home.Subnet)
	case address.IsValid() && !usable(home.Addresses, address):
		return fmt.Sprintf("its private_ip is outside %s of %s, or among the first four or the last, which AWS reserves", home.Addresses, where)
	}
	for _, id := range slices.Sorted(maps.Values(o.Slot.Attachments)) {
		switch volume, found := s.byID[id]; {
		case id == "":
		case !found:
			return id + " does not exist in this account and region"
		case volume.Zone != home.Zone && home.Zone != "":
			return fmt.Sprintf("%s is in %s, and the member in %s", id, volume.Zone, home.Zone)
		case volume.MultiAttach:
			return id + " has Multi-Attach, so EC2 would not keep it to one member"
		}
	}
	return ""
}

func usable(subnet netip.Prefix, address netip.Addr) bool {
	return subnet.Contains(address.Prev().Prev().Prev().Prev()) && subnet.Contains(address.Next())
}

// held is "" if all that the slot names comes free once its member has gone.
func (s survey) held(slot *fleet.Slot, outgoing *fleet.Member) string {
	for _, name := range slot.Names() {
		place, isVolume := s.byID[name], strings.HasPrefix(name, "vol-")
		if name == slot.Spec.PrivateIP {
			place = s.byAddress[[2]string{slot.Subnets[0], name}]
			place.Holder = cmp.Or(place.Holder, place.ID)
		}
		switch m := s.members[place.Holder]; {
		case place.Holder == "", m == outgoing, place.Holder == slot.Adopt, s.removed[place.Holder]:
		case m != nil && (!m.Live() || isVolume && !m.Borrowed()):
		default:
			return fmt.Sprintf("%s is held by %s, so the member was not terminated", name, place.Holder)
		}
	}
	return ""
}
