// This policy gives each node a block from the range that has the most free.
package main

import (
	"cmp"
	"fmt"
	"slices"

	"nodeward.io/sdk/cidr"
	"nodeward.io/sdk/host"
	"nodeward.io/sdk/policy"
)

// Settings has the keys of settings.yaml. Any other key or type is refused.
type Settings struct {
	// Avoid has the names of ranges to leave alone.
	Avoid []string `json:"avoid"`
}

// Policy is what load makes of the settings.
type Policy struct {
	settings Settings
}

func init() {
	policy.Export(Settings{}, load)
}

// Go requires a main function, but the host never calls it.
func main() {}

// load can return an error to refuse the settings. The running policy then stays.
func load(settings Settings, _ *host.Context) (Policy, error) {
	return Policy{settings}, nil
}

// Decide chooses for one node. What it prints goes to the policy's log.
func (p Policy) Decide(request *cidr.Request, answer *cidr.Answer) error {
	ranges := slices.DeleteFunc(request.Ranges(), func(each *cidr.ClusterRange) bool {
		return each.SelectorMatches().IsNone() || slices.Contains(p.settings.Avoid, each.Name())
	})
	free := func(each *cidr.ClusterRange) uint64 { return each.FreeBlocks(each.Families()[0]) }
	slices.SortStableFunc(ranges, func(a, b *cidr.ClusterRange) int { return cmp.Compare(free(b), free(a)) })
	for _, each := range ranges {
		answer.Prefer(each.Name(), fmt.Sprintf("%d blocks are free", free(each)))
	}
	if len(ranges) == 0 {
		answer.Wait("no range selects this node")
	}
	return nil
}
