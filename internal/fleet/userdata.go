package fleet

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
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

// userData reads as a digest, and is set from text.
func userData() Field[Spec] {
	return Field[Spec]{
		Get: func(s *Spec) string { return UserDataDigest(s.GuestUserData()) },
		Set: (*Spec).SetUserDataText,
		argument: func(s *Spec) string {
			// Terraform normalises its strings, and so cannot hold every text in one.
			text := string(s.GuestUserData())
			if !utf8.ValidString(text) || !norm.NFC.IsNormalString(text) || LooksEncoded(text) {
				return ""
			}
			return text
		},
	}
}

// userDataBase64 reads as nothing, as userData has the value.
func userDataBase64() Field[Spec] {
	return Field[Spec]{
		Get: func(*Spec) string { return "" },
		Set: func(s *Spec, text string) {
			s.UserData, _ = base64.StdEncoding.DecodeString(text) // validation refuses what is not base64
			s.UserDataEncoded = false
		},
		argument: func(s *Spec) string { return base64.StdEncoding.EncodeToString(s.GuestUserData()) },
	}
}
