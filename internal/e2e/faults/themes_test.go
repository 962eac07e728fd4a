package faults

import (
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
)

// theme is a change and a trouble that matter together, and that free draws would seldom bring together.
// Whatever it does not set is drawn as usual.
type theme struct {
	before, after func(*config)
	trouble       trouble
	// meddle is what someone does to each member between the two configurations.
	meddle func(s *simulation, key, id string)
	adopts bool
	// reverts means that a first attempt which fails is always taken back.
	reverts bool
	// event is what the user does just before the first attempt.
	event func(*simulation)
}

func themes() []theme {
	all := func(edits ...func(*config)) func(*config) {
		return func(c *config) {
			for _, edit := range edits {
				edit(c)
			}
		}
	}
	with := func(line string) func(*config) { return func(c *config) { *c = c.with(line) } }
	without := func(line string) func(*config) { return func(c *config) { *c = c.without(line) } }
	state := func(state string) func(*config) { return func(c *config) { c.state = state } }
	root := func(size int) func(*config) { return func(c *config) { c.rootGiB = size } }
	ofType := func(name string) func(*config) { return func(c *config) { c.instanceType = name } }
	bounds := func(surge, unavailable int) func(*config) {
		return func(c *config) {
			c.surge = surge
			c.unavailable = unavailable
		}
	}
	asDrawn := all()
	running := state("")
	park := state("stopped")
	wake := state("running")
	retagged := func(c *config) { c.env = "new" }
	image := func(c *config) { c.ami = NewAMI }
	inGroup := all(running, func(c *config) { c.targets = []string{Group} })
	byChecks := all(running, func(c *config) {
		c.targets = nil
		c.statusChecks = unset
	})
	defaults := func(c *config) {
		c.updateInPlace = unset
		c.resizeInPlace = unset
		c.userDataReplaces = unset
		c.writesZero = false
	}
	resizing := all(defaults, running, ofType("m5.large"), root(10))
	pinned := all(running, func(c *config) {
		c.named = true
		c.volumes = true
		c.unavailable = min(c.unavailable, 1)
	})
	// Four of its members have a volume.
	cluster := all(pinned, func(c *config) { c.keys = []string{"0", "1", "2", "3", "4", "6"} })
	pinTo := func(p pin) func(*config) { return func(c *config) { c.pin = p } }
	inOneSubnet := func(c *config) { c.subnets = []string{"subnet-a"} }
	unpinned := all(running, inOneSubnet, pinTo(""), func(c *config) { c.volumes = false })
	dropKeys := func(c *config) { c.keys = c.keys[3:] }
	renameKeys := func(c *config) { *c = c.renamed() }
	restore := func(c *config) { c.restored = !c.restored }
	newName := func(c *config) { c.name = "api" }
	replace := func(s *simulation) { s.Replace = true }
	reclaimLast := func(s *simulation, key, id string) {
		if key == s.want.keys[len(s.want.keys)-1] {
			s.reclaim(key, id)
		}
	}
	oneApart := func(c *config) {
		c.named = true
		c.apart = true
	}
	protected := func(c *config) {
		c.guarded = true
		c.protection = on
	}
	withOddMember := func(c *config) {
		c.named = true
		c.oddMember = true
	}
	owning := func(rootGiB int, lines ...string) func(*config) {
		return func(c *config) {
			c.named = true
			c.ownRootGiB = rootGiB
			c.ownLines = lines
		}
	}
	ownsTags := all(without(withTemplate), func(c *config) { c.keepsOtherTags = false })
	addKey := func(c *config) { c.keys = append(c.keys, "5") }
	harden := all(with(monitored), with(withProfile), with(withIMDSv2), func(c *config) { c.rootType = "gp3" })
	return []theme{
		{before: all(running, bounds(0, 3), func(c *config) { c.least = "1" }), after: image, trouble: emptySlot},
		{before: park, after: retagged, trouble: stalePlan},
		{before: all(running, func(c *config) { c.least = "" }), after: retagged, trouble: stalePlan},
		{before: resizing, after: all(ofType("c5.large"), func(c *config) { c.unknown = []string{"ami"} })},
		{before: resizing, after: all(ofType("c5.large"), func(c *config) { c.unknown = []string{"instance_count", "members"} })},
		{before: resizing, after: root(50), trouble: oneUnmodifiable},
		{before: resizing, after: all(ofType("c5.large"), root(50))},
		{before: all(resizing, root(0)), meddle: (*simulation).growRoot, after: root(grownByHand), trouble: volumesUnread},
		{before: all(resizing, byChecks), after: with(otherUserData), trouble: impaired},
		{before: all(resizing, bounds(1, 0)), after: all(ofType("c5.large"), func(c *config) { c.writesZero = true })},
		{before: resizing, after: all(ofType("c5.large"), func(c *config) { c.replaceOutdated = off })},
		{before: defaults, after: with(oneThread)},
		{before: park, after: wake, trouble: slowCapacity},
		{before: all(inGroup, park), after: all(wake, image), trouble: unhealthy},
		{before: all(running, func(c *config) { c.force = true }), after: park, trouble: oneProtected},
		{before: inGroup, after: func(c *config) { c.targets = []string{OtherGroup} }},
		{before: inGroup, after: func(c *config) { c.keys = c.keys[:1] }, trouble: oneRefused},
		{before: all(inGroup, func(c *config) { c.port = 8080 }), meddle: (*simulation).registerTheirPort, after: park},
		{before: all(unpinned, inGroup, bounds(1, 0)), after: asDrawn, event: (*simulation).offerRunning, trouble: unhealthy},
		{before: all(defaults, func(c *config) { c.rootType = "gp2" }), after: harden, trouble: oneRefused},
		{before: all(harden, with(withDataDisk)), after: all(without(monitored), without(withProfile), without(withIMDSv2), without(withDataDisk))},
		{before: all(harden, func(c *config) { c.updateInPlace = off }), after: all(without(monitored), without(withProfile))},
		{before: func(c *config) { c.optional = nil }, after: with(usualTenancy)},
		{before: all(defaults, with(withDataDisk)), meddle: (*simulation).swapDataDisk, after: retagged},
		{before: pinned, after: image, trouble: marked},
		{before: pinned, after: func(c *config) { c.swapped = !c.swapped }, trouble: stillMounted},
		{before: pinned, meddle: (*simulation).detachNamed, after: func(c *config) { c.volumes = false }, adopts: true},
		{before: all(inGroup, bounds(0, 5)), after: image, trouble: unhealthy},
		{before: byChecks, after: image, trouble: checksDenied},
		{before: all(running, bounds(1, 0)), after: all(image, func(c *config) { c.pause = true })},
		{before: func(c *config) { c.triggers = map[string]string{"0": "first"} }, after: func(c *config) { c.triggers = nil }},
		{before: asDrawn, after: func(c *config) { c.triggers = map[string]string{"1": "again"} }},
		{before: asDrawn, after: func(c *config) {
			c.keys = append(c.keys, "5", "6", "7")
			c.least = "7"
		}, trouble: quota},
		{before: cluster, after: renameKeys},
		{before: all(cluster, pinTo(fixedAddress)), after: all(renameKeys, image)},
		{before: cluster, after: restore, trouble: slowAttach},
		{before: cluster, after: func(c *config) { c.swapped = !c.swapped }},
		{before: cluster, after: restore, trouble: heldByStranger},
		{before: unpinned, after: all(pinned, pinTo(fixedAddress), renameKeys), trouble: heldByStranger},
		{before: unpinned, after: all(pinned, pinTo(ownInterface), newName), trouble: heldByStranger},
		{before: unpinned, meddle: (*simulation).attachAhead, after: all(pinned, newName), trouble: marked},
		{before: unpinned, meddle: (*simulation).attachAhead, after: pinned, event: replace, trouble: marked},
		{before: running, after: image, event: replace, trouble: imageGone},
		{before: all(cluster, inOneSubnet, ownsTags),
			meddle: (*simulation).detachNamed, after: retagged, trouble: taggedLate},
		{before: all(pinned, pinTo(ownInterface)), after: dropKeys, trouble: marked},
		{before: all(running, bounds(0, 1)), after: all(image, func(c *config) { c.pause = true }), trouble: fallsInPause},
		{before: all(unpinned, without(inZoneA), bounds(0, 2)), after: all(image, oneApart), trouble: subnetGone},
		{before: all(harden, with(withTemplate)), after: all(without(monitored), without(withProfile))},
		{before: all(resizing, bounds(0, 1)), after: ofType("c5.large"), trouble: typeRefused},
		{before: all(with("a public address"), with("an IPv6 address")), after: asDrawn, event: (*simulation).runBesideNamesake},
		{before: park, after: asDrawn, event: (*simulation).loseState},
		{before: cluster, after: image, trouble: deviceTaken},
		{before: unpinned, meddle: (*simulation).attachAhead, after: all(pinned, image), trouble: imageGone, reverts: true},
		{before: all(running, protected), meddle: (*simulation).liftProtection, after: asDrawn},
		{before: all(cluster, resizing, without(oneThread)), after: all(restore, ofType("c5.large")), trouble: heldAndUnread},
		{before: all(unpinned, without(inZoneA), func(c *config) { c.keys = c.keys[:1] }),
			after: all(oneApart, func(c *config) { c.keys = []string{"0", "3", "4", "5"} }), trouble: subnetGone},
		{before: all(defaults, withOddMember), after: func(c *config) { c.unknown = []string{oddProfile} }},
		{before: all(cluster, pinTo(fixedAddress), with(inZoneA)), meddle: (*simulation).reclaim, after: func(c *config) { c.unknown = []string{"ami"} }},
		{before: all(unpinned, ownsTags), after: addKey, event: (*simulation).offerRunning, trouble: taggedLate},
		{before: all(resizing, bounds(1, 0), without(otherUserData)), after: all(with(otherUserData), func(c *config) {
			c.writesZero = true
			c.resizeInPlace = on
		})},
		{before: all(defaults, park, with(withProfile)), after: with("another profile"), trouble: profileCutShort},
		{before: all(without(rootDetails), func(c *config) { c.encryptsRoot = true }), after: func(c *config) { c.namesRootKey = true }},
		{before: all(unpinned, park), after: all(addKey, func(c *config) { c.unknown = []string{adopteeID} }), event: (*simulation).offerRunning},
		{before: all(pinned, inOneSubnet, func(c *config) { c.keys = append(c.keys, "5", "6", "7") }), after: func(c *config) { c.handedOn = true }},
		{before: all(unpinned, without(inZoneA)), after: with(inZoneA)},
		{before: all(defaults, ofType("t3.large"), without(withCredits)), after: with(withCredits)},
		{before: all(resizing, without(oneThread), ofType(typeWithLocalDisks)), after: ofType("c5.large")},
		{before: all(resizing, ofType(typeWithLocalDisks), without(otherUserData)), after: all(with(otherUserData), func(c *config) { c.guard = "2" })},
		{before: all(running, bounds(1, 0)), after: image, trouble: failingLate},
		{before: all(inGroup, bounds(1, 0)), after: image, trouble: failingLate},
		{before: all(resizing, bounds(0, 1)), after: ofType("c5.large"), trouble: failingLate},
		{before: all(resizing, inGroup, bounds(0, 2), without(otherUserData)), after: with(otherUserData), trouble: failingLate},
		{before: cluster, after: image, trouble: failingLate},
		{before: all(resizing, without(oneThread)), after: ofType("c5.large"), trouble: startRefused},
		{before: all(cluster, resizing, without(otherUserData)), after: all(restore, with(otherUserData))},
		{before: all(resizing, owning(20, withDataDisk)), after: owning(60, withDataDisk)},
		{before: all(resizing, without(oneThread), owning(0, onSpot)), after: ofType("c5.large")},
		{before: all(defaults, owning(60, "a key pair", rootDetails)), after: owning(0), event: (*simulation).loseState},
		{before: all(defaults, park, without(otherUserData)), after: with(otherUserData), trouble: taggingDenied},
		{before: all(resizing, unpinned, inGroup, bounds(1, 0), root(50)), after: image, event: (*simulation).offerRunning, trouble: unhealthy},
		{before: all(unpinned, byChecks, root(0), func(c *config) {
			c.named = false
			c.keyTag = false
			c.rootTag = false
			c.readyTag = false
			c.statusChecks = on
			c.optional = nil
		}), after: newName, trouble: terraformDies},
		// The roll fails, so that its retry plans with a borrowed member, which has the volume that its key once named.
		{before: all(unpinned, pinned, inGroup), meddle: reclaimLast, after: all(unpinned, image), event: (*simulation).offerRunning, trouble: unhealthy},
	}
}

// play leads the batch through a theme's change, first under its trouble.
func (s *simulation) play(th theme) {
	c := s.firstConfig()
	c.keys = []string{"0", "1", "2", "3", "4"}
	c.subnets = []string{"subnet-a", "subnet-b"}
	c.groups = nil
	c.guard = ""
	c.unknown = nil
	c.replaceOutdated = unset
	c.oddMember = false
	c.ownLines = nil
	c.ownRootGiB = 0
	c = c.without(onSpot)
	th.before(&c)
	s.begin(c.valid())
	for _, key := range c.keys {
		id := s.IDs()[key]
		if th.meddle != nil && id != "" {
			th.meddle(s, key, id)
		}
	}
	time.Sleep(CaughtUp)
	th.after(&c)
	s.reach(c.valid(), func() {
		if th.adopts {
			s.offer()
			time.Sleep(CaughtUp)
		}
		if th.event != nil {
			th.event(s)
		}
		if s.attempt(false, conditions{trouble: th.trouble}).Errors != "" && (s.oneIn(2) || th.reverts) {
			s.revert()
		}
	})
}
