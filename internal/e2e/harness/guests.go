package harness

import (
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// GuestThat gives every boot the same acts.
func GuestThat(acts ...sim.Act) func(*sim.Instance) []sim.Act {
	return func(*sim.Instance) []sim.Act { return acts }
}

// SaysAfter writes the ready tag.
func SaysAfter(d time.Duration, value string) sim.Act {
	return sim.Act{After: d, Do: sim.WriteTag("Ready", value)}
}

func SaysReady(i *sim.Instance) bool { return i.State() == "running" && i.Tags["Ready"] == "true" }
