package provider

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/awsapi"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/explain"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
)

var _ datasource.DataSourceWithConfigure = (*batchLookup)(nil)

// batchLookup is the data source.
type batchLookup struct{ account *account }

type lookupModel struct {
	Name       string                   `tfsdk:"name"`
	AllowEmpty types.Bool               `tfsdk:"allow_empty"`
	ID         types.String             `tfsdk:"id"`
	Finished   types.Bool               `tfsdk:"finished"`
	Keys       []string                 `tfsdk:"member_keys"`
	Instances  map[string]instanceModel `tfsdk:"instances"`
}

type instanceModel struct {
	ID         string            `tfsdk:"id"`
	State      string            `tfsdk:"state"`
	Type       string            `tfsdk:"instance_type"`
	AMI        string            `tfsdk:"ami"`
	Subnet     types.String      `tfsdk:"subnet_id"`
	Zone       types.String      `tfsdk:"availability_zone"`
	PrivateIP  types.String      `tfsdk:"private_ip"`
	PublicIP   types.String      `tfsdk:"public_ip"`
	PrivateDNS types.String      `tfsdk:"private_dns"`
	PublicDNS  types.String      `tfsdk:"public_dns"`
	Spot       bool              `tfsdk:"spot"`
	ARN        string            `tfsdk:"arn"`
	Tags       map[string]string `tfsdk:"tags"`
	IPv6       []string          `tfsdk:"ipv6_addresses"`
	Interface  types.String      `tfsdk:"primary_network_interface_id"`
}

func (d *batchLookup) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_instance_batch"
}

func (d *batchLookup) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	fields := map[string]attr.Type{"spot": types.BoolType, "tags": types.MapType{ElemType: types.StringType}, "ipv6_addresses": types.ListType{ElemType: types.StringType}}
	for _, name := range []string{
		"id", "arn", "state", "instance_type", "ami", "subnet_id", "availability_zone", "private_ip", "public_ip", "private_dns", "public_dns", "primary_network_interface_id",
	} {
		fields[name] = types.StringType
	}
	resp.Schema = schema.Schema{
		MarkdownDescription: "The live members of a batch, found by its name. " +
			"Beside the batch itself, prefer the resource's outputs: whenever the batch changes, all that is read here is unknown until apply.",
		Attributes: map[string]schema.Attribute{
			"name":        schema.StringAttribute{Required: true, MarkdownDescription: "The batch's name."},
			"allow_empty": schema.BoolAttribute{Optional: true, MarkdownDescription: "If true, a name without a live member gives no members and a null `id`, instead of an error. Default: false."},
			"member_keys": schema.ListAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: "The keys of `instances` in natural order, 2 before 10."},
			"id":          schema.StringAttribute{Computed: true, MarkdownDescription: "The batch's ID."},
			"finished":    schema.BoolAttribute{Computed: true, MarkdownDescription: "False while the batch's create has not completed."},
			"instances": schema.MapAttribute{
				Computed: true, ElementType: types.ObjectType{AttrTypes: fields},
				MarkdownDescription: "By member key. A member whose key is not in its tags appears under its instance ID; " +
					"`member_tags` puts the key there. An address or name that a member lacks is null. `tags` leaves out AWS's and the provider's own.",
			},
		},
	}
}

func (d *batchLookup) Configure(_ context.Context, req datasource.ConfigureRequest, _ *datasource.ConfigureResponse) {
	d.account, _ = req.ProviderData.(*account)
}

func (d *batchLookup) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	diags := &resp.Diagnostics
	m := lookupModel{Keys: []string{}, Instances: map[string]instanceModel{}}
	diags.Append(req.Config.GetAttribute(ctx, path.Root("name"), &m.Name)...)
	diags.Append(req.Config.GetAttribute(ctx, path.Root("allow_empty"), &m.AllowEmpty)...)
	runner, ok := d.account.ready(diags)
	if !ok {
		return
	}
	limited, cancel := withBaseTimeout(ctx)
	defer cancel()
	identity, instances, err := runner.Find(limited, m.Name)
	allowedEmpty := errors.Is(err, reconcile.ErrNotFound) && m.AllowEmpty.ValueBool()
	switch {
	case err == nil:
		m.ID = types.StringValue(identity.ID)
		m.Finished = types.BoolValue(!identity.Pending)
	case !allowedEmpty:
		diags.AddError(fmt.Sprintf("Batch %q could not be looked up", m.Name), explain.DataSourceFailed(err))
		return
	}
	for _, i := range fleet.Import(instances).Members {
		key := i.ID
		// During a roll two instances may carry a key, and the older holds it.
		if i.Role() == fleet.Current && i.Key() == i.Tags[fleet.TagMember] {
			key = i.Key()
		}
		m.Keys = append(m.Keys, key)
		m.Instances[key] = modelOf(&i.Instance, d.account.region)
	}
	slices.SortFunc(m.Keys, fleet.CompareKeys)
	diags.Append(resp.State.Set(ctx, &m)...)
}

func modelOf(i *fleet.Instance, region string) instanceModel {
	tags := i.Tags.With()
	maps.DeleteFunc(tags, func(key, _ string) bool {
		return strings.HasPrefix(key, fleet.TagPrefix) || strings.HasPrefix(key, "aws:")
	})
	return instanceModel{
		ID:         i.ID,
		State:      string(i.State),
		Type:       i.Type,
		AMI:        i.Observed.AMI,
		Subnet:     modelString(i.Subnet),
		Zone:       modelString(i.Zone),
		PrivateIP:  modelString(i.PrivateIP),
		PublicIP:   modelString(i.PublicIP),
		PrivateDNS: modelString(i.PrivateDNS),
		PublicDNS:  modelString(i.PublicDNS),
		Spot:       i.Spot,
		ARN:        awsapi.InstanceARN(region, i),
		Tags:       tags,
		IPv6:       append([]string{}, i.Interface.IPv6Addresses...), // empty, and never null
		Interface:  modelString(i.Interface.ID),
	}
}

// modelString is null for "".
func modelString(s string) types.String {
	if s == "" {
		return types.StringNull()
	}
	return types.StringValue(s)
}
