package fleet

import "testing"

func TestUserDataThatIsBase64IsNotEncodedAgain(t *testing.T) {
	for text, want := range map[string]string{
		"#!/bin/sh\r\n":      "#!/bin/sh\r\n",
		"IyEvYmluL3NoCg==":   "#!/bin/sh\n",
		"IyEvYmlu\nL3NoCg==": "#!/bin/sh\n",
		"H4sIAAAA":           "\x1f\x8b\x08\x00\x00\x00",
		"djE=":               "v1",
		"blue":               "blue",
		"\n":                 "\n",
	} {
		var spec Spec
		spec.SetUserDataText(text)
		if got := string(spec.GuestUserData()); got != want {
			t.Errorf("for %q the guest gets %q, want %q", text, got, want)
		}
		if spec.Hash() != (Spec{UserData: []byte(text)}).Hash() {
			t.Errorf("the hash for %q is not that of its text", text)
		}
	}
}
