package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/explain"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
)

const lookupTimeout = 10 * time.Second

// readUnread asks EC2 where the plan would otherwise change a member for a value that it may have already.
// It waits as a refresh does, and reports false if the plan cannot go on.
func (p *planning) readUnread(ctx context.Context) bool {
	unread := len(p.Where((*diff.Outcome).Unread)) + len(p.VolumeTagsUnread())
	if unread == 0 {
		return true
	}
	if p.account.client == nil {
		p.Skipped(errors.New("the provider's region or credentials are unknown until apply, so not every edit could be compared with the members"))
		return true
	}
	runner := p.account.runner(p.account.client.Session())
	ctx, cancel := p.account.withTimeout(ctx, &runner, p.args, "read", p.Batch, fleet.Work{Reads: unread})
	defer cancel()
	// What one read shows can call for another: a member's user data first, and then its disks.
	for range 2 {
		if err := runner.ReadUnread(ctx, p.Batch, p.Record, p.Changes); err != nil {
			p.ReadFailed(err)
			return false
		}
		p.Changes = diff.Plan(p.Batch, p.Record)
	}
	p.inspected = true
	return true
}

// checkNames refuses an address, interface or volume that cannot be where its member is.
func (p *planning) checkNames(ctx context.Context) {
	if slices.ContainsFunc(p.Batch.Slots, (*fleet.Slot).Pinned) {
		p.lookUp(ctx, func(ctx context.Context, runner reconcile.Runner) error {
			err := runner.CheckNames(ctx, p.Record, p.Changes, false)
			if !errors.Is(err, reconcile.ErrNamed) {
				return err
			}
			p.diags.AddAttributeError(path.Root("members"), fmt.Sprintf("Batch %q cannot give a member what it names", p.Batch.Name), explain.LookupFailed(err))
			return nil
		})
	}
}

// planAdoptions returns the instance of each slot, or none if they could not be looked up.
func (p *planning) planAdoptions(ctx context.Context) (adoptees []*fleet.Member) {
	slots := p.Adopting().Slots()
	if len(slots) == 0 {
		return nil
	}
	refusal := p.account.ledger.ReserveAdoptions(p.Batch.Name, slots)
	if refusal == nil && !p.args.unknown.within("name") {
		p.lookUp(ctx, func(ctx context.Context, runner reconcile.Runner) error {
			instances, err := runner.CheckAdoptions(ctx, p.Batch, p.Record, slots)
			if errors.Is(err, reconcile.ErrAdoption) {
				refusal = err
				return nil
			}
			if err != nil {
				return err
			}
			for _, i := range instances {
				adoptees = append(adoptees, &fleet.Member{Instance: *i, SpecHash: fleet.BorrowedSpec})
			}
			p.warnOfPorts(ctx, runner, "instances to adopt", p.Batch.TargetGroups, instances)
			if err := runner.Inspect(ctx, p.Batch, p.Record, adoptees); err != nil {
				p.Skipped(fmt.Errorf("the volumes of the instances to adopt were not compared with the configuration: %w", err))
			}
			return nil
		})
	}
	if refusal != nil {
		p.AdoptionRefused(refusal)
	}
	if !p.diags.HasError() {
		p.Adoptions(adoptees)
	}
	return adoptees
}

// warnOfStops says what a stop loses. In a group without an entry in target_ports it drains every
// port, and a start registers only the group's own.
func (p *planning) warnOfStops(ctx context.Context) {
	stopping := p.Where(func(o *diff.Outcome) bool { return o.Stop != diff.No })
	groups := slices.DeleteFunc(slices.Clone(p.Batch.TargetGroups), func(group string) bool {
		return p.Batch.TargetPorts[group] != 0 || p.args.unknown.within("target_ports")
	})
	if len(stopping) > 0 {
		p.lookUp(ctx, func(ctx context.Context, runner reconcile.Runner) error {
			types := slices.Compact(slices.Sorted(slices.Values(fleet.Each(stopping, func(o *diff.Outcome) string { return o.Member.Type }))))
			local, err := runner.Cloud.HaveInstanceStore(ctx, types)
			p.InstanceStore(stopping, local, err)
			p.warnOfPorts(ctx, runner, "members to stop", groups, fleet.Each(stopping, func(o *diff.Outcome) *fleet.Instance { return &o.Member.Instance }))
			return nil
		})
	}
}

func (p *planning) warnOfPorts(ctx context.Context, runner reconcile.Runner, who string, groups []string, instances []*fleet.Instance) {
	for _, group := range groups {
		port, err := runner.OtherPort(ctx, group, p.Batch.TargetPorts[group], instances)
		if p.OtherPort(who, group, port, err); err != nil {
			return
		}
	}
}

// lookUp reads from AWS for a plan. A failure is skipped: the apply makes the same checks, and reports it.
func (p *planning) lookUp(ctx context.Context, read func(context.Context, reconcile.Runner) error) {
	if p.account.client == nil || p.account.lookupFailed.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout*time.Duration(1+len(p.Batch.Slots)/1000))
	defer cancel()
	if err := read(ctx, p.account.runner(p.account.client.QuickSession())); err != nil {
		logger().InfoContext(ctx, "planning without a lookup", "batch", p.Batch.Name, "error", err.Error())
		p.account.lookupFailed.Store(!errors.Is(err, fleet.ErrThrottled))
	}
}
