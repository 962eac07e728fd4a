package sim

import (
	"cmp"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"
)

// What each call is authorized on, after AWS's service authorization reference.

// authorize refuses a call unless the policy, if there is one, allows it on each of its resources.
func (c *Cloud) authorize(call Call) *Error {
	if c.policy == nil {
		return nil
	}
	code := "UnauthorizedOperation"
	var needed []permission
	switch {
	case call.isEC2():
		needed = c.ec2Permissions(call)
	case call.isELB():
		code = "AccessDenied"
		needed = []permission{elbPermission(call)}
	}
	for _, p := range needed {
		if !c.policy.allows(p) {
			return &Error{http.StatusForbidden, code, fmt.Sprintf("You are not authorized to perform: %s on resource: %s", p.action, p.resource)}
		}
	}
	return nil
}

func elbPermission(call Call) permission {
	p := permission{action: "elasticloadbalancing:" + call.Action, resource: "*"}
	if !strings.HasPrefix(call.Action, "Describe") {
		p.resource = call.Params.Get("TargetGroupArn")
	}
	return p
}

func arnOf(call Call, service, resource string) string {
	return fmt.Sprintf("arn:aws:%s:%s:%s:%s", service, call.Region, accountOf(call), resource)
}

func (c *Cloud) ec2Permissions(call Call) (needed []permission) {
	action := "ec2:" + call.Action
	if strings.HasPrefix(call.Action, "Describe") {
		return []permission{{action: action, resource: "*"}}
	}
	if call.Action == "RunInstances" {
		needed = c.launchPermissions(call)
	}
	resourceTypes := map[string]string{"i": "instance", "vol": "volume", "eni": "network-interface", "sg": "security-group"}
	for _, id := range namedIDs(call) {
		prefix, _, _ := strings.Cut(id, "-")
		needed = append(needed, permission{action, arnOf(call, "ec2", resourceTypes[prefix]+"/"+id), c.conditionKeys(call, id)})
		for _, resource := range c.impliedResources(call, id) {
			needed = append(needed, permission{action: action, resource: resource})
		}
	}
	// An instance profile is taken to hold a role of its own name.
	if name := cmp.Or(call.Params.Get(profile), call.Params.Get("IamInstanceProfile.Arn")); name != "" {
		role := "arn:aws:iam::" + accountOf(call) + ":role/" + path.Base(name)
		needed = append(needed, permission{"iam:PassRole", role, map[string]string{"iam:PassedToService": "ec2.amazonaws.com"}})
	}
	return needed
}

// namedIDs returns the instances, volumes, interfaces and security groups that a write names.
func namedIDs(call Call) (ids []string) {
	for _, list := range []string{"InstanceId.%d", "ResourceId.%d", "InstanceCreditSpecification.%d.InstanceId", "GroupId.%d", "SecurityGroupId.%d"} {
		ids = append(ids, call.List(list)...)
	}
	for _, parameter := range []string{"InstanceId", "VolumeId", "NetworkInterfaceId", "AssociationId"} {
		if call.Params.Has(parameter) {
			ids = append(ids, path.Base(call.Params.Get(parameter))) // an association's ID ends in its instance's
		}
	}
	return ids
}

// impliedResources returns what a call is authorized on because of an instance that it names.
func (c *Cloud) impliedResources(call Call, id string) (resources []string) {
	i := c.byID[id]
	if i == nil || i.ID != id {
		return nil
	}
	if call.Action == "StartInstances" && i.Licensed {
		resources = append(resources, arnOf(call, "license-manager", "license-configuration:lic-1"))
	}
	group := i.Setting(reservationTarget + "CapacityReservationResourceGroupArn")
	if call.Action == "StartInstances" && group != "" {
		resources = append(resources, group)
	}
	for _, v := range i.Volumes {
		if call.Action == "ModifyInstanceAttribute" && call.Params.Get("BlockDeviceMapping.1.DeviceName") == v.Device {
			resources = append(resources, arnOf(call, "ec2", "volume/"+v.ID))
		}
	}
	return resources
}

// conditionKeys returns what a policy can ask of an instance, and of a call that names it. One that EC2 does not know yet, or any more, has none.
func (c *Cloud) conditionKeys(call Call, id string) map[string]string {
	instances, _ := c.lookUp([]string{id})
	if len(instances) == 0 || instances[0].ID != id {
		return nil
	}
	keys := map[string]string{"ec2:InstanceType": instances[0].Type, "ec2:InstanceID": id}
	if tagKeys := call.List("Tag.%d.Key"); tagKeys != nil {
		keys["aws:TagKeys"] = strings.Join(tagKeys, "\n")
	}
	// A guest's access key is its instance's ID.
	if c.byID[call.AccessKey] != nil {
		keys["ec2:SourceInstanceARN"] = arnOf(call, "ec2", "instance/"+call.AccessKey)
	}
	if call.Params.Has("InstanceType.Value") {
		keys["ec2:Attribute/InstanceType"] = call.Params.Get("InstanceType.Value")
	}
	for key, value := range instances[0].tagsAt(time.Now().Add(-c.options.WriteLag)) {
		keys["aws:ResourceTag/"+key] = value
	}
	return keys
}

// launchPermissions takes every spot launch for the account's first.
func (c *Cloud) launchPermissions(call Call) (needed []permission) {
	for _, resource := range []string{"instance/*", "volume/*", "network-interface/*", "subnet/*", "security-group/*", "image/*"} {
		needed = append(needed, permission{action: "ec2:RunInstances", resource: arnOf(call, "ec2", resource)})
	}
	tagged := call.List("TagSpecification.%d.ResourceType")
	if c.templates[templateOf(call)].TagsInterfaces {
		tagged = slices.Concat(tagged, []string{"network-interface"})
	}
	for _, resourceType := range tagged {
		needed = append(needed, permission{"ec2:CreateTags", arnOf(call, "ec2", resourceType+"/*"), map[string]string{"ec2:CreateAction": "RunInstances"}})
	}
	if call.Params.Get("InstanceMarketOptions.MarketType") == "spot" {
		role := "arn:aws:iam::" + accountOf(call) + ":role/aws-service-role/spot.amazonaws.com/AWSServiceRoleForEC2Spot"
		needed = append(needed, permission{"iam:CreateServiceLinkedRole", role, map[string]string{"iam:AWSServiceName": "spot.amazonaws.com"}})
	}
	return needed
}
