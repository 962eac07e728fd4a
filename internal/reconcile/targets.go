package reconcile

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

const targetsPerCall = 100 // ELB states no limit, but larger calls are known to fail

// resolvePorts notes the ports in use. Where members are to move from or to a group's own port, it looks that up.
func (l *loop) resolvePorts(ctx context.Context) error {
	l.record.NotePorts(l.batch)
	for _, group := range l.batch.TargetGroups {
		used := l.record.Ports[group]
		if n := slices.Index(used, 0); n >= 0 {
			port, err := l.runner.Cloud.GroupPort(ctx, group)
			if err != nil {
				return err
			}
			used[n], l.batch.TargetPorts[group] = port, cmp.Or(l.batch.TargetPorts[group], port)
		}
	}
	return nil
}

// OtherPort returns a port on which the group has one of the instances, other than the wanted one,
// or 0 if there is none. A wanted port of 0 is the group's own.
func (r Runner) OtherPort(ctx context.Context, group string, wanted int32, instances []*fleet.Instance) (int32, error) {
	targets, err := r.Cloud.Targets(ctx, group)
	byID := index(instances)
	if targets = slices.DeleteFunc(targets, func(t fleet.Target) bool { return byID[t.InstanceID] == nil }); len(targets) > 0 && wanted == 0 {
		wanted, err = r.Cloud.GroupPort(ctx, group)
	}
	if n := slices.IndexFunc(targets, func(t fleet.Target) bool { return t.Port != wanted }); err == nil && n >= 0 {
		return targets[n].Port, nil
	}
	return 0, err
}

// register sends members that began to run at different times in different calls. One that
// ELB does not see running yet fails its whole call, and should not delay older ones.
func (w *writer) register(due []diff.Registration) step {
	return step{name: "register", on: diff.MembersOf(due), do: func(ctx context.Context) (progressed bool, notVisible error) {
		newest := len(w.cohorts) + 1
		for _, r := range due {
			w.cohorts[r.Member.ID] = cmp.Or(w.cohorts[r.Member.ID], newest)
		}
		for _, call := range targetCalls(due, w.cohorts) {
			err := w.cloud.Register(ctx, call[0].Group, targetsOf(call))
			if errors.Is(err, fleet.ErrNotVisible) {
				notVisible = err
				continue
			}
			if err != nil {
				return progressed, err
			}
			progressed = true
			for n, t := range targetsOf(call) {
				t.Health, t.Detail = fleet.NotServing, "registering"
				call[n].Member.Targets = append(call[n].Member.Targets, t)
			}
		}
		return progressed, notVisible
	}}
}

func (w *writer) deregister(due []diff.Registration) step {
	return step{name: "deregister", on: diff.MembersOf(due), awaited: true, do: func(ctx context.Context) (progressed bool, err error) {
		for _, call := range targetCalls(due, nil) {
			if err := w.cloud.Deregister(ctx, call[0].Group, targetsOf(call)); err != nil && !errors.Is(err, fleet.ErrNoTargetGroup) {
				return progressed, err
			}
			progressed = true
			for _, r := range call {
				for n, t := range r.Member.Targets {
					if t.Group == r.Group && t.Port == r.Port {
						r.Member.Targets[n].Health = fleet.Draining
					}
				}
			}
		}
		return progressed, nil
	}}
}

// draining reports whether a target is on its way out, and will make room in its group.
func (w *writer) draining() bool {
	return slices.ContainsFunc(w.record.Members, func(m *fleet.Member) bool {
		return slices.ContainsFunc(m.Targets, func(t fleet.Target) bool { return t.Health == fleet.Draining })
	})
}

// targetCalls splits registrations into calls, each for one group and one cohort.
func targetCalls(due []diff.Registration, cohorts map[string]int) (calls [][]diff.Registration) {
	type key struct {
		group  string
		cohort int
	}
	together := map[key][]diff.Registration{}
	for _, r := range due {
		k := key{r.Group, cohorts[r.Member.ID]}
		together[k] = append(together[k], r)
	}
	for _, k := range slices.SortedFunc(maps.Keys(together), func(a, b key) int { return cmp.Or(cmp.Compare(a.group, b.group), a.cohort-b.cohort) }) {
		calls = slices.AppendSeq(calls, slices.Chunk(together[k], targetsPerCall))
	}
	return calls
}

func targetsOf(registrations []diff.Registration) (targets []fleet.Target) {
	for _, r := range registrations {
		targets = append(targets, fleet.Target{Group: r.Group, InstanceID: r.Member.ID, Port: r.Port})
	}
	return targets
}
