// Package tfcore plays Terraform's part for one resource, in process, so that tests can run
// the real provider on virtual time. It makes the protocol calls that Terraform makes, in
// its order, and panics where Terraform would call the provider inconsistent.
package tfcore

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/zclconf/go-cty/cty"
)

// Workspace is a configuration and its state.
type Workspace struct {
	// Start starts the provider. As in Terraform, each plan and each apply gets a new one.
	Start func() tfprotov6.ProviderServer
	// Provider and Resource are the bodies of the two blocks, in HCL.
	Provider, Resource string
	Lifecycle
	StateFile

	// Replace is the -replace flag.
	Replace bool
	// DependencyFails fails something that the resource depends on: after its Delete, before its Create or Update.
	DependencyFails bool
	// HeadStart is how long the resource runs before the Deletes of removed blocks. It may be negative.
	HeadStart time.Duration
	// Saved, if set, is called after each change of state during an apply.
	Saved func()

	// UpdateFailed is true if the last apply's Update returned an error.
	UpdateFailed bool

	// What the provider says the same each time is asked for once.
	schemas  *tfprotov6.GetProviderSchemaResponse
	null     cty.Value
	verdicts map[string][]*tfprotov6.Diagnostic // of validation, by configuration
}

// Lifecycle is the resource's lifecycle block.
type Lifecycle struct {
	CreateBeforeDestroy bool
	IgnoreChanges       []string
}

// StateFile is every object that Terraform knows of. Its parts are never edited, so a copy is a backup.
type StateFile struct {
	State   *Object   // nil if there is none
	Deposed []*Object // what create_before_destroy has yet to destroy
	Removed []*Object // of blocks that the configuration no longer has
}

// Objects returns all that the file holds.
func (s StateFile) Objects() []*Object {
	return slices.DeleteFunc(slices.Concat([]*Object{s.State}, s.Deposed, s.Removed), func(o *Object) bool { return o == nil })
}

// Object is a resource in state or in a plan.
type Object struct {
	Value   cty.Value
	Private []byte
	Tainted bool
}

// Outcome is the text of a command's diagnostics.
type Outcome struct{ Errors, Warnings string }

// RenameBlock gives the resource another address, without a moved block.
func (w *Workspace) RenameBlock() { w.StateFile = StateFile{Removed: w.Objects()} }

// SetTainted is terraform taint and untaint.
func (w *Workspace) SetTainted(tainted bool) {
	if w.State != nil {
		w.State = &Object{w.State.Value, w.State.Private, tainted}
	}
}

// Import is terraform import.
func (w *Workspace) Import(ctx context.Context, id string) Outcome {
	p := w.start(ctx, true)
	resp := must(p.server.ImportResourceState(ctx, &tfprotov6.ImportResourceStateRequest{TypeName: resourceType, ID: id}))
	if p.hear(resp.Diagnostics) {
		imported := resp.ImportedResources[0]
		if read := p.read(ctx, &Object{Value: p.decode(imported.State), Private: imported.Private}); p.Errors == "" {
			w.State = read
		}
	}
	return p.Outcome
}

// String returns a string attribute, or "" if it is unknown or null.
func (o *Object) String(attribute string) string {
	if o == nil || o.Value.IsNull() {
		return ""
	}
	if value := o.Value.GetAttr(attribute); value.IsKnown() && !value.IsNull() {
		return value.AsString()
	}
	return ""
}

// List returns the elements of a list or set of strings in state.
func (o *Object) List(attribute string) (elements []string) {
	if o == nil || o.Value.GetAttr(attribute).IsNull() {
		return nil
	}
	for _, element := range o.Value.GetAttr(attribute).AsValueSlice() {
		elements = append(elements, element.AsString())
	}
	return elements
}

// Strings returns the entries of a map attribute that are known and not null.
func (o *Object) Strings(attribute string) map[string]string {
	strings := map[string]string{}
	if o == nil || o.Value.IsNull() {
		return strings
	}
	if entries := o.Value.GetAttr(attribute); entries.IsKnown() && !entries.IsNull() {
		for key, value := range entries.AsValueMap() {
			if value.IsKnown() && !value.IsNull() {
				strings[key] = value.AsString()
			}
		}
	}
	return strings
}
