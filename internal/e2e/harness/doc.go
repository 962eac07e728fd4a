// Package harness is what the suites under e2e share: a simulated account, a workspace on virtual time,
// one with real Terraform, and the words that their tests are written in. They import it with a dot.
package harness
