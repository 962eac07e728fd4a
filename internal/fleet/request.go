package fleet

import (
	"cmp"
	"slices"
)

// Pool is where EC2 may or may not have capacity. An empty field leaves the choice to EC2.
type Pool struct {
	Subnet, Type string
	Supply       string // see LaunchKind
}

func (p Pool) String() string {
	return cmp.Or(p.Type, "the launch template's type") + " in " + cmp.Or(p.Subnet, "the default subnet")
}

// Launch is one request for instances. It may be answered with fewer than Count.
type Launch struct {
	Pool
	Count            int
	Token            string // starts the client token
	Spec             *Spec
	Tags, VolumeTags Tags
}

// TypeInfo is what matters here of an instance type.
type TypeInfo struct {
	InstanceStore bool
	Architectures []string
}

// RunsImagesOf reports whether an instance of the other type can be given this one, as far as their processors tell.
func (t TypeInfo) RunsImagesOf(other TypeInfo) bool {
	shared := func(architecture string) bool { return slices.Contains(other.Architectures, architecture) }
	return len(t.Architectures) == 0 || len(other.Architectures) == 0 || slices.ContainsFunc(t.Architectures, shared)
}
