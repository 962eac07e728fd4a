package sim

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"
)

// modification is a volume's, from ModifyVolume.
type modification struct {
	started, ends time.Time // of the state modifying
	fails         bool
	sizeGiB       int
	call          Call
}

func (c *Cloud) stateOf(m modification, asOf time.Time) string {
	switch {
	case asOf.Before(m.ends):
		return "modifying"
	case m.fails:
		return "failed"
	case asOf.Before(m.ends.Add(c.options.Optimizing)):
		return "optimizing"
	}
	return "completed"
}

// modificationState is that of the volume's last modification, or "".
func (c *Cloud) modificationState(v *Volume) string {
	if len(v.modifications) == 0 {
		return ""
	}
	return c.stateOf(v.modifications[len(v.modifications)-1], time.Now())
}

func (c *Cloud) modifyVolume(call Call) (reply, *Error) {
	id := call.Params.Get("VolumeId")
	instances, failure := c.lookUp([]string{id})
	if failure != nil {
		return nil, failure
	}
	i := instances[0]
	v := i.Volumes[slices.IndexFunc(i.Volumes, func(v *Volume) bool { return v.ID == id })]
	m := modification{
		started: time.Now(), ends: time.Now().Add(c.options.VolumeGrowth), fails: v.Unmodifiable, sizeGiB: cmp.Or(call.Int("Size"), v.SizeGiB), call: call,
	}
	if failure := checkPerformance(cmp.Or(call.Params.Get("VolumeType"), v.Setting("VolumeType")), call.Params); failure != nil {
		return nil, failure
	}
	n := len(v.modifications)
	switch state := c.modificationState(v); {
	case state == "modifying" || state == "optimizing":
		return nil, refusal("IncorrectModificationState", "Volume %s cannot be modified in modification state %s", id, strings.ToUpper(state))
	case n >= 4 && time.Since(v.modifications[n-4].started) < 24*time.Hour:
		return nil, refusal("VolumeModificationRateExceeded", "You've reached the maximum modification rate per volume limit.")
	case m.sizeGiB < v.SizeGiB:
		return nil, refusal("InvalidParameterValue", "New size cannot be smaller than existing size")
	}
	i.Writes++
	v.modifications = append(slices.Clip(v.modifications), m)
	if c.options.SizeShowsEarly {
		v.pastSizes = append(v.pastSizes, past[int]{m.started, v.SizeGiB}, past[int]{m.ends, m.sizeGiB})
	}
	if !m.fails {
		v.take(m)
	}
	return reply{element("volumeModification", leaf("volumeId", id), leaf("modificationState", "modifying"))}, nil
}

// take gives the volume the modification's values, from its end. A change of type puts what it omits back to the defaults.
func (v *Volume) take(m modification) {
	asked := m.call.Params
	v.pastSizes = append(v.pastSizes, past[int]{m.ends, v.SizeGiB})
	v.SizeGiB = m.sizeGiB
	retyped := asked.Has("VolumeType") && asked.Get("VolumeType") != v.Setting("VolumeType")
	for _, parameter := range []string{"VolumeType", "Iops", "Throughput"} {
		if retyped || asked.Has(parameter) {
			v.changes = append(slices.Clip(v.changes), change{m.ends, parameter, asked.Get(parameter)})
		}
	}
}

// describeModifications lists the last one of each volume.
func (c *Cloud) describeModifications(call Call) (reply, *Error) {
	filters, failure := readFilters(call, "volume-id")
	if failure != nil {
		return nil, failure
	}
	asOf := time.Now().Add(-c.options.ListLag)
	var found []string
	for _, v := range c.volumesVisibleTo(call) {
		shown := slices.DeleteFunc(slices.Clone(v.modifications), func(m modification) bool { return m.started.After(asOf) })
		if len(shown) > 0 && c.volumePasses(filters, v) {
			found = append(found, c.renderModification(v, shown[len(shown)-1], asOf))
		}
	}
	slices.Sort(found)
	return c.page(call, "volumeModificationSet", found)
}

func (c *Cloud) renderModification(v *Volume, m modification, asOf time.Time) string {
	target := func(parameter, otherwise string) string {
		return cmp.Or(m.call.Params.Get(parameter), v.settingAt(m.ends, parameter), otherwise)
	}
	state := c.stateOf(m, asOf)
	fields := leaf("volumeId", v.ID) + leaf("modificationState", state) + leaf("startTime", m.started.UTC().Format(time.RFC3339Nano)) +
		leaf("targetSize", m.sizeGiB) + leaf("targetVolumeType", target("VolumeType", "gp3")) +
		leaf("targetIops", target("Iops", "3000")) + leaf("targetThroughput", target("Throughput", "125"))
	if state == "failed" {
		fields += leaf("statusMessage", "There is not enough capacity for the modification.")
	}
	return fields
}

func checkPerformance(volumeType string, asked url.Values) *Error {
	if volumeType == "gp2" && (asked.Has("Iops") || asked.Has("Throughput")) {
		return refusal("InvalidParameterCombination", "The parameters iops and throughput are not supported for gp2 volumes.")
	}
	return nil
}
