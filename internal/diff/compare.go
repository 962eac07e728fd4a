package diff

import (
	"cmp"
	"slices"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Difference is a setting in which a member is not as its slot wants it.
type Difference struct {
	*fleet.Setting
	// Device is "" unless the setting is a disk's.
	Device string
	// Either is "" if it cannot be told what EC2 would show, or does.
	Wanted, Shown string
	// Edited means that the configuration has changed since the member got its spec. Otherwise the member has drifted, or was adopted so.
	Edited bool
	Remedy Remedy
}

// Argument is the setting's whole name.
func (d Difference) Argument() string {
	if d.Device == "" {
		return d.Name
	}
	return fleet.BlockOf(d.Device) + d.Name
}

// comparison walks the table of settings for one member.
type comparison struct {
	slot   *fleet.Slot
	member *fleet.Member
	// asked is what the member's hash stands for, or nil if that is the slot's hash or none. wasRead means that an import read it.
	asked   fleet.Settings
	wasRead bool

	differences []Difference
}

// compare believes EC2 where it shows a setting. Elsewhere the member is taken to have what its hash stands for.
func compare(r *fleet.Record, slot *fleet.Slot, m *fleet.Member) []Difference {
	c := comparison{slot: slot, member: m}
	if m.SpecHash != slot.SpecHash && !m.Borrowed() && !slot.SpecUnknown {
		if c.asked = r.Specs[m.SpecHash]; c.asked == nil {
			c.asked, c.wasRead = r.ReadSpecs[m.SpecHash], true
		}
		if c.asked == nil {
			c.differences = []Difference{{Setting: fleet.UnknownSpec, Edited: true}}
		}
	}
	spelt, expected, listed := slot.Spec.Normal(), slot.Spec.AsShown(), m.Shown
	listed.PrivateIP, listed.Interface = m.PrivateIP, m.Interface.ID
	walk(&c, fleet.SpecRows, "", sides[fleet.Spec]{&spelt, &expected, &listed, spelt.Template == fleet.Template{}, m.Shown.AMI != "", false})

	devices := append(fleet.Each(spelt.Disks, func(d fleet.Disk) string { return d.Device }), c.asked.Devices()...)
	for _, device := range slices.Compact(slices.Sorted(slices.Values(append(devices, fleet.RootDevice)))) {
		disk, shown := slot.Spec.Disk(device), cmp.Or(m.VolumeAt(device), &fleet.Volume{}).Disk
		if device == fleet.RootDevice {
			shown.Device = ""
		}
		// A disk that sets nothing is not sent, and so is as the image has it.
		sent := *disk != fleet.Disk{} && (device != fleet.RootDevice || !slot.Spec.ImageIsAlias())
		walk(&c, fleet.DiskRows, device, sides[fleet.Disk]{disk, new(disk.AsShown()), &shown, sent, len(m.Volumes) > 0, shown.SizeGiB > 0})
	}
	if !slot.SpecUnknown && !slot.AllowsType(m.Type) {
		c.differences = append(c.differences, Difference{Setting: fleet.InstanceType, Wanted: slot.Types[0], Shown: m.Type, Edited: true})
	}
	if !slot.SpecUnknown && !slot.AllowsSubnet(m.Subnet) {
		c.differences = append(c.differences, Difference{Setting: fleet.Subnet, Wanted: slot.Subnets[0], Shown: m.Subnet, Edited: true})
	}
	return c.differences
}

// sides is a spec or a disk as the configuration spells it, as EC2 would show that, and as EC2 shows the member's.
type sides[T any] struct {
	spelt, expected, shown *T
	// Whether a value that is missing means the default: on the first two sides, and on the third by its source.
	defaults, listed, read bool
}

func walk[T any](c *comparison, rows []fleet.Row[T], device string, s sides[T]) {
	// What we have just launched has its spec, though a first listing may not show all of it.
	onlyAttributes := c.slot.SpecUnknown || c.member.Origin == fleet.Launched
	for n := range rows {
		row := &rows[n]
		if onlyAttributes && row.Way != fleet.Always || row.For != nil && !row.For(c.slot.Spec, &c.member.Instance) {
			continue
		}
		d := Difference{Setting: &row.Setting, Device: device, Shown: row.Get(s.shown)}
		if row.Source == fleet.Listed && s.listed || row.Source == fleet.OnRequest && s.read {
			d.Shown = cmp.Or(d.Shown, row.Default)
		}
		if d.Shown == "" && c.asked == nil && row.Way != fleet.Always {
			continue
		}
		if d.Wanted = row.Get(s.expected); s.defaults {
			d.Wanted = cmp.Or(d.Wanted, row.Default)
		}
		var differs bool
		switch {
		case row.Way == fleet.Always:
			differs = d.Wanted != ""
		case c.wasRead:
			read := cmp.Or(c.asked[d.Argument()], row.Default)
			d.Edited = d.Wanted != "" && read != d.Wanted
			differs = d.Edited && read != ""
		case c.asked != nil:
			d.Edited = c.asked[d.Argument()] != row.Get(s.spelt)
			differs = d.Edited
		}
		// The configuration may have had it all along, while it was dropped.
		if slices.Contains(c.slot.Spec.Own, row.Name) && !strings.Contains(c.asked[fleet.OwnSetting], row.Name) {
			d.Edited = false
		}
		if d.Wanted != "" && d.Shown != "" {
			differs = d.Wanted != d.Shown
		}
		if differs {
			c.differences = append(c.differences, d)
		}
	}
}
