package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// render is the instance in the given state, and otherwise as it was at a time.
func (c *Cloud) render(i *Instance, state string, asOf time.Time) string {
	launched, token := timestamp(i.launched), i.Token
	for _, start := range i.starts {
		if !asOf.Before(start) {
			// No real instance starts twice in a second. A simulated one can, so its starts need the finer time.
			launched = start.UTC().Format(time.RFC3339Nano)
		}
	}
	if i.Spot() && c.options.HideSpotToken {
		token = "spot-" + i.ID
	}
	fields := []string{
		leaf("instanceId", i.ID), leaf("imageId", i.AMI), leaf("instanceType", valueAt(asOf, i.pastTypes, i.Type)), leaf("clientToken", token),
		leaf("amiLaunchIndex", i.launchIndex), leaf("launchTime", launched),
		element("instanceState", leaf("name", state)), leaf("rootDeviceName", rootDevice), tagSet(i.tagsAt(asOf)),
	}
	if state == "shutting-down" || state == "terminated" {
		return strings.Join(append(fields, element("stateReason", leaf("code", i.reason), leaf("message", i.reason+": the instance was terminated"))), "")
	}
	fields = slices.Concat(fields, i.renderSettings(c.options.Verbose || i.Request == nil, asOf), c.renderNetwork(i, state))
	if (state == "stopping" || state == "stopped") && i.stopReason != "" {
		fields = append(fields, element("stateReason", leaf("code", i.stopReason), leaf("message", i.stopReason+": the instance was stopped")))
	}
	if state != "pending" {
		fields = append(fields, c.mappings(i, asOf))
	}
	return strings.Join(fields, "")
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// renderSettings shows what the launch asked for and, if verbose, EC2's defaults for the rest.
func (i *Instance) renderSettings(verbose bool, asOf time.Time) []string {
	setting := func(name, parameter, otherwise string) string {
		if value := i.settingAt(asOf, parameter); value != "" || verbose && otherwise != "" {
			return leaf(name, cmp.Or(value, otherwise))
		}
		return ""
	}
	fields := []string{
		setting("keyName", "KeyName", ""), setting("ebsOptimized", "EbsOptimized", "false"),
		setting("instanceLifecycle", "InstanceMarketOptions.MarketType", ""),
		element("placement", leaf("availabilityZone", i.Zone()), setting("groupName", "Placement.GroupName", ""),
			setting("tenancy", "Placement.Tenancy", "default"), setting("partitionNumber", "Placement.PartitionNumber", "")),
	}
	if monitored := i.settingAt(asOf, "Monitoring.Enabled") == "true"; monitored || verbose {
		fields = append(fields, element("monitoring", leaf("state", map[bool]string{true: "enabled", false: "disabled"}[monitored])))
	}
	metadata := setting("httpEndpoint", "MetadataOptions.HttpEndpoint", "enabled") + setting("httpTokens", "MetadataOptions.HttpTokens", "optional") +
		setting("httpProtocolIpv6", "MetadataOptions.HttpProtocolIpv6", "disabled") +
		setting("instanceMetadataTags", "MetadataOptions.InstanceMetadataTags", "disabled") +
		setting("httpPutResponseHopLimit", "MetadataOptions.HttpPutResponseHopLimit", "1")
	const reservation = "CapacityReservationSpecification.CapacityReservation"
	target := setting("capacityReservationId", reservation+"Target.CapacityReservationId", "") +
		setting("capacityReservationResourceGroupArn", reservation+"Target.CapacityReservationResourceGroupArn", "")
	if target != "" {
		target = element("capacityReservationTarget", target)
	}
	for _, block := range [][2]string{
		{"metadataOptions", metadata},
		{"cpuOptions", setting("coreCount", "CpuOptions.CoreCount", defaultCores) + setting("threadsPerCore", "CpuOptions.ThreadsPerCore", defaultThreads) + setting("amdSevSnp", "CpuOptions.AmdSevSnp", "")},
		{"capacityReservationSpecification", cmp.Or(target, setting("capacityReservationPreference", reservation+"Preference", "open"))},
	} {
		if block[1] != "" {
			fields = append(fields, element(block[0], block[1]))
		}
	}
	if name := i.settingAt(asOf, profile); name != "" {
		fields = append(fields, element("iamInstanceProfile", leaf("arn", i.profileARN(name))))
	}
	return fields
}

func (c *Cloud) renderNetwork(i *Instance, state string) []string {
	shuffled := slices.Clone(i.Groups)
	c.random.Shuffle(len(shuffled), func(a, b int) { shuffled[a], shuffled[b] = shuffled[b], shuffled[a] })
	groups := items("groupSet", shuffled, func(id string) string { return leaf("groupId", id) })
	address := strings.SplitN(i.Address(), ".", 3)[2]
	dashed := strings.ReplaceAll(address, ".", "-")
	fields := []string{
		leaf("subnetId", i.Subnet), leaf("privateIpAddress", i.Address()), leaf("privateDnsName", "ip-"+strings.ReplaceAll(i.Address(), ".", "-")+".ec2.internal"),
		leaf("sourceDestCheck", !i.SourceDestCheckOff), groups,
	}
	var second string
	if i.SecondInterface {
		second = element("item", leaf("networkInterfaceId", "eni-second"), element("attachment", leaf("deviceIndex", 1)))
	}
	addresses := make([]string, Call{Params: i.Request}.Int("Ipv6AddressCount")+Call{Params: i.Request}.Int("NetworkInterface.1.Ipv6AddressCount"))
	for n := range addresses {
		addresses[n] = fmt.Sprintf("2001:db8::%x:%x", i.number, n+1)
	}
	var association string
	if i.ElasticIP != "" {
		association = element("association", leaf("ipOwnerId", cmp.Or(i.owner, Account)), leaf("publicIp", i.ElasticIP))
		fields = append(fields, leaf("ipAddress", i.ElasticIP))
	}
	if i.SecondInterface || i.Interface != "" || len(addresses) > 0 || c.options.Verbose {
		fields = append(fields, element("networkInterfaceSet", second,
			element("item", leaf("networkInterfaceId", i.interfaceID()), element("attachment", leaf("deviceIndex", 0), leaf("attachmentId", "eni-attach-"+i.ID),
				leaf("deleteOnTermination", i.Interface == "" || i.DeletesInterface)), groups, association,
				leaf("sourceDestCheck", !i.SourceDestCheckOff), items("ipv6AddressesSet", addresses, func(address string) string { return leaf("ipv6Address", address) }))))
	}
	// An automatic public address is lost at a stop, and each start brings another.
	if network := 18 + len(i.starts)%2; state == "running" && i.publicIP && i.ElasticIP == "" {
		fields = append(fields, leaf("ipAddress", fmt.Sprintf("198.%d.%s", network, address)), leaf("dnsName", fmt.Sprintf("ec2-198-%d-%s.example", network, dashed)))
	}
	return fields
}

func (v *Volume) render(asOf time.Time) string {
	fields := leaf("volumeId", v.ID) + tagSet(v.Tags) + leaf("size", valueAt(asOf, v.pastSizes, v.SizeGiB))
	for _, f := range [][3]string{
		{"volumeType", "VolumeType", "gp3"}, {"iops", "Iops", "3000"}, {"throughput", "Throughput", "125"},
		{"encrypted", "Encrypted", "false"}, {"snapshotId", "SnapshotId", ""},
	} {
		fields += leaf(f[0], cmp.Or(v.settingAt(asOf, f[1]), f[2]))
	}
	// Whatever named the key, EC2 shows its ARN.
	if key := v.mapping.Get("KmsKeyId"); strings.HasPrefix(key, "arn:") {
		fields += leaf("kmsKeyId", key)
	} else if key != "" && !strings.HasPrefix(key, "alias/") {
		fields += leaf("kmsKeyId", "arn:aws:kms:us-east-1:"+Account+":key/"+key)
	} else if v.Setting("Encrypted") == "true" {
		fields += leaf("kmsKeyId", "arn:aws:kms:us-east-1:"+Account+":key/00000000-0000-4000-8000-000000000000")
	}
	return fields
}
