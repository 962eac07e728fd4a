package stored

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
)

// version rises, with a migration in Unpack, when a stored value changes its meaning.
const version = 1

type envelope struct {
	Version int    `json:"version"`
	Gzip    []byte `json:"gzip"` // the value's JSON, which shrinks well as members have much in common
}

// Pack encodes the value for private state. It returns nil for nil.
func Pack[T any](value *T) ([]byte, error) {
	if value == nil {
		return nil, nil
	}
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(writer).Encode(value), writer.Close()); err != nil {
		return nil, err
	}
	return json.Marshal(envelope{version, packed.Bytes()})
}

// Unpack decodes what this or an earlier release has packed.
func Unpack[T any](encoded []byte, value *T) error {
	var e envelope
	if err := json.Unmarshal(encoded, &e); err != nil {
		return err
	}
	if e.Version != version {
		return fmt.Errorf("it has format version %d, and this release reads version %d", e.Version, version)
	}
	reader, err := gzip.NewReader(bytes.NewReader(e.Gzip))
	if err != nil {
		return err
	}
	return json.NewDecoder(reader).Decode(value)
}
