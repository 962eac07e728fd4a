// Package faults is the fault simulation. Each seed draws configurations, faults and a user's mistakes,
// and a checker holds every command to the safety rules. The mutants show that the checker can fail.
package faults
