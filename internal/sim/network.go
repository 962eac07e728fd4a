package sim

import (
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"syscall"
	"time"
)

// Network is an HTTP client that delivers to a handler in memory. Under testing/synctest
// it lets hours of calls take no real time.
type Network struct {
	Handler http.Handler
	// Each way takes between half and one and a half times this.
	Latency time.Duration
}

// Do implements the SDK's HTTP client.
func (n Network) Do(r *http.Request) (*http.Response, error) {
	if err := n.travel(r); err != nil {
		return nil, err
	}
	answer := httptest.NewRecorder()
	if aborted := n.serve(answer, r.Clone(r.Context())); aborted {
		return nil, &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}
	}
	if err := n.travel(r); err != nil {
		return nil, err
	}
	return answer.Result(), nil
}

func (n Network) travel(r *http.Request) error {
	select {
	case <-time.After(n.Latency/2 + rand.N(n.Latency+1)):
	case <-r.Context().Done():
	}
	return r.Context().Err()
}

func (n Network) serve(w http.ResponseWriter, r *http.Request) (aborted bool) {
	defer func() {
		cause := recover()
		if err, _ := cause.(error); errors.Is(err, http.ErrAbortHandler) {
			aborted = true
		} else if cause != nil {
			panic(cause)
		}
	}()
	n.Handler.ServeHTTP(w, r)
	return false
}
