package faults

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/edits"
	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// This file checks that no member is terminated, or loses a volume, while its replacement cannot be launched.

// holding is an address, an interface or a volume that a key names, and a stranger has.
type holding struct{ key, name, stranger string }

func (h holding) isOfVolume() bool { return strings.HasPrefix(h.name, "vol-") }

// holdSomething gives a stranger one of the free things that the configuration names, if there is any.
func (s *simulation) holdSomething(c *command) {
	time.Sleep(CaughtUp) // for what is still being released
	var free []holding
	for _, key := range c.want.keys {
		for _, name := range c.want.namesOf(key) {
			if s.isFree(name) && c.want.adopt[key] == "" {
				free = append(free, holding{key: key, name: name})
			}
		}
	}
	if len(free) == 0 {
		return
	}
	c.held = pick(s.dice, free)
	stranger := sim.Instance{AMI: OldAMI, Type: "m5.large", Subnet: "subnet-a"}
	switch {
	case c.held.isOfVolume():
	case strings.HasPrefix(c.held.name, "eni-"):
		stranger.Interface = c.held.name
	case s.oneIn(2):
		stranger.PrivateIP = c.held.name
	default:
		stranger.SecondaryIP = c.held.name
	}
	c.held.stranger = s.Put(stranger)
	if c.held.isOfVolume() {
		s.AttachByHand(c.held.name, c.held.stranger, namedDevice)
	}
	s.foreign = append(s.foreign, c.held.stranger)
	s.tell("hold %+v", c.held)
}

func (s *simulation) releaseHeld(h holding) {
	if h.stranger == "" {
		return
	}
	Equal(s.T, "writes to the holder", s.Instance(h.stranger).Writes, 0)
	Equal(s.T, "the holder lives", s.Instance(h.stranger).Live(), true)
	s.Purge(h.stranger)
	s.foreign = slices.DeleteFunc(s.foreign, func(id string) bool { return id == h.stranger })
	time.Sleep(CaughtUp)
}

// needsWhatIsHeld is true if the command cannot do without it. A member that stays needs no new address or interface.
func (s *simulation) needsWhatIsHeld(c *command) bool {
	if c.held.stranger == "" || c.plan.Action == tfcore.Delete {
		return false
	}
	mayHaveTheKey := func(i *sim.Instance) bool {
		keyless := c.keyOf(i.ID) == "" && !slices.Contains(s.foreign, i.ID)
		return keyless || slices.Contains(s.possibleKeys(c, i.ID), c.held.key)
	}
	return c.held.isOfVolume() || c.plan.Action == tfcore.Replace || !slices.ContainsFunc(c.before, mayHaveTheKey)
}

// knowsReplacement is true if the provider knows what is to replace the members before it takes any down:
// in an update, or in a replacement with no unknown value, of a batch that is alone in state.
func (c *command) knowsReplacement() bool {
	knowsSuccessor := c.plan.Action == tfcore.Replace && len(c.want.unknown) == 0
	return c.aloneInState() && (c.plan.Action == tfcore.Update || knowsSuccessor)
}

// checkNothingIsTakenForWhatIsHeld is for the member of the key that has to wait, and for those that would make way for it.
func (s *simulation) checkNothingIsTakenForWhatIsHeld(c *command) {
	if c.held.stranger == "" || !c.knowsReplacement() {
		return
	}
	for key, id := range c.holders() {
		makesWay := c.plan.Action == tfcore.Replace || !slices.Contains(c.want.keys, key)
		spared := key == c.held.key || (makesWay && s.needsWhatIsHeld(c))
		lostVolume := c.held.isOfVolume() && slices.Contains(c.detachedFrom(), id)
		lostSomething := includes(c.terminated, id) || lostVolume
		if spared && lostSomething && !s.keyIsGuessed[id] {
			s.T.Fatalf("member %s (%s) lost its life or its volume, though a stranger holds %s", key, id, c.held.name)
		}
	}
}

// checkHolderIsNamed is for a command whose calls all got through.
func (s *simulation) checkHolderIsNamed(c *command) {
	if !s.needsWhatIsHeld(c) {
		return
	}
	if len(c.want.unknown) == 0 {
		Says(s.T, c.plan.Warnings, c.held.stranger)
	}
	if strings.Contains(c.Errors, c.held.name) {
		Says(s.T, c.Errors, c.held.stranger)
	}
}

// checkNobodyGoesForWhatCannotLaunch is for an image or a subnet that does not exist, and an image that leaves no room for a volume.
func (s *simulation) checkNobodyGoesForWhatCannotLaunch(c *command) {
	if !c.knowsReplacement() {
		return
	}
	for _, i := range c.terminated {
		key := c.keyOf(i.ID)
		lacksImage := c.trouble == imageGone && key != ""
		lacksSubnet := c.trouble == subnetGone && c.want.of(key).apart
		lacksDevice := c.trouble == deviceTaken && key != "" && c.want.volumeOf(key) != ""
		if lacksImage || lacksSubnet || lacksDevice {
			s.T.Fatalf("it terminated member %s (%s), though nothing can be launched in its place", key, i.ID)
		}
	}
}

// checkOthersWereLaunched follows an update in which nothing could be launched for one key alone.
func (s *simulation) checkOthersWereLaunched(c *command) {
	if c.trouble != subnetGone || c.plan.Action != tfcore.Update || !c.want.of(apartKey).apart {
		return
	}
	Says(s.T, c.Errors, strconv.Quote(apartKey))
	for _, key := range c.want.keys {
		id := c.IDs()[key]
		if key != apartKey && (id == "" || s.mayCost(edits.WeRoll, c.want, key, s.Instance(id))) {
			s.T.Fatalf("nothing was launched for %s, though only the subnet of %s is gone", key, apartKey)
		}
	}
}
