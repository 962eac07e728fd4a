package awsapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdkretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/retry"
)

// kindOf translates an error that the engine leaves to its caller into one of package fleet, or nil.
// It ignores the HTTP status, since EC2 reports a lack of capacity as a 500.
func kindOf(err smithy.APIError) error {
	return cmp.Or(kindByMessage(err), kindByCode(err.ErrorCode()))
}

// kindByMessage tells apart the codes that have several meanings.
func kindByMessage(err smithy.APIError) error {
	says := func(phrase string) bool { return strings.Contains(strings.ToLower(err.ErrorMessage()), phrase) }
	switch code := err.ErrorCode(); {
	case code == "Unsupported" && says("availability zone"):
		return fleet.ErrNoCapacity
	case code == "AuthFailure" && says("for images"):
		return fleet.ErrImage
	case code == "OperationNotPermitted" && says("disableapitermination"):
		return fleet.ErrProtected
	case code == "OperationNotPermitted" && says("disableapistop"):
		return fleet.ErrStopProtected
	case code == "InvalidParameterValue" && says("launchplan instance type does not match"),
		code == "ValidationError" && says("not valid instances"),
		code == "OperationNotPermitted" && says("modification state"):
		return fleet.ErrNotVisible
	case code == "InvalidParameterValue" && says("interface") && says("in use"):
		return fleet.ErrInUse
	case code == "InvalidParameterValue" && says("attachment point") && says("in use"):
		return fleet.ErrDeviceTaken
	}
	return nil
}

func kindByCode(code string) error {
	if strings.HasPrefix(code, "InvalidAMIID.") {
		return fleet.ErrImage
	}
	switch code {
	case "InsufficientInstanceCapacity", "InsufficientHostCapacity", "InsufficientVolumeCapacity", "InsufficientCapacity",
		"InsufficientReservedInstanceCapacity", "ReservationCapacityExceeded", "SpotMaxPriceTooLow", "UnfulfillableCapacity":
		return fleet.ErrNoCapacity
	case "Unsupported", "InvalidInstanceType":
		return fleet.ErrUnsupported
	case "InsufficientFreeAddressesInSubnet":
		return fleet.ErrSubnetFull
	case "VcpuLimitExceeded", "InstanceLimitExceeded", "MaxSpotInstanceCountExceeded", "VolumeLimitExceeded", "NetworkInterfaceLimitExceeded":
		return fleet.ErrQuota
	case "InvalidPlacementGroup.InUse":
		return fleet.ErrOtherZone
	case "ResourceCountExceeded":
		return fleet.ErrCallTooLarge
	case "InvalidInstanceID.NotFound", "InvalidVolume.NotFound", "InvalidNetworkInterfaceID.NotFound", "IncorrectInstanceState",
		"IncorrectModificationState", "InvalidTarget",
		// EC2 gives these when a change of profile or a detach is sent again after a lost reply.
		"IncorrectState", "InvalidAssociationID.NotFound", "InvalidAttachment.NotFound":
		return fleet.ErrNotVisible
	case "InvalidIPAddress.InUse", "InvalidNetworkInterface.InUse", "VolumeInUse":
		return fleet.ErrInUse
	case "IdempotentInstanceTerminated":
		return fleet.ErrTokenSpent
	case "TargetGroupNotFound":
		return fleet.ErrNoTargetGroup
	case "TooManyTargets":
		return fleet.ErrTargetsFull
	case "AuthFailure", "InvalidClientTokenId", "SignatureDoesNotMatch":
		return fleet.ErrCredentials
	case "UnauthorizedOperation", "AccessDenied", "AccessDeniedException":
		return fleet.ErrDenied
	}
	return nil
}

// mayBeUnseen reports whether the error is about something that a call refers to, such as a security group,
// and that may only be too new for EC2 to know. The engine retries those. It does not retry for an unknown
// instance or volume that the call acts on: the caller does, so that the other members need not wait.
func mayBeUnseen(err smithy.APIError) bool {
	code := err.ErrorCode()
	kind := kindOf(err)
	isReference := kind == nil || errors.Is(kind, fleet.ErrImage)
	notFound := strings.Contains(code, "NotFound") || strings.HasSuffix(code, ".Unknown")
	return (isReference && notFound) || isUnknownProfile(err)
}

func isUnknownProfile(err smithy.APIError) bool {
	message := strings.ToLower(err.ErrorMessage())
	saysSo := strings.Contains(message, "invalid iam instance profile") || strings.Contains(message, "has no associated iam roles")
	return err.ErrorCode() == "InvalidParameterValue" && saysSo
}

