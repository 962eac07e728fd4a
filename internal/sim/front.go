package sim

import (
	"bytes"
	"cmp"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"
)

// Front stands before an emulator, and throttles, disturbs and records the calls to it.
type Front struct {
	backend http.Handler
	limits  Limits

	mu      sync.Mutex
	buckets map[string]*bucket
	faults  func(Call) Fault
	log     []Entry
}

// Fault is what goes wrong with one call. The zero value is nothing.
type Fault struct {
	// Error is the answer, and the call does not happen.
	Error *Error
	// The rest let the call happen, and disturb its reply.
	ErrorAfter *Error
	LoseReply  bool
	Delay      time.Duration
	// Then runs once the call has happened, before the reply.
	Then func()
}

// Entry is a call that the front has seen.
type Entry struct {
	Call
	At        time.Time
	Throttled bool
	Failed    bool // includes Throttled
}

// Log is a list of calls in order of arrival.
type Log []Entry

// Of returns the calls to any of the actions.
func (l Log) Of(actions ...string) Log {
	return slices.DeleteFunc(slices.Clone(l), func(e Entry) bool { return !slices.Contains(actions, e.Action) })
}

// Throttles counts the throttled calls.
func (l Log) Throttles() int {
	return len(slices.DeleteFunc(slices.Clone(l), func(e Entry) bool { return !e.Throttled }))
}

// NewFront returns a front with full buckets.
func NewFront(backend http.Handler, limits Limits) *Front {
	limits.Scale = cmp.Or(limits.Scale, 1)
	return &Front{backend: backend, limits: limits, buckets: map[string]*bucket{}}
}

// SetFaults installs a function that is asked about every call, one at a time. Nil removes it.
func (f *Front) SetFaults(faults func(Call) Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.faults = faults
}

// Log returns the calls so far.
func (f *Front) Log() Log {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.log)
}

func (f *Front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	call := readCall(r)
	fault, entry := f.arrive(call)
	if fault.Error != nil {
		writeError(w, call, fault.Error)
		return
	}

	answer := httptest.NewRecorder()
	f.backend.ServeHTTP(answer, r)
	f.mu.Lock()
	f.log[entry].Failed = answer.Code != http.StatusOK
	f.refund(call, bytes.Count(answer.Body.Bytes(), []byte("<instanceId>")))
	f.mu.Unlock()

	if fault.Then != nil {
		fault.Then()
	}
	if fault.Delay > 0 {
		select {
		case <-time.After(fault.Delay):
		case <-r.Context().Done():
		}
	}
	switch {
	case fault.LoseReply:
		panic(http.ErrAbortHandler)
	case fault.ErrorAfter != nil:
		writeError(w, call, fault.ErrorAfter)
	default:
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w) // the client may have gone
	}
}

func (f *Front) arrive(call Call) (fault Fault, entry int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.faults != nil {
		fault = f.faults(call)
	}
	if fault.Error == nil && !f.admit(call) {
		fault.Error = Throttle(call)
	}
	failed := fault.Error != nil
	f.log = append(f.log, Entry{call, time.Now(), failed && *fault.Error == *Throttle(call), failed})
	return fault, len(f.log) - 1
}
