package fleet

import "cmp"

// Pool is where EC2 may or may not have capacity. An empty field leaves the choice to EC2.
type Pool struct{ Subnet, Type string }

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
