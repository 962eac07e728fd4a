package e2e

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// editKind is what an edit does to its argument or block.
type editKind string

const (
	editAdded    editKind = "added"    // with a value that the machine does not have
	editRestated editKind = "restated" // added or respelt, with the value that the machine has
	editChanged  editKind = "changed"
	editDeleted  editKind = "deleted"
)

// theirEffect is what hashicorp/aws plans for an aws_instance, in the words of a plan's JSON.
type theirEffect string

const (
	theyIgnore  theirEffect = "no-op"
	theyUpdate  theirEffect = "update"
	theyReplace theirEffect = "delete, create"
)

// ourEffect is what becomes of a member when no switch is set.
type ourEffect string

const (
	weKeep    ourEffect = "left as it is"
	weUpdate  ourEffect = "changed while it runs"
	weRestart ourEffect = "stopped, changed and started"
	weRefuse  ourEffect = "refused by the plan"
	weRoll    ourEffect = "replaced"
)

// argumentValues is a configuration, by paths such as "root_block_device.iops".
type argumentValues map[string]any

// editRow is one edit of a configuration that aws_instance and a batch can both take.
type editRow struct {
	path          string // of an argument or a block
	kind          editKind
	before, after argumentValues
	theirs        theirEffect
	ours          ourEffect
}

func adding(path string, value any, theirs theirEffect, ours ourEffect) editRow {
	return editRow{path, editAdded, nil, valuesAt(path, value), theirs, ours}
}

func restating(path string, value any) editRow {
	return editRow{path, editRestated, nil, valuesAt(path, value), theyIgnore, weKeep}
}

func respelling(path string, from, to any, theirs theirEffect) editRow {
	return editRow{path, editRestated, valuesAt(path, from), valuesAt(path, to), theirs, weKeep}
}

func changing(path string, from, to any, theirs theirEffect, ours ourEffect) editRow {
	return editRow{path, editChanged, valuesAt(path, from), valuesAt(path, to), theirs, ours}
}

func deleting(path string, value any, theirs theirEffect, ours ourEffect) editRow {
	return editRow{path, editDeleted, valuesAt(path, value), nil, theirs, ours}
}

// valuesAt places an argument's value, or a block's argumentValues, at a path.
func valuesAt(path string, value any) argumentValues {
	block, isBlock := value.(argumentValues)
	if !isBlock {
		return argumentValues{path: value}
	}
	values := argumentValues{}
	for name, value := range block {
		values[path+"."+name] = value
	}
	return values
}

// beside gives rows the arguments that stand unchanged on both sides of the edit.
func beside(others argumentValues, rows ...editRow) []editRow {
	for n, row := range rows {
		rows[n].before = others.with(row.before)
		rows[n].after = others.with(row.after)
	}
	return rows
}

func (v argumentValues) with(more argumentValues) argumentValues {
	all := argumentValues{}
	maps.Copy(all, v)
	maps.Copy(all, more)
	return all
}

// required is what every configuration needs, less what the row is to leave to a launch template.
func (r editRow) required() argumentValues {
	values := argumentValues{"ami": oldAMI, "instance_type": "m5.large"}
	if r.kind != editChanged && r.before["launch_template.name"] != nil {
		delete(values, r.path)
	}
	return values
}

// edited returns the paths of the arguments that differ between before and after.
func (r editRow) edited() []string {
	paths := slices.Sorted(maps.Keys(r.before.with(r.after)))
	return slices.DeleteFunc(paths, func(path string) bool { return fmt.Sprint(r.before[path]) == fmt.Sprint(r.after[path]) })
}

func (r editRow) String() string {
	from, to := r.before[r.path], r.after[r.path]
	switch {
	case from != nil && to != nil:
		return fmt.Sprintf("%s from %v to %v", r.path, from, to)
	case from != nil:
		return fmt.Sprintf("%s %v %s", r.path, from, r.kind)
	case to != nil:
		return fmt.Sprintf("%s %v %s", r.path, to, r.kind)
	}
	return fmt.Sprintf("%s %s", r.path, r.kind)
}

