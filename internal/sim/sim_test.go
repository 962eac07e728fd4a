package sim

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// These tests hold the simulator to what AWS documents. The provider's tests rely on its refusals.

var errorCode = regexp.MustCompile(`<Code>(.*)</Code>`)

// expect sends an EC2 call and checks its error code, which is "" for success. It returns the reply.
func expect(t *testing.T, server http.Handler, code, form string) string {
	t.Helper()
	request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader("Version="+ec2Version+"&Action="+form))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=fake/20260101/us-east-1/ec2/aws4_request")
	answer := httptest.NewRecorder()
	server.ServeHTTP(answer, request)
	got := ""
	if match := errorCode.FindStringSubmatch(answer.Body.String()); match != nil {
		got = match[1]
	}
	if got != code {
		t.Fatalf("%.200s: error %q, want %q", form, got, code)
	}
	return answer.Body.String()
}

// expectReply sends an EC2 call that must succeed, and looks for some XML in its reply.
func expectReply(t *testing.T, server http.Handler, form, want string) {
	t.Helper()
	got := expect(t, server, "", form)
	if !strings.Contains(got, want) {
		t.Fatalf("%s: want %s in %s", form, want, got)
	}
}

func expectLive(t *testing.T, c *Cloud, want int) {
	t.Helper()
	if got := len(c.Live()); got != want {
		t.Fatalf("%d instances are live, want %d", got, want)
	}
}

func run(count int) string {
	return fmt.Sprintf("RunInstances&ImageId=ami-11111111&MinCount=1&MaxCount=%d", count)
}

func list(name string, values ...string) (form string) {
	for n, value := range values {
		form += fmt.Sprintf("&%s.%d=%s", name, n+1, value)
	}
	return form
}

func TestLaunchBuckets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(Options{})
		front := NewFront(c, Limits{})
		for range 5 {
			expect(t, front, "", run(1))
		}
		expect(t, front, "RequestLimitExceeded", run(1))
		time.Sleep(500 * time.Millisecond)
		expect(t, front, "", run(1))
		expect(t, front, "RequestLimitExceeded", run(1))

		time.Sleep(time.Hour)
		expect(t, front, "RequestLimitExceeded", run(1001))
		expect(t, front, "", run(1000))
		time.Sleep(10 * time.Second)
		expect(t, front, "RequestLimitExceeded", run(21))
		expect(t, front, "", run(20))
		expectLive(t, c, 1026)
		if got := front.Log().Throttles(); got != 4 {
			t.Fatalf("counted %d throttles, want 4", got)
		}
	})
}

func TestClientTokensAreZonal(t *testing.T) {
	c := New(Options{})
	const inA, inB = "&ClientToken=t&SubnetId=subnet-a", "&ClientToken=t&SubnetId=subnet-b"
	expect(t, c, "", run(2)+inA)
	expect(t, c, "", run(2)+inA)
	expect(t, c, "IdempotentParameterMismatch", run(3)+inA)
	expectLive(t, c, 2)
	expect(t, c, "", run(2)+inB)
	expectLive(t, c, 4)
	c.Reclaim(c.Live()[0].ID)
	expect(t, c, "IdempotentInstanceTerminated", run(2)+inA)
}

func TestTerminateFailsAsEC2Does(t *testing.T) {
	c := New(Options{})
	ids := []string{c.Put(Instance{Subnet: "subnet-a", Protected: true}), c.Put(Instance{Subnet: "subnet-a"}), c.Put(Instance{Subnet: "subnet-b"})}
	expect(t, c, "InvalidInstanceID.NotFound", "TerminateInstances"+list("InstanceId", ids[2], "i-unknown"))
	expectLive(t, c, 3)
	expect(t, c, "OperationNotPermitted", "TerminateInstances"+list("InstanceId", ids...))
	expectLive(t, c, 2)
}

func TestCallSizeLimits(t *testing.T) {
	c := New(Options{})
	expect(t, c, "InvalidParameterValue", "TerminateInstances"+list("InstanceId", make([]string, 1001)...))
	expect(t, c, "FilterLimitExceeded", "DescribeInstances&Filter.1.Name=instance-id"+list("Filter.1.Value", make([]string, 201)...))
	expect(t, c, "InvalidParameterValue", "DescribeInstances&MaxResults=1001")
	expect(t, c, "InvalidParameterValue", run(1)+"&ClientToken="+strings.Repeat("x", 65))
}

func TestUserDataChangesOnlyWhileStopped(t *testing.T) {
	c := New(Options{})
	id := c.Put(Instance{Subnet: "subnet-a", UserData: []byte("old")})
	modify := "ModifyInstanceAttribute&InstanceId=" + id + "&UserData.Value="
	describe := "DescribeInstanceAttribute&Attribute=userData&InstanceId=" + id
	expect(t, c, "IncorrectInstanceState", modify+"bmV3")
	expectReply(t, c, describe, "<value>b2xk</value>")

	expect(t, c, "", "StopInstances&InstanceId.1="+id)
	expect(t, c, "InvalidParameterValue", modify+"not-base64")
	expect(t, c, "", modify+"bmV3")
	expectReply(t, c, describe, "<value>bmV3</value>")
	expect(t, c, "", modify)
	expectReply(t, c, describe, "<userData></userData>")
}

func TestEachProtectionIsDescribedApart(t *testing.T) {
	c := New(Options{})
	describe := "DescribeInstanceAttribute&InstanceId=" + c.Put(Instance{Subnet: "subnet-a", StopProtected: true})
	expectReply(t, c, describe+"&Attribute=disableApiStop", "<disableApiStop><value>true<")
	expectReply(t, c, describe+"&Attribute=disableApiTermination", "<disableApiTermination><value>false<")
}

