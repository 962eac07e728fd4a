// Package edits is the table of what adding, changing and deleting each argument does, to a batch and to aws_instance.
// Its tests apply every row. The fault simulation and the conformance runs read it too.
package edits
