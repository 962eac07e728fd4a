// Command terraform-path prints the Terraform that the tests use, fetching it if need be.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sandbox"
)

func main() {
	path, err := sandbox.Terraform(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(path)
}
