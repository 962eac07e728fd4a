package edits

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// Kind is what an edit does to its argument or block.
type Kind string

const (
	Added        Kind = "added"    // with a value that the machine does not have
	editRestated Kind = "restated" // added or respelt, with the value that the machine has
	Changed      Kind = "changed"
	Deleted      Kind = "deleted"
)

// TheirEffect is what hashicorp/aws plans for an aws_instance, in the words of a plan's JSON.
type TheirEffect string

const (
	TheyIgnore  TheirEffect = "no-op"
	theyUpdate  TheirEffect = "update"
	theyReplace TheirEffect = "delete, create"
)

// OurEffect is what becomes of a member when no switch is set.
type OurEffect string

const (
	WeKeep    OurEffect = "left as it is"
	WeUpdate  OurEffect = "changed while it runs"
	WeRestart OurEffect = "stopped, changed and started"
	WeRefuse  OurEffect = "refused by the plan"
	WeRoll    OurEffect = "replaced"
)

// ArgumentValues is a configuration, by paths such as "root_block_device.iops".
type ArgumentValues map[string]any

// Row is one edit of a configuration that aws_instance and a batch can both take.
type Row struct {
	Path          string // of an argument or a block
	Kind          Kind
	Before, After ArgumentValues
	Theirs        TheirEffect
	Ours          OurEffect
}

func adding(path string, value any, theirs TheirEffect, ours OurEffect) Row {
	return Row{path, Added, nil, valuesAt(path, value), theirs, ours}
}

func restating(path string, value any) Row {
	return Row{path, editRestated, nil, valuesAt(path, value), TheyIgnore, WeKeep}
}

func respelling(path string, from, to any, theirs TheirEffect) Row {
	return Row{path, editRestated, valuesAt(path, from), valuesAt(path, to), theirs, WeKeep}
}

func changing(path string, from, to any, theirs TheirEffect, ours OurEffect) Row {
	return Row{path, Changed, valuesAt(path, from), valuesAt(path, to), theirs, ours}
}

func deleting(path string, value any, theirs TheirEffect, ours OurEffect) Row {
	return Row{path, Deleted, valuesAt(path, value), nil, theirs, ours}
}

// valuesAt places an argument's value, or a block's argumentValues, at a path.
func valuesAt(path string, value any) ArgumentValues {
	block, isBlock := value.(ArgumentValues)
	if !isBlock {
		return ArgumentValues{path: value}
	}
	values := ArgumentValues{}
	for name, value := range block {
		values[path+"."+name] = value
	}
	return values
}

// beside gives rows the arguments that stand unchanged on both sides of the edit.
func beside(others ArgumentValues, rows ...Row) []Row {
	for n, row := range rows {
		rows[n].Before = others.With(row.Before)
		rows[n].After = others.With(row.After)
	}
	return rows
}

func (v ArgumentValues) With(more ArgumentValues) ArgumentValues {
	all := ArgumentValues{}
	maps.Copy(all, v)
	maps.Copy(all, more)
	return all
}

// Required is what every configuration needs, less what the row is to leave to a launch template.
func (r Row) Required() ArgumentValues {
	values := ArgumentValues{"ami": OldAMI, "instance_type": "m5.large"}
	if r.Kind != Changed && r.Before["launch_template.name"] != nil {
		delete(values, r.Path)
	}
	return values
}

// Edited returns the paths of the arguments that differ between before and after.
func (r Row) Edited() []string {
	paths := slices.Sorted(maps.Keys(r.Before.With(r.After)))
	return slices.DeleteFunc(paths, func(path string) bool { return fmt.Sprint(r.Before[path]) == fmt.Sprint(r.After[path]) })
}

func (r Row) String() string {
	from, to := r.Before[r.Path], r.After[r.Path]
	switch {
	case from != nil && to != nil:
		return fmt.Sprintf("%s from %v to %v", r.Path, from, to)
	case from != nil:
		return fmt.Sprintf("%s %v %s", r.Path, from, r.Kind)
	case to != nil:
		return fmt.Sprintf("%s %v %s", r.Path, to, r.Kind)
	}
	return fmt.Sprintf("%s %s", r.Path, r.Kind)
}

