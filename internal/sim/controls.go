package sim

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// What a test can see and do behind the API's back.

// Instances returns a copy of every instance ever launched, oldest first.
func (c *Cloud) Instances() []*Instance {
	c.mu.Lock()
	defer c.mu.Unlock()
	copies := make([]*Instance, len(c.instances))
	for n, i := range c.instances {
		copies[n] = i.copy()
	}
	return copies
}

// Live returns a copy of the instances that have not started shutting down.
func (c *Cloud) Live() []*Instance {
	return slices.DeleteFunc(c.Instances(), func(i *Instance) bool { return !i.Live() })
}

// Instance returns a copy of one instance.
func (c *Cloud) Instance(id string) *Instance {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byID[id].copy()
}

// Count returns how many instances are in each state.
func (c *Cloud) Count() map[string]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	counts := map[string]int{}
	for _, i := range c.instances {
		counts[i.State()]++
	}
	return counts
}

func (i *Instance) copy() *Instance {
	c := *i
	c.Tags, c.Volumes = maps.Clone(i.Tags), nil
	for _, v := range i.Volumes {
		volume := *v
		volume.Tags = maps.Clone(v.Tags)
		c.Volumes = append(c.Volumes, &volume)
	}
	return &c
}

// Put adds an instance that someone else launched an hour ago, and returns its ID. Its volumes are as its Request has them.
func (c *Cloud) Put(i Instance) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	tags := map[string]string{}
	maps.Copy(tags, i.Tags)
	if i.Tags = tags; i.Volumes == nil {
		i.Volumes = []*Volume{{Device: rootDevice, DeleteOnTermination: true, Tags: map[string]string{}}}
	}
	for _, v := range i.Volumes {
		v.mapping = mappingOf(i.Request, v.Device)
		v.SizeGiB = cmp.Or(v.SizeGiB, Call{Params: v.mapping}.Int("VolumeSize"))
	}
	c.add(&i)
	i.launched = time.Now().Add(-time.Hour)
	i.booted, i.ending, i.ended = i.launched, time.Time{}, time.Time{}
	return i.ID
}

// Edit changes an instance as someone at the console would.
func (c *Cloud) Edit(id string, edit func(*Instance)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit(c.byID[id])
}

// Attach adds a volume that was not made at launch.
func (c *Cloud) Attach(id, device string) {
	c.Edit(id, func(i *Instance) {
		v := &Volume{Device: device, Tags: map[string]string{}, attached: time.Now()}
		i.Volumes = append(i.Volumes, v)
		c.attach(i, v)
	})
}

// Reclaim terminates instances as a spot interruption does.
func (c *Cloud) Reclaim(ids ...string) {
	for _, id := range ids {
		c.Edit(id, func(i *Instance) { i.end(time.Now(), c.options.Shutdown, "Server.SpotInstanceTermination") })
	}
}

// Purge makes instances vanish, as terminated ones do after a while.
func (c *Cloud) Purge(ids ...string) {
	for _, id := range ids {
		c.Edit(id, func(i *Instance) { i.end(time.Now(), 0, ""); i.purged = true })
	}
}

// Configure changes the options.
func (c *Cloud) Configure(edit func(*Options)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit(&c.options)
}

// Hide makes an instance type, or anything that a configuration can refer to, unknown for a while.
func (c *Cloud) Hide(name string, d time.Duration) {
	c.Configure(func(*Options) { c.hidden[name] = time.Now().Add(d) })
}

// SetCapacity limits how many instances of a type can be live in a subnet.
func (c *Cloud) SetCapacity(subnet, instanceType string, n int) {
	c.Configure(func(*Options) { c.capacity[pool{subnet, instanceType}] = n })
}

// SetAddresses limits how many instances a subnet can hold.
func (c *Cloud) SetAddresses(subnet string, n int) {
	c.Configure(func(*Options) { c.addresses[subnet] = n })
}

// SetQuota limits how many instances of a type can be live, as the quota of its class would.
func (c *Cloud) SetQuota(instanceType string, n int) {
	c.Configure(func(*Options) { c.quotas[instanceType] = n })
}

// LiftShortages undoes SetCapacity, SetQuota and Withdraw.
func (c *Cloud) LiftShortages() {
	c.Configure(func(*Options) { clear(c.capacity); clear(c.quotas); clear(c.unsupported) })
}

// PutInVPC moves subnets, security groups and target groups out of the VPC that holds all others.
func (c *Cloud) PutInVPC(vpc string, ids ...string) {
	for _, id := range ids {
		c.Configure(func(*Options) { c.vpcs[id] = vpc })
	}
}

// StartByHand starts a stopped instance as someone at the console would.
func (c *Cloud) StartByHand(id string) { c.Edit(id, c.start) }

// PutTemplate defines a launch template under an ID or name. One with a name gets an ID too.
func (c *Cloud) PutTemplate(idOrName string, t Template) {
	c.Configure(func(*Options) {
		c.templates[idOrName] = t
		c.templates[templateID("", idOrName)] = t
	})
}

// PutImage says how an AMI differs from the usual.
func (c *Cloud) PutImage(id string, image Image) {
	c.Configure(func(*Options) { c.images[id] = image })
}