// argumentOf names the argument whose value EC2 does not know, for the message alone.
func argumentOf(err smithy.APIError) string {
	if isUnknownProfile(err) {
		return "iam_instance_profile"
	}
	subject, _, _ := strings.Cut(err.ErrorCode(), ".")
	switch subject {
	case "InvalidGroup", "InvalidSecurityGroupID":
		return "vpc_security_group_ids"
	case "InvalidSubnetID":
		return "subnet_id or subnet_ids"
	case "InvalidKeyPair":
		return "key_name"
	case "InvalidPlacementGroup":
		return "placement_group"
	}
	return "an argument"
}

// classify is Client.classify, but gives up on a reference that EC2 has had the time to hear of.
// Terraform created whatever the batch refers to before the operation began.
func (s *Session) classify(err error) retry.Class {
	lag := fleet.ReferenceLag
	if api, ok := errors.AsType[smithy.APIError](err); ok && isUnknownProfile(api) {
		lag = fleet.ListingLag
	}
	class := s.Client.classify(err)
	if class == retry.NotVisible && time.Since(s.started) >= lag {
		return retry.Fatal
	}
	return class
}

// classify tells the engine whether and how to retry: by the error code if it is known, and otherwise by the HTTP status.
func (c *Client) classify(err error) retry.Class {
	if errors.Is(err, fleet.ErrCredentials) {
		return retry.Fatal
	}
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		code := api.ErrorCode()
		_, throttle := sdkretry.DefaultThrottleErrorCodes[code]
		switch {
		case throttle, code == "RequestResourceCountExceeded", slices.Contains(c.config.ExtraThrottleCodes, code):
			return retry.Throttle
		// The SDK corrects its clock by the time in the refusal, so a second try cures clock skew too.
		case code == "RequestExpired", code == "ExpiredToken", code == "ExpiredTokenException", code == "InvalidToken", isClockSkew(err):
			return retry.Expired
		// STS gives these when it cannot reach the identity provider.
		case code == "InvalidIdentityToken", code == "IDPCommunicationError":
			return retry.Transient
		case mayBeUnseen(api):
			return retry.NotVisible
		case kindOf(api) != nil:
			return retry.Fatal
		}
	}
	return classifyByTransport(err)
}

func classifyByTransport(err error) retry.Class {
	status := 0
	if response, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		status = response.HTTPStatusCode()
	}
	switch {
	case status == http.StatusTooManyRequests:
		return retry.Throttle
	case status == http.StatusOK, // a reply that was cut short
		status >= http.StatusInternalServerError,
		errors.Is(err, context.DeadlineExceeded),
		errors.Is(err, context.Canceled),
		sdkretry.IsErrorRetryables(sdkretry.DefaultRetryables).IsErrorRetryable(err) == aws.TrueTernary:
		return retry.Transient
	}
	return retry.Fatal
}

// isClockSkew is true of a refusal that the SDK puts down to this machine's clock.
func isClockSkew(err error) bool {
	return sdkretry.RetryableError{}.IsErrorRetryable(err) == aws.TrueTernary
}

// reworded is an error with a message of its own that still matches its causes.
type reworded struct {
	message string
	causes  []error
}

func reword(message string, causes ...error) error { return &reworded{message, causes} }

func (e *reworded) Error() string   { return e.message }
func (e *reworded) Unwrap() []error { return e.causes }

// condense keeps AWS's code, message and request ID, without the SDK's layers of prefixes.
func condense(err error) error {
	api, isAPI := errors.AsType[smithy.APIError](err)
	response, hasResponse := errors.AsType[*awshttp.ResponseError](err)
	if !isAPI || !hasResponse {
		return err
	}
	message := fmt.Sprintf("%s: %s (request ID %s)", api.ErrorCode(), api.ErrorMessage(), response.ServiceRequestID())
	return reword(message, err)
}

// withKind makes the engine's error match the fleet error of its kind.
func withKind(err error) error {
	failure, failed := errors.AsType[*retry.Error](err)
	if !failed {
		return err
	}
	if errors.Is(failure.Last, fleet.ErrCredentials) {
		// The last attempt was never sent, so the message leaves out the call's name.
		// err stays a cause, as it says whether an earlier attempt may have taken effect.
		return reword(failure.Last.Error(), err)
	}
	api, isAPI := errors.AsType[smithy.APIError](err)
	if !isAPI {
		return reword(err.Error(), err, fleet.ErrNoAnswer)
	}
	kind := kindOf(api)
	switch {
	case kind == nil && mayBeUnseen(api):
		return fmt.Errorf("%w of %s: %w", fleet.ErrNoSuchValue, argumentOf(api), err)
	case failure.Class == retry.Throttle:
		return reword(err.Error(), err, fleet.ErrThrottled)
	case failure.Class == retry.Expired:
		return fmt.Errorf("%w: they have expired, or this machine's clock is wrong: %w", fleet.ErrCredentials, err)
	case kind == nil:
		return err
	case errors.Is(kind, fleet.ErrImage):
		return reword("EC2 cannot use the image in ami or launch_template: "+err.Error(), err, kind)
	}
	return reword(err.Error(), err, kind)
}
