package fleet

// ModificationState is EC2's name for how far a volume's modification has come.
type ModificationState string

// The states in which a volume does not have its new values. In any other, it has.
const (
	Modifying          ModificationState = "modifying"
	ModificationFailed ModificationState = "failed"
)

// Modification is a change of a volume's size, type or performance.
type Modification struct {
	State   ModificationState
	Message string
	Target  Disk
}

// Gives reports whether the modification is one to these values.
func (m Modification) Gives(d Disk) bool {
	to := m.Target
	return agree(to.SizeGiB, d.SizeGiB) && agree(to.Type, d.Type) && agree(to.IOPS, d.IOPS) && agree(to.Throughput, d.Throughput)
}

// agree is true unless both are set, and differ.
func agree[T comparable](a, b T) bool {
	var unset T
	return a == b || a == unset || b == unset
}
