package awsapi

import (
	"maps"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/retry"
)

// allELB is the bucket that every ELB call draws on besides its own.
const allELB = "ElasticLoadBalancing"

// elbAPIs are the calls that go to ELB.
var elbAPIs = []string{"RegisterTargets", "DeregisterTargets", "DescribeTargetHealth", "DescribeTargetGroups"}

// Limits holds the limit of each bucket, by the name under which rate_limits sets it.
type Limits map[string]retry.Limit

// DefaultLimits returns what AWS documents for an account whose limits were never raised.
func DefaultLimits() Limits {
	requests := func(burst int, refill float64) retry.Limit {
		return retry.Limit{Requests: retry.Bucket{Burst: burst, Refill: refill}}
	}
	return Limits{
		"RunInstances":                           {Requests: retry.Bucket{Burst: 5, Refill: 2}, Instances: retry.Bucket{Burst: 1000, Refill: 2}},
		"TerminateInstances":                     {Requests: retry.Bucket{Burst: 100, Refill: 5}, Instances: retry.Bucket{Burst: 1000, Refill: 20}},
		"StartInstances":                         {Requests: retry.Bucket{Burst: 5, Refill: 2}, Instances: retry.Bucket{Burst: 1000, Refill: 2}},
		"StopInstances":                          {Requests: retry.Bucket{Burst: 50, Refill: 5}, Instances: retry.Bucket{Burst: 1000, Refill: 20}},
		"ModifyVolume":                           requests(50, 5),
		"ModifyInstanceMetadataOptions":          requests(100, 5),
		"MonitorInstances":                       requests(50, 5),
		"UnmonitorInstances":                     requests(50, 5),
		"ModifyInstanceCreditSpecification":      requests(50, 5),
		"AssociateIamInstanceProfile":            requests(100, 5),
		"DisassociateIamInstanceProfile":         requests(100, 5),
		"ReplaceIamInstanceProfileAssociation":   requests(50, 5),
		"DescribeIamInstanceProfileAssociations": requests(100, 20),
		"AttachVolume":                           requests(50, 5),
		"DetachVolume":                           requests(50, 5),
		"DescribeNetworkInterfaces":              requests(100, 20),
		"DescribeSubnets":                        requests(100, 20),
		"DescribeInstanceStatus":                 requests(100, 20),
		"DescribeInstanceAttribute":              requests(100, 20),
		"DescribeInstanceCreditSpecifications":   requests(100, 20),
		"DescribeInstanceTypes":                  requests(100, 20),
		"DescribeTargetGroups":                   requests(40, 10),
		"CreateTags":                             requests(100, 10),
		"DeleteTags":                             requests(100, 10),
		"ModifyInstanceAttribute":                requests(50, 5),
		"ModifyNetworkInterfaceAttribute":        requests(100, 5),
		"DescribeInstances":                      requests(100, 20),
		"DescribeVolumes":                        requests(100, 20),
		"DescribeVolumesModifications":           requests(100, 20),
		"DescribeImages":                         requests(100, 20),
		"DescribeLaunchTemplateVersions":         requests(100, 20),
		"RegisterTargets":                        requests(20, 4),
		"DescribeTargetHealth":                   requests(40, 10),
		allELB:                                   requests(40, 10),
		// STS allows 600 a second for all its calls together; we make a handful an hour.
		"AssumeRole":                requests(100, 20),
		"AssumeRoleWithWebIdentity": requests(100, 20),
		"GetCallerIdentity":         requests(100, 20),
	}
}

// BucketOf names the bucket that an API draws on.
func BucketOf(api string) string {
	if api == "DeregisterTargets" {
		return "RegisterTargets"
	}
	return api
}

// Share returns the given part of every limit.
func (l Limits) Share(part float64) Limits {
	shared := maps.Clone(l)
	for name, limit := range l {
		shared[name] = retry.Limit{Requests: limit.Requests.Share(part), Instances: limit.Instances.Share(part)}
	}
	return shared
}

// Emptied returns the limits as they are just after someone has spent every burst.
func (l Limits) Emptied() Limits {
	emptied := maps.Clone(l)
	for name, limit := range l {
		limit.Requests.Burst = 0
		limit.Instances.Burst = 0
		emptied[name] = limit
	}
	return emptied
}

// LeastTime is how long the slowest bucket takes to admit the work, if nobody else draws on it.
func (l Limits) LeastTime(work fleet.Work) time.Duration {
	calls := map[string]int{}
	for action, n := range work.Calls {
		calls[BucketOf(action.API)] += n
	}
	var slowest time.Duration
	for bucket, n := range calls {
		slowest = max(slowest, l[bucket].Requests.Time(n))
	}
	return max(
		slowest,
		l["DescribeInstanceAttribute"].Requests.Time(work.Reads),
		l["StopInstances"].Instances.Time(work.Stops),
		l["StartInstances"].Instances.Time(work.Starts),
		l["RunInstances"].Instances.Time(work.Launches),
		l["RunInstances"].Requests.Time(work.LaunchCalls),
		l["TerminateInstances"].Instances.Time(work.Terminations),
	)
}
