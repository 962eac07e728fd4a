package sim

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"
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

// Do implements the SDK's HTTP client. The delays follow from the request and the time,
// so on virtual time a run repeats exactly.
func (n Network) Do(r *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	delays := rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE(body)), uint64(time.Now().UnixNano())))
	if err := n.travel(r, delays); err != nil {
		return nil, err
	}
	answer, delivered := httptest.NewRecorder(), r.Clone(r.Context())
	delivered.Body = io.NopCloser(bytes.NewReader(body))
	if aborted := n.serve(answer, delivered); aborted {
		return nil, &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}
	}
	if err := n.travel(r, delays); err != nil {
		return nil, err
	}
	return answer.Result(), nil
}

func (n Network) travel(r *http.Request, delays *rand.Rand) error {
	select {
	case <-time.After(n.Latency/2 + time.Duration(delays.Int64N(int64(n.Latency)+1))):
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
