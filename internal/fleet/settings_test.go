package fleet

import (
	"maps"
	"reflect"
	"slices"
	"testing"
)

// A field that Settings missed would let a resize take a member for up to date.
func TestSettingsTellApartWhatHashesDo(t *testing.T) {
	var visit func(name string, field func(*Spec) reflect.Value)
	visit = func(name string, field func(*Spec) reflect.Value) {
		whole := everyField()
		whole.Tenancy, whole.CPUCredits, whole.Partition, whole.Root.Keep, whole.Root.Snapshot = "host", "standard", 2, true, "snap-2"
		if value := field(&whole); value.Kind() == reflect.Struct {
			for n := range value.NumField() {
				visit(name+"."+value.Type().Field(n).Name, func(s *Spec) reflect.Value { return field(s).Field(n) })
			}
			return
		}
		less := whole
		field(&less).SetZero()
		if maps.Equal(whole.Settings(), less.Settings()) != (whole.Hash() == less.Hash()) {
			t.Errorf("without %s the settings are %v", name, less.Settings())
		}
	}
	visit("Spec", func(s *Spec) reflect.Value { return reflect.ValueOf(s).Elem() })
}

func TestASpeltOutDefaultKeepsTheHash(t *testing.T) {
	if spelt := (Spec{AMI: "ami-1", Tenancy: "default", Root: Disk{KeepSet: true, EncryptedSet: true}}); spelt.Hash() != (Spec{AMI: "ami-1"}).Hash() {
		t.Error("the hash has changed")
	}
}

func TestKeysAreInNaturalOrder(t *testing.T) {
	want := []string{"0", "02", "2", "10", "a", "aa", "b", "db-1000", "web", "web-2", "web-2b", "web-10"}
	got := slices.Clone(want)
	slices.Reverse(got)
	if slices.SortFunc(got, CompareKeys); !slices.Equal(got, want) {
		t.Errorf("%q, want %q", got, want)
	}
}
