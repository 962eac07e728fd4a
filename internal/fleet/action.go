package fleet

// Action is a kind of write, other than a launch.
type Action struct {
	// Verb completes "AWS would not".
	Verb string
	// API makes the change, and so names the bucket that pays for it in awsapi.DefaultLimits.
	API string
	// PerCall is the most resources that one call may name.
	PerCall int
	// Serial means one call at a time, as the tokens that a call leaves decide how large the next can be.
	Serial bool
	Effect Effect
}

// Effect says how the effect of a call is watched.
type Effect int

// The effects.
const (
	Immediate Effect = iota // the reply is enough
	Polled                  // the call starts something, and listings show it end
	Slow                    // as Polled, and it takes as long as a boot
	ReadBack                // as Polled, and the diff asks for the change until a read shows it
)

func (a *Action) String() string { return a.Verb }

const modifyAttribute = "ModifyInstanceAttribute"

// The table of actions.
var (
	Tag   = &Action{Verb: "tag", API: "CreateTags", PerCall: 1000}
	Untag = &Action{Verb: "remove tags from", API: "DeleteTags", PerCall: 1000}
	// ClearReadyTag comes before each start, so that what the guest said of its last boot is not taken for the next.
	ClearReadyTag = &Action{Verb: "remove the ready tag from", API: "DeleteTags", PerCall: 1000, Effect: ReadBack}
	// GiveBack removes our tags from a borrowed instance.
	GiveBack = &Action{Verb: "give back", API: "DeleteTags", PerCall: 1000}

	Terminate = &Action{Verb: "terminate", API: "TerminateInstances", PerCall: 1000, Serial: true, Effect: Polled}
	Stop      = &Action{Verb: "stop", API: "StopInstances", PerCall: 1000, Serial: true, Effect: Slow}
	// Start is kept small: one instance without capacity fails the whole call, and the repeat is charged again.
	Start = &Action{Verb: "start", API: "StartInstances", PerCall: 200, Serial: true, Effect: Slow}

	// StartAgain follows RestoreType.
	StartAgain = &Action{Verb: "start, even on its former type,", API: "StartInstances", PerCall: 200, Serial: true, Effect: Slow}
	// TryRestart is a dry run of the start, and of the change that comes before it.
	TryRestart = &Action{Verb: "allow the change and the start of", API: "StartInstances", PerCall: 200, Serial: true}

	// ELB states no limit, but larger calls are known to fail.
	Register   = &Action{Verb: "register", API: "RegisterTargets", PerCall: 100, Serial: true}
	Deregister = &Action{Verb: "deregister", API: "DeregisterTargets", PerCall: 100, Serial: true, Effect: Polled}
	// Drain deregisters for a stop or a termination, and is undone if that does not follow.
	Drain = &Action{Verb: "drain", API: "DeregisterTargets", PerCall: 100, Serial: true, Effect: Polled}

	Retype           = &Action{Verb: "change the type of", API: modifyAttribute, PerCall: 1}
	RestoreType      = &Action{Verb: "give the former type back to", API: modifyAttribute, PerCall: 1}
	SetUserData      = &Action{Verb: "change user_data of", API: modifyAttribute, PerCall: 1}
	GuardTermination = &Action{Verb: "change disable_api_termination of", API: modifyAttribute, PerCall: 1}
	GuardStop        = &Action{Verb: "change disable_api_stop of", API: modifyAttribute, PerCall: 1}
	SetShutdown      = &Action{Verb: "change instance_initiated_shutdown_behavior of", API: modifyAttribute, PerCall: 1}
	Regroup          = &Action{Verb: "change the security groups of", API: modifyAttribute, PerCall: 1, Effect: ReadBack}
	SwitchCheck      = &Action{Verb: "change source_dest_check of", API: modifyAttribute, PerCall: 1, Effect: ReadBack}
	SetDeletion      = &Action{Verb: "change delete_on_termination for a volume of", API: modifyAttribute, PerCall: 1, Effect: ReadBack}

	SetMetadata   = &Action{Verb: "change metadata_options of", API: "ModifyInstanceMetadataOptions", PerCall: 1, Effect: ReadBack}
	SetMonitoring = &Action{Verb: "change monitoring of", API: "MonitorInstances", PerCall: 1000, Effect: ReadBack}
	SetCredits    = &Action{Verb: "change credit_specification of", API: "ModifyInstanceCreditSpecification", PerCall: 1000, Effect: ReadBack}

	// A profile is set by one of three APIs, by what the instance has. The estimate goes by the slowest.
	SetProfile     = &Action{Verb: "change iam_instance_profile of", API: "ReplaceIamInstanceProfileAssociation", PerCall: 1, Effect: ReadBack}
	RestoreProfile = &Action{Verb: "give the former iam_instance_profile back to", API: "ReplaceIamInstanceProfileAssociation", PerCall: 1}

	ModifyVolume  = &Action{Verb: "modify a volume of", API: "ModifyVolume", PerCall: 1, Effect: ReadBack}
	Attach        = &Action{Verb: "attach a volume to", API: "AttachVolume", PerCall: 1, Effect: ReadBack}
	Detach        = &Action{Verb: "detach a volume from", API: "DetachVolume", PerCall: 1, Effect: ReadBack}
	KeepInterface = &Action{Verb: "change delete_on_termination for the interface of", API: "ModifyNetworkInterfaceAttribute", PerCall: 1, Effect: ReadBack}
)
