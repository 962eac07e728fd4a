// Package stored is the format of private state, and its versions.
package stored

import (
	"encoding/json"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Record is a fleet.Record as private state holds it, and its fields are explained there.
// Released state files have these JSON names: add to them, but never change one.
type Record struct {
	Instances     []storedMember     `json:"instances,omitempty"`
	Others        []storedOther      `json:"others,omitempty"`
	Unfinished    bool               `json:"unfinished,omitzero"`
	Rolling       bool               `json:"rolling,omitzero"`
	KeysGuessed   bool               `json:"imported,omitzero"`
	Adopted       map[string]string  `json:"adopted,omitempty"`
	Unanswered    []storedUnanswered `json:"unanswered,omitempty"`
	TagKeys       []string           `json:"tag_keys,omitempty"`
	VolumeTagKeys []string           `json:"volume_tag_keys,omitempty"`

	Ports map[string][]int32        `json:"ports,omitempty"`
	Specs map[string]fleet.Settings `json:"specs,omitempty"`
	Zones map[string]string         `json:"zones,omitempty"`

	Named         map[string]bool            `json:"named,omitempty"`
	ReadSpecs     map[string]fleet.Settings  `json:"read_specs,omitempty"`
	Template      fleet.ResolvedTemplate     `json:"template,omitzero"` // what launch_template resolved to
	Fixed         map[string]fleet.Addresses `json:"fixed,omitempty"`   // the addresses that come with a named interface or address
	Found         map[string]bool            `json:"found,omitempty"`   // volumes attached before they were named, which a revert leaves
	ForceDestroy  bool                       `json:"force_destroy,omitzero"`
	Suspect       string                     `json:"suspect,omitzero"` // the change under which a ready member failed
	InstanceStore map[string]bool            `json:"instance_store,omitempty"`
	BlockTagKeys  map[string][]string        `json:"block_tag_keys,omitempty"`
	// Observed lists the distinct settings that EC2 reports for members. Most members have the same.
	Observed []fleet.Spec `json:"shown,omitempty"`
}

type storedMember struct {
	ID      string `json:"id"`
	Key     string `json:"key,omitzero"`
	Role    string `json:"role,omitzero"`
	Spec    string `json:"spec,omitzero"`
	Trigger string `json:"trigger,omitzero"`
	Fresh   bool   `json:"fresh,omitzero"`

	Given          []string `json:"given,omitempty"` // settings that a revert undoes
	UserDataRead   bool     `json:"user_data_read,omitzero"`
	OwnsProtection bool     `json:"owns_protection,omitzero"`

	State          fleet.State    `json:"state"`
	Launched       time.Time      `json:"launched"`
	Token          string         `json:"token,omitzero"`
	Type           string         `json:"type,omitzero"`
	Subnet         string         `json:"subnet,omitzero"`
	PrivateIP      string         `json:"private_ip,omitzero"`
	PublicIP       string         `json:"public_ip,omitzero"`
	Interface      string         `json:"interface,omitzero"`
	KeepsInterface bool           `json:"keeps_interface,omitzero"`
	ElasticIP      bool           `json:"elastic_ip,omitzero"`
	Spot           bool           `json:"spot,omitzero"`
	Observed       int            `json:"shown,omitzero"` // a position in Record.Observed, counted from 1
	Tags           fleet.Tags     `json:"tags,omitempty"`
	Volumes        []storedVolume `json:"volumes,omitempty"`
	Targets        []storedTarget `json:"targets,omitempty"`

	Unconfirmed *storedWrite `json:"unconfirmed,omitzero"`

	// Earlier releases stored these in place of Observed.
	SourceDestCheckOff bool     `json:"source_dest_check_off,omitzero"`
	Groups             []string `json:"groups,omitempty"`
}

type storedVolume struct {
	ID        string     `json:"id"`
	Mapping   string     `json:"mapping,omitzero"` // its device name
	Later     bool       `json:"later,omitzero"`
	InTransit bool       `json:"in_transit,omitzero"`
	Tags      fleet.Tags `json:"tags,omitempty"`
	fleet.Disk
}

type storedTarget struct {
	Group  string       `json:"group"`
	Port   int32        `json:"port,omitzero"`
	Health fleet.Health `json:"health"`
}

type storedWrite struct {
	Name    string    `json:"name"`
	ID      string    `json:"id"`
	Pending bool      `json:"pending"`
	At      time.Time `json:"at"`
}

type storedOther struct {
	ID        string   `json:"id"`
	Instances []string `json:"instances"`
	Finished  bool     `json:"finished,omitzero"`
	Newer     bool     `json:"newer,omitzero"`
	OtherSpec bool     `json:"other_spec,omitzero"`
	InState   bool     `json:"in_state,omitzero"`
	Unproven  bool     `json:"unproven,omitzero"`
}

type storedUnanswered struct {
	Token string    `json:"token"`
	Count int       `json:"count"`
	At    time.Time `json:"at"`
}

// The values of storedMember.Role. A spare has none.
const (
	storedCurrent  = "member"
	storedRetiring = "retiring" // from earlier releases: a member that they had decided to terminate
)

// From returns the record in its stored form.
func From(r *fleet.Record) *Record {
	s := &Record{
		Instances:     fleet.Map(r.Members, toStoredMember),
		Others:        fleet.Map(r.Others, func(o fleet.Other) storedOther { return storedOther(o) }),
		Unanswered:    fleet.Map(r.Unanswered, func(u fleet.Unanswered) storedUnanswered { return storedUnanswered(u) }),
		Unfinished:    r.Unfinished,
		KeysGuessed:   r.KeysGuessed,
		Adopted:       r.Adopted,
		TagKeys:       r.TagKeys,
		VolumeTagKeys: r.VolumeTagKeys,
		Rolling:       r.Rolling,
		Ports:         r.Ports,
		Specs:         map[string]fleet.Settings{},
		Zones:         r.Zones,
		ReadSpecs:     map[string]fleet.Settings{},
		Named:         r.Named,
		Template:      r.Template,
		Fixed:         r.Fixed,
		Found:         r.Found,
		ForceDestroy:  r.ForceDestroy,
		Suspect:       r.Suspect,
		InstanceStore: r.InstanceStore,
		BlockTagKeys:  r.BlockTagKeys,
	}
	for hash, spec := range r.Specs {
		if spec.Configured {
			s.Specs[hash] = spec.Settings
		} else {
			s.ReadSpecs[hash] = spec.Settings
		}
	}
	positions := map[string]int{} // in s.Observed, by JSON
	for n, m := range r.Members {
		encoded, _ := json.Marshal(m.Observed) // plain data always encodes
		key := string(encoded)
		if positions[key] == 0 {
			s.Observed = append(s.Observed, m.Observed)
			positions[key] = len(s.Observed)
		}
		s.Instances[n].Observed = positions[key]
	}
	return s
}

// Open returns the record that was stored.
func (s *Record) Open() *fleet.Record {
	r := &fleet.Record{
		Members:       fleet.Map(s.Instances, storedMember.member),
		Others:        fleet.Map(s.Others, func(o storedOther) fleet.Other { return fleet.Other(o) }),
		Unanswered:    fleet.Map(s.Unanswered, func(u storedUnanswered) fleet.Unanswered { return fleet.Unanswered(u) }),
		Unfinished:    s.Unfinished,
		KeysGuessed:   s.KeysGuessed,
		Adopted:       s.Adopted,
		TagKeys:       s.TagKeys,
		VolumeTagKeys: s.VolumeTagKeys,
		Rolling:       s.Rolling,
		Ports:         s.Ports,
		Zones:         s.Zones,
		Named:         s.Named,
		Template:      s.Template,
		Fixed:         s.Fixed,
		Found:         s.Found,
		ForceDestroy:  s.ForceDestroy,
		Suspect:       s.Suspect,
		InstanceStore: s.InstanceStore,
		BlockTagKeys:  s.BlockTagKeys,
	}
	r.UnfinishedGuessed = s.KeysGuessed // one flag stores both
	// Earlier releases kept what an import had read in Specs.
	oldImport := s.KeysGuessed && s.Observed == nil
	for hash, settings := range s.Specs {
		r.NoteSpec(hash, fleet.RecordedSpec{Settings: settings, Configured: !oldImport})
	}
	for hash, settings := range s.ReadSpecs {
		r.NoteSpec(hash, fleet.RecordedSpec{Settings: settings})
	}
	holders := r.Holders()
	for n, m := range r.Members {
		saved := s.Instances[n]
		if saved.Observed > 0 && saved.Observed <= len(s.Observed) {
			m.Observed = s.Observed[saved.Observed-1]
		}
		// A retiring member gets its key back if that is free. The next plan decides whether to terminate it.
		if saved.Role == storedRetiring && m.Key() != "" && holders[m.Key()] == nil {
			m.Assign(fleet.Current, m.Key())
		}
	}
	return r
}

func toStoredMember(m *fleet.Member) storedMember {
	s := storedMember{
		ID:             m.ID,
		Key:            m.Key(),
		Spec:           m.SpecTag(),
		Trigger:        m.Trigger,
		Fresh:          m.Fresh,
		Given:          m.Given,
		UserDataRead:   m.UserDataRead,
		OwnsProtection: m.OwnsProtection,
		State:          m.State,
		Launched:       m.Launched,
		Token:          m.Token,
		Type:           m.Type,
		Subnet:         m.Subnet,
		PrivateIP:      m.PrivateIP,
		PublicIP:       m.PublicIP,
		Tags:           m.Tags,
		Spot:           m.Spot,
		Interface:      m.Interface.ID,
		KeepsInterface: m.Interface.Keep,
		ElasticIP:      m.Interface.HasElasticIP,
		Volumes: fleet.Map(m.Volumes, func(v *fleet.Volume) storedVolume {
			return storedVolume{v.ID, v.Mapping, v.Later, v.InTransit, v.Tags, v.Disk}
		}),
		Targets: fleet.Map(m.Targets, func(t fleet.Target) storedTarget { return storedTarget{t.Group, t.Port, t.Health} }),
	}
	if m.Role() == fleet.Current {
		s.Role = storedCurrent
	}
	if w := m.Unconfirmed; w != nil {
		s.Unconfirmed = &storedWrite{w.Before.Name, w.Before.ID, w.Before.Pending, w.At}
	}
	return s
}

func (s storedMember) member() *fleet.Member {
	m := &fleet.Member{
		SpecHash:       s.Spec,
		Trigger:        s.Trigger,
		Fresh:          s.Fresh,
		Given:          s.Given,
		OwnsProtection: s.OwnsProtection,
		Instance: fleet.Instance{
			ID:           s.ID,
			State:        s.State,
			Launched:     s.Launched,
			Token:        s.Token,
			Type:         s.Type,
			Subnet:       s.Subnet,
			PrivateIP:    s.PrivateIP,
			PublicIP:     s.PublicIP,
			Tags:         s.Tags,
			UserDataRead: s.UserDataRead,
			Spot:         s.Spot,
			Interface:    fleet.Interface{ID: s.Interface, Keep: s.KeepsInterface, HasElasticIP: s.ElasticIP},
			Observed:     fleet.Spec{Attributes: fleet.Attributes{SecurityGroups: s.Groups, SourceDestCheck: new(!s.SourceDestCheckOff)}},
			Volumes: fleet.Map(s.Volumes, func(v storedVolume) *fleet.Volume {
				return &fleet.Volume{ID: v.ID, Mapping: v.Mapping, Later: v.Later, InTransit: v.InTransit, Tags: v.Tags, Disk: v.Disk}
			}),
			Targets: fleet.Map(s.Targets, func(t storedTarget) fleet.Target {
				return fleet.Target{Group: t.Group, InstanceID: s.ID, Port: t.Port, Health: t.Health}
			}),
		},
	}
	if s.Spec == fleet.BorrowedSpec {
		m.Borrow()
	}
	if s.Role == storedCurrent {
		m.Assign(fleet.Current, s.Key)
	} else {
		m.Assign(fleet.Spare, s.Key)
	}
	if w := s.Unconfirmed; w != nil {
		m.Unconfirmed = &fleet.IdentityWrite{Before: fleet.Identity{Name: w.Name, ID: w.ID, Pending: w.Pending}, At: w.At}
	}
	return m
}
