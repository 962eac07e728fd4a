package fleet

import (
	"maps"
	"slices"
)

// NotePorts adds the batch's ports to those that we have used.
func (r *Record) NotePorts(b *Batch) {
	r.Ports = maps.Collect(maps.All(r.Ports))
	for _, group := range b.TargetGroups {
		port := b.TargetPorts[group]
		used := r.Ports[group]
		// Members from before target_ports named the group are on its own port.
		if used == nil && len(r.Members) > 0 && !r.Unfinished {
			used = []int32{0}
		}
		if !slices.Contains(used, port) {
			used = append(used, port)
		}
		if slices.Max(used) > 0 {
			r.Ports[group] = used
		}
	}
}

// NotePortsLeft follows an apply that has moved every member to the configured ports.
func (r *Record) NotePortsLeft(b *Batch) {
	for _, group := range b.TargetGroups {
		delete(r.Ports, group)
	}
	for group, port := range b.TargetPorts {
		r.Ports[group] = []int32{port}
	}
}

// OwnsTarget is false for someone else's registration of a member. Without target_ports, all count as ours.
func (r *Record) OwnsTarget(t Target) bool {
	used := r.Ports[t.Group]
	return len(used) == 0 || slices.Contains(used, t.Port)
}

// MovesPorts reports whether members may still be on a port of ours that the batch no longer wants.
func (r *Record) MovesPorts(b *Batch) bool {
	return slices.ContainsFunc(b.TargetGroups, func(group string) bool {
		return slices.ContainsFunc(r.Ports[group], func(port int32) bool { return port != b.TargetPorts[group] })
	})
}
