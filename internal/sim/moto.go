package sim

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

var (
	anyInstanceID = regexp.MustCompile(`\bi-[0-9a-f]{17}\b`)
	launchTime    = regexp.MustCompile(`(?s)(<instanceId>i-[0-9a-f]+</instanceId>.*?)<launchTime>.*?</launchTime>`)
	runningState  = regexp.MustCompile(`(?s)<instanceId>(i-[0-9a-f]+)</instanceId>.*?<instanceState>.*?</instanceState>`)
)

// Moto forwards calls to a moto server, correcting three things: moto launches MinCount where EC2 launches
// up to MaxCount, its instances run at once rather than after boot, and a start leaves their launch time as it is.
func Moto(server *url.URL, boot time.Duration) http.Handler {
	var launched, started sync.Map // instance ID to time.Time
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call := readCall(r)
		if call.Action == "RunInstances" {
			call.Params.Set("MinCount", call.Params.Get("MaxCount"))
		}
		form := call.Params.Encode()
		proxy := httputil.ReverseProxy{
			Rewrite: func(p *httputil.ProxyRequest) {
				p.SetURL(server)
				p.Out.Body, p.Out.ContentLength = io.NopCloser(strings.NewReader(form)), int64(len(form))
				p.Out.Header.Del("Accept-Encoding")
			},
			ModifyResponse: func(response *http.Response) error {
				body, err := io.ReadAll(response.Body)
				_ = response.Body.Close() // fully read
				switch call.Action {
				case "RunInstances", "CreateFleet":
					for _, id := range anyInstanceID.FindAll(body, -1) {
						launched.Store(string(id), time.Now())
					}
				case "StartInstances":
					for _, id := range anyInstanceID.FindAll(body, -1) {
						started.Store(string(id), time.Now())
					}
				case "DescribeInstances":
					body = launchTime.ReplaceAllFunc(body, func(instance []byte) []byte {
						at, ok := started.Load(string(anyInstanceID.Find(instance)))
						if !ok {
							return instance
						}
						return launchTime.ReplaceAll(instance, []byte("${1}"+leaf("launchTime", at.(time.Time).UTC().Format(time.RFC3339Nano))))
					})
					body = runningState.ReplaceAllFunc(body, func(instance []byte) []byte {
						if at, ok := launched.Load(string(anyInstanceID.Find(instance))); !ok || time.Since(at.(time.Time)) >= boot {
							return instance
						}
						return []byte(strings.NewReplacer("<code>16<", "<code>0<", "<name>running<", "<name>pending<").Replace(string(instance)))
					})
				}
				response.Body = io.NopCloser(bytes.NewReader(body))
				response.Header.Set("Content-Length", strconv.Itoa(len(body)))
				return err
			},
		}
		proxy.ServeHTTP(w, r)
	})
}
