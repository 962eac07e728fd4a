package reconcile

import (
	"context"
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// resolvePorts notes the ports in use. There, 0 stands for the target group's own port, which is
// looked up only if members are to move from it or to it.
func (l *loop) resolvePorts(ctx context.Context) error {
	l.record.NotePorts(l.batch)
	for _, group := range l.batch.TargetGroups {
		used := l.record.Ports[group]
		if n := slices.Index(used, 0); n >= 0 {
			port, err := l.runner.Cloud.GroupPort(ctx, group)
			if err != nil {
				return err
			}
			used[n] = port
			l.observer.groupPorts[group] = port
		}
	}
	return nil
}

// OtherPort returns a port on which the group has one of the instances, other than the wanted one,
// or 0 if there is none. A wanted port of 0 is the group's own.
func (r Runner) OtherPort(ctx context.Context, group string, wanted int32, instances []*fleet.Instance) (int32, error) {
	targets, err := r.Cloud.Targets(ctx, group)
	byID := index(instances)
	targets = where(targets, func(t fleet.Target) bool { return byID[t.InstanceID] != nil })
	if len(targets) > 0 && wanted == 0 {
		wanted, err = r.Cloud.GroupPort(ctx, group)
	}
	if err != nil {
		return 0, err
	}
	for _, t := range targets {
		if t.Port != wanted {
			return t.Port, nil
		}
	}
	return 0, nil
}