// HCL is the body of a resource or block.
func (v ArgumentValues) HCL() string {
	var body string
	blocks := map[string]ArgumentValues{}
	for _, path := range slices.Sorted(maps.Keys(v)) {
		block, inner, nested := strings.Cut(path, ".")
		if nested {
			blocks[block] = blocks[block].With(ArgumentValues{inner: v[path]})
		} else {
			body += path + " = " + HCLValue(v[path]) + "\n"
		}
	}
	for _, block := range slices.Sorted(maps.Keys(blocks)) {
		body += block + " {\n" + blocks[block].HCL() + "}\n"
	}
	return body
}

var nestedBlock = regexp.MustCompile(`(?m)^(\w+) \{$`)

// object is the values as a member has them.
func (v ArgumentValues) object() string {
	body := nestedBlock.ReplaceAllString(v.HCL(), "$1 = {")
	return "{\n" + regexp.MustCompile(`(?s)(ebs_block_device = )(\{.*?\n\})`).ReplaceAllString(body, "$1[$2]") + "}"
}

func HCLValue(value any) string {
	switch value := value.(type) {
	case string:
		return strconv.Quote(value)
	case []string:
		return HCLList(value)
	case map[string]string:
		return HCLMap(value)
	}
	return fmt.Sprint(value)
}

// RowsFor returns the rows for an argument or block or, failing those, the rows of a block that add or delete it among others.
// A member's own argument has the rows of the batch's.
func RowsFor(path string, kind Kind) []Row {
	path = strings.TrimPrefix(path, "members.")
	if path == "subnet_ids" {
		path = "subnet_id"
	}
	var own, ofItsBlock []Row
	for _, row := range Table {
		switch {
		case row.Kind != kind:
		case row.Path == path:
			own = append(own, row)
		case slices.Contains(row.Edited(), path):
			ofItsBlock = append(ofItsBlock, row)
		}
	}
	if own == nil {
		return ofItsBlock
	}
	return own
}

// AWSInstanceReplaces reports whether aws_instance replaces its machine when the argument at a path, spelt as
// tfcore's Arguments does, is added, changed or deleted. A block that is added or deleted whole can be named too.
// It panics for an edit that the table does not have, so that no caller takes a misspelt path for a harmless edit.
func AWSInstanceReplaces(path string, kind Kind) bool {
	rows := RowsFor(path, kind)
	if len(rows) == 0 {
		panic(fmt.Sprintf("the table of edits has no row for %s %s", path, kind))
	}
	return slices.ContainsFunc(rows, func(row Row) bool { return row.Theirs == theyReplace })
}

// SteeringArguments say what the provider is to do with a batch, and are no setting of an instance.
var SteeringArguments = strings.Fields(`
	name instance_count min_instance_count fallback_instance_types remove_other_tags
	resize_in_place update_in_place user_data_replace_on_change replace_outdated_members replace_triggers
	wait_for_status_checks ready_tag max_terminations force_destroy adopt_instance_ids rolling_update timeouts`)

// ArgumentsWithOneValue accept only the value that is sent anyway.
var ArgumentsWithOneValue = []string{spotMarket + "market_type", SpotOption + "spot_instance_type", SpotOption + "instance_interruption_behavior"}

func TestEveryLaunchArgumentIsInTheTableOfEdits(t *testing.T) {
	notInAWSInstance := strings.Fields("member_tags instance_state target_group_arns target_ports members.volume_attachments")
	notOfALaunch := slices.Concat(SteeringArguments, notInAWSInstance)

	w := NewAccount(t, sim.Options{}, sim.Limits{}).NewWorkspace()
	w.Declare([]string{Count(1)})
	var missing []string
	for _, path := range slices.Sorted(maps.Keys(w.Arguments(t.Context()))) {
		block, _, _ := strings.Cut(path, ".")
		if slices.Contains(notOfALaunch, path) || slices.Contains(notOfALaunch, block) {
			continue
		}
		for _, kind := range []Kind{Added, Changed, Deleted} {
			impossible := kind == Changed && slices.Contains(ArgumentsWithOneValue, path)
			if !impossible && len(RowsFor(path, kind)) == 0 {
				missing = append(missing, path+" "+string(kind))
			}
		}
	}
	Equal(t, "edits that have no row", missing, nil)
}

func TestTheTableOfEditsTerminatesOnlyWhereAWSInstanceDoes(t *testing.T) {
	for _, row := range Table {
		if row.Ours == WeRoll && row.Theirs != theyReplace {
			t.Errorf("%s: the row has a member replaced, though aws_instance keeps its machine", row)
		}
	}
}
