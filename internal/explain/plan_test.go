package explain

import (
	"errors"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
)

type wordings map[string]struct {
	scene *scene
	want  said
}

func (all wordings) check(t *testing.T, say func(*scene, *Plan)) {
	for name, c := range all {
		t.Run(name, func(t *testing.T) {
			say(c.scene, c.scene.plan())
			c.scene.check(t, c.want)
		})
	}
}

func update(_ *scene, p *Plan) { p.Update() }

func TestWarningsOfTerminations(t *testing.T) {
	const will, may = ": this apply will terminate 1 instance", ": this apply may terminate 1 instance"
	newSubnet := edit("subnet_id", func(s *scene) { s.slot.Subnets = []string{"subnet-b"} })
	newTrigger := func(s *scene) { s.slot.Trigger = "x" }
	noUpdates := func(s *scene) { s.batch.UpdateInPlace = false }
	noResizes := func(s *scene) { s.batch.ResizeInPlace = fleet.Off }
	scriptReplaces := func(s *scene) { s.batch.UserDataInPlace = fleet.Off }
	rootUnread := func(s *scene) { s.member.Volumes[0].SizeGiB = 0 }
	wordings{
		"as configured": {sceneWith(), nothing},
		"a new image": {sceneWith(newImage),
			warning(will, `- 1 replaced because a launch setting changed: "a" (i-a)`, "  - ami, 1 member: replaced", "at most 1 extra and 0 unavailable").without("all at once", "Without")},
		"the same, with a volume": {sceneWith(newImage, hasVolume, namesVolume("vol-a")), warning(will, "is terminated first, 1 at a time").without("extra")},
		"a new subnet":            {sceneWith(newSubnet), warning(will, "the subnet is no longer among those configured")},
		"a new trigger":           {sceneWith(newTrigger), warning(will, "replace_triggers changed")},
		"an adoption":             {sceneWith(adopts), warning(will, "adopt_instance_ids names another instance")},
		"a dropped key":           {sceneWith(keyDropped), warning(will, "the key is gone", "all at once, and not as a roll").without("a few at a time")},
		"a surplus":               {sceneWith(hasSpare), warning(will, "leftovers of an interrupted apply: i-s")},

		"a type for spot":           {sceneWith(newType, isSpot), warning(will, "because of the instance type", "A spot member cannot be stopped")},
		"a type, by a switch":       {sceneWith(newType, noResizes), warning(will, "Without resize_in_place = false")},
		"user data, by a switch":    {sceneWith(newScript, scriptReplaces), warning(will, "Without user_data_replace_on_change = true")},
		"a profile, by a switch":    {sceneWith(newProfile, noUpdates), warning(will, "Without update_in_place = false")},
		"a switch that is no cause": {sceneWith(newProfile, noUpdates, newImage), warning(will).without("Without")},

		"an unknown image":          {sceneWith(unknown("ami")), warning(may, "if it turns out unchanged they are kept", "ami, 1 member: (known after apply)")},
		"unknown keys":              {sceneWith(keysUnknown), warning(": this apply may terminate up to 1 instance", "-target")},
		"a disk that is unread":     {sceneWith(rootOf(30), rootUnread, noResizes), warning(may, "- 1 could not be compared", `"a" (i-a)`).without("interrupted")},
		"one that can at most grow": {sceneWith(rootOf(30), rootUnread), nothing},
	}.check(t, update)
}

func TestWarningsOfStops(t *testing.T) {
	const will, may = ": this apply will stop and start members", ": this apply may stop and start members"
	inGroup := edit("target_group_arns", func(s *scene) { s.batch.TargetGroups = []string{"group"} })
	public := func(s *scene) { s.member.PublicIP = "192.0.2.1" }
	elastic := func(s *scene) { s.member.Interface.HasElasticIP = true }
	resizedByHand := func(s *scene) { s.member.Type = "t3.nano" }
	stateUnknown := func(s *scene) { s.batch.StateUnknown = true }
	wordings{
		"a new type": {sceneWith(newType),
			warning(will, `- instance_type, 1 member: changed while stopped: "a" (i-a)`, "are stopped and started, 1 at a time").without("drained", "public", "First-boot", "by hand")},
		"in a target group":  {sceneWith(newType, inGroup), warning(will, "drained, stopped and started")},
		"a public address":   {sceneWith(newType, public), warning(will, "Their public addresses change")},
		"an Elastic IP":      {sceneWith(newType, public, elastic), warning(will).without("public")},
		"new user data":      {sceneWith(newScript), warning(will, "First-boot scripts do not run again").without("#new")},
		"unknown user data":  {sceneWith(unknown("user_data")), warning(may, "if the value that is unknown until apply differs")},
		"resized by hand":    {sceneWith(resizedByHand), warning(will, "(EC2 shows t3.nano)", "replace_outdated_members = false")},
		"an unknown state":   {sceneWith(stateUnknown), warning(may).and(warning(": this apply may stop or start members", "cannot tell which", "all members at once"))},
		"stopped as written": {sceneWith(toBeStopped), nothing},
	}.check(t, update)
}

