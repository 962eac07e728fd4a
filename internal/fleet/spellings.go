package fleet

import (
	"slices"
	"strconv"
	"strings"
)

// imageParameter starts an ami that names an SSM parameter.
const imageParameter = "resolve:ssm:"

// Same reports whether two texts are one value of the setting.
func (s *Setting) Same(a, b string) bool { return a == b || s.meaningOf(a) == s.meaningOf(b) }

// Comparable is false of a value that EC2 shows only resolved, so that we cannot tell whether an instance has it.
func (s *Setting) Comparable(text string) bool {
	return s.Indirect == "" || !strings.HasPrefix(s.meaningOf(text), s.Indirect)
}

func (s *Setting) meaningOf(text string) string {
	if s.Meaning == nil {
		return text
	}
	return s.Meaning(text)
}

// profileMeaning takes a name or an ARN. IAM tells no names apart by their case.
func profileMeaning(text string) string { return strings.ToLower(ProfileName(text)) }

// priceMeaning is the same for "0.05", "0.050" and ".05".
func priceMeaning(text string) string {
	price, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return text
	}
	return strconv.FormatFloat(price, 'f', -1, 64)
}

// keyMeaning takes a KMS key's ID or alias, or the ARN of either.
func keyMeaning(text string) string {
	return strings.TrimPrefix(text[strings.LastIndex(text, ":")+1:], "key/")
}

// attachmentPoint is the same for /dev/sdf, /dev/xvdf and xvdf, which EC2 takes for one.
func attachmentPoint(device string) string {
	name := strings.TrimPrefix(device, "/dev/")
	return strings.TrimPrefix(strings.TrimPrefix(name, "xvd"), "sd")
}

// SameDevice reports whether two device names are one attachment point.
func SameDevice(a, b string) bool { return attachmentPoint(a) == attachmentPoint(b) }

// VolumeTakes reports whether a volume of the type can be given the setting. A type that is not known may.
// EC2 reports IOPS for the older types too, but they follow from the size.
func VolumeTakes(volumeType, setting string) bool {
	switch setting {
	case "iops":
		return !slices.Contains([]string{"standard", "gp2", "st1", "sc1"}, volumeType)
	case "throughput":
		return volumeType == "" || strings.HasPrefix(volumeType, "gp3")
	}
	return true
}
