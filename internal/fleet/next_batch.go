package fleet

// NextBatch is what the Delete of a batch is told of the batch that replaces it. It travels in the plan as JSON.
type NextBatch struct {
	Owner
	// Named is the volumes and interfaces that it names, which have to outlive the Delete.
	Named []string `json:"named,omitempty"`
	// Needs is what the Delete checks before it terminates anything: the slots that name something, and one for each image.
	Needs []*Slot `json:"needs,omitempty"`
}

// AsNext returns what the batch tells the one that it replaces.
func (b *Batch) AsNext() NextBatch {
	next := NextBatch{Owner: b.Owner(), Named: b.NamedIDs()}
	images := map[string]bool{}
	for _, slot := range b.Slots {
		mayAdopt := slot.Adopt != "" || slot.AdoptUnknown
		needsNothingNew := images[slot.Spec.AMI] && !slot.Pinned()
		if slot.SpecUnknown() || mayAdopt || needsNothingNew {
			continue
		}
		images[slot.Spec.AMI] = true
		// The launch template is left out: the same apply may have yet to create it.
		spec := Spec{AMI: slot.Spec.AMI, PrivateIP: slot.Spec.PrivateIP, Interface: slot.Spec.Interface}
		next.Needs = append(next.Needs, &Slot{Key: slot.Key, Subnets: slot.Subnets, Attachments: slot.Attachments, Spec: &spec})
	}
	return next
}
