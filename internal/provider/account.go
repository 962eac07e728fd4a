package provider

import (
	"sync/atomic"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/awsapi"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/explain"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
)

// account is a configured provider: what all of its batches share.
type account struct {
	client *awsapi.Client // nil while the connection depends on unknown values
	limits awsapi.Limits
	ledger *reconcile.Ledger
	random func() uint64
	region string
	// unreachable is why no call can work. It spares the other lookups of a plan the wait for the same failure.
	unreachable atomic.Pointer[error]
	// bucketTime is how long all operations so far may have to wait for the buckets, in nanoseconds.
	bucketTime atomic.Int64

	defaultTags fleet.Tags
	ignoredTags fleet.IgnoredTags
	tagsUnknown bool
}

func (p *account) runner(session *awsapi.Session) reconcile.Runner {
	return reconcile.Runner{Cloud: session, Ledger: p.ledger, Log: logger(), Random: p.random}
}

// ready reports whether an operation can go ahead.
func (p *account) ready(diags *diag.Diagnostics) (reconcile.Runner, bool) {
	if p.client == nil {
		diags.AddError("The provider's region or credentials are not known yet",
			"They depend on values that are unknown until apply. Nothing was changed. Apply the resources behind them first, with -target.")
	}
	if diags.HasError() {
		return reconcile.Runner{}, false
	}
	return p.runner(p.client.Session()), true
}

func (p *account) situation(b *fleet.Batch, record *fleet.Record, diags *diag.Diagnostics) *explain.Situation {
	return &explain.Situation{To: diags, Batch: b, Record: record, Region: p.region}
}

// sayWhere adds the region to each warning. Terraform folds those that share a summary, and a name is unique only in its region.
func (p *account) sayWhere(diags *diag.Diagnostics) {
	for n, d := range *diags {
		_, namesArgument := d.(diag.DiagnosticWithPath)
		if d.Severity() == diag.SeverityWarning && !namesArgument && p.region != "" {
			(*diags)[n] = diag.NewWarningDiagnostic(d.Summary()+" ["+p.region+"]", d.Detail())
		}
	}
}
