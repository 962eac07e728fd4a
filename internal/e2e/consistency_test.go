package e2e

import (
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestNewInstancesAreNotVisibleYet(t *testing.T) {
	slow := sim.Options{IDLag: 45 * time.Second, Flicker: 45 * time.Second, EmptyPages: true}
	t.Run("plan follows at once", func(t *testing.T) {
		Virtually(t, slow, func(t *testing.T, w *Workspace) {
			w.MustApply(NamedMembers(50))
			Equal(t, "ever launched", len(w.Instances()), 50)
			Equal(t, "distinct names", len(w.LiveBy(ByTag("Name"))), 50)
			w.Finish(50)
		})
	})
	t.Run("destroy follows Ctrl-C at once", func(t *testing.T) {
		Virtually(t, slow, func(t *testing.T, w *Workspace) {
			time.AfterFunc(time.Second, w.Interrupt)
			w.ApplyFails(Count(50))
			w.MustDestroy()
			Equal(t, "states", w.Count(), map[string]int{"terminated": 50})
		})
	})
}

func TestLaggingListing(t *testing.T) {
	Virtually(t, sim.Options{ListLag: time.Minute}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(50))
		w.Settled(50)
		w.MustApply(Count(60))
		Equal(t, "ever launched", len(w.Instances()), 60)
		w.Finish(60)
	})
}

func TestNewReferencesAreNotVisibleYet(t *testing.T) {
	const adoptee = "i-0123456789abcdef0"
	const reserved = "capacity_reservation_specification {\ncapacity_reservation_target { capacity_reservation_id = \"cr-1\" }\n}"
	two := Count(2) + "\n"
	for name, c := range map[string]struct{ lines, value, error string }{
		"profile":            {Count(500) + "\n" + `iam_instance_profile = "web"`, "web", "iam_instance_profile"},
		"security group":     {two + `vpc_security_group_ids = ["sg-1"]`, "sg-1", "vpc_security_group_ids"},
		"subnet":             {two + `subnet_id = "subnet-a"`, "subnet-a", "subnet_id"},
		"image":              {two, OldAMI, "Correct ami"},
		"image with a root":  {two + rootOf(20), OldAMI, "Correct ami"},
		"key pair":           {two + `key_name = "ops"`, "ops", "key_name"},
		"placement group":    {two + `placement_group = "near"`, "near", "placement_group"},
		"launch template":    {two + `launch_template { name = "base" }`, "base", "launch_template"},
		"reservation":        {two + reserved, "cr-1", "cr-1"},
		"snapshot":           {two + "ebs_block_device {\ndevice_name = \"/dev/sdf\"\nsnapshot_id = \"snap-1\"\n}", "snap-1", "snap-1"},
		"target group":       {two + InGroup, Group, "target_group_arns"},
		"instance to adopt":  {two + `adopt_instance_ids = { 0 = "` + adoptee + `" }`, adoptee, "does not exist"},
		"address's subnet":   {MembersWith(2, WithAddress), "subnet-a", "does not exist"},
		"interface":          {MembersWith(2, WithInterface), InterfaceID(1), "does not exist"},
		"volume":             {MembersWith(2, WithVolume), VolumeID(1), "does not exist"},
		"image with volumes": {MembersWith(2, WithVolume), OldAMI, "Correct ami"},
	} {
		lag := 15 * time.Second
		if name == "profile" {
			lag = 2 * time.Minute
		}
		hide := func(w *Workspace, d time.Duration) {
			w.PutNamed(2)
			w.PutTemplate("base", sim.Template{})
			w.Put(sim.Instance{ID: adoptee, AMI: OldAMI, Type: "m5.large", Subnet: "subnet-a"})
			w.Hide(c.value, d)
		}
		t.Run(name+" appears", func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				hide(w, lag-time.Second)
				AtMost(t, "virtual time", Timed(func() { w.MustApply(c.lines) }), lag+15*time.Second)
			})
		})
		t.Run(name+" is misspelt", func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				hide(w, time.Hour)
				took := Timed(func() { Says(t, w.ApplyFails(c.lines), c.error) })
				AtMost(t, "virtual time", took, lag+7*time.Second)
				Equal(t, "instances launched", len(w.Instances())-1, 0)
			})
		})
	}
}

// Each of EC2's APIs hears of a new thing in its own time.
func TestWhatThePlanHasSeenMayBeUnseenByTheApply(t *testing.T) {
	for _, after := range []string{"the plan", "DescribeNetworkInterfaces"} {
		t.Run("after "+after, func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				w.PutNamed(1)
				w.MustApply(NamedMembers(1))
				plan := w.MustPlan(MembersWith(1, WithInterface))
				hide := func() { w.Hide(InterfaceID(0), 12*time.Second) }
				if after == "the plan" {
					hide()
				}
				w.OnCall(after, 2, sim.Fault{Then: hide})
				w.ApplySaved(plan)
				Equal(t, "interfaces", w.Holders(1, InterfaceID), w.IDs())
			})
		})
	}
}
