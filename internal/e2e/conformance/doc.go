// Package conformance runs the provider with other programs: moto, OpenTofu and hashicorp/aws under
// the build tag peers, and Pulumi under the tag pulumi.
package conformance
