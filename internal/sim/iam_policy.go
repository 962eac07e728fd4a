package sim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// policy is an IAM policy that only allows, with the few conditions that statement has.
type policy struct {
	Version   string
	Statement []statement
}

type statement struct {
	Sid, Effect      string
	Action, Resource patterns
	Condition        struct {
		Null, StringEquals, ArnLike map[string]oneOrMore
		ForAllValues                map[string]oneOrMore `json:"ForAllValues:StringEquals"`
	}
}

// oneOrMore is a string or a list of them.
type oneOrMore []string

func (o *oneOrMore) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		text = slices.Concat([]byte("["), text, []byte("]"))
	}
	return json.Unmarshal(text, (*[]string)(o))
}

// patterns is a oneOrMore with wildcards.
type patterns []*regexp.Regexp

func (p *patterns) UnmarshalJSON(text []byte) error {
	var written oneOrMore
	err := json.Unmarshal(text, &written)
	for _, pattern := range written {
		*p = append(*p, wildcard(pattern))
	}
	return err
}

func (p patterns) matches(value string) bool {
	return slices.ContainsFunc(p, func(pattern *regexp.Regexp) bool { return pattern.MatchString(value) })
}

// SetPolicy makes the cloud refuse what an IAM policy does not allow. It fails for anything in the document that it cannot evaluate.
func (c *Cloud) SetPolicy(document []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.DisallowUnknownFields()
	var p policy
	if err := decoder.Decode(&p); err != nil {
		return fmt.Errorf("reading the policy: %w", err)
	}
	for _, s := range p.Statement {
		if s.Effect != "Allow" {
			return fmt.Errorf("the simulator cannot evaluate the effect %q", s.Effect)
		}
	}
	c.Configure(func(*Options) { c.policy = &p })
	return nil
}

// permission is what IAM is asked once for each resource of a call.
type permission struct {
	action, resource string
	keys             map[string]string // of conditions; one with several values has a line for each
}

func (p *policy) allows(asked permission) bool {
	return slices.ContainsFunc(p.Statement, func(s statement) bool { return s.allows(asked) })
}

func (s statement) allows(asked permission) bool {
	if !s.Action.matches(asked.action) || !s.Resource.matches(asked.resource) {
		return false
	}
	for key, wanted := range s.Condition.Null {
		if _, present := asked.keys[key]; !slices.Contains(wanted, strconv.FormatBool(!present)) {
			return false
		}
	}
	for key, wanted := range s.Condition.StringEquals {
		if value, present := asked.keys[key]; !present || !slices.Contains(wanted, value) {
			return false
		}
	}
	for key, wanted := range s.Condition.ArnLike {
		like := func(pattern string) bool {
			return wildcard(strings.ReplaceAll(pattern, "${ec2:InstanceID}", asked.keys["ec2:InstanceID"])).MatchString(asked.keys[key])
		}
		if !slices.ContainsFunc(wanted, like) {
			return false
		}
	}
	for key, wanted := range s.Condition.ForAllValues {
		for value := range strings.Lines(asked.keys[key]) {
			if !slices.Contains(wanted, strings.TrimSuffix(value, "\n")) {
				return false
			}
		}
	}
	return true
}
