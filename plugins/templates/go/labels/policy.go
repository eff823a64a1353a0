// This policy labels each node as large or small.
package main

import (
	"fmt"

	"nodeward.io/sdk/host"
	"nodeward.io/sdk/labels"
	"nodeward.io/sdk/policy"
)

// Settings has the keys of settings.yaml. Any other key or type is refused.
type Settings struct {
	// A node with at least MinCPUs is large.
	MinCPUs float64 `json:"minCpus"`
}

// Policy is what load makes of the settings.
type Policy struct {
	settings Settings
}

func init() {
	policy.Export(Settings{MinCPUs: 32}, load)
}

// Go requires a main function, but the host never calls it.
func main() {}

// load can return an error to refuse the settings. The running policy then stays.
func load(settings Settings, _ *host.Context) (Policy, error) {
	return Policy{settings}, nil
}

// Decide says all that one node should carry. What it prints goes to the policy's log.
func (p Policy) Decide(request *labels.Request, answer *labels.Answer) error {
	const key = "example.com/size"
	cpus := request.Node().Capacity("cpu")
	if cpus.IsNone() {
		// Saying nothing would remove the label.
		answer.PartialKey(key, "the node reports no CPUs yet")
		return nil
	}
	size := "small"
	if cpus.Some() >= p.settings.MinCPUs {
		size = "large"
	}
	answer.Label(key, size, fmt.Sprintf("it has %v CPUs", cpus.Some()))
	return nil
}
