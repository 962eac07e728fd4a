// Package reconcile carries out what package diff decides. Every operation is the same loop:
// observe the cloud, take the diff, make the changes that are permitted.
package reconcile

import (
	"context"
	"errors"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Cloud is AWS as one operation sees it. Its methods pace and retry their calls.
type Cloud interface {
	// List returns every instance with the tag, or an error: never a part.
	List(ctx context.Context, tagKey, value string) ([]*fleet.Instance, error)
	ListByPrefix(ctx context.Context, tagKey, prefix string) ([]*fleet.Instance, error)
	ListDown(ctx context.Context, tagKey, value string) ([]*fleet.Instance, error)
	// Find leaves out the IDs that EC2 does not know.
	Find(ctx context.Context, ids []string) ([]*fleet.Instance, error)
	// Volumes returns those that EC2 knows, by ID.
	Volumes(ctx context.Context, ids []string) (map[string]fleet.Volume, error)
	// Modifications returns the last one of each volume that has had any.
	Modifications(ctx context.Context, ids []string) (map[string]fleet.Modification, error)
	// PassingChecks returns the instances whose status checks pass.
	PassingChecks(ctx context.Context, ids []string) (map[string]bool, error)
	// Impaired returns all that fail them, whoever they belong to.
	Impaired(ctx context.Context) (map[string]bool, error)
	InstanceTypes(ctx context.Context, names []string) (map[string]fleet.TypeInfo, error)
	Targets(ctx context.Context, group string, only ...fleet.Target) ([]fleet.Target, error)
	GroupPort(ctx context.Context, group string) (int32, error)
	// Places takes the IDs of subnets, interfaces and volumes, and addresses. It leaves out what EC2 does not know.
	Places(ctx context.Context, names []string) ([]fleet.Place, error)
	// Protected and UserData cost a call for each instance.
	Protected(ctx context.Context, ids []string, protection *fleet.Action) (map[string]bool, error)
	UserData(ctx context.Context, ids []string) (map[string][]byte, error)
	ResolveTemplate(ctx context.Context, template fleet.Template) (fleet.ResolvedTemplate, error)
	Credits(ctx context.Context, ids []string) (map[string]string, error)
	Region() string
	AccountID(ctx context.Context) (string, error)

	// Prepare must be called for a spec before Launch is.
	Prepare(ctx context.Context, spec *fleet.Spec) error
	// MappedDevices also checks that the image can be launched.
	MappedDevices(ctx context.Context, spec *fleet.Spec) ([]string, error)
	// InterfaceConflict says what in a launch template rules out an existing primary interface, or "".
	InterfaceConflict(ctx context.Context, template fleet.Template) (string, error)
	DryRun(ctx context.Context, launch fleet.Launch) error
	// Launch and Write make one call, for as many instances or resources as the buckets allow, and return that count.
	Launch(ctx context.Context, launch fleet.Launch) (launched []*fleet.Instance, count int, err error)
	// Write calls confirm before each attempt, and gives up if that fails.
	Write(ctx context.Context, write fleet.Write, confirm func(context.Context) error) (count int, err error)

	LeastTime(work fleet.Work) time.Duration
	Counts() (calls, throttles int64)
}

// The failures for which the user needs particular advice.
var (
	ErrNameInUse   = errors.New("another batch of this name exists")
	ErrNameClaimed = errors.New("another resource in this configuration has the same name")
	ErrRival       = errors.New("another apply of the same name is at work")
	ErrAdoption    = errors.New("an instance cannot be adopted")
	ErrNamed       = errors.New("a member cannot have what it names")
	ErrZone        = errors.New("availability_zone and subnet_ids leave members no subnet")
	ErrUnhealthy   = errors.New("members of the roll did not become healthy, or did not stay so")
	ErrUnready     = errors.New("members did not become ready")
	ErrNotShown    = errors.New("EC2 accepted the call, but does not show the change")
	ErrTimeout     = errors.New("timed out")
	ErrGuard       = errors.New("max_terminations forbids this update")
	ErrNoLaunch    = errors.New("the new members could not be launched, so the roll was not begun and nothing was terminated")
	ErrNoRestart   = errors.New("members could not be brought back with the edit, so none was stopped")
	ErrNextBatch   = errors.New("the batch that is to replace this one could not be created, so nothing was terminated")
	ErrRollStopped = errors.New("the roll stopped")
	ErrPutBack     = errors.New("the roll stopped, and what would not start on the new type was put back")
	ErrNoRoom      = errors.New("max_unavailable lets no more members go down")
	ErrNotFound    = errors.New("no live instance carries this name")
	ErrAmbiguous   = errors.New("several batches carry this name")
)