func TestWarningsOfChangesInPlace(t *testing.T) {
	const inPlace = ": this apply changes members in place"
	toGP3 := edit("root_block_device", func(s *scene) { s.batch.Spec.Root.Type = "gp3" })
	isGP2 := func(s *scene) { s.member.Volumes[0].Type = "gp2" }
	goesWithIt := func(s *scene) { s.member.Volume("vol-a").Keep = false }
	wordings{
		"a profile":          {sceneWith(newProfile), warning(inPlace, "iam_instance_profile, 1 member: changed in place:")},
		"an unknown profile": {sceneWith(unknown("iam_instance_profile")), warning(inPlace, "changed in place, if the value")},
		"a larger disk":      {sceneWith(rootOf(30)), warning(inPlace, "the guest has to extend its file system")},
		"gp3":                {sceneWith(isGP2, toGP3), warning(inPlace, "3,000 IOPS")},
		"a first volume":     {sceneWith(namesVolume("vol-a")), warning(inPlace, "- 1 to have a volume of volume_attachments attached").without("detached")},
		"a volume dropped":   {sceneWith(hasVolume), warning(inPlace, "- 1 to have a volume detached", "unmounted").without("at a time")},
		"a swap":             {sceneWith(hasVolume, namesVolume("vol-b")), warning(inPlace, "detached", "attached", "give up a volume 1 at a time")},
		"an unknown volume":  {sceneWith(hasVolume, namesVolume("")), warning(inPlace, "- 1 may have a volume detached")},
		"a volume to keep":   {sceneWith(hasVolume, namesVolume("vol-a"), goesWithIt), warning(inPlace, "set to outlive the instance")},
	}.check(t, update)
}

func TestWarningsOfWhatNoEditAccountsFor(t *testing.T) {
	const differ, untags = ": members differ from the configuration", ": this apply removes tags that it did not set"
	otherKeyPair := func(s *scene) { s.member.Observed.KeyName = "theirs" }
	tagged := func(s *scene) { s.member.Tags["team"] = "x" }
	tagsUnknown := func(s *scene) { s.unknown = []string{"tags"} }
	unready := func(s *scene) { s.member.Fresh = true }
	imported := func(s *scene) { s.record.KeysGuessed = true }
	secondKey := func(s *scene) {
		slot := *s.slot
		slot.Key = "b"
		slot.SpecHash = s.member.SpecHash
		s.batch.Slots = append(s.batch.Slots, &slot)
	}
	wants := func(state fleet.State) twist { return func(s *scene) { s.batch.State = state } }
	inGroup := func(s *scene) { s.batch.TargetGroups = []string{"group"} }
	wordings{
		"a member has died":    {sceneWith(noMember), warning(differ, `- 1 to launch, as the key has no member: "a"`)},
		"a key that is new":    {sceneWith(noMember, keyRenamed), nothing},
		"a spare fills it":     {sceneWith(noMember, hasSpare), warning(differ, "to fill with an instance that runs already")},
		"a renamed key":        {sceneWith(hasVolume, namesVolume("vol-a"), keyRenamed), warning(differ, "to keep running under a new key", `"b" (i-a)`)},
		"drift that stays":     {sceneWith(otherKeyPair), warning(differ, "key_name, 1 member: left as it is (EC2 shows theirs)", "replace_triggers")},
		"started by hand":      {sceneWith(wants(fleet.Stopped)), warning(differ, "- 1 to stop")},
		"stopped by hand":      {sceneWith(wants(fleet.Running), isStopped), warning(differ, "- 1 to start")},
		"deregistered by hand": {sceneWith(inGroup), warning(differ, "to register in")},
		"never seen ready":     {sceneWith(unready), warning(differ, "- 1 to wait for")},
		"a stranger's tag":     {sceneWith(tagged), warning(differ, `EC2 shows "team" = "x"`).and(warning(untags, `will be removed: "team"`, "remove_other_tags = false"))},
		"and unknown tags":     {sceneWith(tagged, tagsUnknown), warning(untags, `may be removed: "team"`)},
		"an import":            {sceneWith(imported, secondKey, hasSpare), warning(": 2 imported members may not get the key that they had", "adopt_instance_ids")},
	}.check(t, update)
}

