package provider

import (
	"context"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// mostErrors keeps one mistake, repeated for every member, from filling the screen.
const mostErrors = 10

// ValidateConfig checks what involves several arguments. Unlike the framework's conflict
// validators, it takes an empty value for an absent one, as modules often pass them.
func (r *instanceBatch) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	diags := &resp.Diagnostics
	if a := readArguments(objectOf(req.Config.Raw, bypassOf(ctx).config), diags); !diags.HasError() {
		a.check(diags, &account{})
		a.warnOfLikelyMistakes(diags)
	}
}

// check runs again on the planned values, which ignore_changes and the provider's tag settings have a part in.
// Arguments that conflict may both be given if they agree, since an import fills in both.
func (a *arguments) check(diags *diag.Diagnostics, provider *account) {
	keys := a.memberKeys()
	a.checkSize(diags, keys)
	launchCheck{a.shared, diags, a.object, path.Empty()}.run(a.object)
	a.checkSubnetsAndPorts(diags)
	a.checkRequired(diags)
	a.checkMembers(diags, keys)
	a.checkNames(diags, keys)
	a.checkAdoptions(diags)
	a.checkTags(diags, provider, keys)
	a.checkTiming(diags)
}

func (a *arguments) checkSize(diags *diag.Diagnostics, keys []string) {
	count := a.at("instance_count")
	least := a.at("min_instance_count").intOr(0)
	agree := count.intOr(0) == len(keys) && areCounted(keys)
	switch {
	case count.given() && len(a.members) > 0 && !agree:
		refuse(diags, path.Root("members"), "members and instance_count conflict. Give one of them.")
	case !a.keysKnown():
		// The plan that the apply makes checks the rest.
	case !count.given() && a.members == nil:
		refuse(diags, path.Root("instance_count"), "Give instance_count or members, and do not leave it null through ignore_changes.")
	case least > len(keys):
		refuse(diags, path.Root("min_instance_count"), "It is %d, but the batch has only %d members. Lower it.", least, len(keys))
	}
}

func (a *arguments) checkSubnetsAndPorts(diags *diag.Diagnostics) {
	if a.at("subnet_id").text() != "" && len(a.subnets()) > 1 {
		refuse(diags, path.Root("subnet_ids"), "subnet_ids and subnet_id conflict. Give one of them.")
	}
	ports := a.at("target_ports").entries()
	for _, group := range ports.keys() {
		if !ports[group].IsNull() && !slices.Contains(a.at("target_group_arns").texts(), group) && !a.unknown("target_group_arns") {
			refuse(diags, path.Root("target_ports"), "%q is not in target_group_arns. Add it there, or remove the entry.", group)
		}
	}
}

func (a *arguments) checkRequired(diags *diag.Diagnostics) {
	switch template := a.shared.spec.Template; {
	case a.unknown("launch_template"):
	case !a.at("launch_template").block().given():
		a.require(diags, "ami")
		a.require(diags, "instance_type")
	case (template.ID == "") == (template.Name == ""):
		refuse(diags, path.Root("launch_template"), "Give exactly one of id and name.")
	}
}

// require is for an argument that either the batch or every member has to give.
func (a *arguments) require(diags *diag.Diagnostics, argument string) {
	lacks := func(o object) bool { return !o[argument].set() }
	// Counted members have no values of their own.
	lacking := a.members == nil || len(a.members) == 0 && a.at("instance_count").given()
	for _, member := range a.members {
		lacking = lacking || lacks(member)
	}
	if lacking && lacks(a.object) && a.at("members").IsKnown() {
		refuse(diags, path.Root(argument), "%s is required, unless a launch_template or every member supplies it. "+
			"If ignore_changes leaves it null, remove it from there.", argument)
	}
}

func (a *arguments) checkMembers(diags *diag.Diagnostics, keys []string) {
	batchIsValid := !diags.HasError() // otherwise each member would repeat the batch's mistake
	for _, key := range keys[:len(a.members)] {
		at := path.Root("members").AtMapKey(key)
		if n := utf8.RuneCountInString(key); n == 0 || n > maxTagValue {
			refuse(diags, at, "A key's length must be between 1 and %d, not %d.", maxTagValue, n)
		}
		if batchIsValid && a.launches[key] != a.shared {
			launchCheck{a.launches[key], diags, a.members[key], at}.run(a.object)
		}
		if diags.ErrorsCount() >= mostErrors {
			return
		}
	}
}

func (a *arguments) checkAdoptions(diags *diag.Diagnostics) {
	keyOf := map[string]string{}
	adopted := a.at("adopt_instance_ids").entries()
	for _, key := range adopted.keys() {
		id := adopted[key].text()
		if other, taken := keyOf[id]; taken && id != "" && diags.ErrorsCount() < mostErrors {
			refuse(diags, path.Root("adopt_instance_ids"), "%s is given for both %q and %q. An instance can be only one member.", id, other, key)
		}
		keyOf[id] = key
	}
}

func (a *arguments) checkTiming(diags *diag.Diagnostics) {
	surge := a.at("rolling_update.max_surge").intOr(1)
	unavailable := a.at("rolling_update.max_unavailable").intOr(0)
	if surge == 0 && unavailable == 0 && !a.unknown("rolling_update") {
		refuse(diags, path.Root("rolling_update"), "With max_surge and max_unavailable both 0, no member could ever be replaced. Raise one of them.")
	}
	for argument, least := range map[string]time.Duration{"health_timeout": time.Second, "pause": 0} {
		checkDuration(diags, inBlock("rolling_update", argument), a.at("rolling_update."+argument), least, fleet.LongestWait)
	}
	for operation, limit := range a.at("timeouts").entries() {
		// The timeouts block refuses what is no duration at all.
		if d, err := time.ParseDuration(limit.text()); err == nil && d <= 0 {
			refuse(diags, path.Root("timeouts").AtName(operation), "It must be longer than 0, not %q.", limit.text())
		}
	}
}
