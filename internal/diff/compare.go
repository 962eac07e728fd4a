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
	// Wanted is the value as EC2 would show it, or "" if that cannot be told, as of an alias.
	Wanted string
	// Observed is "" if EC2 does not show the setting.
	Observed string
	// Edited means that the configuration has changed since the member got its spec hash.
	// Otherwise the member has drifted, or was adopted with this value.
	Edited bool
	// Added means that the configuration did not set it before.
	Added bool
	// Deleted means that the configuration no longer sets it, and that Wanted is its default.
	Deleted bool
	// Unknown means that the wanted value is unknown until apply.
	Unknown bool
	// Unread means that EC2 has yet to be asked for the member's value.
	Unread bool
	Remedy Remedy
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
	// recorded is what the member's hash stands for. It is empty if that is the slot's hash, or tells nothing.
	recorded fleet.RecordedSpec

	differences []Difference
}

// compare lists the member's differences, without their remedies. It believes EC2 where
// that shows a setting. Elsewhere the member is taken to have what its hash stands for.
func compare(r *fleet.Record, slot *fleet.Slot, m *fleet.Member) []Difference {
	c := comparison{slot: slot, member: m}
	mayBeEdited := m.SpecHash != slot.SpecHash || slot.SpecUnknown()
	if mayBeEdited && !m.Borrowed {
		c.recorded = r.Recorded(m)
		if c.recorded.Settings == nil {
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

// addUnknown is for a setting whose wanted value is unknown until apply, and so may be an edit.
func (c *comparison) addUnknown(setting *fleet.Setting, device string) {
	c.add(Difference{Setting: setting, Device: device, Edited: true, Unknown: true})
}

// addChoice is for a setting of which the member has none of the allowed values.
func (c *comparison) addChoice(setting *fleet.Setting, allowed []string, observed string) {
	c.add(Difference{
		Setting:  setting,
		Wanted:   cmp.Or(allowed...),
		Observed: observed,
		Edited:   true,
		Unknown:  c.slot.Unknown.Has(setting.Name),
	})
}

// sides holds both sides of a comparison, of a spec or of a disk.
type sides[T any] struct {
	// The slot's side: as it is configured, as it is hashed, and as EC2 would show it.
	configured, hashed, expected *T
	// The member's side.
	observed *T
	// Whether that has the settings which come with a listing, and those which are read on request.
	listed, read bool
}

// observes reports whether the member's side has the settings from that source, so that an empty one is the default.
func (s sides[T]) observes(source fleet.Source) bool {
	switch source {
	case fleet.Listed:
		return s.listed
	case fleet.OnRequest:
		return s.read
	}
	return false
}

func (c *comparison) compareSpec() {
	spec := c.slot.Spec
	observed := c.member.Observed
	observed.PrivateIP = c.member.PrivateIP
	observed.Interface = c.member.Interface.ID
	s := sides[fleet.Spec]{
		configured: spec,
		hashed:     new(spec.Normal()),
		expected:   new(spec.AsObserved()),
		observed:   &observed,
		listed:     observed.AMI != "",
		read:       observed.CPUCredits != "",
	}
	for n := range fleet.SpecRows {
		compareRow(c, &fleet.SpecRows[n], "", s)
	}
}

func (c *comparison) compareDisks() {
	spec := c.slot.Spec
	if c.slot.Unknown.Has("ebs_block_device") {
		c.addUnknown(&fleet.Setting{Name: "ebs_block_device"}, "")
	}
	for n := range spec.Disks {
		c.compareDisk(spec.Disks[n].Device, &spec.Disks[n])
	}
	// A root volume that is written as an ebs_block_device has been compared above.
	root := c.member.VolumeAt(fleet.RootDevice)
	if root == nil || spec.DiskOf(root) == &spec.Root {
		c.compareDisk(fleet.RootDevice, &spec.Root)
	}
}

func (c *comparison) compareDisk(device string, disk *fleet.Disk) {
	var observed fleet.Disk
	rows := fleet.DiskRows
	listed := len(c.member.Volumes) > 0
	if v := c.member.VolumeAt(device); v != nil {
		observed = v.Disk
		observed.Device = disk.Device
	} else if listed {
		rows = rows[:1] // a disk that is missing differs in device_name alone
	}
	s := sides[fleet.Disk]{
		configured: disk,
		hashed:     new(disk.WithoutDefaults()),
		expected:   new(disk.AsObserved()),
		observed:   &observed,
		listed:     listed,
		read:       observed.SizeGiB > 0,
	}
	for n := range rows {
		if device != fleet.RootDevice || rows[n].Name != "device_name" {
			compareRow(c, &rows[n], device, s)
		}
	}
}

// compareRow adds the difference in one setting, if there is one.
func compareRow[T any](c *comparison, row *fleet.Row[T], device string, s sides[T]) {
	if c.skips(&row.Setting) {
		return
	}
	d := Difference{Setting: &row.Setting, Device: device, Wanted: row.Get(s.expected)}
	if c.slot.SpecUnknown() && c.slot.Unknown.Has(d.Argument()) {
		c.addUnknown(d.Setting, device)
		return
	}
	if row.Get(s.configured) == "" {
		if !c.undoes(d) {
			return // a setting that is unset is not managed
		}
		d.Wanted = row.Default
		d.Deleted = true
		d.Edited = true
	}

	d.Observed = row.Get(s.observed)
	if s.observes(row.Source) {
		d.Observed = cmp.Or(d.Observed, row.Default)
	}
	d.Unread = row.Source == fleet.OnRequest && !s.read

	// The hash leaves out what is always changed in place, and so cannot say whether that was edited.
	if c.recorded.Settings != nil && row.Way != fleet.Always {
		had := c.recorded.Settings[d.Argument()]
		// An import reads what an alias stands for, which says nothing about the alias.
		aliasAfterImport := !c.recorded.Configured && d.Wanted == ""
		d.Added = had == "" || aliasAfterImport
		d.Edited = d.Edited || cmp.Or(had, row.Default) != cmp.Or(row.Get(s.hashed), row.Default)
	}
	if d.exists() {
		c.add(d)
	}
}

// skips reports whether the setting is not compared for this member.
func (c *comparison) skips(setting *fleet.Setting) bool {
	// What we have just launched has its spec, though a first listing may not show all of it.
	justLaunched := c.member.Origin == fleet.Launched && setting.Way != fleet.Always
	applies := setting.For == nil || setting.For(c.slot.Spec, &c.member.Instance)
	return justLaunched || !applies
}

// exists goes by the two values if both are known. Otherwise it assumes a difference
// after an edit, and in a setting that can always be written in place.
func (d Difference) exists() bool {
	if d.Wanted != "" && d.Observed != "" {
		return d.Wanted != d.Observed
	}
	return d.Edited || d.Way == fleet.Always
}

// undoes reports whether the batch had set a setting that goes back to its default once its line is deleted.
func (c *comparison) undoes(d Difference) bool {
	// Under a launch template, what a new member would get is the template's and not the default.
	leftToTemplate := d.Way == fleet.ByUpdate && c.slot.Spec.Template != fleet.Template{}
	if !d.Undone || leftToTemplate {
		return false
	}
	wasConfigured := c.recorded.Configured && c.recorded.Settings[d.Argument()] != ""
	return wasConfigured || slices.Contains(c.member.Given, d.Argument())
}

// compareTemplate goes by the ID and version number that the block stands for, however it is written.
func (c *comparison) compareTemplate(resolved fleet.ResolvedTemplate) {
	written := c.slot.Spec.Template
	wanted := written
	if resolved.Written == written {
		wanted = resolved.Is
	}
	had := c.recorded.Settings.Template()
	observed := c.member.Observed.Template

	sameName := had.Name != "" && had.Name == wanted.Name
	sameID := observed.ID != "" && observed.ID == wanted.ID
	otherID := wanted.ID != "" && wanted.ID != observed.ID
	listedWithout := observed.ID == "" && c.member.Observed.AMI != ""
	unresolved := wanted.ID == "" || wanted.Version == "$Latest"

	d := Difference{
		Setting:  fleet.LaunchTemplate,
		Observed: cmp.Or(observed.ID, fleet.None),
		Edited:   c.recorded.Settings != nil && had != written,
	}
	var differs bool
	switch {
	case c.slot.Unknown.Has(d.Name):
		differs = true
		d.Edited = true
		d.Unknown = true
	case c.member.Origin == fleet.Launched:
		return
	case wanted == fleet.Template{}:
		differs = d.Edited && c.recorded.Configured // the block has been deleted
	case written.Version == "" && (sameName || sameID):
		return // a version that is not written is not managed
	case listedWithout || otherID:
		differs = true
	case unresolved:
		differs = d.Edited
		d.Unread = true
	default:
		differs = wanted.Version != observed.Version
	}
	if differs {
		c.add(d)
	}
}
