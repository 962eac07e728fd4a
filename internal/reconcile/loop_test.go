package reconcile

import (
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/awsapi"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sandbox"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestMain(m *testing.M) {
	if err := sandbox.Isolate(); err != nil {
		panic(err)
	}
	m.Run()
}

// process is one provider process, on a simulated account that is reached in memory.
type process struct {
	*sim.Cloud
	t      *testing.T
	client *awsapi.Client
	ledger *Ledger
}

func inProcess(t *testing.T, test func(process)) {
	synctest.Test(t, func(t *testing.T) {
		cloud := sim.New(sim.Options{Boot: 3 * time.Second, Shutdown: 3 * time.Second, ListLag: 2 * time.Second})
		client, err := awsapi.New(t.Context(), awsapi.Config{
			Limits: awsapi.DefaultLimits(), Log: slog.New(slog.DiscardHandler), Random: rand.Float64,
			HTTPClient: sim.Network{Handler: sim.NewFront(cloud, sim.Limits{}), Latency: 50 * time.Millisecond},
		})
		if err != nil {
			t.Fatal(err)
		}
		test(process{cloud, t, client, NewLedger()})
	})
}

func (p process) runner() Runner {
	return Runner{Cloud: p.client.Session(), Ledger: p.ledger, Log: slog.New(slog.DiscardHandler), Random: rand.Uint64}
}

func batchOf(name, id string, n int, instanceType string) *fleet.Batch {
	b := &fleet.Batch{Name: name, ID: id, Min: n, Spec: fleet.Spec{AMI: "ami-11111111"}, ReplaceOutdated: true, Roll: fleet.Roll{Surge: 4, Unavailable: 4, HealthTimeout: time.Minute}}
	var slots []*fleet.Slot
	for key := range n {
		slots = append(slots, &fleet.Slot{
			Key: strconv.Itoa(key), Tags: fleet.Tags{"Name": strconv.Itoa(key)}, Subnets: []string{"subnet-a", "subnet-b", "subnet-c"},
			Types: []string{instanceType}, Spec: &b.Spec, SpecHash: b.Spec.Hash(),
		})
	}
	b.SetSlots(slots)
	return b
}

func (p process) create(name string, n int) (*fleet.Batch, *fleet.Record) {
	b, record := batchOf(name, "", n, "m5.large"), &fleet.Record{}
	p.succeeds(p.runner().Create(p.t.Context(), b, record, false))
	for _, m := range record.Members {
		m.Origin = fleet.Known // as after a trip through state
	}
	return b, record
}

func (p process) succeeds(_ Report, err error) {
	p.t.Helper()
	if err != nil {
		p.t.Error(err)
	}
}

func (p process) has(live, everLaunched int) {
	p.t.Helper()
	if len(p.Live()) != live || len(p.Instances()) != everLaunched {
		p.t.Errorf("%d of %d instances are live, want %d of %d", len(p.Live()), len(p.Instances()), live, everLaunched)
	}
}

// Under -race, this is what exercises the ledger, the gates, and parallel launches and writes.
func TestBatchesSharingAProcessEachConverge(t *testing.T) {
	inProcess(t, func(p process) {
		var all sync.WaitGroup
		for _, name := range []string{"a", "b", "c"} {
			all.Go(func() {
				b, record := p.create(name, 12)
				resized := batchOf(name, b.ID, 12, "c5.large")
				if name == "a" {
					resized.ResizeInPlace = fleet.Off
				}
				p.succeeds(p.runner().Update(p.t.Context(), resized, record))
				if left := diff.Plan(resized, record); !left.Empty() {
					p.t.Errorf("%s has changes left: %+v", name, left)
				}
				p.succeeds(p.runner().Delete(p.t.Context(), resized, record, nil))
			})
		}
		all.Wait()
		p.has(0, 48)
	})
}

func TestAnUpdateDoesNotRefillWhatItsPlanKept(t *testing.T) {
	inProcess(t, func(p process) {
		b, record := p.create("web", 3)
		p.Reclaim(record.Members[0].ID)
		time.Sleep(time.Minute)
		if report, err := p.runner().Update(p.t.Context(), b, record); err != nil || !errors.Is(report.Short, errDiedSincePlan) {
			t.Errorf("report %+v, error %v", report, err)
		}
		p.has(2, 3)
	})
}

func TestTheCheckBeforeTerminations(t *testing.T) {
	inProcess(t, func(p process) {
		b, record := p.create("web", 3)
		for name, c := range map[string]struct {
			batch  *fleet.Batch
			permit diff.Permit
			most   *int
		}{
			"not in the plan":     {b, diff.Permit{}, nil},
			"another batch's":     {&fleet.Batch{ID: "another"}, diff.Everything(), nil},
			"more than the guard": {b, diff.Everything(), new(2)},
		} {
			l := p.runner().newLoop(c.batch, record, c.permit)
			l.terminator.maxTerminations = c.most
			var edits []fleet.Edit
			for _, m := range record.Members {
				edits = append(edits, fleet.Edit{Change: fleet.Change{Action: fleet.Terminate}, Member: m, Resource: m.ID})
			}
			if err := l.executor.dispatch(p.t.Context(), edits); err == nil {
				t.Errorf("%s: no error", name)
			}
		}
		p.has(3, 3)
	})
}

func TestADeleteGivesBackAnAdoptionThatItsPlanDidNotSee(t *testing.T) {
	inProcess(t, func(p process) {
		b, record := p.create("web", 2)
		const id = "i-0123456789abcdef0"
		p.Put(sim.Instance{ID: id, Subnet: "subnet-a", Tags: fleet.Tags{fleet.TagBatch: "web", fleet.TagID: b.ID, fleet.TagAdopted: id}})
		report, err := p.runner().Delete(p.t.Context(), b, record, nil)
		if err != nil || !slices.Equal(report.GivenBack, []string{id}) || len(p.Instance(id).Tags) > 0 {
			t.Errorf("report %+v, error %v, and the tags %v", report, err, p.Instance(id).Tags)
		}
		p.has(1, 3)
	})
}
