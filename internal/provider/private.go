package provider

import (
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/stored"
)

// The keys of private state. The record is stored; the next batch only travels in a plan.
const (
	recordKey    = "record"
	nextBatchKey = "successor"
)

// privateState is the framework's type of that purpose, which it does not export.
type privateState interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

// store sets a key, or removes it if value is nil.
func store[T any](ctx context.Context, private privateState, key string, value *T, diags *diag.Diagnostics) {
	encoded, err := stored.Pack(value)
	if err != nil {
		diags.AddError("Cannot write private state", fmt.Sprintf("%s. This is a bug in the provider; please report it.", err))
		return
	}
	diags.Append(private.SetKey(ctx, key, encoded)...)
}

// load returns nil if the key is not set.
func load[T any](ctx context.Context, private privateState, key string, diags *diag.Diagnostics) *T {
	encoded, more := private.GetKey(ctx, key)
	diags.Append(more...)
	if len(encoded) == 0 {
		return nil
	}
	value := new(T)
	if err := stored.Unpack(encoded, value); err != nil {
		diags.AddError("Cannot read the batch's private state", fmt.Sprintf("%s.\n\nNothing was changed. "+
			"Upgrade the provider if a later release wrote this state. If it is damaged, run terraform state rm and import the batch by name.", err))
	}
	return value
}

// loadRecord returns the stored record, or else one made from the state's instance IDs:
// Terraform withholds private state from the Delete of a tainted resource.
func (r *instanceBatch) loadRecord(ctx context.Context, state object, private privateState, diags *diag.Diagnostics) *fleet.Record {
	record := &fleet.Record{KeysGuessed: true, Unfinished: true, UnfinishedGuessed: true}
	ids := state["instance_ids"].entries()
	if saved := load[stored.Record](ctx, private, recordKey, diags); saved != nil {
		record = saved.Open()
	} else {
		for _, key := range ids.keys() {
			if ids[key].given() {
				m := &fleet.Member{Instance: fleet.Instance{ID: ids[key].text(), State: fleet.Running, Launched: time.Now()}}
				m.Assign(fleet.Current, key)
				record.Members = append(record.Members, m)
			}
		}
	}
	// What the attributes hold is not stored twice.
	for _, m := range record.Members {
		m.Zone = record.Zones[m.Subnet]
		if ids[m.Key()].text() == m.ID {
			m.PrivateDNS = state["private_dns_names"].get(m.Key()).text()
			m.PublicDNS = state["public_dns_names"].get(m.Key()).text()
		}
	}
	record.Location = fleet.Location{Region: state["region"].text(), Account: state["account_id"].text()}
	record.ForceDestroy = state["force_destroy"].is(true)
	// State from before the record had specs holds them as its arguments.
	if !record.HasConfiguredSpec() {
		record.Note(readArguments(state, diags).batch(r.account))
	}
	return record
}
