package provider

import (
	"encoding/base64"
	"math/big"
	"unicode/utf8"

	"github.com/hashicorp/terraform-plugin-framework/types"
	"golang.org/x/text/unicode/norm"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// fromSpec is the inverse of specModel.spec.
func fromSpec(s fleet.Spec) specModel {
	m := specModel{
		AMI: modelString(s.AMI), KeyName: modelString(s.KeyName), InstanceProfile: modelString(s.InstanceProfile),
		UserDataBase64: modelString(base64.StdEncoding.EncodeToString(s.UserData)), PublicIP: types.BoolPointerValue(s.PublicIP),
		Zone: modelString(s.Zone), PlacementGroup: modelString(s.PlacementGroup), Tenancy: modelString(s.Tenancy), Partition: modelNumber(s.Partition),
		Monitoring: types.BoolPointerValue(s.Monitoring), EBSOptimized: types.BoolPointerValue(s.EBSOptimized),
	}
	if isText(string(s.UserData)) {
		m.UserData = modelString(string(s.UserData))
	}
	if s.Root != (fleet.Disk{}) {
		m.Root = []diskModel{fromDisk(s.Root)}
	}
	for _, d := range s.Disks {
		m.Disks = append(m.Disks, ebsModel{fromDisk(d), modelString(d.Device), modelString(d.Snapshot)})
	}
	if o := s.Metadata; o != (fleet.Metadata{}) {
		m.Metadata = []metadataModel{{modelString(o.Endpoint), modelString(o.IPv6), modelString(o.Tokens), modelString(o.Tags), modelNumber(o.HopLimit)}}
	}
	if s.CPUCredits != "" {
		m.Credits = []creditModel{{modelString(s.CPUCredits)}}
	}
	if s.Spot != nil {
		m.Market = []marketModel{{Type: modelString("spot")}}
	}
	if s.Template.ID != "" {
		m.Template = []templateModel{{ID: modelString(s.Template.ID), Version: modelString(s.Template.Version)}}
	}
	return m
}

func fromDisk(d fleet.Disk) diskModel {
	m := diskModel{
		DeleteOnTermination: types.BoolValue(!d.Keep), KMSKey: modelString(d.KMSKey),
		IOPS: modelNumber(d.IOPS), Throughput: modelNumber(d.Throughput), Size: modelNumber(d.SizeGiB), Type: modelString(d.Type),
	}
	if d.Encrypted {
		m.Encrypted = types.BoolValue(true)
	}
	return m
}

// isText reports whether Terraform, which normalises its strings, can hold these bytes in one.
func isText(s string) bool { return utf8.ValidString(s) && norm.NFC.IsNormalString(s) }

// modelString is null for "".
func modelString(s string) types.String {
	if s == "" {
		return types.StringNull()
	}
	return types.StringValue(s)
}

// modelNumber is null for 0.
func modelNumber(n int32) types.Number {
	if n == 0 {
		return types.NumberNull()
	}
	return types.NumberValue(big.NewFloat(float64(n)))
}
