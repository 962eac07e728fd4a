package fleet

import "errors"

// The kinds of failure that change what happens next. Test for them with errors.Is.
var (
	ErrNoCapacity    = errors.New("no capacity")
	ErrSubnetFull    = errors.New("subnet is short of addresses")
	ErrOtherZone     = errors.New("the placement group is in another zone")
	ErrQuota         = errors.New("quota reached")
	ErrCallTooLarge  = errors.New("too many instances in one call")
	ErrNotVisible    = errors.New("instance is not visible yet")
	ErrUnsupported   = errors.New("instance type cannot be launched with this image in this region")
	ErrImage         = errors.New("image cannot be used")
	ErrProtected     = errors.New("termination protection is on")
	ErrStopProtected = errors.New("stop protection is on")
	ErrNoAnswer      = errors.New("AWS did not answer")
	ErrNoSuchValue   = errors.New("AWS does not know the value")
	ErrUnknownID     = errors.New("does not exist in this account and region")
	ErrTokenSpent    = errors.New("the launch happened, and some of it has been terminated")
	ErrNoTargetGroup = errors.New("target group does not exist")
	ErrTargetsFull   = errors.New("target group is full")
	ErrCredentials   = errors.New("no usable AWS credentials")
	ErrDenied        = errors.New("permission denied")
	ErrDying         = errors.New("instances terminate as they start")
	ErrInUse         = errors.New("the address, interface or volume is in use")
	ErrDeviceTaken   = errors.New("another volume is at the device")
	ErrThrottled     = errors.New("throttled")
)

// UnansweredError is a failed launch that may have started instances all the same.
type UnansweredError struct {
	Unanswered
	Err error
}

func (e *UnansweredError) Error() string { return e.Err.Error() }
func (e *UnansweredError) Unwrap() error { return e.Err }