func TestWarningsOfEditsThatLeaveMembersAsTheyAre(t *testing.T) {
	const newOnly = ": an edit applies to new members only"
	spared := func(s *scene) { s.batch.ReplaceOutdated = false }
	deleted := edit("key_name", func(s *scene) { s.batch.Spec.KeyName = "" })
	notShown := edit("associate_public_ip_address", func(s *scene) { s.batch.Spec.PublicIP = new(true) })
	hadCores := func(s *scene) { s.prior.Spec.CPU.Cores = 1 }
	wordings{
		"an edit that reaches them": {sceneWith(newType), nothing},
		"a type, and spared":        {sceneWith(newType, spared), warning(newOnly, "since replace_outdated_members is false", "resize_in_place = true")},
		"a deleted line":            {sceneWith(deleted), warning(newOnly, "keep what they have for key_name").without("resize_in_place")},
		"deleted cpu_options":       {sceneWith(hadCores), warning(newOnly, "EC2 resets cpu_options")},
		"what EC2 does not show":    {sceneWith(notShown), warning(newOnly, "EC2 does not show whether they have the value")},
	}.check(t, func(s *scene, p *Plan) { p.Unchanged(s.prior) })
}

func TestWarningsOfWhatTheBatchLetsGoOf(t *testing.T) {
	const will, may = ": this apply will let go of 1 resource", ": this apply may let go of 1 resource"
	const needs = "Any of these that this plan destroys or replaces needs lifecycle { create_before_destroy = true }"
	hadVolume := func(s *scene) {
		hasVolume(s)
		s.prior.Slots[0].Attachments = map[string]string{"/dev/sdf": "vol-a"}
	}
	hadInterface := func(s *scene) {
		s.member.Interface.ID = "eni-a"
		s.prior.Spec.Interface = "eni-a"
	}
	hadSubnet := func(s *scene) { s.prior.Slots[0].Subnets = []string{"subnet-a"} }
	hadPlacement := func(s *scene) {
		s.member.Observed.PlacementGroup = "rack"
		s.prior.Spec.PlacementGroup = "rack"
	}
	hadGroups := func(s *scene) {
		s.member.Observed.SecurityGroups = []string{"sg-1", "sg-2", "sg-by-hand"}
		s.prior.Spec.SecurityGroups = []string{"sg-1", "sg-2"}
	}
	membersUnknown := func(s *scene) { s.unknown = append(s.unknown, "members") }
	oneGroup := func(s *scene) { s.batch.Spec.SecurityGroups = []string{"sg-1"} }
	newSubnet := func(s *scene) { s.slot.Subnets = []string{"subnet-b"} }
	newPlacement := func(s *scene) { s.batch.Spec.PlacementGroup = "other" }
	spared := func(s *scene) { s.batch.ReplaceOutdated = false }
	imported := func(s *scene) { s.record.KeysGuessed = true }
	wordings{
		"a dropped key":            {sceneWith(hadVolume, hadInterface, keyDropped), warning(": this apply will let go of 2 resources", `use "eni-a", "vol-a".`, needs, "take this edit back")},
		"one that names nothing":   {sceneWith(keyDropped), nothing},
		"a dropped volume":         {sceneWith(hadVolume), warning(will, `"vol-a"`)},
		"a replaced volume":        {sceneWith(hadVolume, namesVolume(""), membersUnknown), warning(may, `"vol-a"`)},
		"a replaced interface":     {sceneWith(hadInterface, unknown("network_interface_id"), membersUnknown), warning(may, `"eni-a"`)},
		"a roll":                   {sceneWith(hadVolume, namesVolume("vol-a"), newImage), nothing},
		"a renamed key":            {sceneWith(hadVolume, namesVolume("vol-a"), keyRenamed), nothing},
		"unknown keys":             {sceneWith(hadVolume, keysUnknown, membersUnknown), warning(may, `"vol-a"`)},
		"a dropped subnet":         {sceneWith(hadSubnet, newSubnet), warning(will, `"subnet-a"`)},
		"one that members stay in": {sceneWith(hadSubnet, newSubnet, spared), nothing},
		"a placement group":        {sceneWith(hadPlacement, newPlacement), warning(will, `"rack"`)},
		"a security group":         {sceneWith(hadGroups, oneGroup), warning(will, `use "sg-2".`)},
		"a replaced one":           {sceneWith(hadGroups, oneGroup, unknown("vpc_security_group_ids")), warning(may, `"sg-2"`)},
		"groups that members keep": {sceneWith(hadGroups), nothing},
		"after an import":          {sceneWith(hadGroups, oneGroup, imported), nothing},
	}.check(t, func(s *scene, p *Plan) { p.LetsGo(s.prior) })
}