// PutPartitionGroup gives a placement group partitions. A launch that names none goes into the first.
func (c *Cloud) PutPartitionGroup(name string) {
	c.Configure(func(*Options) { c.partitioned = append(c.partitioned, name) })
}

// PutClusterGroup makes a placement group one that takes instances only in the zone of those that it has.
func (c *Cloud) PutClusterGroup(name string) {
	c.Configure(func(*Options) { c.clusters = append(c.clusters, name) })
}

// PutParameter defines an SSM parameter that holds an AMI's ID.
func (c *Cloud) PutParameter(name, image string) {
	c.Configure(func(*Options) { c.parameters[name] = image })
}

// Withdraw makes an instance type unsupported in a subnet's zone or, with no subnet, everywhere.
func (c *Cloud) Withdraw(subnet, instanceType string) {
	c.Configure(func(*Options) { c.unsupported[pool{subnet, instanceType}] = true })
}

// ExpireKey makes an access key stop working.
func (c *Cloud) ExpireKey(key string) {
	c.Configure(func(*Options) { c.keyExpiry[key] = time.Now() })
}

// PutTarget registers an instance as someone else would have, long ago.
func (c *Cloud) PutTarget(group, id string, port int) {
	c.Configure(func(*Options) {
		c.targets[group] = append(c.targets[group], &target{group: group, instance: c.byID[id], port: port})
	})
}

// StopChecking makes a target group one that says nothing of its targets' health or, with "", undoes that.
func (c *Cloud) StopChecking(group string, why Unchecked) {
	c.Configure(func(*Options) { c.unchecked[group] = why })
}

// RemoveTarget takes an instance out of a group at once.
func (c *Cloud) RemoveTarget(group, id string) {
	c.Configure(func(*Options) {
		c.targets[group] = slices.DeleteFunc(c.targets[group], func(t *target) bool { return t.instance.ID == id })
	})
}

// Targets returns the IDs of a group's targets, by health state.
func (c *Cloud) Targets(group string) map[string][]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	byState := map[string][]string{}
	for _, t := range c.currentTargets(group) {
		state, _ := c.health(t)
		byState[state] = append(byState[state], t.instance.ID)
	}
	return byState
}

// Registrations returns the health state of an instance in a group, by port.
func (c *Cloud) Registrations(group, id string) map[int]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	byPort := map[int]string{}
	for _, t := range c.currentTargets(group) {
		if t.instance.ID == id {
			byPort[t.port], _ = c.health(t)
		}
	}
	return byPort
}

// Ports returns how many of a group's targets are on each port, draining ones aside.
func (c *Cloud) Ports(group string) map[int]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	counts := map[int]int{}
	for _, t := range c.currentTargets(group) {
		if t.drained.IsZero() {
			counts[t.port]++
		}
	}
	return counts
}

// PassesChecks reports whether the instance runs, and passes its status checks.
func (c *Cloud) PassesChecks(i *Instance) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return i.State() == "running" && c.status(i) == "ok"
}

// Zone is the instance's availability zone.
func (i *Instance) Zone() string { return zoneOf(i.Subnet) }

// PutVolume makes a volume in a subnet's zone.
func (c *Cloud) PutVolume(subnet string, v Volume) {
	v.Zone, v.SizeGiB, v.Tags = zoneOf(subnet), imageGiB, map[string]string{}
	c.Configure(func(*Options) {
		c.encryptByDefault(&v)
		c.volumes[v.ID] = &v
	})
}

// EditVolume changes a volume of PutVolume's.
func (c *Cloud) EditVolume(id string, edit func(*Volume)) {
	c.Configure(func(*Options) {
		v := c.volumes[id]
		heldUpByMount := v.Mounted && v.detachIsDue()
		edit(v)
		if heldUpByMount && !v.Mounted {
			c.free(v, time.Now())
		}
	})
}

// ModifyByHand has a volume of PutVolume's in the state modifying for a while.
func (c *Cloud) ModifyByHand(id string, d time.Duration) {
	c.EditVolume(id, func(v *Volume) {
		v.modifications = append(v.modifications, modification{started: time.Now(), ends: time.Now().Add(d), sizeGiB: v.SizeGiB})
	})
}

// PutInterface makes a network interface.
func (c *Cloud) PutInterface(id string, nic Interface) {
	c.Configure(func(*Options) { c.interfaces[id] = &nic })
}

// AttachByHand gives an instance a free volume of PutVolume's, as if long ago.
func (c *Cloud) AttachByHand(volume, instance, device string) {
	c.Edit(instance, func(i *Instance) {
		v := c.volumes[volume]
		v.Device, v.attached = device, i.launched.Add(time.Minute)
		i.Volumes, c.byID[volume] = append(i.Volumes, v), i
	})
}

// DetachByHand frees a volume of PutVolume's at once.
func (c *Cloud) DetachByHand(volume string) {
	c.EditVolume(volume, func(v *Volume) { c.free(v, time.Now()) })
}

// Holder returns the instance that has a volume of PutVolume's or an interface of PutInterface's, if any, and whether that still exists.
func (c *Cloud) Holder(id string) (instance string, exists bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.release(); c.byID[id] != nil {
		instance = c.byID[id].ID
	}
	return instance, c.volumes[id] != nil || c.interfaces[id] != nil
}
