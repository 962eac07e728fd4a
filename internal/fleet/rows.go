package fleet

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"strconv"
	"strings"
)

// Row is a setting, and where a Spec or a Disk holds it.
type Row[T any] struct {
	Setting
	Field[T]
}

// Field reads and writes a value as text, with "" for unset.
type Field[T any] struct {
	Get func(*T) string
	Set func(*T, string)
	// argument, if set, is the inverse of Set where Get is not.
	argument func(*T) string
}

// Argument returns what a configuration has to say to get the value.
func (f Field[T]) Argument(of *T) string {
	if f.argument != nil {
		return f.argument(of)
	}
	return f.Get(of)
}

// at makes a Field of a function that points to it.
func at[T any, V string | int32 | *int32 | *bool | []string](pointer func(*T) *V) Field[T] {
	get := func(in *T) string {
		switch p := any(pointer(in)).(type) {
		case *string:
			return *p
		case *int32:
			return strings.TrimPrefix(strconv.Itoa(int(*p)), "0")
		case **int32:
			if *p != nil {
				return strconv.Itoa(int(**p))
			}
		case **bool:
			if *p != nil {
				return strconv.FormatBool(**p)
			}
		case *[]string:
			return strings.Join(*p, ",")
		}
		return ""
	}
	return Field[T]{Get: get, Set: func(in *T, text string) {
		var unset V
		*pointer(in) = unset
		if text == "" {
			return
		}
		number, _ := strconv.Atoi(text) // validation refuses what is no whole number
		switch p := any(pointer(in)).(type) {
		case *string:
			*p = text
		case *int32:
			*p = int32(number)
		case **int32:
			*p = new(int32(number))
		case **bool:
			*p = new(text == "true")
		case *[]string:
			*p = strings.Split(text, ",")
		}
	}}
}

// diskFlag is a bool argument that a Disk holds as two flags: whether it has the value on, and whether it is written.
func diskFlag(on bool, pointers func(*Disk) (is, written *bool)) Field[Disk] {
	get := func(d *Disk) string {
		is, written := pointers(d)
		if !*is && !*written {
			return ""
		}
		return strconv.FormatBool(*is == on)
	}
	set := func(d *Disk, text string) {
		is, written := pointers(d)
		*is = text == strconv.FormatBool(on)
		*written = text != ""
	}
	return Field[Disk]{Get: get, Set: set}
}

func marketType() Field[Spec] {
	get := func(s *Spec) string {
		if s.Spot == nil {
			return ""
		}
		return "spot"
	}
	set := func(s *Spec, text string) {
		s.Spot = cmp.Or(s.Spot, &Spot{})
		if text == "" {
			s.Spot = nil
		}
	}
	return Field[Spec]{Get: get, Set: set}
}

// maxPrice can be set only once marketType has been, and so comes after it in the table.
func maxPrice() Field[Spec] {
	get := func(s *Spec) string { return cmp.Or(s.Spot, &Spot{}).MaxPrice }
	set := func(s *Spec, text string) {
		if s.Spot != nil {
			s.Spot = &Spot{MaxPrice: text} // copies of a spec share the old one
		}
	}
	return Field[Spec]{Get: get, Set: set}
}

// Settings is a spec as text by argument, such as "root_block_device.volume_size": "30".
// Unlike a hash, it can say how two specs differ. An argument that is not set has no entry.
type Settings map[string]string

// Settings lists what the spec's hash stands for.
func (s Spec) Settings() Settings { return s.Normal().AllSettings() }

// AllSettings lists every argument that the spec sets, those that the hash leaves out too.
func (s Spec) AllSettings() Settings {
	all := Settings{}
	list(all, "", SpecRows, &s)
	list(all, BlockOf(RootDevice), DiskRows, &s.Root)
	for _, d := range s.Disks {
		list(all, BlockOf(d.Device), DiskRows, &d)
	}
	return all
}

func list[T any](into Settings, block string, rows []Row[T], of *T) {
	for _, row := range rows {
		if text := row.Get(of); text != "" {
			into[block+row.Name] = text
		}
	}
}

// Template returns the launch template among the settings.
func (s Settings) Template() Template {
	return Template{ID: s["launch_template.id"], Name: s["launch_template.name"], Version: s["launch_template.version"]}
}

// Hash stands in for the spec hash of a member that has only some of what its slot wants.
func (s Settings) Hash() string {
	sum := sha256.Sum256([]byte(Tags(s).Signature()))
	return fmt.Sprintf("mixed-%x", sum[:16])
}

// UnknownSettings holds the names of settings, or of whole blocks, whose values are unknown until apply.
type UnknownSettings map[string]bool

// Has reports whether the setting, or its whole block, is unknown.
func (u UnknownSettings) Has(name string) bool { return len(u) > 0 && (u[name] || u[Argument(name)]) }

// With returns the settings with one of them unknown, or known. Slots share them, so it edits a copy.
func (u UnknownSettings) With(name string, unknown bool) UnknownSettings {
	if u[name] == unknown {
		return u
	}
	edited := maps.Collect(maps.All(u))
	delete(edited, name)
	if unknown {
		edited[name] = true
	}
	return edited
}

// Devices returns, in order, the names of the block devices other than the root that have any setting.
func (s Settings) Devices() (devices []string) {
	for argument := range s {
		if rest, isDisk := strings.CutPrefix(argument, "ebs_block_device["); isDisk {
			device, _ := strconv.Unquote(rest[:strings.LastIndex(rest, "]")]) // BlockOf has quoted it
			devices = append(devices, device)
		}
	}
	return Distinct(devices)
}

// BlockOf is what the names of a device's settings start with.
func BlockOf(device string) string {
	if device == RootDevice {
		return "root_block_device."
	}
	return "ebs_block_device[" + strconv.Quote(device) + "]."
}

// Argument is the top-level argument or block of a setting's name.
func Argument(name string) string {
	if n := strings.IndexAny(name, ".["); n >= 0 {
		return name[:n]
	}
	return name
}

// CopyUnlisted takes from another spec the settings that no listing shows.
func (s *Spec) CopyUnlisted(from *Spec) {
	for _, row := range SpecRows {
		if row.Source != Listed && row.Name != UserDataSetting {
			row.Set(s, row.Get(from))
		}
	}
}
