package diff

import (
	"cmp"
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Difference is a setting in which a member is not, or may not be, as its slot wants it.
type Difference struct {
	*fleet.Setting
	// Device is "" unless the setting is a disk's.
	Device string
	// Wanted is "" if it cannot be told what EC2 would show, and Observed if it does not show the setting.
	Wanted, Observed string
	// Edited means that the configuration has changed since the member got its spec. Otherwise the member has drifted, or was adopted so.
	Edited bool
	// Added means that the configuration did not set it before.
	Added bool
	// Deleted means that the configuration no longer sets it, and that Wanted is its default.
	Deleted bool
	// Unknown means that the wanted value is unknown until apply, and Unread that EC2 has yet to be asked for the member's.
	Unknown, Unread bool
	Remedy          Remedy
}

// Argument is the setting's whole name.
func (d Difference) Argument() string {
	if d.Device == "" {
		return d.Name
	}
	return fleet.BlockOf(d.Device) + d.Name
}

// Path is the setting's argument, as a user writes it.
func (d Difference) Path() string {
	if d.Device == "" {
		return d.Setting.Path()
	}
	return d.Argument()
}

// comparison walks the table of settings for one member.
type comparison struct {
	slot   *fleet.Slot
	member *fleet.Member
	// recorded is what the member's hash stands for. It is nil if that is the slot's hash, or tells nothing.
	recorded fleet.Settings
	imported bool

	differences []Difference
}

// compare believes EC2 where it shows a setting. Elsewhere the member is taken to have what its hash stands for.
func compare(r *fleet.Record, slot *fleet.Slot, m *fleet.Member) []Difference {
	c := comparison{slot: slot, member: m}
	if (m.SpecHash != slot.SpecHash || slot.SpecUnknown()) && !m.Borrowed {
		c.recorded = r.Recorded(m).Settings
		c.imported = !r.Recorded(m).Configured
		if c.recorded == nil {
			c.add(Difference{Setting: fleet.UnknownSpec, Edited: true, Unread: true})
		}
	}
	c.compareSpec()
	c.compareTemplate(r.Template)
	c.compareDisks()
	if !slot.AllowsType(m.Type) {
		c.addChoice(fleet.InstanceType, slot.Types, m.Type)
	}
	if !slot.AllowsSubnet(m.Subnet) {
		c.addChoice(fleet.Subnet, slot.Subnets, m.Subnet)
	}
	return c.differences
}

func (c *comparison) add(d Difference) { c.differences = append(c.differences, d) }

// addChoice is for a setting of which the member has none of the allowed values.
func (c *comparison) addChoice(setting *fleet.Setting, allowed []string, shown string) {
	c.add(Difference{Setting: setting, Wanted: cmp.Or(allowed...), Observed: shown, Edited: true, Unknown: c.slot.Unknown.Has(setting.Name)})
}

// sides is a spec or a disk as it is configured, as it is hashed, as EC2 would show it, and as EC2 shows the member's.
type sides[T any] struct {
	configured, hashed, expected, shown *T
	// Whether the member's side holds the settings that are listed, and those that are read on request.
	listed, read bool
}

func (c *comparison) compareSpec() {
	spec, m := c.slot.Spec, c.member
	shown := m.Observed
	shown.PrivateIP = m.PrivateIP
	shown.Interface = m.Interface.ID
	s := sides[fleet.Spec]{spec, new(spec.Normal()), new(spec.AsObserved()), &shown, shown.AMI != "", shown.CPUCredits != ""}
	for n := range fleet.SpecRows {
		compareRow(c, &fleet.SpecRows[n], "", s)
	}
}

func (c *comparison) compareDisks() {
	spec, m := c.slot.Spec, c.member
	if c.slot.Unknown.Has("ebs_block_device") {
		c.add(Difference{Setting: &fleet.Setting{Name: "ebs_block_device"}, Edited: true, Unknown: true})
	}
	for n := range spec.Disks {
		c.compareDisk(spec.Disks[n].Device, &spec.Disks[n])
	}
	if root := m.VolumeAt(fleet.RootDevice); root == nil || spec.DiskOf(root) == &spec.Root {
		c.compareDisk(fleet.RootDevice, &spec.Root)
	}
}

func (c *comparison) compareDisk(device string, disk *fleet.Disk) {
	var shown fleet.Disk
	rows := fleet.DiskRows
	listed := len(c.member.Volumes) > 0
	if v := c.member.VolumeAt(device); v != nil {
		shown = v.Disk
		shown.Device = disk.Device
	} else if listed {
		rows = rows[:1] // a disk that is missing differs in nothing else
	}
	s := sides[fleet.Disk]{disk, new(disk.WithoutDefaults()), new(disk.AsObserved()), &shown, listed, shown.SizeGiB > 0}
	for n := range rows {
		if device != fleet.RootDevice || rows[n].Name != "device_name" {
			compareRow(c, &rows[n], device, s)
		}
	}
}

func compareRow[T any](c *comparison, row *fleet.Row[T], device string, s sides[T]) {
	// What we have just launched has its spec, though a first listing may not show all of it.
	justLaunched := c.member.Origin == fleet.Launched && row.Way != fleet.Always
	if justLaunched || row.For != nil && !row.For(c.slot.Spec, &c.member.Instance) {
		return
	}
	d := Difference{Setting: &row.Setting, Device: device, Wanted: row.Get(s.expected)}
	switch {
	case c.slot.SpecUnknown() && c.slot.Unknown.Has(d.Argument()):
		c.add(Difference{Setting: d.Setting, Device: device, Edited: true, Unknown: true})
		return
	case row.Get(s.configured) != "":
	case c.undoes(d):
		d.Wanted = row.Default
		d.Deleted = true
		d.Edited = true
	default:
		return // unset is not managed
	}

	d.Observed = row.Get(s.shown)
	if row.Source == fleet.Listed && s.listed || row.Source == fleet.OnRequest && s.read {
		d.Observed = cmp.Or(d.Observed, row.Default)
	}
	d.Unread = row.Source == fleet.OnRequest && !s.read
	if c.recorded != nil && row.Way != fleet.Always {
		had := c.recorded[d.Argument()]
		// An import reads what an alias stands for, which says nothing about the alias.
		d.Added = had == "" || c.imported && d.Wanted == ""
		d.Edited = d.Edited || cmp.Or(had, row.Default) != cmp.Or(row.Get(s.hashed), row.Default)
	}

	differs := d.Edited || row.Way == fleet.Always
	if d.Wanted != "" && d.Observed != "" {
		differs = d.Wanted != d.Observed
	}
	if differs {
		c.add(d)
	}
}

// undoes reports whether the batch had set a setting that goes back to its default once its line is deleted.
func (c *comparison) undoes(d Difference) bool {
	// Under a launch template, what a new member would get is the template's and not the default.
	if !d.Undone || d.Way == fleet.ByUpdate && c.slot.Spec.Template != (fleet.Template{}) {
		return false
	}
	return !c.imported && c.recorded[d.Argument()] != "" || slices.Contains(c.member.Given, d.Argument())
}

// compareTemplate goes by the ID and version number that the block stands for, whichever way it spells them.
func (c *comparison) compareTemplate(resolved fleet.ResolvedTemplate) {
	wanted, shown := c.slot.Spec.Template, c.member.Observed.Template
	had := c.recorded.Template()
	d := Difference{Setting: fleet.LaunchTemplate, Observed: cmp.Or(shown.ID, fleet.None), Edited: c.recorded != nil && had != wanted}
	if resolved.Written == wanted {
		wanted = resolved.Is
	}
	// A version that is not written is not managed.
	versionUnset := c.slot.Spec.Template.Version == ""
	sameName := had.Name == wanted.Name && had.Name != ""
	var differs bool
	switch {
	case c.slot.Unknown.Has(d.Name):
		differs, d.Edited, d.Unknown = true, true, true
	case c.member.Origin == fleet.Launched:
	case wanted == fleet.Template{}:
		differs = d.Edited && !c.imported
	case versionUnset && (sameName || wanted.ID == shown.ID && shown.ID != ""):
	case shown.ID == "" && c.member.Observed.AMI != "", wanted.ID != "" && wanted.ID != shown.ID:
		differs = true
	case wanted.ID == "" || wanted.Version == "$Latest":
		differs, d.Unread = d.Edited, true
	default:
		differs = wanted.Version != shown.Version
	}
	if differs {
		c.add(d)
	}
}
