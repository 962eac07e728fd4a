package plan

import (
	"slices"
	"time"
)

// Record is what we know of a batch between runs. It is stored as JSON in Terraform's
// private state, so its field names are a lasting format.
type Record struct {
	Instances []*Instance `json:"instances,omitempty"`

	// Unfinished is true until Create has completed.
	Unfinished bool `json:"unfinished,omitzero"`
	// Imported means that the record was rebuilt from tags and has not met a configuration yet.
	Imported bool `json:"imported,omitzero"`
	// Adopted holds the adopt_instance_ids entries that have been carried out.
	Adopted map[string]string `json:"adopted,omitempty"`
	// Unanswered are launches that may have started instances which are not listed yet.
	Unanswered []Unanswered `json:"unanswered,omitempty"`

	// The keys that we have set, so that they can be removed where other tags are left alone.
	TagKeys       []string `json:"tag_keys,omitempty"`
	VolumeTagKeys []string `json:"volume_tag_keys,omitempty"`
}

// Unanswered is a launch whose outcome is unknown.
type Unanswered struct {
	Token string    `json:"token"`
	Count int       `json:"count"`
	At    time.Time `json:"at"`
}

// State is EC2's name for an instance's state.
type State string

// The states that matter here. Stopping and stopped members are simply left alone.
const (
	Pending      State = "pending"
	Running      State = "running"
	ShuttingDown State = "shutting-down"
	Terminated   State = "terminated"
)

// Role is an instance's relation to the slot that its Key names.
type Role string

// An instance starts as a Spare and never returns from Retiring, unless EC2 refuses to terminate it.
const (
	Spare    Role = "" // holds no slot; Key is only the slot it would like
	Member   Role = "member"
	Retiring Role = "retiring"
)

// Instance is an EC2 instance as last seen, with our own notes on it.
type Instance struct {
	ID      string `json:"id"`
	Key     string `json:"key,omitzero"`
	Role    Role   `json:"role,omitzero"`
	Spec    string `json:"spec,omitzero"`
	Trigger string `json:"trigger,omitzero"`

	State     State     `json:"state"`
	Launched  time.Time `json:"launched"`
	Token     string    `json:"token,omitzero"`
	Type      string    `json:"type,omitzero"`
	Subnet    string    `json:"subnet,omitzero"`
	PrivateIP string    `json:"private_ip,omitzero"`
	PublicIP  string    `json:"public_ip,omitzero"`
	Groups    []string  `json:"groups,omitempty"` // sorted
	Tags      Tags      `json:"tags,omitempty"`
	Volumes   []*Volume `json:"volumes,omitempty"`
	Targets   []Target  `json:"targets,omitempty"`

	AMI         string `json:"-"`
	LaunchIndex int    `json:"-"`
	StateReason string `json:"-"`
	// Interface is the primary network interface, if there are several.
	Interface string `json:"-"`
	// Fresh means launched by the running operation.
	Fresh bool `json:"-"`
	// Inherited means that it held Key in the unfinished batch that this one resumes.
	Inherited bool `json:"-"`
}

// RootDevice stands for the root volume's device name, which differs between images.
const RootDevice = "root"

// Volume is an attached EBS volume.
type Volume struct {
	ID     string `json:"id"`
	Device string `json:"device"`
	Keep   bool   `json:"keep,omitzero"` // outlives the instance
	Tags   Tags   `json:"tags,omitempty"`
}

// Health is the condition of a target, as far as it matters here.
type Health string

// A target in a group that checks nobody's health counts as Serving.
const (
	Serving    Health = "serving"
	NotServing Health = "not-serving"
	Draining   Health = "draining"
)

// Target is an instance's registration in a target group.
type Target struct {
	Group  string `json:"group"`
	Port   int32  `json:"port,omitzero"`
	Health Health `json:"health"`

	InstanceID string `json:"-"`
	Detail     string `json:"-"` // ELB's words for Health
}

// Live reports whether the instance exists and is not on its way out.
func (i *Instance) Live() bool { return i.State != ShuttingDown && i.State != Terminated }

// NoteTerminated updates the record after EC2 has agreed to terminate the instance.
func (i *Instance) NoteTerminated() {
	if i.Role == Spare {
		i.Key = ""
	}
	i.State, i.Role = ShuttingDown, Retiring
}

func (i *Instance) stopped() bool { return i.Live() && i.State != Pending && i.State != Running }

func (i *Instance) registeredIn(group string) bool {
	return slices.ContainsFunc(i.Targets, func(t Target) bool { return t.Group == group && t.Health != Draining })
}

func (i *Instance) serves(groups []string) bool {
	for _, group := range groups {
		if !slices.ContainsFunc(i.Targets, func(t Target) bool { return t.Group == group && t.Health == Serving }) {
			return false
		}
	}
	return i.State == Running
}

// Holders returns the live instance that holds each key: its member or, failing that, the
// one that is still being retired from it.
func (r *Record) Holders() map[string]*Instance {
	holders := make(map[string]*Instance, len(r.Instances))
	for _, i := range r.Instances {
		if i.Live() && (i.Role == Member || i.Role == Retiring && i.Key != "" && holders[i.Key] == nil) {
			holders[i.Key] = i
		}
	}
	return holders
}

// Live returns the instances that exist, members or not.
func (r *Record) Live() []*Instance {
	return slices.DeleteFunc(slices.Clone(r.Instances), func(i *Instance) bool { return !i.Live() })
}

// IDs returns the instances' IDs.
func IDs(instances []*Instance) []string {
	ids := make([]string, len(instances))
	for n, i := range instances {
		ids[n] = i.ID
	}
	return ids
}
