package provider

import (
	"context"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/zclconf/go-cty/cty"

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
	want := object{}
	for _, name := range perMemberAttributes() {
		want[name] = nullValue(batchType().AttributeType(name))
	}
	want["members"] = membersValue(map[string]object{"本番": {"tags": tagsValue(fleet.Tags{"a": ""})}})
	want["member_keys"] = listValue(nil)
	want["availability_zones"] = unknownValue(cty.Map(cty.String))
	want["public_ips"] = mapValue(object{"a": unknownValue(cty.String), "b": textValue("")})
	b := &bypass{result: want}
	b.putBack(&wire)
	decoded, err := wire.Unmarshal(objectType)
	if err != nil {
		t.Fatal(err)
	}
	if wire, err = tfprotov6.NewDynamicValue(objectType, decoded); err != nil {
		t.Fatal(err)
	}
	taken := b.takeOut(&wire)
	if b.err != nil || !cty.ObjectVal(taken.values()).RawEquals(cty.ObjectVal(want.values())) {
		t.Errorf("error %v, and\n%+v, want\n%+v", b.err, taken, want)
	}
	if left, err := wire.Unmarshal(objectType); err != nil || !objectOf(left, nil)["members"].IsNull() {
		t.Errorf("error %v; the framework would get %v", err, left)
	}
}

func TestARequestsContextDoesNotKeepItsMembers(t *testing.T) {
	ctx, b := withBypass(t.Context())
	b.prior = object{"member_keys": listValue([]string{"a"})}
	framework := func(context.Context, *struct{}) (*struct{}, error) { return nil, nil }
	if _, err := forward(ctx, framework, nil, nil); err != nil || bypassOf(ctx).prior != nil {
		t.Errorf("error %v, and the context still holds %v", err, bypassOf(ctx).prior)
	}
}

func TestAnApplyKeepsWhatItsPlanPromised(t *testing.T) {
	b := &fleet.Batch{}
	b.SetSlots([]*fleet.Slot{{Key: "died", Spec: &b.Spec}, {Key: "new", Spec: &b.Spec}})
	m := fleet.NewMember(&fleet.Instance{ID: "i-new", State: fleet.Running})
	m.Assign(fleet.Current, "new")
	for name, c := range map[string]struct {
		err  error
		died string
	}{"a success": {nil, "i-old"}, "a failure": {reconcile.ErrTimeout, ""}} {
		planned := object{"instance_ids": mapValue(object{"died": textValue("i-old"), "new": unknownValue(cty.String)})}
		got := planned.applied(b, &fleet.Record{Members: []*fleet.Member{m}}, c.err)["instance_ids"]
		if want := mapValue(object{"died": textValue(c.died), "new": textValue("i-new")}); !got.RawEquals(want.Value) {
			t.Errorf("%s: %#v, want %#v", name, got, want)
		}
	}
}
