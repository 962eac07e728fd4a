package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Held is an address, an interface or a volume that a key is to get, and that nothing in the apply frees.
type Held struct {
	*diff.Outcome
	Name, Holder string
}

func (h Held) Error() string {
	return fmt.Sprintf("members[%q]: %s is held by %s", h.Key, h.Name, h.Holder)
}

// CheckNames says why members cannot get the addresses, interfaces and volumes that the outcomes give them. It writes nothing.
// It returns those that something else holds, which is no error here: the same plan may destroy the holder.
func (r Runner) CheckNames(ctx context.Context, outcomes diff.Outcomes) ([]Held, error) {
	needing := outcomes.Where(needsNames)
	places, err := r.findPlaces(ctx, needing)
	if err != nil {
		return nil, err
	}
	var refusals []error
	for _, o := range needing {
		if problem := places.misplaced(o); problem != nil {
			refusals = append(refusals, fmt.Errorf("members[%q]: %w", o.Key, problem))
		}
	}
	taken, err := r.takenDevices(ctx, needing)
	if err != nil {
		return nil, err
	}
	conflicts, err := r.templateConflicts(ctx, needing)
	if err != nil {
		return nil, err
	}
	if err := listRefusals(ErrNamed, slices.Concat(refusals, taken, conflicts)); err != nil {
		return nil, err
	}
	return r.stillHeld(ctx, places.held(needing, outcomes))
}

// needsNames reports whether the key is to get something that it names.
func needsNames(o *diff.Outcome) bool {
	if o.Slot == nil || len(o.Slot.Names()) == 0 || o.Slot.SpecUnknown() {
		return false
	}
	if o.Fate == diff.Launched || o.Fate == diff.Replaced || o.Adopting {
		return true
	}
	return o.Stays() && len(o.Slot.Lacks(&o.Member.Instance)) > 0
}

// places is what EC2 says of the named subnets, interfaces, volumes and addresses.
type places struct {
	byID      map[string]fleet.Place
	byAddress map[address]fleet.Place
}

type address struct{ subnet, ip string }

func (r Runner) findPlaces(ctx context.Context, needing diff.Outcomes) (places, error) {
	var names []string
	for _, o := range needing {
		names = append(names, o.Slot.Names()...)
		names = append(names, o.Slot.Subnets...)
	}
	found, err := r.Cloud.Places(ctx, names)
	p := places{byID: map[string]fleet.Place{}, byAddress: map[address]fleet.Place{}}
	for _, place := range found {
		p.byID[place.ID] = place
		for _, ip := range place.Addresses {
			p.byAddress[address{place.Subnet, ip}] = place
		}
	}
	return p, err
}

// misplaced is nil if all that the slot names exists where its member lives, or will.
func (p places) misplaced(o *diff.Outcome) error {
	spec := o.Slot.Spec
	homeID := cmp.Or(spec.Interface, cmp.Or(o.Slot.Subnets...)) // a slot that names anything has one subnet
	home, found := p.byID[homeID]
	ip, _ := netip.ParseAddr(spec.PrivateIP) // it is not valid if there is none
	switch {
	case o.Stays() && !o.Adopting:
		home.Zone = o.Member.Zone
	case !found:
		return fmt.Errorf("%s %w", homeID, fleet.ErrUnknownID)
	case spec.Interface != "" && !o.Slot.AllowsSubnet(home.Subnet):
		return fmt.Errorf("%s is in %s, not in its subnet_id", homeID, home.Subnet)
	case ip.IsValid() && !usable(home.Range, ip):
		return fmt.Errorf("its private_ip is outside %s of %s, or among the first four or the last, which AWS reserves", home.Range, homeID)
	}
	for _, id := range slices.Sorted(maps.Values(o.Slot.Attachments)) {
		volume, found := p.byID[id]
		switch {
		case id == "":
		case !found:
			return fmt.Errorf("%s %w", id, fleet.ErrUnknownID)
		case volume.Zone != home.Zone && home.Zone != "":
			return fmt.Errorf("%s is in %s, and the member in %s", id, volume.Zone, home.Zone)
		case volume.MultiAttach:
			return fmt.Errorf("%s has Multi-Attach, so EC2 would not keep it to one member", id)
		}
	}
	return nil
}

