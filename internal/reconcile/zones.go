package reconcile

import (
	"context"
	"fmt"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// SubnetsInZone returns, for each slot that has a zone and a choice of subnets, those that are in the zone. It writes nothing.
func (r Runner) SubnetsInZone(ctx context.Context, slots []*fleet.Slot) (map[*fleet.Slot][]string, error) {
	inZone := map[*fleet.Slot][]string{}
	var subnets []string
	for _, slot := range slots {
		if slot.Spec.Zone != "" && len(slot.Subnets) > 1 && !slot.SpecUnknown() {
			inZone[slot] = nil
			subnets = append(subnets, slot.Subnets...)
		}
	}
	places, err := r.Cloud.Places(ctx, subnets)
	if err != nil {
		return nil, err
	}
	zones := map[string]string{}
	for _, place := range places {
		zones[place.ID] = place.Zone
	}

	var refusals []error
	for _, slot := range slots {
		if _, chooses := inZone[slot]; !chooses {
			continue
		}
		in := func(zone string) []string {
			return where(slot.Subnets, func(subnet string) bool { return zones[subnet] == zone })
		}
		inZone[slot] = in(slot.Spec.Zone)
		if len(inZone[slot]) == 0 {
			inZone[slot] = in("") // a subnet that EC2 does not list yet may be the one
		}
		if len(inZone[slot]) == 0 {
			refusals = append(refusals, fmt.Errorf("%q is to be in %s, and none of %s is", slot.Key, slot.Spec.Zone, strings.Join(slot.Subnets, ", ")))
		}
	}
	return inZone, listRefusals(ErrZone, refusals)
}

// narrowSubnets keeps each slot's launches to the subnets in its zone, as EC2 refuses any other.
func (l *loop) narrowSubnets(ctx context.Context) error {
	inZone, err := l.runner.SubnetsInZone(ctx, l.batch.Slots)
	for slot, subnets := range inZone {
		l.launcher.placer.KeepTo(slot, subnets)
	}
	return err
}
