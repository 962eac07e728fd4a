package provider

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/zclconf/go-cty/cty"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/explain"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/stored"
)

// planning is one call of ModifyPlan.
type planning struct {
	explain.Plan
	account *account
	args    *arguments
	diags   *diag.Diagnostics

	planned, prior object
	// edited is the arguments that are planned otherwise than they were.
	edited map[string]bool
	// inspected means that the record has learnt something since the refresh.
	inspected bool
}

func (p *planning) creating() bool { return p.prior == nil }

// ModifyPlan says which outputs stay known and warns of what the apply will do. An update
// works from the record that Read has just refreshed.
func (r *instanceBatch) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	defer r.account.sayWhere(&resp.Diagnostics)
	diags := &resp.Diagnostics
	store[fleet.NextBatch](ctx, resp.Private, nextBatchKey, nil, diags) // only a create sets it again
	record := &fleet.Record{}
	planned := objectOf(req.Plan.Raw, object{"members": bypassOf(ctx).config["members"]})
	prior := objectOf(req.State.Raw, bypassOf(ctx).prior)
	if prior != nil {
		record = r.loadRecord(ctx, prior, req.Private, diags)
	}
	was := &fleet.Batch{Name: prior["name"].text(), ID: prior["id"].text()}
	if err := reconcile.CheckRegion(record, r.account.region); err != nil && r.account.client != nil {
		r.account.situation(was, record, diags).ReadFailed(err)
		return
	}
	if planned == nil {
		r.planDestroy(was, record, diags)
		return
	}
	args := readArguments(planned, diags)
	if diags.HasError() {
		return
	}
	args.check(diags, r.account)
	if diags.HasError() {
		return
	}

	b := args.batch(r.account)
	p := &planning{account: r.account, args: args, diags: diags, planned: planned, prior: prior, edited: editedArguments(prior, planned)}
	p.Plan = explain.Plan{
		Situation: r.account.situation(b, record, diags), Unknown: p.unknown, Changed: p.changed,
	}
	switch {
	case p.creating():
		// If this replaces a batch, the note reaches that batch's Delete.
		store(ctx, resp.Private, nextBatchKey, new(b.AsNext()), diags)
		// Terraform plans a replacement as a create, and passes on only the private state.
		if replaced := load[stored.Record](ctx, req.Private, recordKey, diags); replaced != nil {
			r.account.planEnd(b, replaced.Open(), diags)
		}
		p.planCreate(ctx)
	case p.changed("name"):
		// Terraform asks again, as for a create.
		r.account.situation(was, record, diags).Rename(planned["name"].IsKnown())
	default:
		p.planUpdate(ctx)
		if p.inspected {
			store(ctx, resp.Private, recordKey, stored.From(record), diags) // the apply is bound by the same diff
		}
	}
	resp.Plan.Raw = planned.reply(ctx)
}

// unknown reports whether any of the arguments holds a value that is unknown until apply. default_tags stands for the provider's.
func (p *planning) unknown(names ...string) bool {
	if p.account.tagsUnknown && slices.Contains(names, "default_tags") {
		return true
	}
	// A block device's tags are volume tags too.
	disks := slices.Concat(p.planned["root_block_device"].elements(), p.planned["ebs_block_device"].elements())
	deviceTagsUnknown := slices.ContainsFunc(disks, func(disk value) bool { return disk.get("tags").unknown() })
	if deviceTagsUnknown && slices.Contains(names, "volume_tags") {
		return true
	}
	return p.planned.unknown(names...)
}

func editedArguments(prior, planned object) map[string]bool {
	edited := map[string]bool{}
	computed := outputs()
	for name, was := range prior {
		bothNull := was.IsNull() && planned[name].IsNull() // one may have a type, and the other none
		if computed[name] == nil && !bothNull && !was.RawEquals(planned[name].Value) {
			edited[name] = true
		}
	}
	return edited
}

// changed reports whether any of the arguments is planned otherwise than it was.
func (p *planning) changed(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return p.creating() || p.edited[name]
	})
}

func (r *instanceBatch) planDestroy(b *fleet.Batch, record *fleet.Record, diags *diag.Diagnostics) {
	s := r.account.situation(b, record, diags)
	s.Leaving = true
	s.Others() // terraform destroy drops the warnings of its refresh
	s.GivingBack("gives back", fleet.IDs(slices.DeleteFunc(record.Live(), func(m *fleet.Member) bool { return !m.Borrowed })))
	r.account.planEnd(b, record, diags)
	s.KeptAndDestroyed(r.account.ledger.Conflicts.NoteFate(b.ID, record, true))
	s.AdoptedAndTerminated(r.account.ledger.Conflicts.NoteTerminations(b, record.Live()))
}

