package sim

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// Account is the account of any key that AssumeRole did not issue.
const Account = "111111111111"

const sessionKeyPrefix = "ASIA"

func (c *Cloud) checkKey(call Call) *Error {
	expiry, expires := c.keyExpiry[call.AccessKey]
	switch {
	case call.Action == "AssumeRoleWithWebIdentity" && call.Params.Get("WebIdentityToken") != "":
		return nil
	case call.AccessKey == "":
		return &Error{http.StatusUnauthorized, "AuthFailure", "AWS was not able to validate the provided access credentials"}
	case time.Since(call.Signed.Add(-c.options.ClockAhead)).Abs() > 15*time.Minute && !call.Signed.IsZero():
		if call.isEC2() {
			return refusal("RequestExpired", "Request has expired.")
		}
		return &Error{http.StatusForbidden, "SignatureDoesNotMatch", "Signature expired"}
	case !expires || time.Now().Before(expiry):
		return nil
	case call.isEC2():
		return refusal("RequestExpired", "Request has expired.")
	}
	return &Error{http.StatusForbidden, "ExpiredToken", "The security token included in the request is expired"}
}

// assumeRole issues a key that spells out the role's account.
func (c *Cloud) assumeRole(call Call) (reply, *Error) {
	role := call.Params.Get("RoleArn")
	arn := strings.Split(role, ":")
	if len(arn) < 6 || len(arn[4]) != len(Account) || c.isHidden(role) {
		return nil, &Error{http.StatusForbidden, "AccessDenied", "User is not authorized to perform: sts:AssumeRole on resource: " + role}
	}
	if strings.HasPrefix(call.AccessKey, sessionKeyPrefix) && call.Int("DurationSeconds") > 3600 {
		return nil, refusal("ValidationError", "The requested DurationSeconds exceeds the 1 hour session limit for roles assumed by role chaining.")
	}
	key := fmt.Sprintf("%s%s%04d", sessionKeyPrefix, arn[4], len(c.keyExpiry))
	c.keyExpiry[key] = time.Now().Add(time.Duration(cmp.Or(call.Int("DurationSeconds"), 3600)) * time.Second)
	return reply{element("Credentials",
		leaf("AccessKeyId", key), leaf("SecretAccessKey", "simulated"), leaf("SessionToken", "simulated"),
		leaf("Expiration", c.keyExpiry[key].UTC().Format(time.RFC3339)))}, nil
}

func accountOf(call Call) string {
	if rest, assumed := strings.CutPrefix(call.AccessKey, sessionKeyPrefix); assumed && len(rest) > len(Account) {
		return rest[:len(Account)]
	}
	return Account
}

func (c *Cloud) getCallerIdentity(call Call) (reply, *Error) {
	account := accountOf(call)
	return reply{leaf("Account", account), leaf("Arn", "arn:aws:iam::"+account+":user/simulated")}, nil
}