func TestRefusalsOfAnUpdate(t *testing.T) {
	const (
		cannotEdit = " cannot make an edit on the members that it has"
		mustStop   = " has to stop members for an edit, but max_unavailable is 0"
		unchanged  = "Nothing was changed."
	)
	noneMayGo := func(s *scene) { s.batch.MaxTerminations = new(0) }
	noneUnavailable := func(s *scene) { s.batch.Roll.NoneUnavailable = true }
	noTermination := func(s *scene) { s.batch.Spec.TerminationProtection = new(true) }
	noStop := func(s *scene) { s.batch.Spec.StopProtection = new(true) }
	twoCores := func(s *scene) { s.member.Observed.CPU.Cores = 2 }
	oneCore := func(s *scene) { s.member.Observed.CPU.Cores = 1 }
	wordings{
		"a new image":               {sceneWith(newImage), nothing},
		"max_terminations":          {sceneWith(newImage, noneMayGo), refusal(" would lose too many members", "it is 0, and the update would terminate 1", unchanged, "raise max_terminations")},
		"a smaller disk":            {sceneWith(rootOf(10)), refusal(cannotEdit, "cannot shrink, and has 20 GiB; resize_in_place = false", unchanged)},
		"fewer cores":               {sceneWith(twoCores, ownCores), refusal(cannotEdit, "cpu_options.core_count", "update_in_place = false")},
		"a type beside cpu_options": {sceneWith(oneCore, ownCores, newType), refusal(cannotEdit, "would reset cpu_options, the batch's or its template's; resize_in_place = false")},
		"a type, none unavailable":  {sceneWith(newType, noneUnavailable), refusal(mustStop, "resize_in_place = true", "resize_in_place = false", unchanged)},
		"the same for user data":    {sceneWith(newScript, noneUnavailable), refusal(mustStop, "write user_data_replace_on_change = false").without("resize_in_place")},
		"termination protection":    {sceneWith(newImage, noTermination), refusal(" would terminate 1 protected member", "disable_api_termination", `"a" (i-a)`, unchanged, "To keep them, take back the edit")},
		"stop protection":           {sceneWith(newType, noStop), refusal(" would stop 1 protected member", "disable_api_stop = false").without("disable_api_termination")},
		"a stop for spot":           {sceneWith(toBeStopped, isSpot), refusal(" cannot be stopped", `"a" is a spot instance`, unchanged)},
	}.check(t, func(_ *scene, p *Plan) { p.Refuse() })
}

func TestWarningsOfACreate(t *testing.T) {
	wordings{
		"nothing has its name": {sceneWith(noMember), nothing},
		"an earlier attempt":   {sceneWith(noMember, hasSpare), warning(": this apply takes over 1 instance", batchID).without("terminates")},
		"with a surplus":       {sceneWith(hasSpare), warning(": this apply will terminate 1 instance", "left 2 instances", "It terminates the rest")},
		"and an unknown image": {sceneWith(noMember, hasSpare, unknown("ami")), warning(": this apply may terminate up to 1 instance")},
	}.check(t, func(_ *scene, p *Plan) { p.Takeover(len(p.AtRisk()) > 0) })
}

func TestWarningsOfOtherBatchesOfTheName(t *testing.T) {
	const another = ": another batch of this name (other) has 1 instance"
	beside := func(other fleet.Other) *scene {
		other.ID = "other"
		other.Instances = []string{"i-x"}
		return sceneWith(func(s *scene) { s.record.Others = []fleet.Other{other} })
	}
	wordings{
		"in this state":  {beside(fleet.Other{InState: true}), nothing},
		"older":          {beside(fleet.Other{Finished: true}), warning(another, "terraform import ADDRESS 'other'", "--region us-east-1 --instance-ids i-x").without("launches nothing")},
		"newer":          {beside(fleet.Other{Finished: true, Newer: true}), warning(another, "it launches nothing")},
		"another spec":   {beside(fleet.Other{OtherSpec: true}), warning(": an earlier attempt (other) left 1 instance with other launch settings")},
		"perhaps a copy": {beside(fleet.Other{Unproven: true}), warning(": its tags (other) are on 1 spot instance that it does not hold", "adopt_instance_ids")},
	}.check(t, func(_ *scene, p *Plan) { p.Others() })
}

