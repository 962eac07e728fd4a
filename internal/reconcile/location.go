package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

const accountLookupTimeout = 10 * time.Second

// ElsewhereError means that the provider is set to another region or account than the batch lives in.
type ElsewhereError struct{ Batch, Provider fleet.Location }

func (e *ElsewhereError) Error() string {
	if e.Batch.Region != e.Provider.Region {
		return fmt.Sprintf("the batch lives in %s, but the provider's region is %s", e.Batch.Region, e.Provider.Region)
	}
	return fmt.Sprintf("the batch lives in account %s, but the credentials are for account %s", e.Batch.Account, e.Provider.Account)
}

// CheckRegion needs no call, so a plan makes this check too.
func CheckRegion(record *fleet.Record, region string) error {
	if here := record.Location.Region; here != "" && here != region {
		return &ElsewhereError{record.Location, fleet.Location{Region: region}}
	}
	return nil
}

// locate makes sure that we look in the batch's own account: in another, all its members would seem to be gone.
// A member that is listed proves it, and gives the location to state that lacks one. Failing that, STS is asked once.
func (o *observer) locate(ctx context.Context, listed []*fleet.Instance) error {
	r := o.record
	members := r.ByID()
	isMember := func(i *fleet.Instance) bool { return members[i.ID] != nil }
	if n := slices.IndexFunc(listed, isMember); n >= 0 {
		r.Location = fleet.Location{Region: o.cloud.Region(), Account: listed[n].Account}
		o.locationChecked = true
	}
	if o.locationChecked || r.Location.Account == "" {
		return nil
	}
	o.locationChecked = true
	account, err := o.cloud.AccountID(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("no member is listed, and STS could not say whether this is account %s, where the batch lives: %w", r.Location.Account, err)
	case account != r.Location.Account:
		return &ElsewhereError{r.Location, fleet.Location{Region: o.cloud.Region(), Account: account}}
	}
	return nil
}

// noteLocation records where a Create has worked. An account that cannot be told now is learnt by a later refresh.
func (r Runner) noteLocation(ctx context.Context, record *fleet.Record) {
	record.Location.Region = r.Cloud.Region()
	for _, m := range record.Members {
		record.Location.Account = cmp.Or(record.Location.Account, m.Account)
	}
	mayGainMembers := !record.Unfinished || len(record.Unanswered) > 0
	if record.Location.Account == "" && mayGainMembers {
		ctx, cancel := context.WithTimeout(ctx, accountLookupTimeout)
		defer cancel()
		record.Location.Account, _ = r.Cloud.AccountID(ctx)
	}
}
