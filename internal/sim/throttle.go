package sim

import (
	"net/http"
	"strings"
	"time"
)

// Limits sets how a Front throttles. The zero value is an account with AWS's defaults.
type Limits struct {
	Scale float64 // multiplies every burst and refill; 0 is 1

	// Points that AWS does not document. The provider is tested both ways.

	RefusalsCost       bool // a call that the instance bucket refuses still spends a request token
	DryRunsAreFree     bool // a dry run spends a request token, and none of the instance bucket
	ChargeLaunchedOnly bool // a failed or short launch gets its unused instance tokens back
}

type bucket struct {
	size, refill, tokens float64
	at                   time.Time
}

func (b *bucket) level() float64 {
	b.tokens = min(b.size, b.tokens+time.Since(b.at).Seconds()*b.refill)
	b.at = time.Now()
	return b.tokens
}

type charge struct {
	bucket       string
	size, refill float64
	cost         int
}

// charges lists the buckets that a call draws on, requests first. The figures are those of
// "Request throttling" in the EC2 Developer Guide and the ELB documentation.
func charges(call Call) []charge {
	requests := func(size, refill float64) charge { return charge{call.Action, size, refill, 1} }
	instances := func(refill float64, cost int) charge { return charge{call.Action + " instances", 1000, refill, cost} }
	allELB := charge{"ELB", 40, 10, 1}
	switch action := call.Action; {
	case action == "RegisterTargets", action == "DeregisterTargets":
		return []charge{{"ELB registration", 20, 4, 1}, allELB}
	case call.isELB():
		return []charge{allELB}
	case !call.isEC2():
		return nil
	case action == "RunInstances":
		return []charge{requests(5, 2), instances(2, call.Int("MaxCount"))}
	case action == "TerminateInstances":
		return []charge{requests(100, 5), instances(20, len(call.List("InstanceId.%d")))}
	case action == "StartInstances":
		return []charge{requests(5, 2), instances(2, len(call.List("InstanceId.%d")))}
	case action == "StopInstances":
		return []charge{requests(50, 5), instances(20, len(call.List("InstanceId.%d")))}
	case action == "ModifyNetworkInterfaceAttribute", action == "ModifyInstanceMetadataOptions", strings.HasSuffix(action, "ssociateIamInstanceProfile"):
		return []charge{requests(100, 5)}
	case action == "CreateTags", action == "DeleteTags":
		return []charge{requests(100, 10)}
	case !strings.HasPrefix(action, "Describe"):
		return []charge{requests(50, 5)}
	case (action == "DescribeInstances" || action == "DescribeVolumes" || action == "DescribeSecurityGroups") &&
		!call.Params.Has("Filter.1.Name") && !call.Params.Has("MaxResults") &&
		!call.Params.Has("InstanceId.1") && !call.Params.Has("VolumeId.1") && !call.Params.Has("GroupId.1"):
		return []charge{{action + " unfiltered", 50, 10, 1}}
	}
	return []charge{requests(100, 20)}
}

func (f *Front) bucket(c charge) *bucket {
	if f.buckets[c.bucket] == nil {
		size := c.size * f.limits.Scale
		f.buckets[c.bucket] = &bucket{size, c.refill * f.limits.Scale, size, time.Now()}
	}
	return f.buckets[c.bucket]
}

// admit takes all of a call's tokens or refuses it whole.
func (f *Front) admit(call Call) bool {
	all := charges(call)
	if f.limits.DryRunsAreFree && call.Params.Has("DryRun") {
		all = all[:1]
	}
	for n, c := range all {
		if f.bucket(c).level() < float64(c.cost) {
			if n > 0 && f.limits.RefusalsCost {
				f.bucket(all[0]).tokens--
			}
			return false
		}
	}
	for _, c := range all {
		f.bucket(c).tokens -= float64(c.cost)
	}
	return true
}

func (f *Front) refund(call Call, launched int) {
	if f.limits.ChargeLaunchedOnly && call.Action == "RunInstances" {
		c := charges(call)[1]
		f.bucket(c).tokens += float64(c.cost - launched)
	}
}

// EmptyLaunchBuckets is someone else having just spent both RunInstances bursts.
func (f *Front) EmptyLaunchBuckets() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range charges(Call{Action: "RunInstances", Params: map[string][]string{"Version": {ec2Version}}}) {
		b := f.bucket(c)
		b.tokens, b.at = 0, time.Now()
	}
}

// Throttle is the error with which the call's service refuses it for its rate.
func Throttle(call Call) *Error {
	if call.isEC2() {
		return &Error{http.StatusServiceUnavailable, "RequestLimitExceeded", "Request limit exceeded."}
	}
	return refusal("Throttling", "Rate exceeded")
}
