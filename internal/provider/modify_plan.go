package provider

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
)

const lookupTimeout = 10 * time.Second

// planning is one call of ModifyPlan.
type planning struct {
	*situation
	account *account
	args    *arguments
	diags   *diag.Diagnostics

	planned, prior object
}

func (p *planning) creating() bool { return len(p.prior.values) == 0 }

// ModifyPlan says which outputs stay known and warns of what the apply will do. An update
// works from the record that Read has just refreshed.
func (r *instanceBatch) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	defer r.account.sayWhere(&resp.Diagnostics)
	diags, record := &resp.Diagnostics, &fleet.Record{}
	store[fleet.Owner](ctx, resp.Private, successorKey, nil, diags)
	if !req.State.Raw.IsNull() {
		record = r.loadRecord(ctx, req.State, req.Private, diags)
	}
	planned, prior := object{entries(req.Plan.Raw), asideOf(ctx).config}, object{entries(req.State.Raw), asideOf(ctx).prior}
	was := &fleet.Batch{Name: stringOf(prior.values["name"]), ID: stringOf(prior.values["id"])}
	if err := reconcile.CheckRegion(record, r.account.region); err != nil && r.account.client != nil {
		diags.Append(r.account.situation(was, record).readFailed(err))
		return
	}
	if req.Plan.Raw.IsNull() {
		r.planDestroy(was, record, diags)
		return
	}
	args := readArguments(ctx, tfsdk.Config(req.Plan), planned.perMember, diags)
	if args.check(ctx, diags, r.account.defaultTags); diags.HasError() {
		return
	}

	b := args.batch(r.account)
	p := &planning{r.account.situation(b, record), r.account, args, diags, planned, prior}
	switch {
	case p.creating():
		// If this replaces a batch, the note reaches that batch's Delete.
		store(ctx, resp.Private, successorKey, new(b.Owner()), diags)
		p.planCreate(ctx)
	case p.changed("name"):
		// Terraform asks again, as for a create.
		diags.Append(renameWarning(was.Name, record, planned.values["name"].IsKnown()))
	default:
		p.planUpdate(ctx)
	}
	resp.Plan.Raw, asideOf(ctx).result = tftypes.NewValue(req.Plan.Raw.Type(), p.planned.values), p.planned.perMember
}

// changed reports whether any of the attributes is planned otherwise than it was.
func (p *planning) changed(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		if name == "members" {
			return !reflect.DeepEqual(p.planned.Members, p.prior.Members)
		}
		return p.creating() || !p.planned.values[name].Equal(p.prior.values[name])
	})
}

func (r *instanceBatch) planDestroy(b *fleet.Batch, record *fleet.Record, diags *diag.Diagnostics) {
	s := r.account.situation(b, record)
	s.leaving = true
	s.warnOfOthers(diags) // terraform destroy drops the warnings of its refresh
	s.warnOfGivingBack(diags, "gives back", fleet.IDs(slices.DeleteFunc(record.Live(), func(m *fleet.Member) bool { return !m.Borrowed() })))
	r.account.checkNotKeptAndDestroyed(b, record, true, diags)
	r.account.checkNoneIsAdopted(b, record.Live(), "If the block was only renamed, add a moved block. Otherwise remove those entries.", diags)
}

func (p *planning) planCreate(ctx context.Context) {
	if !p.args.unknown.within("name") {
		p.lookUp(ctx, func(ctx context.Context, runner reconcile.Runner) error {
			record, err := runner.Preview(ctx, p.batch)
			if err == nil {
				p.record = record
			}
			return err
		})
	}
	changes := diff.Compute(p.batch, p.record, diff.Everything())
	p.planned.values[surplusCount] = tftypes.NewValue(tftypes.Number, nil)
	if slices.ContainsFunc(p.atRisk(&changes), func(m *fleet.Member) bool { return m.Origin != fleet.Inherited }) {
		p.planned.values[surplusCount] = unknownValue(tftypes.Number)
	}
	p.warnOfOthers(p.diags)
	p.warnOfTakeover(&changes)
	p.plan(ctx, "create", &changes)
}

func (p *planning) planUpdate(ctx context.Context) {
	values, prior := p.planned.values, p.prior.values
	p.batch.ID = stringOf(prior["id"])
	for _, name := range []string{"id", "region", "account_id", "running_count", surplusCount} {
		values[name] = prior[name]
	}
	changes := diff.Compute(p.batch, p.record, diff.Everything())
	p.checkGuard(&changes)
	doomed := fleet.Each(changes.Terminations(), func(t diff.Termination) *fleet.Member { return t.Member })
	p.account.checkNoneIsAdopted(p.batch, doomed, "Remove those entries: a batch cannot adopt another's members.", p.diags)
	p.account.checkNotKeptAndDestroyed(p.batch, p.record, false, p.diags)
	p.checkParking(&changes)
	p.warnOfTerminations(&changes)
	p.warnOfStops(ctx, slices.Concat(changes.Park, p.warnOfResizes(&changes)))
	p.warnOfUnknownPower()
	p.warnOfRepairs(&changes)
	p.warnOfRemovedTags(&changes)
	p.plan(ctx, "update", &changes)

	p.planSubnets(ctx)
	byMember := p.prior.attributes()
	others := slices.DeleteFunc(slices.Collect(maps.Keys(prior)), func(name string) bool { return name != "members" && byMember[name] != nil })
	// An unknown running_count is also what makes Terraform apply a repair that changes no argument.
	if !changes.Empty() || p.record.Imported || p.record.Unfinished || p.record.MovesPorts(p.batch) || p.account.tagsUnknown || p.changed(others...) {
		values["running_count"] = unknownValue(tftypes.Number)
	}
}

