package fleet

import "strings"

// Template names a launch template. Version "" launches its default version, and is not managed.
type Template struct {
	ID      string `json:"id,omitzero"`
	Name    string `json:"name,omitzero"`
	Version string `json:"version,omitzero"`
}

// Floats reports whether the version is $Latest or $Default, and so can move on without an edit.
func (t Template) Floats() bool { return strings.HasPrefix(t.Version, "$") }

// ResolvedTemplate is a launch template as it is written, and what a lookup has shown of it.
type ResolvedTemplate struct {
	// Is has the ID and the version number that Written stands for.
	Written, Is    Template
	SetsCPUOptions bool   `json:",omitzero"`
	UserData       string `json:"-"`
}

// UsesKnownTemplate reports whether the slot has a launch template that a plan can look up.
func (s *Slot) UsesKnownTemplate() bool {
	return s.Spec.Template != Template{} && !s.Unknown.Has(LaunchTemplate.Name)
}
