package e2e

import (
	"slices"
	"time"
)

// theme is a change and a trouble that matter together, and that free draws would seldom bring together.
// Whatever it does not set is drawn as usual.
type theme struct {
	before, after func(*config)
	trouble       trouble
	adopts        bool
}

func themes() []theme {
	asDrawn, retagged := func(*config) {}, func(c *config) { c.env = "new" }
	image, inGroup := func(c *config) { c.ami = newAMI }, func(c *config) { c.targets, c.state = []string{group}, "" }
	park, wake := func(c *config) { c.state = "stopped" }, func(c *config) { c.state = "running" }
	resizing := func(c *config) { c.resize, c.state, c.instanceType, c.rootGiB = true, "", "m5.large", 10 }
	pinned := func(c *config) { c.named, c.volumes, c.state, c.unavailable = true, true, "", min(c.unavailable, 1) }
	updating := func(c *config) { c.updates, c.rootType = true, "gp2" }
	harden := func(c *config) {
		*c = c.toggle("monitoring").toggle("iam_instance_profile").toggle("metadata_options")
		c.rootType = "gp3"
	}
	return []theme{
		{before: func(c *config) { c.least, c.surge, c.unavailable, c.state = "1", 0, 3, "" }, after: image, trouble: emptySlot},
		{before: park, after: retagged, trouble: stalePlan},
		{before: func(c *config) { c.state, c.least = "", "" }, after: retagged, trouble: stalePlan},
		{before: resizing, after: func(c *config) { c.instanceType, c.unknown = "c5.large", []string{"ami"} }},
		{before: resizing, after: func(c *config) { c.rootGiB = 50 }, trouble: oneUnmodifiable},
		{before: park, after: wake, trouble: slowCapacity},
		{before: func(c *config) { inGroup(c); park(c) }, after: func(c *config) { wake(c); image(c) }, trouble: unhealthy},
		{before: func(c *config) { c.force, c.state = true, "" }, after: park, trouble: oneProtected},
		{before: inGroup, after: func(c *config) { c.targets = []string{otherGroup} }},
		{before: inGroup, after: func(c *config) { c.keys = c.keys[:1] }, trouble: oneRefused},
		{before: func(c *config) { inGroup(c); c.unavailable, c.surge = 0, 1 }, after: asDrawn, trouble: unhealthy, adopts: true},
		{before: updating, after: harden, trouble: oneRefused},
		{before: pinned, after: image, trouble: marked},
		{before: pinned, after: func(c *config) { c.swapped = !c.swapped }, trouble: stillMounted},
		{before: func(c *config) { inGroup(c); c.unavailable, c.surge = len(c.keys), 0 }, after: image, trouble: unhealthy},
		{before: asDrawn, after: func(c *config) { c.keys, c.least = append(c.keys, "5", "6", "7"), "7" }, trouble: quota},
	}
}

// play leads the batch through a theme's change, first under its trouble.
func (s *simulation) play(th theme) {
	c := s.config()
	c.keys, c.guard, c.unknown, c.keepsOutdated, c.oddMember = []string{"0", "1", "2", "3", "4"}, "", nil, false, false
	c.subnets, c.groups = []string{"subnet-a", "subnet-b"}, nil
	c.extras = slices.DeleteFunc(c.extras, func(name string) bool { return name == "instance_market_options" })
	th.before(&c)
	s.begin(c.valid())
	th.after(&c)
	s.reach(c.valid(), func() {
		if th.adopts {
			s.offer()
			time.Sleep(caughtUp)
		}
		if s.attempt(false, hardship{trouble: th.trouble}).Errors != "" && s.oneIn(2) {
			s.revert()
		}
	})
}
