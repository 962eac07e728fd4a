//go:build realaws

package realaws

import (
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// shows reports whether a change that EC2 has accepted is listed within two minutes.
func (p prober) shows(name, id, accepted string, shown func(types.Instance) bool) {
	for began := time.Now(); accepted == "ok" && !shown(p.await(id, types.InstanceStateNameRunning)); time.Sleep(time.Second) {
		if time.Since(began) > 2*time.Minute {
			accepted = "accepted, but not listed"
		}
	}
	p.report(name, "ok", accepted)
}

// settings changes a running instance, and a data volume of it.
func (p prober) settings(id string, data types.InstanceBlockDeviceMapping) {
	p.shows("metadata-in-place", id, answer(p.ec2.ModifyInstanceMetadataOptions(p.ctx, &ec2.ModifyInstanceMetadataOptionsInput{InstanceId: &id, HttpPutResponseHopLimit: aws.Int32(3)})),
		func(i types.Instance) bool {
			return i.MetadataOptions != nil && aws.ToInt32(i.MetadataOptions.HttpPutResponseHopLimit) == 3
		})
	monitored := func(i types.Instance) bool {
		return i.Monitoring != nil && !strings.HasPrefix(string(i.Monitoring.State), "disabl")
	}
	p.shows("monitor", id, answer(p.ec2.MonitorInstances(p.ctx, &ec2.MonitorInstancesInput{InstanceIds: []string{id}})), monitored)
	p.shows("unmonitor", id, answer(p.ec2.UnmonitorInstances(p.ctx, &ec2.UnmonitorInstancesInput{InstanceIds: []string{id}})), func(i types.Instance) bool { return !monitored(i) })

	credits, err := p.ec2.ModifyInstanceCreditSpecification(p.ctx, &ec2.ModifyInstanceCreditSpecificationInput{InstanceCreditSpecifications: []types.InstanceCreditSpecificationRequest{
		{InstanceId: &id, CpuCredits: aws.String("standard")}, {InstanceId: aws.String("i-00000000000000000"), CpuCredits: aws.String("standard")},
	}})
	got := answer(credits, err)
	if err == nil {
		got = fmt.Sprint(len(credits.UnsuccessfulInstanceCreditSpecifications), " unsuccessful")
	}
	p.report("credits-partly", "1 unsuccessful", got)

	modify := func(size int32) string {
		return answer(p.ec2.ModifyVolume(p.ctx, &ec2.ModifyVolumeInput{VolumeId: data.Ebs.VolumeId, Size: &size, VolumeType: types.VolumeTypeGp3}))
	}
	p.report("modify-volume", "ok", modify(2))
	p.modification(*data.Ebs.VolumeId)
	p.report("modify-volume-again", either, modify(3))
	if *profile != "" {
		associate := &ec2.AssociateIamInstanceProfileInput{InstanceId: &id, IamInstanceProfile: &types.IamInstanceProfileSpecification{Name: profile}}
		p.shows("associate-profile", id, answer(p.ec2.AssociateIamInstanceProfile(p.ctx, associate)), func(i types.Instance) bool { return i.IamInstanceProfile != nil })
	}
}

// worksSoon reports whether a call that depends on the write before it works within two minutes, and after how long.
func (p prober) worksSoon(name string, call func() string) {
	began := time.Now()
	got := call()
	for got != "ok" && time.Since(began) < 2*time.Minute && p.ctx.Err() == nil {
		time.Sleep(time.Second)
		got = call()
	}
	p.report(name, "ok after", fmt.Sprintf("%s after %s", got, time.Since(began).Round(time.Second)))
}

// modification looks for a volume's, which has just been accepted.
func (p prober) modification(volume string) {
	input := &ec2.DescribeVolumesModificationsInput{
		Filters: []types.Filter{{Name: aws.String("volume-id"), Values: []string{volume}}}, MaxResults: aws.Int32(500),
	}
	p.worksSoon("modification-listed", func() string {
		out, err := p.ec2.DescribeVolumesModifications(p.ctx, input)
		p.must(err)
		if len(out.VolumesModifications) == 0 {
			return "not listed"
		}
		m := out.VolumesModifications[0]
		if m.ModificationState == "failed" || aws.ToInt32(m.TargetSize) != 2 {
			return fmt.Sprintf("%s, to %d GiB", m.ModificationState, aws.ToInt32(m.TargetSize))
		}
		return "ok"
	})
}

// metadataTags switches tags in the metadata service on and off, beside a key that it cannot show.
func (p prober) metadataTags(id string) {
	slashed := []types.Tag{{Key: aws.String("team/role"), Value: aws.String("web")}}
	tag := func() string {
		return answer(p.ec2.CreateTags(p.ctx, &ec2.CreateTagsInput{Resources: []string{id}, Tags: slashed}))
	}
	serve := func(state types.InstanceMetadataTagsState) string {
		return answer(p.ec2.ModifyInstanceMetadataOptions(p.ctx, &ec2.ModifyInstanceMetadataOptionsInput{InstanceId: &id, InstanceMetadataTags: state}))
	}
	p.report("metadata-tags-on", "ok", serve("enabled"))
	p.report("metadata-tags-off", "ok", serve("disabled"))
	p.worksSoon("slash-after-metadata-tags", tag)
	p.report("metadata-tags-beside-slash", either, serve("enabled"))
	_, err := p.ec2.DeleteTags(p.ctx, &ec2.DeleteTagsInput{Resources: []string{id}, Tags: slashed})
	p.must(err)
	p.worksSoon("metadata-tags-after-slash", func() string { return serve("enabled") })
}

func (p prober) profileWhileStopped(id string) {
	found, err := p.ec2.DescribeIamInstanceProfileAssociations(p.ctx, &ec2.DescribeIamInstanceProfileAssociationsInput{
		Filters: []types.Filter{{Name: aws.String("instance-id"), Values: []string{id}}},
	})
	p.must(err)
	for _, a := range found.IamInstanceProfileAssociations {
		replaced, err := p.ec2.ReplaceIamInstanceProfileAssociation(p.ctx, &ec2.ReplaceIamInstanceProfileAssociationInput{
			AssociationId: a.AssociationId, IamInstanceProfile: &types.IamInstanceProfileSpecification{Name: profile},
		})
		if p.report("replace-profile-stopped", either, answer(replaced, err)); err == nil {
			a = *replaced.IamInstanceProfileAssociation
		}
		p.report("disassociate-profile-stopped", "ok", answer(p.ec2.DisassociateIamInstanceProfile(p.ctx, &ec2.DisassociateIamInstanceProfileInput{AssociationId: a.AssociationId})))
	}
}

// holders asks for what a running instance holds. None of it should work.
func (p prober) holders(id string) {
	i := p.await(id, types.InstanceStateNameRunning)
	in := p.request(1)
	in.PrivateIpAddress = i.PrivateIpAddress
	p.report("address-in-use", "InvalidIPAddress.InUse", answer(p.ec2.RunInstances(p.ctx, in)))
	in.DryRun, in.ClientToken = aws.Bool(true), p.request(1).ClientToken
	p.report("address-in-use-dry-run", either, answer(p.ec2.RunInstances(p.ctx, in)))
	for _, nic := range i.NetworkInterfaces {
		in = p.request(1)
		in.SubnetId, in.NetworkInterfaces = nil, []types.InstanceNetworkInterfaceSpecification{{DeviceIndex: aws.Int32(0), NetworkInterfaceId: nic.NetworkInterfaceId}}
		p.report("interface-in-use", either, answer(p.ec2.RunInstances(p.ctx, in)))
	}
	volume := i.BlockDeviceMappings[len(i.BlockDeviceMappings)-1].Ebs.VolumeId
	p.report("volume-in-use", either, answer(p.ec2.AttachVolume(p.ctx, &ec2.AttachVolumeInput{VolumeId: volume, InstanceId: &id, Device: aws.String("/dev/sdg")})))
}