// planSubnets makes subnets in another order no change. The apply plans again and does the same, so
// while some are unknown, this plan must not promise a place in the list to those that have moved.
func (p *planning) planSubnets(ctx context.Context) {
	var planned, prior []tftypes.Value
	if p.planned.values["subnet_ids"].As(&planned) != nil || p.prior.values["subnet_ids"].As(&prior) != nil || len(planned) != len(prior) || len(prior) == 0 {
		return
	}
	left, moved := fleet.Each(prior, stringOf), false
	for n, subnet := range planned {
		if at := slices.Index(left, stringOf(subnet)); subnet.IsKnown() && at < 0 {
			return
		} else if subnet.IsKnown() {
			left, moved = slices.Delete(left, at, at+1), moved || !subnet.Equal(prior[n])
		}
	}
	if len(left) == 0 {
		p.planned.values["subnet_ids"] = p.prior.values["subnet_ids"]
	} else if moved {
		p.planned.values["subnet_ids"], asideOf(ctx).vaguer = unknownValue(p.prior.values["subnet_ids"].Type()), true
	}
}

// plan is what a create and an update have in common.
func (p *planning) plan(ctx context.Context, operation string, changes *diff.Changes) {
	adoptees := p.planAdoptions(ctx, changes.Adopt)
	p.warnOfGivingBack(p.diags, map[bool]string{false: "gives back", true: "may give back"}[p.unsure()], fleet.IDs(changes.GiveBack))
	p.warnOfTime(p.account.limits.LeastTime(reconcile.Estimate(p.batch, changes)), operation)
	p.planOutputs(changes)
	p.planAdoptedOutputs(changes.Adopt, adoptees)
	tags := tagsValue(p.batch.SharedTags())
	if p.args.unknown.within("tags") || p.account.tagsUnknown {
		tags = unknownValue(tags.Type())
	}
	p.planned.values["tags_all"] = tags
}

// checkGuard counts what is certain. The apply plans again once all is known, before it changes anything.
func (p *planning) checkGuard(c *diff.Changes) {
	certain := slices.DeleteFunc(c.Terminations(), func(t diff.Termination) bool {
		return p.batch.KeysUnknown || p.unsure() && t.Reason != diff.KeyRemoved
	})
	if err := reconcile.CheckGuard(p.batch.MaxTerminations, len(certain)); err != nil {
		p.diags.AddAttributeError(path.Root("max_terminations"), fmt.Sprintf("Batch %q would lose too many members", p.batch.Name),
			paragraphs(describe(err), "Nothing was changed.", generalAdvice(err)))
	}
}

// checkParking finds the spot members that validation cannot: those of a launch template.
func (p *planning) checkParking(c *diff.Changes) {
	if n := slices.IndexFunc(c.Park, func(k diff.Kept) bool { return k.Member.Spot }); n >= 0 {
		refuse(p.diags, path.Root("instance_state"), "Member %q is a spot instance, which cannot be stopped. Remove instance_state.", c.Park[n].Slot.Key)
	}
}

// warnOfStops says what a stop loses. In a group without an entry in target_ports it drains every
// port, and a start registers only the group's own.
func (p *planning) warnOfStops(ctx context.Context, stopping []diff.Kept) {
	groups := slices.DeleteFunc(slices.Clone(p.batch.TargetGroups), func(group string) bool {
		return p.batch.TargetPorts[group] != 0 || p.args.unknown.within("target_ports")
	})
	if stopping = slices.DeleteFunc(stopping, func(k diff.Kept) bool { return k.Member.Off() }); len(stopping) > 0 {
		p.lookUp(ctx, func(ctx context.Context, runner reconcile.Runner) error {
			p.warnOfInstanceStore(ctx, runner, stopping)
			p.warnOfPorts(ctx, runner, "members to stop", groups, fleet.Each(stopping, func(k diff.Kept) *fleet.Instance { return &k.Member.Instance }))
			return nil
		})
	}
}

// lookUp reads from AWS for a plan. A failure is skipped: the apply makes the same checks, and reports it.
func (p *planning) lookUp(ctx context.Context, read func(context.Context, reconcile.Runner) error) {
	if p.account.client == nil || p.account.lookupFailed.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout*time.Duration(1+len(p.batch.Slots)/1000))
	defer cancel()
	if err := read(ctx, p.account.runner(p.account.client.QuickSession())); err != nil {
		logger().InfoContext(ctx, "planning without a lookup", "batch", p.batch.Name, "error", err.Error())
		p.account.lookupFailed.Store(!errors.Is(err, fleet.ErrThrottled))
	}
}
