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
		AMI: textOrNil(s.AMI), KeyName: textOrNil(s.KeyName), InstanceProfile: textOrNil(s.InstanceProfile),
		UserDataBase64: textOrNil(base64.StdEncoding.EncodeToString(s.UserData)), PublicIP: types.BoolPointerValue(s.PublicIP),
		Zone: textOrNil(s.Zone), PlacementGroup: textOrNil(s.PlacementGroup), Tenancy: textOrNil(s.Tenancy), Partition: numberOrNil(s.Partition),
		Monitoring: types.BoolPointerValue(s.Monitoring), EBSOptimized: types.BoolPointerValue(s.EBSOptimized),
	}
	if isText(string(s.UserData)) {
		m.UserData = textOrNil(string(s.UserData))
	}
	if s.Root != (fleet.Disk{}) {
		m.Root = []diskModel{fromDisk(s.Root)}
	}
	for _, d := range s.Disks {
		m.Disks = append(m.Disks, ebsModel{fromDisk(d), textOrNil(d.Device), textOrNil(d.Snapshot)})
	}
	if o := s.Metadata; o != (fleet.Metadata{}) {
		m.Metadata = []metadataModel{{textOrNil(o.Endpoint), textOrNil(o.IPv6), textOrNil(o.Tokens), textOrNil(o.Tags), numberOrNil(o.HopLimit)}}
	}
	if s.CPUCredits != "" {
		m.Credits = []creditModel{{textOrNil(s.CPUCredits)}}
	}
	if s.Spot != nil {
		m.Market = []marketModel{{Type: textOrNil("spot")}}
	}
	if s.Template.ID != "" {
		m.Template = []templateModel{{ID: textOrNil(s.Template.ID), Version: textOrNil(s.Template.Version)}}
	}
	return m
}

func fromDisk(d fleet.Disk) diskModel {
	m := diskModel{
		DeleteOnTermination: types.BoolValue(!d.Keep), KMSKey: textOrNil(d.KMSKey),
		IOPS: numberOrNil(d.IOPS), Throughput: numberOrNil(d.Throughput), Size: numberOrNil(d.SizeGiB), Type: textOrNil(d.Type),
	}
	if d.Encrypted {
		m.Encrypted = types.BoolValue(true)
	}
	return m
}

// isText reports whether Terraform, which normalises its strings, can hold these bytes in one.
func isText(s string) bool { return utf8.ValidString(s) && norm.NFC.IsNormalString(s) }

func textOrNil(s string) types.String {
	if s == "" {
		return types.StringNull()
	}
	return types.StringValue(s)
}

func numberOrNil(n int32) types.Number {
	if n == 0 {
		return types.NumberNull()
	}
	return types.NumberValue(big.NewFloat(float64(n)))
}
