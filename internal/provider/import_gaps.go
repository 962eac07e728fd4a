package provider

import (
	"maps"
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/explain"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// gaps returns what the members may have, and a configuration made from the import would not give their successors.
func (i importing) gaps(shared *fleet.Spec) explain.ImportGaps {
	unread := map[string]bool{"target_group_arns": true, "ready_tag": true}
	for _, row := range fleet.SpecRows {
		if row.NotImported {
			unread[fleet.Argument(row.Name)] = true
		}
	}
	members := i.found.Record.Members
	perHash := map[string]int{}
	for _, m := range members {
		perHash[m.SpecTag()]++
	}
	note := func(argument string, mayBeSet bool) {
		if mayBeSet {
			unread[argument] = true
		}
	}
	note("associate_public_ip_address", shared.PublicIP == nil)
	note("capacity_reservation_specification.capacity_reservation_preference", shared.Reservation.Preference == "" && shared.Reservation != fleet.Reservation{})
	for _, m := range members {
		note(fleet.PathOf("instance_market_options.max_price"), m.Spot)
		note("instance_state", m.Off())
		note("private_ip", perHash[m.SpecTag()] == 1) // it would give the member a hash of its own
		note("volume_attachments", slices.ContainsFunc(m.Volumes, func(v *fleet.Volume) bool { return v.Later }))
	}

	gaps := explain.ImportGaps{Unread: slices.Sorted(maps.Keys(unread)), Unlike: map[string][]string{}}
	common := shared.AllSettings()
	for _, key := range i.keys {
		for _, setting := range i.unlike(i.holders[key], shared, common) {
			gaps.Unlike[setting] = append(gaps.Unlike[setting], key)
		}
	}
	return gaps
}

// unlike returns the arguments that only the batch can have, and in which the member differs from it.
func (i importing) unlike(m *fleet.Member, shared *fleet.Spec, common fleet.Settings) []string {
	spec := new(*i.specs[m])
	for _, row := range fleet.SpecRows {
		bears := row.For == nil || row.For(spec, &m.Instance) || fleet.Argument(row.Name) == fleet.LaunchTemplate.Name
		if row.PerMember || row.NotImported || !bears {
			row.Set(spec, row.Argument(shared))
		}
	}
	own := spec.AllSettings()
	var arguments []string
	for name := range fleet.Tags(own).With(fleet.Tags(common)) {
		if own[name] != common[name] {
			arguments = append(arguments, fleet.Argument(name))
		}
	}
	// Members of one hash can have unlike disks, as a deleted line leaves each with what it had.
	performance := func(d *fleet.Disk) fleet.Disk {
		return fleet.Disk{Type: d.Type, SizeGiB: d.SizeGiB, IOPS: d.IOPS, Throughput: d.Throughput}
	}
	for _, v := range m.Volumes {
		if !v.Later && performance(&v.Disk) != performance(shared.Disk(v.Device)) {
			arguments = append(arguments, fleet.Argument(fleet.BlockOf(v.Device)))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(arguments)))
}
