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
	// Disk is what the slot wants at that device.
	Disk *fleet.Disk
	// Wanted is "" if it cannot be compared with what EC2 shows, as an alias cannot.
	Wanted string
	// Observed is "" if EC2 does not show the setting.
	Observed string
	// Edited means that the configuration has changed since the member got its spec hash.
	// Otherwise the member has drifted, or was adopted with this value.
	Edited bool
	// MayHaveIt means that the edit may only spell out, or respell, what the member has had all along.
	MayHaveIt bool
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
	// hashed is what the slot's hash stands for. It is set only if recorded is.
	hashed fleet.Settings

	differences []Difference
}

// compare lists the member's differences, without their remedies. It believes EC2 where
// that shows a setting. Elsewhere the member is taken to have what its hash stands for.
func compare(r *fleet.Record, slot *fleet.Slot, m *fleet.Member) []Difference {
	c := comparison{slot: slot, member: m}
	mayBeEdited := m.SpecHash != slot.SpecHash || slot.SpecUnknown()
	if mayBeEdited && !m.Borrowed {
		c.recorded = r.Recorded(m)
		c.hashed = slot.Spec.Settings()
		if c.recorded.Settings == nil {
			c.add(Difference{Setting: fleet.UnknownSpec, Edited: true, Unread: true})
		}
	}
	c.compareSpec()
	c.compareTemplate(r.Template)
	c.compareDisks()
	if !slot.AllowsType(m.Type) {
		d := c.choice(fleet.InstanceType, slot.Types, m.Type)
		// A new type would reset the CPU options that a launch template may set.
		d.Unread = r.Template.Written != slot.Spec.Template && slot.UsesKnownTemplate()
		c.add(d)
	}
	if !slot.AllowsSubnet(m.Subnet) {
		c.add(c.choice(fleet.Subnet, slot.Subnets, m.Subnet))
	}
	return c.differences
}

func (c *comparison) add(d Difference) { c.differences = append(c.differences, d) }

// addUnknown is for a setting whose wanted value is unknown until apply, and so may be an edit.
func (c *comparison) addUnknown(setting *fleet.Setting, device string) {
	c.add(Difference{Setting: setting, Device: device, Edited: true, Unknown: true})
}

// choice is the difference in a setting of which the member has none of the allowed values.
func (c *comparison) choice(setting *fleet.Setting, allowed []string, observed string) Difference {
	return Difference{
		Setting:  setting,
		Wanted:   cmp.Or(allowed...),
		Observed: observed,
		Edited:   true,
		Unknown:  c.slot.Unknown.Has(setting.Name),
	}
}

// shown says which of the member's settings EC2 has shown: those that come with a listing, and those that are read on request.
type shown struct{ listed, read bool }

// observe gives the difference the member's value. Where EC2 has shown the setting, none means the default.
func (s shown) observe(d Difference, value string) Difference {
	d.Observed = value
	d.Unread = d.Source == fleet.OnRequest && !s.read
	if d.Source == fleet.Listed && s.listed || d.Source == fleet.OnRequest && s.read {
		d.Observed = cmp.Or(value, d.Default)
	}
	return d
}

func (c *comparison) compareSpec() {
	observed := c.member.Observed
	observed.PrivateIP = c.member.PrivateIP
	observed.Interface = c.member.Interface.ID
	s := shown{listed: observed.AMI != "", read: observed.CPUCredits != ""}
	for n := range fleet.SpecRows {
		row := &fleet.SpecRows[n]
		c.compareRow(s.observe(Difference{Setting: &row.Setting}, row.Get(&observed)), row.Get(c.slot.Spec))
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
	s := shown{listed: listed, read: observed.SizeGiB > 0}
	for n := range rows {
		row := &rows[n]
		c.compareRow(s.observe(Difference{Setting: &row.Setting, Device: device, Disk: disk}, row.Get(&observed)), row.Get(disk))
	}
}

// compareRow adds the difference in one setting, if there is one. d has the member's side, and written is the slot's.
func (c *comparison) compareRow(d Difference, written string) {
	switch {
	case c.skips(d.Setting):
		return
	case c.slot.SpecUnknown() && c.slot.Unknown.Has(d.Argument()):
		c.addUnknown(d.Setting, d.Device)
		return
	case written == "" && !c.undoes(d):
		return // a setting that is unset is not managed
	case written == "":
		d.Wanted = d.Default
		d.Deleted = true
	case d.Comparable(written):
		d.Wanted = written
	}
	c.noteEdit(&d)
	if d.exists() {
		c.add(d)
	}
}

// noteEdit compares the configuration with the one that the member's hash stands for.
func (c *comparison) noteEdit(d *Difference) {
	d.Edited = d.Deleted
	// The hash leaves out what is always changed in place, and so cannot say whether that was edited.
	if c.recorded.Settings == nil || d.Way == fleet.Always {
		return
	}
	had := c.recorded.Settings[d.Argument()]
	d.Edited = d.Edited || !d.Same(cmp.Or(had, d.Default), cmp.Or(c.hashed[d.Argument()], d.Default))
	becomesAlias := d.Wanted == "" && d.Comparable(had)
	d.MayHaveIt = had == "" && d.Default == "" || becomesAlias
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
		return !d.Same(d.Wanted, d.Observed)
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

// compareTemplate takes the block as one value: the ID and the version number that it stands for, however it is written.
func (c *comparison) compareTemplate(resolved fleet.ResolvedTemplate) {
	written := c.slot.Spec.Template
	d := c.templates(resolved)
	d.Edited = c.recorded.Settings != nil && c.recorded.Settings.Template() != c.hashed.Template()
	switch {
	case c.slot.Unknown.Has(d.Name):
		c.addUnknown(d.Setting, "")
	case c.skips(d.Setting):
	case written == fleet.Template{} && !c.recorded.Configured: // no block has been deleted
	case d.exists():
		c.add(d)
	}
}

// templates returns the wanted and the observed launch template, as text that can be compared.
func (c *comparison) templates(resolved fleet.ResolvedTemplate) Difference {
	written := c.slot.Spec.Template
	wanted := written
	if resolved.Written == written {
		wanted = resolved.Is
	}
	observed := c.member.Observed.Template
	d := Difference{Setting: fleet.LaunchTemplate, Wanted: wanted.ID, Observed: observed.ID}

	// After an import, nothing tells whether $Latest or $Default has been edited, or has moved on.
	afterImport := c.recorded.Settings != nil && !c.recorded.Configured
	switch {
	case observed.ID == "" && c.member.Observed.AMI != "":
		d.Wanted = cmp.Or(written.ID, written.Name, fleet.None)
		d.Observed = fleet.None
	case written == fleet.Template{}:
	case wanted.ID == "" || wanted.Floats():
		d.Wanted = ""
		d.Unread = true
	case written.Version != "" && (!written.Floats() || !afterImport) && observed.ID != "":
		d.Wanted += " version " + wanted.Version
		d.Observed += " version " + observed.Version
	}
	return d
}
