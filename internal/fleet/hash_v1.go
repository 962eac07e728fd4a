package fleet

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// This file is frozen. Running instances carry the hash as a tag, so if it changed for a
// configuration that has not, an upgrade would roll the fleet. It holds all of the hash's quirks:
//
//   - The input is the JSON of Spec. Never rename or reorder a field, and give a new one omitzero.
//   - User data is hashed as it is written, even if it is base64 and the guest gets it decoded.
//   - Some defaults hash the same whether they are written or not, and the rest do not: see Normal.
//   - Four settings hash differently on a member than on the batch: see Override.

// Hash identifies the spec across releases.
func (s Spec) Hash() string {
	encoded, _ := json.Marshal(s.Normal()) // plain data always encodes
	sum := sha256.Sum256(encoded)
	return fmt.Sprintf("v1-%x", sum[:16])
}

// Normal returns the spec as it is hashed: without its Attributes, with its disks in order, and without some defaults.
func (s Spec) Normal() Spec {
	s.Attributes = Attributes{}
	s.Root = s.Root.WithoutDefaults()
	s.Disks = slices.SortedFunc(slices.Values(s.Disks), func(a, b Disk) int { return strings.Compare(a.Device, b.Device) })
	for n, d := range s.Disks {
		s.Disks[n] = d.WithoutDefaults()
	}
	if s.Metadata.EndpointImplied {
		s.Metadata.Endpoint = ""
		s.Metadata.EndpointImplied = false
	}
	if s.Template.Version == "$Default" {
		s.Template.Version = ""
	}
	if s.Template == (Template{}) {
		// With no template to override, these are what EC2 does anyway.
		s.Monitoring = nilIfFalse(s.Monitoring)
		s.EBSOptimized = nilIfFalse(s.EBSOptimized)
		if s.Tenancy == "default" {
			s.Tenancy = ""
		}
	}
	return s
}

// WithoutDefaults returns the disk as if encrypted = false and delete_on_termination = true were not written.
func (d Disk) WithoutDefaults() Disk {
	d.EncryptedSet = false
	d.KeepSet = false
	return d
}

// Override gives a copy of the batch's spec a member's own value.
func (s *Spec) Override(row *Row[Spec], text string) {
	row.Set(s, text)
	// For these alone, the hash also covers that the value is the member's own. Never add to them.
	hashed := []string{"availability_zone", "iam_instance_profile", "network_interface_id", "private_ip"}
	if text != "" && slices.Contains(hashed, row.Name) {
		s.Own = append(slices.Clip(s.Own), row.Name)
		slices.Sort(s.Own)
	}
}

func nilIfFalse(b *bool) *bool {
	if b != nil && *b {
		return b
	}
	return nil
}
