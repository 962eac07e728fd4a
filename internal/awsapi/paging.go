package awsapi

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/retry"
)

// A listing by filter has to give a page size: in a large account, EC2 refuses or times out one that does not.
// A request by ID may not give one.
const (
	itemsPerPage   = 1000
	volumesPerPage = 500
)

// filterBy returns the one filter of a listing. It matches any of the values.
func filterBy(name string, values ...string) []types.Filter {
	return []types.Filter{{Name: &name, Values: values}}
}

// paginator is any of the SDK's paginators for EC2.
type paginator[Page any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*ec2.Options)) (Page, error)
}

// eachPage reads a listing to its end. A paginator does not advance when a page fails, so a retry asks for the same page.
func eachPage[Page any](ctx context.Context, s *Session, api string, pages paginator[Page], take func(Page)) error {
	for pages.HasMorePages() {
		page, err := do(ctx, s, s.callTo(api), func(ctx context.Context, _ retry.Attempt) (Page, error) {
			return pages.NextPage(ctx)
		})
		if err != nil {
			return err
		}
		take(page)
	}
	return nil
}
