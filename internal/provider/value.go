package provider

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// value is a Terraform value in plain Go. The zero value is null.
type value[T any] struct {
	is           T
	set, unknown bool
}

type textByKey = value[map[string]value[string]]

type wireValue interface {
	msgpack.CustomEncoder
	msgpack.CustomDecoder
}

func known[T any](is T) value[T] { return value[T]{is: is, set: true} }

// DecodeMsgpack reads Terraform's wire format, in which an extension type is an unknown value.
func (v *value[T]) DecodeMsgpack(d *msgpack.Decoder) error {
	code, err := d.PeekCode()
	if v.unknown = msgpcode.IsExt(code); err != nil || v.unknown || code == msgpcode.Nil {
		return d.Skip()
	}
	v.set = true
	return d.Decode(&v.is)
}

func (v value[T]) EncodeMsgpack(e *msgpack.Encoder) error {
	switch {
	case v.unknown:
		return e.Encode(msgpack.RawMessage{msgpcode.FixExt1, 0, 0})
	case v.set:
		return e.Encode(v.is)
	}
	return e.EncodeNil()
}

func (v *value[T]) UnmarshalJSON(data []byte) error {
	v.set = string(data) != "null"
	return json.Unmarshal(data, &v.is)
}

// wireNumber is a number, which Terraform sends as an integer, a float or text.
type wireNumber float64

func (n *wireNumber) DecodeMsgpack(d *msgpack.Decoder) error {
	raw, err := d.DecodeInterface()
	parsed, _ := strconv.ParseFloat(fmt.Sprint(raw), 64) // too large is infinite, which validation refuses
	*n = wireNumber(parsed)
	return err
}