// planEnd refuses the end of a whole batch, by a destroy or a replacement, that a protection or another batch rules out.
// b gives the name, and what has to outlive the members.
func (p *account) planEnd(b *fleet.Batch, record *fleet.Record, diags *diag.Diagnostics) {
	s := p.situation(b, record, diags)
	members := slices.DeleteFunc(record.Live(), func(m *fleet.Member) bool { return m.Borrowed })
	if !record.Unfinished {
		// A Delete goes by what state has, and not by the new configuration.
		was := fleet.Batch{ForceDestroy: record.ForceDestroy}
		s.RefuseProtected("terminate", was.Protected(members, fleet.Terminate), "If that is meant, first apply force_destroy = true, or the protection as false.")
	}
	s.NamedAndDeleted(p.ledger.Conflicts.NoteNames(b.Name, nil, record.GoingWith(b, members)))
}

func (p *planning) planCreate(ctx context.Context) {
	if !p.planned.unknown("name") {
		// Without credentials, a create is planned as if nothing had its name. The apply looks again.
		_ = p.lookUp(ctx, func(ctx context.Context, runner reconcile.Runner) error {
			record, err := runner.Preview(ctx, p.Batch)
			if err == nil {
				p.Record = record
			}
			return err
		})
	}
	p.Changes = diff.Plan(p.Batch, p.Record)
	p.planned[surplusCount] = nullValue(cty.Number)
	p.planned[disruptions] = noDisruptions()
	terminates := slices.ContainsFunc(p.AtRisk(), func(m *fleet.Member) bool { return m.Origin != fleet.Inherited })
	if terminates {
		p.planned[surplusCount] = unknownValue(cty.Number)
	}
	p.Others()
	p.Takeover(terminates)
	p.plan(ctx, "create")
}

func (p *planning) planUpdate(ctx context.Context) {
	p.Batch.ID = p.prior["id"].text()
	for _, name := range []string{"id", "region", "account_id", "running_count", surplusCount} {
		p.planned[name] = p.prior[name]
	}
	p.Record.NoteFixed(p.Batch) // for a name that is new, of something that a member has already
	p.readFloatingTemplate(ctx)
	p.Changes = diff.Plan(p.Batch, p.Record)
	p.readUnread(ctx)
	p.readInstanceStore(ctx)
	p.planned[disruptions] = disruptionsOf(p.Tallies())
	p.Refuse()
	doomed := p.Where((*diff.Outcome).Terminates).Members()
	p.AdoptedAndTerminated(p.account.ledger.Conflicts.NoteTerminations(p.Batch, doomed))
	p.KeptAndDestroyed(p.account.ledger.Conflicts.NoteFate(p.Batch.ID, p.Record, false))
	p.Update()
	p.checkStops(ctx)
	prior := p.priorBatch()
	p.Unchanged(prior)
	p.LetsGo(prior)
	p.plan(ctx, "update")

	// An unknown running_count is also what makes Terraform apply a repair that changes no argument.
	recordChanges := p.Record.KeysGuessed || p.Record.Unfinished || p.Record.MovesPorts(p.Batch)
	argumentsChange := len(p.edited) > 0 || p.account.tagsUnknown
	if !p.Empty() || recordChanges || argumentsChange {
		p.planned["running_count"] = unknownValue(cty.Number)
	}
}

// priorBatch is nil if no argument that members are launched with has changed.
func (p *planning) priorBatch() *fleet.Batch {
	launchArguments := slices.Collect(maps.Keys(specAttributes()))
	launchArguments = slices.AppendSeq(launchArguments, maps.Keys(specBlocks()))
	if !p.changed(launchArguments...) && !p.changed("members", "subnet_id", "subnet_ids", "instance_type", "fallback_instance_types") {
		return nil
	}
	return readArguments(p.prior, p.diags).batch(p.account)
}

// plan is what a create and an update have in common.
func (p *planning) plan(ctx context.Context, operation string) {
	p.checkZones(ctx)
	p.checkNames(ctx)
	doomed := p.Where(func(o *diff.Outcome) bool { return o.Terminate == diff.Will }).Members()
	p.NamedAndDeleted(p.account.ledger.Conflicts.NoteNames(p.Batch.Name, p.Batch.NamedIDs(), p.Record.GoingWith(p.Batch, doomed)))
	adoptees := p.planAdoptions(ctx)
	givesBack := "gives back"
	if p.Batch.HasUnknowns() {
		givesBack = "may give back"
	}
	p.GivingBack(givesBack, fleet.IDs(p.With(diff.GivenBack).Members()))
	if work := reconcile.Estimate(p.Batch, p.Changes); !p.diags.HasError() {
		p.Time(p.account.limits.LeastTime(work), work.WaveTime, p.args.configuredTimeout(operation), operation)
	}
	p.planOutputs(adoptees)
	tags := tagsValue(p.Batch.SharedTags())
	if p.unknown("tags", "default_tags") {
		tags = unknownValue(tags.Type())
	}
	p.planned["tags_all"] = tags
}
