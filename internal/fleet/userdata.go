package fleet

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"unicode/utf8"
)

// SetUserDataText takes the value of user_data. Like aws_instance, it does not encode base64 a second time.
func (s *Spec) SetUserDataText(text string) {
	s.UserData = []byte(text)
	s.UserDataEncoded = LooksEncoded(text)
}

// GuestUserData returns the bytes that the guest is to get.
func (s *Spec) GuestUserData() []byte {
	if !s.UserDataEncoded {
		return s.UserData
	}
	decoded, _ := base64.StdEncoding.DecodeString(string(s.UserData)) // LooksEncoded has decoded it before
	return decoded
}

// LooksEncoded reports whether the text is base64. A short word such as "blue" is so only by chance, and does not count.
func LooksEncoded(text string) bool {
	const longestWord = 255
	decoded, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(decoded) == 0 {
		return false
	}
	holdsText := len(decoded) > 3 && utf8.Valid(decoded)
	holdsGzip := bytes.HasPrefix(decoded, []byte("\x1f\x8b"))
	isWord := len(text) <= longestWord && !strings.Contains(text, "=")
	return holdsText || holdsGzip || !isWord
}

// UserDataDigest stands for user data in Settings, which are stored. It is "" for none.
func UserDataDigest(data []byte) string {
	if len(data) == 0 {
		return ""
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(data))
}
