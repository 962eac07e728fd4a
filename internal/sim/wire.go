package sim

import (
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	ec2Version = "2016-11-15"
	elbVersion = "2015-12-01"
	requestID  = "00000000-0000-4000-8000-000000000000"
)

// Call is a request in AWS's query protocol.
type Call struct {
	Action    string
	Params    url.Values
	AccessKey string
	Region    string
	UserAgent string
	Signed    time.Time
}

func readCall(r *http.Request) Call {
	_ = r.ParseForm() // a malformed form has no Action, which is refused
	_, scope, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
	call := Call{Action: r.Form.Get("Action"), Params: r.Form, UserAgent: r.UserAgent()}
	call.Signed, _ = time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date")) // an unsigned call has none
	if parts := strings.Split(scope, "/"); len(parts) > 2 {
		call.AccessKey, call.Region = parts[0], parts[2]
	}
	return call
}

func (c Call) isEC2() bool { return c.Params.Get("Version") == ec2Version }
func (c Call) isELB() bool { return c.Params.Get("Version") == elbVersion }

// Int returns a numeric parameter, or 0.
func (c Call) Int(name string) int {
	n, _ := strconv.Atoi(c.Params.Get(name))
	return n
}

// List returns a list parameter. The pattern has %d where the index goes.
func (c Call) List(pattern string) (values []string) {
	for n := 1; c.Params.Has(fmt.Sprintf(pattern, n)); n++ {
		values = append(values, c.Params.Get(fmt.Sprintf(pattern, n)))
	}
	return values
}

// Names reports whether any parameter is one of the IDs.
func (c Call) Names(ids ...string) bool {
	for _, values := range c.Params {
		if slices.Contains(ids, values[0]) {
			return true
		}
	}
	return false
}

func (c Call) tags(prefix string) map[string]string {
	tags := map[string]string{}
	for n, key := range c.List(prefix + ".%d.Key") {
		tags[key] = c.Params.Get(fmt.Sprintf("%s.%d.Value", prefix, n+1))
	}
	return tags
}

// Error is an AWS error reply.
type Error struct {
	Status        int
	Code, Message string
}

func refusal(code, format string, args ...any) *Error {
	return &Error{http.StatusBadRequest, code, fmt.Sprintf(format, args...)}
}

// reply is the XML inside a response.
type reply []string

func element(name string, children ...string) string {
	return "<" + name + ">" + strings.Join(children, "") + "</" + name + ">"
}

func leaf[T string | int | bool](name string, value T) string {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, fmt.Append(nil, value)) // a Builder cannot fail
	return element(name, escaped.String())
}

func items[T any](name string, values []T, render func(T) string) string {
	rendered := make([]string, len(values))
	for n, value := range values {
		rendered[n] = element("item", render(value))
	}
	return element(name, rendered...)
}

func tagSet(tags map[string]string) string {
	return items("tagSet", slices.Sorted(maps.Keys(tags)), func(key string) string { return leaf("key", key) + leaf("value", tags[key]) })
}

func writeReply(w http.ResponseWriter, call Call, body reply) {
	content := leaf("requestId", requestID) + strings.Join(body, "")
	if !call.isEC2() {
		content = element(call.Action+"Result", body...) + element("ResponseMetadata", leaf("RequestId", requestID))
	}
	writeXML(w, http.StatusOK, element(call.Action+"Response", content))
}

func writeError(w http.ResponseWriter, call Call, e *Error) {
	detail := element("Error", leaf("Code", e.Code), leaf("Message", e.Message))
	if call.isEC2() {
		writeXML(w, e.Status, element("Response", element("Errors", detail), leaf("RequestID", requestID)))
	} else {
		writeXML(w, e.Status, element("ErrorResponse", detail, leaf("RequestId", requestID)))
	}
}

func writeXML(w http.ResponseWriter, status int, document string) {
	w.Header().Set("Content-Type", "text/xml;charset=UTF-8")
	w.Header().Set("X-Amzn-Requestid", requestID)
	w.WriteHeader(status)
	_, _ = w.Write([]byte(xml.Header + document)) // the client may have gone
}
