package sim

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"
)

const terminatedVisibleFor = time.Hour

// Instance is a simulated machine.
type Instance struct {
	ID, AMI, Type, Subnet, Token string
	Tags                         map[string]string
	Groups                       []string
	UserData                     []byte
	Volumes                      []*Volume
	Request                      url.Values // the launch call
	Protected, Stopped           bool
	SecondInterface              bool
	StopProtected                bool   `json:",omitzero"`
	SourceDestCheckOff           bool   `json:",omitzero"`
	ElasticIP                    string `json:",omitzero"`
	// SecondaryIP is a further address of its primary interface.
	SecondaryIP string `json:",omitzero"`
	// NoCapacity makes every start fail, Impaired every status check, and SlowToStop every stop take a day.
	NoCapacity, Impaired, SlowToStop bool `json:",omitzero"`

	// PrivateIP and Interface are set where the launch named them. DeletesInterface marks that to go with the instance.
	PrivateIP, Interface string `json:",omitzero"`
	DeletesInterface     bool   `json:",omitzero"`
	// Licensed means that it has a licence configuration.
	Licensed bool `json:",omitzero"`
	// FixedCredits makes every change of its credit option fail.
	FixedCredits bool `json:",omitzero"`

	// Writes counts the API calls that changed the instance or its volumes after launch.
	Writes int
	// EndedByAPI and EndedUndrained tell how it was terminated.
	EndedByAPI, EndedUndrained bool
	StoppedUndrained           bool `json:",omitzero"`

	number, launchIndex   int
	publicIP, purged      bool
	launched, booted      time.Time
	ending, ended         time.Time // zero while no end is in sight
	reason                string
	owner, region         string
	starts                []time.Time
	stopReason            string
	retyped               time.Time
	lifted, stopLifted    time.Time // when a call last took each protection off
	changes               changes
	guest                 guest
	shutdown              time.Duration // how long it takes to go down by itself
	formerVolumes         []Volume
	pastTags              []past[map[string]string]
	pastStates, pastTypes []past[string]
}

// Volume is an EBS volume.
type Volume struct {
	ID, Device          string
	DeleteOnTermination bool
	Tags                map[string]string
	SizeGiB             int `json:",omitzero"`
	// Unmodifiable makes every modification end as failed, though the call succeeds.
	Unmodifiable bool `json:",omitzero"`
	// These are for a volume that was made apart. One that is Mounted never finishes detaching.
	Zone                 string `json:",omitzero"`
	MultiAttach, Mounted bool   `json:",omitzero"`
	// Sticks is how many of its next attachments stay in attaching until it is detached.
	Sticks int `json:",omitzero"`

	stuck         bool
	mapping       url.Values // what the launch said of it
	attached      time.Time  // zero if at launch
	detached      time.Time  // when a detach ends, or zero
	pastSizes     []past[int]
	changes       changes
	modifications []modification
}

// past is a value as it was up to some time.
type past[T any] struct {
	until time.Time
	value T
}

// valueAt returns what a value was at a time, given its history and what it is at the end of that.
func valueAt[T any](t time.Time, history []past[T], last T) T {
	for _, p := range history {
		if t.Before(p.until) {
			return p.value
		}
	}
	return last
}

// State is the instance's true state, which listings may not show yet.
func (i *Instance) State() string { return i.StateAt(time.Now()) }

// Live is true until the instance starts shutting down.
func (i *Instance) Live() bool { return i.ending.IsZero() || time.Now().Before(i.ending) }

// LaunchedAt is when the instance was launched.
func (i *Instance) LaunchedAt() time.Time { return i.launched }

// EndedAt is when an instance that is not live started shutting down.
func (i *Instance) EndedAt() time.Time { return i.ending }

// ChangedAt is when the instance was launched or last tagged.
func (i *Instance) ChangedAt() time.Time {
	if len(i.pastTags) == 0 {
		return i.launched
	}
	return i.pastTags[len(i.pastTags)-1].until
}

// StateAt is the instance's true state at a time.
func (i *Instance) StateAt(t time.Time) string {
	switch {
	case !i.ended.IsZero() && !t.Before(i.ended):
		return "terminated"
	case !i.ending.IsZero() && !t.Before(i.ending):
		return "shutting-down"
	case t.Before(i.booted):
		return "pending"
	case i.Stopped:
		return valueAt(t, i.pastStates, "stopped")
	}
	return valueAt(t, i.pastStates, "running")
}

// runningSince is when the instance last finished booting.
func (i *Instance) runningSince() time.Time {
	for _, p := range slices.Backward(i.pastStates) {
		if p.value == "pending" {
			return p.until
		}
	}
	return i.booted
}

func (i *Instance) tagsAt(t time.Time) map[string]string { return valueAt(t, i.pastTags, i.Tags) }

func (i *Instance) rememberTags() {
	i.pastTags = append(i.pastTags, past[map[string]string]{time.Now(), maps.Clone(i.Tags)})
}

// Spot reports whether a spot request launched the instance.
func (i *Instance) Spot() bool { return i.Request.Get("InstanceMarketOptions.MarketType") == "spot" }

func (i *Instance) visibleTo(call Call) bool {
	return cmp.Or(i.owner, Account) == accountOf(call) && cmp.Or(i.region, call.Region) == call.Region
}

func (c *Cloud) hasForgotten(i *Instance) bool {
	return i.purged || !i.ended.IsZero() && time.Since(i.ended) > cmp.Or(c.options.Forgets, terminatedVisibleFor)
}

func (i *Instance) end(at time.Time, takes time.Duration, reason string) {
	i.ending, i.ended, i.reason = at, at.Add(takes), reason
}

func (i *Instance) interfaceID() string { return cmp.Or(i.Interface, "eni-"+i.ID[2:]) }

// Address is the instance's private address.
func (i *Instance) Address() string {
	return cmp.Or(i.PrivateIP, fmt.Sprintf("10.0.%d.%d", i.number/250, i.number%250+4))
}

// zoneOf makes up a subnet's zone from the last character of its ID.
func zoneOf(subnet string) string { return fmt.Sprintf("sim-1%c", 'a'+(subnet[len(subnet)-1]-1)%3) }

// add gives an instance its fate, and the IDs that it lacks.
func (c *Cloud) add(i *Instance) {
	i.number = len(c.instances)
	i.ID = cmp.Or(i.ID, fmt.Sprintf("i-0%016x", c.random.Uint64()))
	fate := Fate{Boot: c.options.Boot}
	if c.options.Fate != nil {
		fate = c.options.Fate(i.number)
	}
	i.launched = time.Now()
	i.booted = i.launched.Add(fate.Boot)
	if fate.Dies != "" {
		i.end(i.booted, c.options.Shutdown, fate.Dies)
	}
	c.instances = append(c.instances, i)
	c.byID[i.ID], c.byID[i.interfaceID()] = i, i
	for _, v := range i.Volumes {
		c.attach(i, v)
	}
}

func (c *Cloud) attach(i *Instance, v *Volume) {
	v.SizeGiB = cmp.Or(v.SizeGiB, imageGiB)
	v.ID = cmp.Or(v.ID, fmt.Sprintf("vol-0%016x", c.random.Uint64()))
	c.byID[v.ID] = i
	c.encryptByDefault(v)
}

// encryptByDefault applies the account's setting to a new volume.
func (c *Cloud) encryptByDefault(v *Volume) {
	if c.options.EncryptsByDefault {
		v.changes = append(slices.Clip(v.changes), change{parameter: "Encrypted", value: "true"})
	}
}
