package provider

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// The keys of private state. The record is stored; the successor only travels in a plan.
const (
	recordKey    = "record"
	successorKey = "successor"
)

// privateVersion rises, with a migration in load, when a stored value changes its meaning.
const privateVersion = 1

// privateState is the framework's type of that purpose, which it does not export.
type privateState interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

type envelope struct {
	Version int    `json:"version"`
	Gzip    []byte `json:"gzip"` // of JSON; members repeat each other's tags, type and subnet
}

// store sets a key, or removes it if value is nil.
func store[T any](ctx context.Context, private privateState, key string, value *T, diags *diag.Diagnostics) {
	var encoded []byte
	if value != nil {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		err := errors.Join(json.NewEncoder(writer).Encode(value), writer.Close())
		if err == nil {
			encoded, err = json.Marshal(envelope{privateVersion, packed.Bytes()})
		}
		if err != nil {
			diags.AddError("Cannot write private state", fmt.Sprintf("%s. This is a bug in the provider; please report it.", err))
			return
		}
	}
	diags.Append(private.SetKey(ctx, key, encoded)...)
}

// load returns nil if the key is not set.
func load[T any](ctx context.Context, private privateState, key string, diags *diag.Diagnostics) *T {
	encoded, more := private.GetKey(ctx, key)
	if diags.Append(more...); len(encoded) == 0 {
		return nil
	}
	value := new(T)
	if err := unpack(encoded, value); err != nil {
		diags.AddError("Cannot read the batch's private state", fmt.Sprintf("%s.\n\nNothing was changed. "+
			"Upgrade the provider if a later release wrote this state. If it is damaged, run terraform state rm and import the batch by name.", err))
	}
	return value
}

func unpack[T any](encoded []byte, value *T) error {
	var e envelope
	if err := json.Unmarshal(encoded, &e); err != nil {
		return err
	}
	if e.Version != privateVersion {
		return fmt.Errorf("it has format version %d, and this release reads version %d", e.Version, privateVersion)
	}
	reader, err := gzip.NewReader(bytes.NewReader(e.Gzip))
	if err != nil {
		return err
	}
	return json.NewDecoder(reader).Decode(value)
}

// loadRecord returns the stored record, or else one made from the state's instance IDs:
// Terraform withholds private state from the Delete of a tainted resource.
func (r *instanceBatch) loadRecord(ctx context.Context, state tfsdk.State, private privateState, diags *diag.Diagnostics) *fleet.Record {
	record, prior := &fleet.Record{Imported: true, Unfinished: true}, asideOf(ctx).prior
	if stored := load[storedRecord](ctx, private, recordKey, diags); stored != nil {
		record = stored.record()
	} else {
		for _, key := range slices.SortedFunc(maps.Keys(prior.InstanceIDs.is), fleet.CompareKeys) {
			if id := prior.InstanceIDs.is[key]; id.set {
				m := &fleet.Member{Instance: fleet.Instance{ID: id.is, State: fleet.Running, Launched: time.Now()}}
				m.Assign(fleet.Current, key)
				record.Members = append(record.Members, m)
			}
		}
	}
	// What the outputs hold is not stored twice.
	for _, m := range record.Members {
		if m.Zone = record.Zones[m.Subnet]; prior.InstanceIDs.is[m.Key()].is == m.ID {
			m.PrivateDNS = prior.PrivateDNS.is[m.Key()].is
		}
	}
	values := entries(state.Raw)
	record.Location = fleet.Location{Region: stringOf(values["region"]), Account: stringOf(values["account_id"])}
	// State from before the record had specs holds them as its arguments.
	if record.Specs == nil {
		record.Note(readArguments(ctx, tfsdk.Config(state), prior, diags).batch(r.account))
	}
	return record
}
