package fleet

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Settings is a launch spec as text by argument, such as "root_block_device.volume_size": "30".
// Unlike a hash, it can say how two specs differ. An argument that is not set has no entry.
type Settings map[string]string

// UserDataSetting holds a digest, so that Settings can be stored and shown.
const UserDataSetting = "user_data"

// Settings lists the spec's arguments.
func (s Spec) Settings() Settings {
	s = s.normal()
	all := Settings{
		"ami": s.AMI, "key_name": s.KeyName, "iam_instance_profile": s.InstanceProfile, "availability_zone": s.Zone,
		"associate_public_ip_address": flagText(s.PublicIP), "monitoring": flagText(s.Monitoring), "ebs_optimized": flagText(s.EBSOptimized),
		"placement_group": s.PlacementGroup, "placement_partition_number": numberText(s.Partition), "tenancy": s.Tenancy,
		"credit_specification.cpu_credits": s.CPUCredits,

		"metadata_options.http_endpoint": s.Metadata.Endpoint, "metadata_options.http_protocol_ipv6": s.Metadata.IPv6,
		"metadata_options.http_tokens": s.Metadata.Tokens, "metadata_options.instance_metadata_tags": s.Metadata.Tags,
		"metadata_options.http_put_response_hop_limit": numberText(s.Metadata.HopLimit),

		"launch_template.id": s.Template.ID, "launch_template.name": s.Template.Name, "launch_template.version": s.Template.Version,
	}
	if len(s.UserData) > 0 {
		all[UserDataSetting] = fmt.Sprintf("%.8x", sha256.Sum256(s.UserData))
	}
	if s.Spot != nil {
		all["instance_market_options.market_type"], all["instance_market_options.max_price"] = "spot", s.Spot.MaxPrice
	}
	all.addDisk("root_block_device", s.Root)
	for _, d := range s.Disks {
		block := fmt.Sprintf("ebs_block_device[%q]", d.Device)
		all[block+".device_name"] = d.Device
		all.addDisk(block, d)
	}
	maps.DeleteFunc(all, func(_, text string) bool { return text == "" })
	return all
}

func (s Settings) addDisk(block string, d Disk) {
	s[block+".volume_type"], s[block+".volume_size"] = d.Type, numberText(d.SizeGiB)
	s[block+".iops"], s[block+".throughput"] = numberText(d.IOPS), numberText(d.Throughput)
	s[block+".kms_key_id"], s[block+".snapshot_id"] = d.KMSKey, d.Snapshot
	if d.Encrypted {
		s[block+".encrypted"] = "true"
	}
	if d.Keep {
		s[block+".delete_on_termination"] = "false"
	}
}

func flagText(flag *bool) string {
	if flag == nil {
		return ""
	}
	return strconv.FormatBool(*flag)
}

func numberText(n int32) string { return strings.TrimPrefix(strconv.Itoa(int(n)), "0") }

// Difference is an argument that has another value now. "" is none.
type Difference struct{ Argument, Old, New string }

// Since lists the differences from the earlier settings, in order of argument.
func (s Settings) Since(old Settings) (differences []Difference) {
	both := maps.Clone(old)
	maps.Copy(both, s)
	for _, argument := range slices.Sorted(maps.Keys(both)) {
		if old[argument] != s[argument] {
			differences = append(differences, Difference{argument, old[argument], s[argument]})
		}
	}
	return differences
}

// Before returns the settings as they were without the differences.
func (s Settings) Before(differences []Difference) Settings {
	old := maps.Clone(s)
	for _, d := range differences {
		old[d.Argument] = d.Old
	}
	return old
}

// SinceImport is Since for settings that were read from an instance. It leaves out the
// differences that a launch with s could have come to all the same.
func (s Settings) SinceImport(shown Settings) []Difference {
	templated := s["launch_template.id"]+s["launch_template.name"] != ""
	return slices.DeleteFunc(s.Since(shown), func(d Difference) bool {
		switch field := d.Argument[strings.LastIndex(d.Argument, ".")+1:]; {
		case d.New == "":
			// The image, the subnet or EC2 chooses what is not set, except for these.
			return templated || !slices.Contains([]string{"key_name", "iam_instance_profile", UserDataSetting, "placement_group", "market_type", "id"}, field)
		case d.Old == "":
			// EC2 does not show these, or not always.
			return d.New == "false" && field != "delete_on_termination" || d.New == "default" ||
				slices.Contains([]string{"max_price", "name", "associate_public_ip_address", "cpu_credits", "iops", "throughput"}, field)
		default:
			// EC2 shows what these stood for.
			return field == "kms_key_id" || strings.HasPrefix(d.New, "resolve:ssm:") || field == "version" && d.New == "$Latest" ||
				field == "iam_instance_profile" && strings.HasSuffix(d.New, "/"+d.Old)
		}
	})
}

// Growth reports whether the difference is a volume that is to be larger.
func (d Difference) Growth() bool {
	old, _ := strconv.Atoi(d.Old) // unset is the image's size, which is the least that can be launched
	size, _ := strconv.Atoi(d.New)
	return strings.HasSuffix(d.Argument, ".volume_size") && size > old
}

// SizeOf returns the size that the spec gives a volume, or 0.
func (s *Spec) SizeOf(v *Volume) int32 { return s.diskOf(v).SizeGiB }

// WithDisksOf returns the spec with the disks that a launch needs to make these volumes.
func (s Spec) WithDisksOf(volumes []*Volume, details map[string]VolumeDetail) Spec {
	for _, v := range volumes {
		disk := details[v.ID].Disk
		disk.Keep = v.Keep
		switch {
		case v.Device == RootDevice:
			disk.Snapshot = "" // the image's
			s.Root = disk
		case !v.Later:
			disk.Device = v.Device
			s.Disks = append(s.Disks, disk)
		}
	}
	return s
}

// NoLargerThan returns the spec with each size lowered to that of its volume, if that is known.
func (s Spec) NoLargerThan(volumes []*Volume) Spec {
	s.Disks = slices.Clone(s.Disks)
	for _, v := range volumes {
		if disk := s.diskOf(v); v.SizeGiB > 0 {
			disk.SizeGiB = min(disk.SizeGiB, v.SizeGiB)
		}
	}
	return s
}

// diskOf returns an empty disk for a volume that the spec does not describe.
func (s *Spec) diskOf(v *Volume) *Disk {
	if v.Device == RootDevice {
		return &s.Root
	}
	if n := slices.IndexFunc(s.Disks, func(d Disk) bool { return d.Device == v.Device }); n >= 0 && !v.Later {
		return &s.Disks[n]
	}
	return &Disk{}
}
