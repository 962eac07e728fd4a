package e2e

import (
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestNewInstancesAreNotVisibleYet(t *testing.T) {
	slow := sim.Options{IDLag: 45 * time.Second, Flicker: 45 * time.Second, EmptyPages: true}
	t.Run("plan follows at once", func(t *testing.T) {
		virtually(t, slow, func(t *testing.T, w *workspace) {
			w.apply(namedMembers(50))
			equal(t, "ever launched", len(w.Instances()), 50)
			equal(t, "distinct names", len(w.liveBy(byTag("Name"))), 50)
			w.finish(50)
		})
	})
	t.Run("destroy follows Ctrl-C at once", func(t *testing.T) {
		virtually(t, slow, func(t *testing.T, w *workspace) {
			time.AfterFunc(time.Second, w.interrupt)
			w.applyFails(count(50))
			w.destroy()
			equal(t, "states", w.Count(), map[string]int{"terminated": 50})
		})
	})
}

func TestLaggingListing(t *testing.T) {
	virtually(t, sim.Options{ListLag: time.Minute}, func(t *testing.T, w *workspace) {
		w.apply(count(50))
		w.settled(50)
		w.apply(count(60))
		equal(t, "ever launched", len(w.Instances()), 60)
		w.finish(60)
	})
}

func TestNewReferencesAreNotVisibleYet(t *testing.T) {
	const adoptee = "i-0123456789abcdef0"
	const reserved = "capacity_reservation_specification {\ncapacity_reservation_target { capacity_reservation_id = \"cr-1\" }\n}"
	two := count(2) + "\n"
	for name, c := range map[string]struct{ lines, value, error string }{
		"profile":            {count(500) + "\n" + `iam_instance_profile = "web"`, "web", "iam_instance_profile"},
		"security group":     {two + `vpc_security_group_ids = ["sg-1"]`, "sg-1", "vpc_security_group_ids"},
		"subnet":             {two + `subnet_id = "subnet-a"`, "subnet-a", "subnet_id"},
		"image":              {two, oldAMI, "Correct ami"},
		"image with a root":  {two + rootOf(20), oldAMI, "Correct ami"},
		"key pair":           {two + `key_name = "ops"`, "ops", "key_name"},
		"placement group":    {two + `placement_group = "near"`, "near", "placement_group"},
		"launch template":    {two + `launch_template { name = "base" }`, "base", "launch_template"},
		"reservation":        {two + reserved, "cr-1", "cr-1"},
		"snapshot":           {two + "ebs_block_device {\ndevice_name = \"/dev/sdf\"\nsnapshot_id = \"snap-1\"\n}", "snap-1", "snap-1"},
		"target group":       {two + inGroup, group, "target_group_arns"},
		"instance to adopt":  {two + `adopt_instance_ids = { 0 = "` + adoptee + `" }`, adoptee, "does not exist"},
		"address's subnet":   {membersWith(2, withAddress), "subnet-a", "does not exist"},
		"interface":          {membersWith(2, withInterface), interfaceID(1), "does not exist"},
		"volume":             {membersWith(2, withVolume), volumeID(1), "does not exist"},
		"image with volumes": {membersWith(2, withVolume), oldAMI, "Correct ami"},
	} {
		lag := 15 * time.Second
		if name == "profile" {
			lag = 2 * time.Minute
		}
		hide := func(w *workspace, d time.Duration) {
			w.putNamed(2)
			w.PutTemplate("base", sim.Template{})
			w.Put(sim.Instance{ID: adoptee, AMI: oldAMI, Type: "m5.large", Subnet: "subnet-a"})
			w.Hide(c.value, d)
		}
		t.Run(name+" appears", func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				hide(w, lag-time.Second)
				atMost(t, "virtual time", timed(func() { w.apply(c.lines) }), lag+15*time.Second)
			})
		})
		t.Run(name+" is misspelt", func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				hide(w, time.Hour)
				took := timed(func() { says(t, w.applyFails(c.lines), c.error) })
				atMost(t, "virtual time", took, lag+7*time.Second)
				equal(t, "instances launched", len(w.Instances())-1, 0)
			})
		})
	}
}

// Each of EC2's APIs hears of a new thing in its own time.
func TestWhatThePlanHasSeenMayBeUnseenByTheApply(t *testing.T) {
	for _, after := range []string{"the plan", "DescribeNetworkInterfaces"} {
		t.Run("after "+after, func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				w.putNamed(1)
				w.apply(namedMembers(1))
				plan := w.plan(membersWith(1, withInterface))
				hide := func() { w.Hide(interfaceID(0), 12*time.Second) }
				if after == "the plan" {
					hide()
				}
				w.onCall(after, 2, sim.Fault{Then: hide})
				w.applySaved(plan)
				equal(t, "interfaces", w.holders(1, interfaceID), w.ids())
			})
		})
	}
}
