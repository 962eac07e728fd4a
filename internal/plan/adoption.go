package plan

import "fmt"

// adopting reports whether the slot is reserved for an instance that is yet to be taken in.
func (p *Planner) adopting(slot *Slot) bool {
	return slot.Adopt != "" && p.record.Adopted[slot.Key] != slot.Adopt
}

// Adoptions returns the slots that wait for an instance which the record does not hold.
func (p *Planner) Adoptions() []*Slot {
	p.seatAdopted()
	return p.reservedSlots()
}

func (p *Planner) reservedSlots() []*Slot {
	var slots []*Slot
	for _, slot := range p.batch.Slots {
		if p.adopting(slot) {
			slots = append(slots, slot)
		}
	}
	return slots
}

// seatAdopted moves each instance that is to be adopted and is in the record to its slot.
func (p *Planner) seatAdopted() {
	slots := p.reservedSlots()
	if len(slots) == 0 {
		return
	}
	byID := map[string]*Instance{}
	for _, i := range p.record.Live() {
		byID[i.ID] = i
	}
	holders := p.record.Holders()
	for _, slot := range slots {
		i := byID[slot.Adopt]
		if i == nil {
			continue
		}
		if old := holders[slot.Key]; old != nil && old.Key == slot.Key {
			old.Role = Retiring
		}
		i.Key, i.Role, i.Trigger = slot.Key, Member, slot.Trigger
		p.record.Adopted[slot.Key] = i.ID
	}
}

// CheckAdoption says why the slot cannot take in the instance, which is nil if EC2 does not know it.
func (b *Batch) CheckAdoption(slot *Slot, i *Instance) error {
	var problem string
	switch {
	case i == nil:
		problem = "does not exist in this account and region"
	case i.State != Running:
		problem = fmt.Sprintf("is %s, not running", i.State)
	case i.Genuine() && (i.Tags[TagBatch] != b.Name || !i.Unfinished()):
		problem = fmt.Sprintf("belongs to the batch %q", i.Tags[TagBatch])
	case b.Spec.AMI != "" && i.AMI != b.Spec.AMI:
		problem = fmt.Sprintf("runs %s, but ami is %s", i.AMI, b.Spec.AMI)
	case !slot.allowsType(i.Type):
		problem = fmt.Sprintf("has the type %s, which is not among %v", i.Type, slot.Types)
	case !slot.allowsSubnet(i.Subnet):
		problem = fmt.Sprintf("is in %s, which is not among %v", i.Subnet, slot.Subnets)
	default:
		return nil
	}
	return fmt.Errorf("adopt_instance_ids[%q]: %s %s", slot.Key, slot.Adopt, problem)
}