func TestANewTypeResetsCPUOptions(t *testing.T) {
	c := New(Options{})
	expect(t, c, "", run(1)+"&CpuOptions.CoreCount=4&CpuOptions.ThreadsPerCore=1")
	id := c.Live()[0].ID
	const configured = "<coreCount>4</coreCount><threadsPerCore>1<"
	restore := "ModifyInstanceCpuOptions&InstanceId=" + id + "&CoreCount=4"
	expect(t, c, "IncorrectInstanceState", restore+"&ThreadsPerCore=1")

	expect(t, c, "", "StopInstances&InstanceId.1="+id)
	expectReply(t, c, "DescribeInstances", configured)
	expect(t, c, "", "ModifyInstanceAttribute&InstanceType.Value=m5.4xlarge&InstanceId="+id)
	expectReply(t, c, "DescribeInstances", "<coreCount>1</coreCount><threadsPerCore>2<")
	expect(t, c, "MissingParameter", restore)
	expect(t, c, "", restore+"&ThreadsPerCore=1")
	expectReply(t, c, "DescribeInstances", configured)
}

func TestEncryptionByDefaultOverridesTheRequest(t *testing.T) {
	for _, byDefault := range []bool{false, true} {
		c := New(Options{EncryptsByDefault: byDefault})
		expect(t, c, "", run(1)+"&BlockDeviceMapping.1.DeviceName=/dev/sdf&BlockDeviceMapping.1.Ebs.Encrypted=false")
		for _, v := range c.Live()[0].Volumes {
			expectReply(t, c, "DescribeVolumes&Filter.1.Name=volume-id&Filter.1.Value.1="+v.ID, leaf("encrypted", byDefault))
		}
	}
}

func TestAMappingAtTheRootDeviceIsTheRoot(t *testing.T) {
	c := New(Options{})
	expect(t, c, "", run(1)+"&BlockDeviceMapping.1.DeviceName="+rootDevice+"&BlockDeviceMapping.1.Ebs.VolumeSize=30")
	volumes := c.Live()[0].Volumes
	if len(volumes) != 1 || volumes[0].SizeGiB != 30 {
		t.Fatalf("%d volumes, the first of %d GiB; want one of 30", len(volumes), volumes[0].SizeGiB)
	}
}

var nextToken = regexp.MustCompile(`<nextToken>(.*)</nextToken>`)

// expectVolumePages follows a listing to its end, and checks how many volumes each page has.
func expectVolumePages(t *testing.T, c *Cloud, query string, want ...int) {
	t.Helper()
	var got []int
	var token string
	for {
		page := expect(t, c, "", "DescribeVolumes"+query+token)
		got = append(got, strings.Count(page, "<volumeId>"))
		match := nextToken.FindStringSubmatch(page)
		if match == nil {
			break
		}
		token = "&NextToken=" + match[1]
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%s: pages of %v volumes, want %v", query, got, want)
	}
}

func TestVolumesAreFilteredAndPaged(t *testing.T) {
	c := New(Options{})
	expect(t, c, "", run(600))
	expect(t, c, "", run(7)+"&TagSpecification.1.ResourceType=volume&TagSpecification.1.Tag.1.Key=role&TagSpecification.1.Tag.1.Value=db")
	first := c.Live()[0]
	c.Attach(first.ID, "/dev/sdf")
	c.PutVolume("subnet-a", Volume{ID: "vol-free"})

	expectVolumePages(t, c, "", 609)
	expectVolumePages(t, c, "&MaxResults=1000", 500, 109)
	expectVolumePages(t, c, "&Filter.1.Name=attachment.instance-id&Filter.1.Value.1="+first.ID, 2)
	expectVolumePages(t, c, "&Filter.1.Name=volume-id"+list("Filter.1.Value", first.Volumes[0].ID, "vol-free", "vol-gone"), 2)
	expectVolumePages(t, c, "&Filter.1.Name=tag:role&Filter.1.Value.1=db&MaxResults=5", 5, 2)
	expect(t, c, "InvalidParameterValue", "DescribeVolumes&MaxResults=4")

	c.Configure(func(o *Options) { o.EmptyPages = true })
	expectVolumePages(t, c, "&Filter.1.Name=tag-key&Filter.1.Value.1=role&MaxResults=500", 0, 7)
}

func TestALaunchWithoutASubnetGoesToItsZone(t *testing.T) {
	for _, zone := range []string{"sim-1a", "sim-1b", "sim-1c"} {
		expectReply(t, New(Options{}), run(1)+"&Placement.AvailabilityZone="+zone, leaf("availabilityZone", zone))
	}
}

func TestAnInstanceInAPartitionGroupHasAPartition(t *testing.T) {
	c := New(Options{})
	c.PutPartitionGroup("racks")
	expectReply(t, c, run(1)+"&Placement.GroupName=racks", "<partitionNumber>1<")
	expectReply(t, c, run(1)+"&Placement.GroupName=racks&Placement.PartitionNumber=3", "<partitionNumber>3<")
}

func TestATemplateIsDescribedAsItsInstancesAreTagged(t *testing.T) {
	c := New(Options{})
	c.PutTemplate("base", Template{})
	expectReply(t, c, "DescribeLaunchTemplateVersions&LaunchTemplateName=base&LaunchTemplateVersion.1=$Default",
		"<launchTemplateId>lt-base</launchTemplateId><versionNumber>1<")
	expectReply(t, c, run(1)+"&LaunchTemplate.LaunchTemplateName=base&LaunchTemplate.Version=$Default",
		"<value>lt-base</value></item><item><key>aws:ec2launchtemplate:version</key><value>1<")
}
