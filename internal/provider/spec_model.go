package provider

import (
	"encoding/base64"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

type specModel struct {
	AMI             types.String    `tfsdk:"ami"`
	InstanceType    types.String    `tfsdk:"instance_type"`
	KeyName         types.String    `tfsdk:"key_name"`
	InstanceProfile types.String    `tfsdk:"iam_instance_profile"`
	UserData        types.String    `tfsdk:"user_data"`
	UserDataBase64  types.String    `tfsdk:"user_data_base64"`
	PublicIP        types.Bool      `tfsdk:"associate_public_ip_address"`
	Zone            types.String    `tfsdk:"availability_zone"`
	PlacementGroup  types.String    `tfsdk:"placement_group"`
	Monitoring      types.Bool      `tfsdk:"monitoring"`
	EBSOptimized    types.Bool      `tfsdk:"ebs_optimized"`
	Tenancy         types.String    `tfsdk:"tenancy"`
	Partition       types.Number    `tfsdk:"placement_partition_number"`
	Credits         []creditModel   `tfsdk:"credit_specification"`
	Root            []diskModel     `tfsdk:"root_block_device"`
	Disks           []ebsModel      `tfsdk:"ebs_block_device"`
	Metadata        []metadataModel `tfsdk:"metadata_options"`
	Market          []marketModel   `tfsdk:"instance_market_options"`
	Template        []templateModel `tfsdk:"launch_template"`
}

type diskModel struct {
	DeleteOnTermination types.Bool              `tfsdk:"delete_on_termination"`
	Encrypted           types.Bool              `tfsdk:"encrypted"`
	KMSKey              types.String            `tfsdk:"kms_key_id"`
	IOPS                types.Number            `tfsdk:"iops"`
	Throughput          types.Number            `tfsdk:"throughput"`
	Size                types.Number            `tfsdk:"volume_size"`
	Type                types.String            `tfsdk:"volume_type"`
	Tags                map[string]types.String `tfsdk:"tags"`
}

type ebsModel struct {
	diskModel
	Device   types.String `tfsdk:"device_name"`
	Snapshot types.String `tfsdk:"snapshot_id"`
}

type metadataModel struct {
	Endpoint types.String `tfsdk:"http_endpoint"`
	IPv6     types.String `tfsdk:"http_protocol_ipv6"`
	Tokens   types.String `tfsdk:"http_tokens"`
	Tags     types.String `tfsdk:"instance_metadata_tags"`
	HopLimit types.Number `tfsdk:"http_put_response_hop_limit"`
}

type creditModel struct {
	CPUCredits types.String `tfsdk:"cpu_credits"`
}

type marketModel struct {
	Type types.String `tfsdk:"market_type"`
	Spot []spotModel  `tfsdk:"spot_options"`
}

type spotModel struct {
	MaxPrice     types.String `tfsdk:"max_price"`
	Type         types.String `tfsdk:"spot_instance_type"`
	Interruption types.String `tfsdk:"instance_interruption_behavior"`
}

type templateModel struct {
	ID      types.String `tfsdk:"id"`
	Name    types.String `tfsdk:"name"`
	Version types.String `tfsdk:"version"`
}

// launchArguments are those whose change can make every member outdated.
func launchArguments() []string {
	return slices.Concat(
		slices.Collect(maps.Keys(specAttributes())), slices.Collect(maps.Keys(specBlocks())),
		[]string{"subnet_id", "subnet_ids", "fallback_instance_types"},
	)
}

func (m *specModel) spec() fleet.Spec {
	metadata, template := first(m.Metadata), first(m.Template)
	userData, _ := m.userData() // validation has refused bad base64
	spec := fleet.Spec{
		AMI:             m.AMI.ValueString(),
		KeyName:         m.KeyName.ValueString(),
		InstanceProfile: m.InstanceProfile.ValueString(),
		UserData:        userData,
		Zone:            m.Zone.ValueString(),
		PlacementGroup:  m.PlacementGroup.ValueString(),
		PublicIP:        m.PublicIP.ValueBoolPointer(),
		Monitoring:      m.Monitoring.ValueBoolPointer(),
		EBSOptimized:    m.EBSOptimized.ValueBoolPointer(),
		Tenancy:         m.Tenancy.ValueString(),
		Partition:       int32(toInt(m.Partition)),
		CPUCredits:      first(m.Credits).CPUCredits.ValueString(),
		Root:            first(m.Root).disk(),
		Metadata: fleet.Metadata{
			Endpoint: metadata.Endpoint.ValueString(),
			IPv6:     metadata.IPv6.ValueString(),
			Tokens:   metadata.Tokens.ValueString(),
			Tags:     metadata.Tags.ValueString(),
			HopLimit: int32(toInt(metadata.HopLimit)),
		},
		Template: fleet.Template{ID: template.ID.ValueString(), Name: template.Name.ValueString()},
	}
	if version := template.Version.ValueString(); version != "$Default" {
		spec.Template.Version = version
	}
	for _, ebs := range m.Disks {
		disk := ebs.disk()
		disk.Device, disk.Snapshot = ebs.Device.ValueString(), ebs.Snapshot.ValueString()
		spec.Disks = append(spec.Disks, disk)
	}
	if len(m.Market) > 0 {
		spec.Spot = &fleet.Spot{MaxPrice: first(m.Market[0].Spot).MaxPrice.ValueString()}
	}
	return spec
}

func (m *specModel) userData() ([]byte, error) {
	if encoded := m.UserDataBase64.ValueString(); encoded != "" {
		return base64.StdEncoding.DecodeString(encoded)
	}
	return []byte(m.UserData.ValueString()), nil
}

func (m *specModel) deviceTags() map[string]fleet.Tags {
	tags := map[string]fleet.Tags{fleet.RootDevice: toTags(first(m.Root).Tags)}
	for _, ebs := range m.Disks {
		tags[ebs.Device.ValueString()] = toTags(ebs.Tags)
	}
	maps.DeleteFunc(tags, func(_ string, t fleet.Tags) bool { return len(t) == 0 })
	return tags
}

func (m diskModel) disk() fleet.Disk {
	return fleet.Disk{
		Type:       m.Type.ValueString(),
		SizeGiB:    int32(toInt(m.Size)),
		IOPS:       int32(toInt(m.IOPS)),
		Throughput: int32(toInt(m.Throughput)),
		Encrypted:  m.Encrypted.ValueBool(),
		KMSKey:     m.KMSKey.ValueString(),
		Keep:       m.DeleteOnTermination.Equal(types.BoolValue(false)),

		EncryptedSet: !m.Encrypted.IsNull(),
		KeepSet:      !m.DeleteOnTermination.IsNull(),
	}
}
