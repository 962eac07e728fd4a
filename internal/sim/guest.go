package sim

import "time"

// Act is something that a guest does some time after it has booted, unless it is stopped or terminated first.
type Act struct {
	After time.Duration
	Do    func(*Instance)
}

// guest is what has become of the present boot.
type guest struct {
	impaired, unhealthy bool
}

// PowerOff is a shutdown from within.
func PowerOff(i *Instance) { i.stop(time.Now(), i.shutdown, "Client.InstanceInitiatedShutdown") }

// TerminateItself is PowerOff where the shutdown behaviour is to terminate.
func TerminateItself(i *Instance) { i.end(time.Now(), i.shutdown, "Client.InstanceInitiatedShutdown") }

// BeReclaimed is a spot interruption.
func BeReclaimed(i *Instance) { i.end(time.Now(), i.shutdown, "Server.SpotInstanceTermination") }

// TurnImpaired fails the status checks until the next boot.
func TurnImpaired(i *Instance) { i.guest.impaired = true }

// TurnUnhealthy fails the target groups' checks until the next boot.
func TurnUnhealthy(i *Instance) { i.guest.unhealthy = true }

// Recover undoes TurnImpaired and TurnUnhealthy.
func Recover(i *Instance) { i.guest = guest{} }

// WriteTag has the guest tag its own instance.
func WriteTag(key, value string) func(*Instance) {
	return func(i *Instance) {
		i.rememberTags()
		i.Tags[key] = value
	}
}

// DeleteTag undoes WriteTag.
func DeleteTag(key string) func(*Instance) {
	return func(i *Instance) {
		i.rememberTags()
		delete(i.Tags, key)
	}
}

// boot sets the guest of an instance going, which has just been launched or started.
func (c *Cloud) boot(i *Instance) {
	i.guest = guest{}
	i.shutdown = c.options.Shutdown
	c.powerOffAfterBoot(i)
	if c.options.Guest == nil {
		return
	}
	starts := len(i.starts)
	for _, act := range c.options.Guest(i) {
		time.AfterFunc(time.Until(i.runningSince())+act.After, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			if len(i.starts) == starts && i.State() == "running" {
				act.Do(i)
			}
		})
	}
}