// usable reports whether the address is in the subnet, and is none of its first four or its last.
func usable(subnet netip.Prefix, ip netip.Addr) bool {
	return subnet.Contains(ip.Prev().Prev().Prev().Prev()) && subnet.Contains(ip.Next())
}

// takenDevices finds the named volumes at whose device a new member would have a volume of its image or template.
func (r Runner) takenDevices(ctx context.Context, needing diff.Outcomes) (taken []error, err error) {
	byImage := map[string][]string{}
	for _, o := range needing.Where((*diff.Outcome).Launches) {
		spec := o.Slot.Spec
		if _, known := byImage[spec.AMI]; !known && len(o.Slot.Attachments) > 0 {
			// An image that cannot be launched is for the dry run, or the launch, to report.
			byImage[spec.AMI], err = r.Cloud.MappedDevices(ctx, spec)
			if err != nil && !errors.Is(err, fleet.ErrImage) {
				return nil, err
			}
		}
		for _, device := range slices.Sorted(maps.Keys(o.Slot.Attachments)) {
			if slices.ContainsFunc(byImage[spec.AMI], func(mapped string) bool { return fleet.SameDevice(mapped, device) }) {
				taken = append(taken, fmt.Errorf("members[%q]: the image or launch template has a volume of its own at %s, so choose another device", o.Key, device))
			}
		}
	}
	return taken, nil
}

// templateConflicts finds the named interfaces that EC2 would not take beside the launch template, which all slots share.
func (r Runner) templateConflicts(ctx context.Context, needing diff.Outcomes) (conflicts []error, err error) {
	naming := needing.Where(func(o *diff.Outcome) bool { return o.Launches() && o.Slot.Spec.Interface != "" })
	if len(naming) == 0 {
		return nil, nil
	}
	conflict, err := r.Cloud.InterfaceConflict(ctx, naming[0].Slot.Spec.Template)
	if conflict == "" {
		return nil, err
	}
	for _, o := range naming {
		conflicts = append(conflicts, fmt.Errorf("members[%q]: EC2 refuses network_interface_id with a launch_template that %s, so take that out of the template", o.Key, conflict))
	}
	return conflicts, nil
}

// holderOf returns the instance or the interface that has something which the slot names, or "".
func (p places) holderOf(slot *fleet.Slot, name string) string {
	if name != slot.Spec.PrivateIP {
		return p.byID[name].Holder
	}
	nic := p.byAddress[address{slot.Subnets[0], name}]
	return cmp.Or(nic.Holder, nic.ID)
}

// held returns what the keys need and something else has, unless the apply itself frees it.
func (p places) held(needing, all diff.Outcomes) (held []Held) {
	byInstance := map[string]*diff.Outcome{}
	for _, o := range all {
		if o.Member != nil {
			byInstance[o.Member.ID] = o
		}
	}
	for _, o := range needing {
		for _, name := range o.Slot.Names() {
			holder := p.holderOf(o.Slot, name)
			isVolume := strings.HasPrefix(name, "vol-")
			needed := isVolume || !o.Stays() // an address or an interface is given only at launch
			heldByOther := holder != "" && holder != o.Slot.Adopt
			if needed && heldByOther && !comesFree(byInstance[holder], o, isVolume) {
				held = append(held, Held{o, name, holder})
			}
		}
	}
	return held
}

// comesFree reports whether the holder, which is nil if it is no instance of the batch, lets go in time for the key that needs it.
func comesFree(holder, needing *diff.Outcome, isVolume bool) bool {
	switch {
	case holder == nil:
		return false
	case holder == needing, holder.Fate == diff.Removed:
		return true
	case isVolume:
		return holder.HoldsKey() && !holder.Member.Borrowed
	}
	// An address or an interface comes free when its holder is replaced. If that holder is pinned, or the key
	// that needs it is being replaced too, each may end up waiting for the other.
	return holder.SuccessorComesFirst() && needing.Fate == diff.Launched
}

// stillHeld leaves out what is held by an instance that is already shutting down.
func (r Runner) stillHeld(ctx context.Context, held []Held) ([]Held, error) {
	holders, err := r.Cloud.Find(ctx, fleet.Map(held, func(h Held) string { return h.Holder }))
	byID := index(holders)
	return slices.DeleteFunc(held, func(h Held) bool {
		i := byID[h.Holder]
		return i != nil && !i.Live()
	}), err
}
