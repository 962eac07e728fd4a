package awsapi

import (
	"errors"
	"strings"
	"testing"

	"github.com/aws/smithy-go"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/retry"
)

func TestACodeWithSeveralMeaningsIsToldApart(t *testing.T) {
	for _, c := range []struct {
		code, message string
		kind          error
		class         retry.Class
	}{
		{"Unsupported", "Your requested instance type is not supported in your requested Availability Zone (a).", fleet.ErrNoCapacity, retry.Fatal},
		{"Unsupported", "The requested configuration is currently not supported.", fleet.ErrUnsupported, retry.Fatal},
		{"AuthFailure", "Not authorized for images: [ami-1]", fleet.ErrImage, retry.Fatal},
		{"AuthFailure", "AWS was not able to validate the provided access credentials", fleet.ErrCredentials, retry.Fatal},
		{"OperationNotPermitted", "Modify its 'disableApiTermination' instance attribute", fleet.ErrProtected, retry.Fatal},
		{"OperationNotPermitted", "Modify its 'disableApiStop' instance attribute", fleet.ErrStopProtected, retry.Fatal},
		{"OperationNotPermitted", "Another service manages it.", nil, retry.Fatal},
		{"InvalidParameterValue", "LaunchPlan instance type does not match attribute value", fleet.ErrNotVisible, retry.Fatal},
		{"InvalidParameterValue", "Invalid IAM Instance Profile name", fleet.ErrNoSuchValue, retry.NotVisible},
		{"InvalidParameterValue", "Invalid value for InstanceType.", nil, retry.Fatal},
		{"InvalidThingOfTheFuture.NotFound", "It does not exist.", fleet.ErrNoSuchValue, retry.NotVisible},
		{"InvalidAMIID.NotFound", "It does not exist.", fleet.ErrImage, retry.NotVisible},
		{"InvalidAMIID.Unavailable", "It is no longer available.", fleet.ErrImage, retry.Fatal},
		{"InvalidInstanceID.NotFound", "It does not exist.", fleet.ErrNotVisible, retry.Fatal},
		{"RequestLimitExceeded", "Request limit exceeded.", fleet.ErrThrottled, retry.Throttle},
		{"RequestExpired", "Request has expired.", fleet.ErrCredentials, retry.Expired},
	} {
		cause := &smithy.GenericAPIError{Code: c.code, Message: c.message}
		class := (&Client{}).classify(cause)
		err := withKind(&retry.Error{Call: "Call", Attempts: 1, Class: class, Last: cause})
		wrongKind := c.kind != nil && !errors.Is(err, c.kind)
		if class != c.class || wrongKind || !strings.Contains(err.Error(), c.message) {
			t.Errorf("%s %q: class %d and error %v; want class %d, the kind %v and AWS's words", c.code, c.message, class, err, c.class, c.kind)
		}
	}
}

func TestALostReplyIsNotForgottenWhenCredentialsFail(t *testing.T) {
	if err := withKind(&retry.Error{Last: fleet.ErrCredentials, Unsure: true}); !mayHaveLaunched(err) {
		t.Errorf("%v counts as a launch that did not happen", err)
	}
}
