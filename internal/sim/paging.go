package sim

import "cmp"

// page returns the part of a listing that the call asks for. EC2 pages only a request that has MaxResults.
func (c *Cloud) page(call Call, name string, rendered []string) (reply, *Error) {
	asked := call.Int("MaxResults")
	asItIs := func(item string) string { return item }
	switch {
	case !call.Params.Has("MaxResults"):
		return reply{items(name, rendered, asItIs)}, nil
	case asked < 5 || asked > 1000:
		return nil, refusal("InvalidParameterValue", "MaxResults must be between 5 and 1000")
	case c.options.EmptyPages && !call.Params.Has("NextToken"):
		return reply{element(name), leaf("nextToken", 0)}, nil
	}
	first := min(call.Int("NextToken"), len(rendered))
	next := first + min(asked, cmp.Or(c.options.PageSize, asked))
	if next >= len(rendered) {
		return reply{items(name, rendered[first:], asItIs)}, nil
	}
	return reply{items(name, rendered[first:next], asItIs), leaf("nextToken", next)}, nil
}
