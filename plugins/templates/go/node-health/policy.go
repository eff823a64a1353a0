// This policy finds a node unfit while one of its conditions is True.
package main

import (
	"nodeward.io/sdk/health"
	"nodeward.io/sdk/host"
	"nodeward.io/sdk/policy"
)

// Settings has the keys of settings.yaml. Any other key or type is refused.
type Settings struct {
	// A node is unfit while Condition is True.
	Condition string `json:"condition"`
}

// Policy is what load makes of the settings.
type Policy struct {
	settings Settings
}

func init() {
	policy.Export(Settings{Condition: "KernelDeadlock"}, load)
}

// Go requires a main function, but the host never calls it.
func main() {}

// load can return an error to refuse the settings. The running policy then stays.
func load(settings Settings, _ *host.Context) (Policy, error) {
	return Policy{settings}, nil
}

// Decide checks one node. What it prints goes to the policy's log.
func (p Policy) Decide(request *health.Request, answer *health.Answer) error {
	found := request.Node().Condition(p.settings.Condition)
	if found.IsSome() && found.Some().Status == "True" {
		answer.Unfit(found.Some().Kind + ": " + found.Some().Reason)
	}
	return nil
}