// The provider looks these up, and hands in what it has found.
func TestWordsForWhatAPlanHasLookedUp(t *testing.T) {
	const skipped = ": a lookup was skipped"
	ids := []string{"i-x"}
	held := func(p *Plan) []reconcile.Held {
		return []reconcile.Held{{Outcome: p.Outcomes[0], Name: "vol-a", Holder: "i-x"}}
	}
	adoptee := newMember("i-x", fleet.Spare, "")
	adoptee.Borrow()
	adoptee.Spot = true
	adoptee.Tags = fleet.Tags{"team": "x"}
	adoptee.Observed.KeyName = "theirs"
	adoptee.Observed.SecurityGroups = []string{"sg-1"}
	for name, c := range map[string]struct {
		say  func(*Plan)
		want said
	}{
		"nothing is held":  {func(p *Plan) { p.Held(nil) }, nothing},
		"a volume is held": {func(p *Plan) { p.Held(held(p)) }, warning(": what a member names is in use", `members["a"]: vol-a is held by i-x`, "10 minutes")},
		"the same port":    {func(p *Plan) { p.OtherPort("members", "group", 0, nil) }, nothing},
		"another port":     {func(p *Plan) { p.OtherPort("members", "group", 81, nil) }, warning(": members are registered on port 81", `target_ports = { "group" = 81 }`)},
		"ports are unread": {func(p *Plan) { p.OtherPort("members", "group", 0, errors.New("no answer")) }, warning(skipped, "no answer").without("Grant")},

		"an adoption": {func(p *Plan) { p.Adoptions([]*fleet.Member{adoptee}) },
			warning(": this apply will adopt 1 instance", "(EC2 shows theirs)", "keep their groups (EC2 shows sg-1)", `will be removed: "team"`, "These are spot instances")},
		"one that is unchecked": {func(p *Plan) { p.Adoptions(nil) }, warning(": this apply may adopt 1 instance", "plan again")},
		"one that is refused":   {func(p *Plan) { p.AdoptionRefused(errors.New("it is gone")) }, refusal(" cannot adopt an instance", "It is gone.")},
		"one that is undone":    {func(p *Plan) { p.GivingBack("gives back", ids) }, warning(": this apply gives back 1 instance", "does not terminate them")},

		"a new name":      {func(p *Plan) { p.Rename(true) }, warning(": this apply will terminate 1 instance", "at once, without a roll")},
		"an unknown name": {func(p *Plan) { p.Rename(false) }, warning(": this apply will terminate 1 instance", "even if the name turns out the same")},

		"kept by another block":    {func(p *Plan) { p.KeptAndDestroyed(ids) }, refusal(" would destroy instances that another block keeps", `"i-x"`, "moved block")},
		"adopted by another batch": {func(p *Plan) { p.AdoptedAndTerminated(ids) }, refusal(" would terminate instances that another is to adopt", `"i-x"`)},
		"named by another batch": {func(p *Plan) { p.NamedAndDeleted([]reconcile.Loss{{ID: "vol-a", NamedBy: "api", DeletedBy: "web"}}) },
			refusal(": this plan would delete what a member names", `vol-a is named by the batch "api"`, "delete_on_termination = false")},

		"a short apply":   {func(p *Plan) { p.Time(time.Minute, 10*time.Minute, 0, "update") }, nothing},
		"a rationed one":  {func(p *Plan) { p.Time(5*time.Minute, 0, 0, "update") }, warning(": this apply takes about 5m0s or more", "rate limits")},
		"a long roll":     {func(p *Plan) { p.Time(0, 20*time.Minute, 0, "update") }, warning(": this apply takes about 20m0s or more", "in waves").without("rate limits", "hours less")},
		"a short timeout": {func(p *Plan) { p.Time(time.Minute, 0, time.Second, "update") }, warning(": timeouts.update is too short", "It is 1s", "about 1m0s")},
	} {
		t.Run(name, func(t *testing.T) {
			s := sceneWith(adopts)
			c.say(s.plan())
			s.check(t, c.want)
		})
	}
}
