package provider

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/explain"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
)

const lookupTimeout = 10 * time.Second

var errNotConfigured = errors.New("the provider's region or credentials are unknown until apply")

// readUnread asks EC2 where the plan would otherwise change a member for a value that it may have already.
// A failure fails the plan.
func (p *planning) readUnread(ctx context.Context) {
	unread := len(p.Where((*diff.Outcome).Unread))
	if unread == 0 {
		return
	}
	err := p.read(ctx, fleet.Work{Reads: unread}, func(ctx context.Context, runner reconcile.Runner) error {
		// What one read shows can call for another: a member's user data first, and then its disks.
		for range 2 {
			if err := runner.ReadUnread(ctx, p.Batch, p.Record, p.Changes); err != nil {
				return err
			}
			p.Changes = diff.Plan(p.Batch, p.Record)
		}
		return nil
	})
	switch {
	case errors.Is(err, errNotConfigured):
		p.Skipped(fmt.Errorf("not every edit could be compared with the members: %w", err))
	case err != nil:
		p.ReadFailed(err)
	}
}

// checkNames refuses an address, interface or volume that cannot be where its member is, and warns of one that is held.
func (p *planning) checkNames(ctx context.Context) {
	if !slices.ContainsFunc(p.Batch.Slots, (*fleet.Slot).Pinned) {
		return
	}
	err := p.lookUpUntilSeen(ctx, func(ctx context.Context, runner reconcile.Runner) error {
		held, err := runner.CheckNames(ctx, p.Outcomes)
		p.Held(held)
		return err
	})
	if errors.Is(err, reconcile.ErrNamed) {
		p.diags.AddAttributeError(path.Root("members"), fmt.Sprintf("Batch %q cannot give a member what it names", p.Batch.Name), explain.LookupFailed(err))
	}
}

// checkZones refuses a zone in which the batch has no subnet.
func (p *planning) checkZones(ctx context.Context) {
	if !p.changed("availability_zone", "subnet_ids", "members") {
		return
	}
	err := p.lookUp(ctx, func(ctx context.Context, runner reconcile.Runner) error {
		_, err := runner.SubnetsInZone(ctx, p.Batch.Slots)
		return err
	})
	if errors.Is(err, reconcile.ErrZone) {
		p.diags.AddAttributeError(path.Root("subnet_ids"), fmt.Sprintf("Batch %q has no subnet in a member's zone", p.Batch.Name), explain.LookupFailed(err))
	}
}

// planAdoptions returns the instances by key, or none if they could not be looked up.
func (p *planning) planAdoptions(ctx context.Context) map[string]*fleet.Member {
	var adoptees []*fleet.Member
	slots := p.Adopting().Slots()
	if len(slots) == 0 {
		return nil
	}
	refusal := p.account.ledger.Conflicts.ReserveAdoptions(p.Batch.Name, slots)
	if refusal == nil && !p.planned.unknown("name") {
		err := p.lookUpUntilSeen(ctx, func(ctx context.Context, runner reconcile.Runner) error {
			instances, err := runner.CheckAdoptions(ctx, p.Batch, p.Record, slots)
			if err != nil {
				return err
			}
			for _, i := range instances {
				adoptees = append(adoptees, &fleet.Member{Instance: *i, Borrowed: true})
			}
			p.warnOfPorts(ctx, "instances to adopt", p.Batch.TargetGroups, instances)
			if err := runner.Inspect(ctx, p.Batch, p.Record, adoptees); err != nil {
				p.Skipped(fmt.Errorf("the volumes of the instances to adopt were not compared with the configuration: %w", err))
			}
			return nil
		})
		// After any other error, the warning says that they were not looked up.
		if errors.Is(err, reconcile.ErrAdoption) {
			refusal = err
		}
	}
	if refusal != nil {
		p.AdoptionRefused(refusal)
	}
	if !p.diags.HasError() {
		p.Adoptions(adoptees)
	}
	byKey := map[string]*fleet.Member{}
	for n, m := range adoptees {
		byKey[slots[n].Key] = m
	}
	return byKey
}

// readFloatingTemplate finds the version that $Latest or $Default stands for, so that the plan can name the members on another.
func (p *planning) readFloatingTemplate(ctx context.Context) {
	template := p.Batch.Spec.Template
	if !template.Floats() || p.planned.unknown("launch_template") {
		return
	}
	err := p.lookUp(ctx, func(ctx context.Context, runner reconcile.Runner) (err error) {
		p.Record.Template, err = runner.Cloud.ResolveTemplate(ctx, template)
		return err
	})
	if err != nil {
		p.Skipped(fmt.Errorf("the members' version of the launch template was not compared with %s: %w", template.Version, err))
	}
	p.inspected = true
}

