// Package e2e holds the tests that run the whole provider against the simulator.
//
// Tests named TestAcc run real Terraform in real time. The others drive the same provider
// through package tfcore on virtual time, where an hour of waiting costs nothing.
package e2e
