package fleet

import "testing"

func everyField() Spec {
	return Spec{
		AMI: "ami-1", KeyName: "ops", InstanceProfile: "web", UserData: []byte("#!/bin/sh\r\n\x1f\x8b"), Zone: "eu-west-1a", PlacementGroup: "close",
		PublicIP: new(false), Monitoring: new(true), EBSOptimized: new(false),
		Root: Disk{Type: "gp3", SizeGiB: 30, IOPS: 4000, Throughput: 200, Encrypted: true, KMSKey: "alias/disks"},
		Disks: []Disk{
			{Device: "/dev/sdg", SizeGiB: 1},
			{Device: "/dev/sdf", Snapshot: "snap-1", Keep: true},
		},
		Metadata: Metadata{Endpoint: "enabled", IPv6: "disabled", Tokens: "required", Tags: "disabled", HopLimit: 2},
		Spot:     &Spot{MaxPrice: "0.05"},
		Template: Template{ID: "lt-1", Name: "base", Version: "7"},
	}
}

// Running instances carry these hashes. If this fails, fix the code: new values would roll every fleet.
func TestHashNeverChanges(t *testing.T) {
	for want, spec := range map[string]Spec{
		"v1-feebb371ac57c33e55ef5faa0f89b1a7": {AMI: "ami-1"},
		"v1-62a6fb79350db82873ba67f12d5e546b": {AMI: "ami-1", Spot: &Spot{}},
		"v1-83d1e85768cfeb92ecca0b0dcd37b05b": everyField(),
	} {
		if got := spec.Hash(); got != want {
			t.Errorf("%+v hashes to %s, want %s", spec, got, want)
		}
	}
}

func TestHashFollowsWhatIsLaunched(t *testing.T) {
	a, b := Disk{Device: "a"}, Disk{Device: "b"}
	template := Template{ID: "lt-1"}
	for name, c := range map[string]struct {
		one, other Spec
		same       bool
	}{
		"disks in another order":       {Spec{Disks: []Disk{a, b}}, Spec{Disks: []Disk{b, a}}, true},
		"empty and unset":              {Spec{Disks: []Disk{}, UserData: []byte{}}, Spec{}, true},
		"false and unset":              {Spec{Monitoring: new(false), EBSOptimized: new(false)}, Spec{}, true},
		"false overriding a template":  {Spec{Monitoring: new(false), Template: template}, Spec{Template: template}, false},
		"false overriding the subnet":  {Spec{PublicIP: new(false)}, Spec{}, false},
		"user data's line endings":     {Spec{UserData: []byte("a\n")}, Spec{UserData: []byte("a\r\n")}, false},
		"a value moving to a neighbor": {Spec{KeyName: "x"}, Spec{InstanceProfile: "x"}, false},
	} {
		if same := c.one.Hash() == c.other.Hash(); same != c.same {
			t.Errorf("%s: same hash is %t, want %t", name, same, c.same)
		}
	}
}