// readInstanceStore finds out which of the members to stop have local disks. It waits as a refresh does:
// if it gave up in the plan that an apply makes, a count that the user saw would turn unknown.
func (p *planning) readInstanceStore(ctx context.Context) {
	unsure := p.Where(func(o *diff.Outcome) bool { return p.Erase(o) == diff.May })
	names := fleet.Distinct(fleet.Map(unsure, func(o *diff.Outcome) string { return o.Member.Type }))
	if len(names) == 0 {
		return
	}
	err := p.read(ctx, fleet.Work{}, func(ctx context.Context, runner reconcile.Runner) error {
		types, err := runner.Cloud.InstanceTypes(ctx, names)
		p.Record.InstanceStore = maps.Collect(maps.All(p.Record.InstanceStore))
		for name, info := range types {
			p.Record.InstanceStore[name] = info.InstanceStore
		}
		return err
	})
	if err != nil {
		p.Skipped(fmt.Errorf("a stop erases instance store, and whether the members have any was not checked: %w", err))
	}
}

// read makes a read that the plan depends on, under the retry policy and the timeout of a refresh.
func (p *planning) read(ctx context.Context, work fleet.Work, read func(context.Context, reconcile.Runner) error) error {
	if p.account.client == nil {
		return errNotConfigured
	}
	runner := p.account.runner(p.account.client.Session())
	ctx, cancel := p.account.withTimeout(ctx, &runner, p.args, "read", p.Batch, work)
	defer cancel()
	p.inspected = true
	return read(ctx, runner)
}

// checkStops refuses a type that members cannot have, and warns of the ports that a stop loses.
func (p *planning) checkStops(ctx context.Context) {
	stopping := p.Where(func(o *diff.Outcome) bool { return o.Stop != diff.No })
	if len(stopping) == 0 {
		return
	}
	err := p.lookUp(ctx, func(ctx context.Context, runner reconcile.Runner) error { return runner.CheckTypes(ctx, stopping) })
	if errors.Is(err, reconcile.ErrNoRestart) {
		p.diags.AddAttributeError(path.Root("instance_type"), fmt.Sprintf("Batch %q cannot give its members the new type", p.Batch.Name), explain.LookupFailed(err))
	}

	// In a group without an entry in target_ports, a stop drains every port, and a start registers only the group's own.
	groups := slices.DeleteFunc(slices.Clone(p.Batch.TargetGroups), func(group string) bool {
		return p.Batch.TargetPorts[group] != 0 || p.planned.unknown("target_ports")
	})
	p.warnOfPorts(ctx, "members to stop", groups, fleet.Map(stopping, func(o *diff.Outcome) *fleet.Instance { return &o.Member.Instance }))
}

func (p *planning) warnOfPorts(ctx context.Context, who string, groups []string, instances []*fleet.Instance) {
	for _, group := range groups {
		var port int32
		err := p.lookUp(ctx, func(ctx context.Context, runner reconcile.Runner) (err error) {
			port, err = runner.OtherPort(ctx, group, p.Batch.TargetPorts[group], instances)
			return err
		})
		p.OtherPort(who, group, port, err)
	}
}

// lookUpUntilSeen is lookUp for what the same apply may have just made.
func (p *planning) lookUpUntilSeen(ctx context.Context, read func(context.Context, reconcile.Runner) error) error {
	return reconcile.UntilSeen(ctx, func() error { return p.lookUp(ctx, read) })
}

// lookUp makes a read that a plan can go without, as the apply makes the same checks. It gives up soon.
func (p *planning) lookUp(ctx context.Context, read func(context.Context, reconcile.Runner) error) error {
	if p.account.client == nil {
		return errNotConfigured
	}
	if err := p.account.unreachable.Load(); err != nil {
		return *err
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout*time.Duration(1+len(p.Batch.Slots)/1000))
	defer cancel()
	err := read(ctx, p.account.runner(p.account.client.QuickSession()))
	if err != nil {
		logger().InfoContext(ctx, "a lookup has failed", "batch", p.Batch.Name, "error", err.Error())
	}
	if errors.Is(err, fleet.ErrCredentials) || errors.Is(err, fleet.ErrNoAnswer) {
		p.account.unreachable.Store(&err)
	}
	return err
}
