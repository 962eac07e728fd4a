package awsapi

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/retry"
)

// A listing by filter has to give a page size: in a large account, EC2 refuses or times out one that does not.
// A request by ID may not give one.
const (
	itemsPerPage   = 1000
	volumesPerPage = 500
)

// paginator is any of the SDK's.
type paginator[Page any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*ec2.Options)) (Page, error)
}

// eachPage reads a listing to its end. It relies on a paginator staying where it is when a page fails.
func eachPage[Page any](ctx context.Context, s *Session, api string, pages paginator[Page], take func(Page)) error {
	for pages.HasMorePages() {
		page, err := do(ctx, s, s.callTo(api), func(ctx context.Context, _ retry.Attempt) (Page, error) { return pages.NextPage(ctx) })
		if err != nil {
			return err
		}
		take(page)
	}
	return nil
}
