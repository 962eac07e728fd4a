package sim

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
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

	// Writes counts the API calls that changed the instance or its volumes after launch.
	Writes int
	// EndedByAPI and EndedUndrained tell how it was terminated.
	EndedByAPI, EndedUndrained bool

	number, launchIndex int
	publicIP, purged    bool
	launched, booted    time.Time
	ending, ended       time.Time // zero while no end is in sight
	reason              string
	pastTags            []pastTags
}

// Volume is an EBS volume.
type Volume struct {
	ID, Device          string
	DeleteOnTermination bool
	Tags                map[string]string
}

type pastTags struct {
	until time.Time
	tags  map[string]string
}

// State is the instance's true state, which listings may not show yet.
func (i *Instance) State() string { return i.stateAt(time.Now()) }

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

func (i *Instance) stateAt(t time.Time) string {
	switch {
	case !i.ended.IsZero() && !t.Before(i.ended):
		return "terminated"
	case !i.ending.IsZero() && !t.Before(i.ending):
		return "shutting-down"
	case t.Before(i.booted):
		return "pending"
	case i.Stopped:
		return "stopped"
	}
	return "running"
}

func (i *Instance) tagsAt(t time.Time) map[string]string {
	for _, past := range i.pastTags {
		if t.Before(past.until) {
			return past.tags
		}
	}
	return i.Tags
}

func (i *Instance) rememberTags() {
	i.pastTags = append(i.pastTags, pastTags{time.Now(), maps.Clone(i.Tags)})
}

func (i *Instance) forgotten() bool {
	return i.purged || !i.ended.IsZero() && time.Since(i.ended) > terminatedVisibleFor
}

func (i *Instance) end(at time.Time, takes time.Duration, reason string) {
	i.ending, i.ended, i.reason = at, at.Add(takes), reason
}

func (i *Instance) interfaceID() string { return "eni-" + i.ID[2:] }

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
	v.ID = cmp.Or(v.ID, fmt.Sprintf("vol-0%016x", c.random.Uint64()))
	c.byID[v.ID] = i
}
