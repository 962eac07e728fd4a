package provider

import (
	"reflect"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
)

// The library that the framework uses is the judge of what we put on the wire.
func TestPerMemberValuesAgreeWithTheSchemaAndSurviveTheWire(t *testing.T) {
	objectType := batchSchema(t.Context()).Type().TerraformType(t.Context()).(tftypes.Object)
	nulls := map[string]tftypes.Value{}
	for name, attributeType := range objectType.AttributeTypes {
		nulls[name] = tftypes.NewValue(attributeType, nil)
	}
	wire, err := tfprotov6.NewDynamicValue(objectType, tftypes.NewValue(objectType, nulls))
	if err != nil {
		t.Fatal(err)
	}
	want := perMember{
		Members: known(map[string]value[memberModel]{
			"null": {}, "unknown": {unknown: true},
			"本番": known(memberModel{Tags: known(map[string]value[string]{"a": known(""), "b": {}}), AMI: value[string]{unknown: true}, Partition: known[wireNumber](2)}),
		}),
		Keys: known([]string{}), Zones: textByKey{unknown: true}, PublicIPs: known(map[string]value[string]{}),
	}
	a := &aside{result: want}
	a.putBack(&wire)
	decoded, err := wire.Unmarshal(objectType)
	if err != nil {
		t.Fatal(err)
	}
	if wire, err = tfprotov6.NewDynamicValue(objectType, decoded); err != nil {
		t.Fatal(err)
	}
	if a.takeOut(&wire, &a.config); a.err != nil || !reflect.DeepEqual(a.config, want) {
		t.Errorf("error %v, and\n%+v, want\n%+v", a.err, a.config, want)
	}
	if left, err := wire.Unmarshal(objectType); err != nil || !entries(left)["members"].IsNull() {
		t.Errorf("error %v; the framework would get %v", err, left)
	}
}

func TestAnApplyKeepsWhatItsPlanPromised(t *testing.T) {
	b := &fleet.Batch{}
	b.SetSlots([]*fleet.Slot{{Key: "died", Spec: &b.Spec}, {Key: "new", Spec: &b.Spec}})
	m := fleet.NewMember(&fleet.Instance{ID: "i-new", State: fleet.Running})
	m.Assign(fleet.Current, "new")
	for name, c := range map[string]struct {
		err  error
		died value[string]
	}{"a success": {nil, known("i-old")}, "a failure": {reconcile.ErrTimeout, value[string]{}}} {
		planned := object{map[string]tftypes.Value{}, perMember{InstanceIDs: known(map[string]value[string]{"died": known("i-old"), "new": {unknown: true}})}}
		got := planned.applied(b, &fleet.Record{Members: []*fleet.Member{m}}, c.err).InstanceIDs.is
		if want := (map[string]value[string]{"died": c.died, "new": known("i-new")}); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v, want %v", name, got, want)
		}
	}
}
