// This policy drains first the nodes with the fewest pods, and holds back those that have a label.
package main

import (
	"cmp"
	"fmt"
	"slices"

	"nodeward.io/sdk/drain"
	"nodeward.io/sdk/host"
	"nodeward.io/sdk/policy"
)

// Settings has the keys of settings.yaml. Any other key or type is refused.
type Settings struct {
	// A node waits while it has HoldLabel.
	HoldLabel string `json:"holdLabel"`
}

// Policy is what load makes of the settings.
type Policy struct {
	settings Settings
}

func init() {
	policy.Export(Settings{HoldLabel: "example.com/do-not-drain"}, load)
}

// Go requires a main function, but the host never calls it.
func main() {}

// load can return an error to refuse the settings. The running policy then stays.
func load(settings Settings, _ *host.Context) (Policy, error) {
	return Policy{settings}, nil
}

// Decide orders one pool's candidates. What it prints goes to the policy's log.
func (p Policy) Decide(request *drain.Request, answer *drain.Answer) error {
	type candidate struct {
		name string
		pods uint32
	}
	var line []candidate
	label := p.settings.HoldLabel
	for _, member := range request.Waiting() {
		if member.Node().Label(label).IsSome() {
			answer.Wait(member.Name(), "it has the label "+label, policy.None[float64]())
		} else {
			line = append(line, candidate{member.Name(), member.PodCount()})
		}
	}
	slices.SortStableFunc(line, func(a, b candidate) int { return cmp.Compare(a.pods, b.pods) })
	for _, each := range line {
		answer.Go(each.name, fmt.Sprintf("pods to evict: %d", each.pods))
	}
	return nil
}