// hcl is the body of a resource or block.
func (v argumentValues) hcl() string {
	var body string
	blocks := map[string]argumentValues{}
	for _, path := range slices.Sorted(maps.Keys(v)) {
		block, inner, nested := strings.Cut(path, ".")
		if nested {
			blocks[block] = blocks[block].with(argumentValues{inner: v[path]})
		} else {
			body += path + " = " + hclValue(v[path]) + "\n"
		}
	}
	for _, block := range slices.Sorted(maps.Keys(blocks)) {
		body += block + " {\n" + blocks[block].hcl() + "}\n"
	}
	return body
}

var nestedBlock = regexp.MustCompile(`(?m)^(\w+) \{$`)

// object is the values as a member has them.
func (v argumentValues) object() string {
	body := nestedBlock.ReplaceAllString(v.hcl(), "$1 = {")
	return "{\n" + regexp.MustCompile(`(?s)(ebs_block_device = )(\{.*?\n\})`).ReplaceAllString(body, "$1[$2]") + "}"
}

func hclValue(value any) string {
	switch value := value.(type) {
	case string:
		return strconv.Quote(value)
	case []string:
		return hclList(value)
	case map[string]string:
		return hclMap(value)
	}
	return fmt.Sprint(value)
}

// editRowsFor returns the rows for an argument or block or, failing those, the rows of a block that add or delete it among others.
// A member's own argument has the rows of the batch's.
func editRowsFor(path string, kind editKind) []editRow {
	path = strings.TrimPrefix(path, "members.")
	if path == "subnet_ids" {
		path = "subnet_id"
	}
	var own, ofItsBlock []editRow
	for _, row := range editsTable {
		switch {
		case row.kind != kind:
		case row.path == path:
			own = append(own, row)
		case slices.Contains(row.edited(), path):
			ofItsBlock = append(ofItsBlock, row)
		}
	}
	if own == nil {
		return ofItsBlock
	}
	return own
}

// awsInstanceReplaces reports whether aws_instance replaces its machine when the argument at a path, spelt as
// tfcore's Arguments does, is added, changed or deleted. A block that is added or deleted whole can be named too.
// It panics for an edit that the table does not have, so that no caller takes a misspelt path for a harmless edit.
func awsInstanceReplaces(path string, kind editKind) bool {
	rows := editRowsFor(path, kind)
	if len(rows) == 0 {
		panic(fmt.Sprintf("the table of edits has no row for %s %s", path, kind))
	}
	return slices.ContainsFunc(rows, func(row editRow) bool { return row.theirs == theyReplace })
}

// steeringArguments say what the provider is to do with a batch, and are no setting of an instance.
var steeringArguments = strings.Fields(`
	name instance_count min_instance_count fallback_instance_types remove_other_tags
	resize_in_place update_in_place user_data_replace_on_change replace_outdated_members replace_triggers
	wait_for_status_checks ready_tag max_terminations force_destroy adopt_instance_ids rolling_update timeouts`)

// argumentsWithOneValue accept only the value that is sent anyway.
var argumentsWithOneValue = []string{spotMarket + "market_type", spotOption + "spot_instance_type", spotOption + "instance_interruption_behavior"}

func TestEveryLaunchArgumentIsInTheTableOfEdits(t *testing.T) {
	notInAWSInstance := strings.Fields("member_tags instance_state target_group_arns target_ports members.volume_attachments")
	notOfALaunch := slices.Concat(steeringArguments, notInAWSInstance)

	w := newAccount(t, sim.Options{}, sim.Limits{}).workspace()
	w.configure([]string{count(1)})
	var missing []string
	for _, path := range slices.Sorted(maps.Keys(w.Arguments(t.Context()))) {
		block, _, _ := strings.Cut(path, ".")
		if slices.Contains(notOfALaunch, path) || slices.Contains(notOfALaunch, block) {
			continue
		}
		for _, kind := range []editKind{editAdded, editChanged, editDeleted} {
			impossible := kind == editChanged && slices.Contains(argumentsWithOneValue, path)
			if !impossible && len(editRowsFor(path, kind)) == 0 {
				missing = append(missing, path+" "+string(kind))
			}
		}
	}
	equal(t, "edits that have no row", missing, nil)
}

func TestTheTableOfEditsTerminatesOnlyWhereAWSInstanceDoes(t *testing.T) {
	for _, row := range editsTable {
		if row.ours == weRoll && row.theirs != theyReplace {
			t.Errorf("%s: the row has a member replaced, though aws_instance keeps its machine", row)
		}
	}
}
