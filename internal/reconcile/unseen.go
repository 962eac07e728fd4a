package reconcile

import (
	"context"
	"errors"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

const unseenRetry = 3 * time.Second

// UntilSeen repeats a lookup while what it cannot find may only be too new for AWS to list. A plan needs
// that too, as Terraform plans again during an apply, a moment after it has made what the batch refers to.
func UntilSeen(ctx context.Context, look func() error) error {
	started := time.Now()
	for {
		err := look()
		missing := errors.Is(err, fleet.ErrUnknownID) || errors.Is(err, fleet.ErrNoTargetGroup)
		if !missing || time.Since(started) >= fleet.ReferenceLag {
			return err
		}
		if ended := sleep(ctx, unseenRetry); ended != nil {
			return errors.Join(err, ended)
		}
	}
}
