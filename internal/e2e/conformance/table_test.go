//go:build peers

package conformance

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/provider"
)

type schemaBlock struct {
	Attributes map[string]struct {
		Nested      *schemaBlock `json:"nested_type"`
		Type        json.RawMessage
		Description string
	}
	Blocks map[string]struct{ Block schemaBlock } `json:"block_types"`
}

// names lists the arguments and attributes, and the blocks that hold them.
func (b schemaBlock) names(prefix string) (names []string) {
	for name, attribute := range b.Attributes {
		names = append(names, prefix+name)
		if attribute.Nested != nil {
			names = append(names, attribute.Nested.names(prefix+name+".")...)
		}
		// A dynamic attribute lists what it can hold in its description.
		for _, field := range regexp.MustCompile("(?m)^  - `(\\w+)`").FindAllStringSubmatch(attribute.Description, -1) {
			names = append(names, prefix+name+"."+field[1])
		}
		// The data source's members are a map of objects.
		for _, field := range regexp.MustCompile(`"(\w+)":`).FindAllSubmatch(attribute.Type, -1) {
			names = append(names, prefix+name+"."+string(field[1]))
		}
	}
	for name, nested := range b.Blocks {
		names = append(append(names, prefix+name), nested.Block.names(prefix+name+".")...)
	}
	return names
}

// A name stands for all that is in it, unless another row names that. A row for a name of ours has to give one that exists.
func TestConformanceTheGuideHasEveryArgumentOfAWSInstance(t *testing.T) {
	underTerraform(t, func(t *testing.T, c conformance) {
		c.WriteMain(Required + `data "aws_region" "here" {}`)
		type schemas map[string]struct{ Block schemaBlock }
		var all struct {
			Providers map[string]struct {
				Resources   schemas `json:"resource_schemas"`
				DataSources schemas `json:"data_source_schemas"`
			} `json:"provider_schemas"`
		}
		NoError(t, json.Unmarshal([]byte(c.Must("providers", "schema", "-json")), &all))
		aws, we := all.Providers["registry.terraform.io/hashicorp/aws"], all.Providers[provider.Address]
		theirs, ours := aws.Resources["aws_instance"].Block.names(""), we.Resources["throttlesafe_instance_batch"].Block.names("")
		elsewhere := map[string][]string{
			"Another name": slices.Concat(ours, we.DataSources["throttlesafe_instance_batch"].Block.names("data.")),
			"Template":     aws.Resources["aws_launch_template"].Block.names(""),
		}

		guide, err := os.ReadFile(Path("docs/guides/moving-in.md"))
		NoError(t, err)
		quoted := func(cell string) (names []string) {
			for _, match := range regexp.MustCompile("`([\\w.]+)`").FindAllStringSubmatch(cell, -1) {
				names = append(names, match[1])
			}
			return names
		}
		verdicts := map[string]string{}
		for _, row := range regexp.MustCompile(`(?m)^\| (.*) \| (Same|Another name|Template|No) \|(.*)\|$`).FindAllStringSubmatch(string(guide), -1) {
			for _, name := range quoted(row[1]) {
				Equal(t, name+" is aws_instance's, and in one row", slices.Contains(theirs, name) && verdicts[name] == "", true)
				verdicts[name] = row[2]
			}
			if known := elsewhere[row[2]]; known != nil {
				Equal(t, "names in the row of "+row[1]+" that do not exist", slices.DeleteFunc(quoted(row[3]), func(name string) bool { return slices.Contains(known, name) }), nil)
			}
			Equal(t, "the row of "+row[1]+" says where or why", row[2] == "Same" || strings.TrimSpace(row[3]) != "", true)
		}
		for _, name := range theirs {
			verdict := verdicts[name]
			for block := name; verdict == "" && strings.Contains(block, "."); verdict = verdicts[block] {
				block = block[:strings.LastIndex(block, ".")]
			}
			Equal(t, name+" is in the table", verdict != "", true)
			Equal(t, name+" is in our schema", slices.Contains(ours, name), verdict == "Same")
		}
	})
}
