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

// kindOf gives the errors that the engine leaves to its caller. The code counts for more than the
// status: EC2 reports a lack of capacity as an HTTP 500. Where a code has several meanings, the message decides.
func kindOf(err smithy.APIError) error {
	says := func(phrase string) bool { return strings.Contains(strings.ToLower(err.ErrorMessage()), phrase) }
	switch code := err.ErrorCode(); {
	case code == "Unsupported" && says("availability zone"):
		return fleet.ErrNoCapacity
	case code == "AuthFailure" && says("for images"), strings.HasPrefix(code, "InvalidAMIID."):
		return fleet.ErrImage
	case code == "OperationNotPermitted" && says("disableapitermination"):
		return fleet.ErrProtected
	case code == "OperationNotPermitted" && says("disableapistop"):
		return fleet.ErrStopProtected
	case code == "InvalidParameterValue" && says("launchplan instance type does not match"), code == "ValidationError" && says("not valid instances"):
		return fleet.ErrNotVisible
	case code == "OperationNotPermitted" && says("modification state"):
		return fleet.ErrNotVisible
	case code == "InvalidParameterValue" && says("interface") && says("in use"):
		return fleet.ErrInUse
	case code == "InvalidParameterValue" && says("attachment point") && says("in use"):
		return fleet.ErrDeviceTaken
	}
	switch err.ErrorCode() {
	case "InsufficientInstanceCapacity", "InsufficientHostCapacity", "InsufficientVolumeCapacity", "InsufficientCapacity",
		"InsufficientReservedInstanceCapacity", "ReservationCapacityExceeded", "SpotMaxPriceTooLow", "UnfulfillableCapacity":
		return fleet.ErrNoCapacity
	case "Unsupported", "InvalidInstanceType":
		return fleet.ErrUnsupported
	case "InsufficientFreeAddressesInSubnet":
		return fleet.ErrSubnetFull
	case "VcpuLimitExceeded", "InstanceLimitExceeded", "MaxSpotInstanceCountExceeded", "VolumeLimitExceeded", "NetworkInterfaceLimitExceeded":
		return fleet.ErrQuota
	case "ResourceCountExceeded":
		return fleet.ErrCallTooLarge
	case "InvalidInstanceID.NotFound", "InvalidVolume.NotFound", "InvalidNetworkInterfaceID.NotFound", "IncorrectInstanceState",
		"IncorrectModificationState", "InvalidTarget",
		// The repeat of a change of profile or a detach whose reply was lost gives these.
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

// mayBeUnseen is true of an error about something that a call refers to, and that EC2 may merely not have heard of yet.
// What a call acts on is left to the caller, which has the other members to think of.
func mayBeUnseen(err smithy.APIError) bool {
	code := err.ErrorCode()
	kind := kindOf(err)
	isReference := kind == nil || errors.Is(kind, fleet.ErrImage)
	notFound := strings.Contains(code, "NotFound") || strings.HasSuffix(code, ".Unknown")
	return isReference && notFound || isUnknownProfile(err)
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
	return cmp.Or(map[string]string{
		"InvalidGroup":           "vpc_security_group_ids",
		"InvalidSecurityGroupID": "vpc_security_group_ids",
		"InvalidSubnetID":        "subnet_id or subnet_ids",
		"InvalidKeyPair":         "key_name",
		"InvalidPlacementGroup":  "placement_group",
	}[subject], "an argument")
}

// classify stops waiting for what EC2 does not know once the operation is old enough: Terraform made it before the operation began.
func (s *Session) classify(err error) retry.Class {
	class := s.Client.classify(err)
	if class == retry.NotVisible && time.Since(s.started) >= fleet.ListingLag {
		return retry.Fatal
	}
	return class
}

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
		// The SDK has learnt the server's time from the refusal, so the second try also mends a wrong clock.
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
	status := 0
	if response, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		status = response.HTTPStatusCode()
	}
	switch {
	case status == http.StatusTooManyRequests:
		return retry.Throttle
	case status == http.StatusOK, // a reply that was cut short
		status >= http.StatusInternalServerError,
		errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled),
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

func (e *reworded) Error() string   { return e.message }
func (e *reworded) Unwrap() []error { return e.causes }

// condense keeps AWS's code, message and request ID, without the SDK's layers of prefixes.
func condense(err error) error {
	api, isAPI := errors.AsType[smithy.APIError](err)
	response, hasResponse := errors.AsType[*awshttp.ResponseError](err)
	if !isAPI || !hasResponse {
		return err
	}
	return &reworded{fmt.Sprintf("%s: %s (request ID %s)", api.ErrorCode(), api.ErrorMessage(), response.ServiceRequestID()), []error{err}}
}

// withKind makes the engine's error match the fleet error of its kind.
func withKind(err error) error {
	failure, failed := errors.AsType[*retry.Error](err)
	if failed && errors.Is(failure.Last, fleet.ErrCredentials) {
		// The last attempt was never sent, so the call's name would only mislead. An earlier one may have been.
		return &reworded{failure.Last.Error(), []error{err}}
	}
	api, isAPI := errors.AsType[smithy.APIError](err)
	switch {
	case !failed:
		return err
	case !isAPI:
		return &reworded{err.Error(), []error{err, fleet.ErrNoAnswer}}
	}
	kind := kindOf(api)
	switch {
	case kind == nil && mayBeUnseen(api):
		return fmt.Errorf("%w of %s: %w", fleet.ErrNoSuchValue, argumentOf(api), err)
	case failure.Class == retry.Throttle:
		kind = fleet.ErrThrottled
	case failure.Class == retry.Expired:
		return fmt.Errorf("%w: they have expired, or this machine's clock is wrong: %w", fleet.ErrCredentials, err)
	case kind == nil:
		return err
	case errors.Is(kind, fleet.ErrImage):
		return &reworded{"EC2 cannot use the image in ami or launch_template: " + err.Error(), []error{err, kind}}
	}
	return &reworded{err.Error(), []error{err, kind}}
}
