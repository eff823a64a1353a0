// Package policy makes a Go program a nodeward policy.
package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"nodeward.io/sdk/export_hook"
	"nodeward.io/sdk/hook"
	"nodeward.io/sdk/host"
	_ "nodeward.io/sdk/wit_exports" // This package defines the functions that the host calls.
)

// Decider is a policy that has been loaded.
type Decider interface {
	// Decide answers one request. An error or a panic discards the answer.
	Decide(request *hook.Request, answer *hook.Answer) error
}

// Export names the function that loads the policy. Call it from init.
//
// The settings start as defaults, and settings.yaml is decoded over them as JSON. A key that S has
// no field for is refused. If load returns an error, the version that is running stays.
func Export[S any, D Decider](defaults S, load func(S, *host.Context) (D, error)) {
	export_hook.Load = func(text string, context *host.Context) (export_hook.Decide, error) {
		settings := defaults
		if err := decode(text, &settings); err != nil {
			return nil, fmt.Errorf("settings.yaml: %w", err)
		}
		loaded, err := load(settings, context)
		if err != nil {
			return nil, err
		}
		return loaded.Decide, nil
	}
}

func decode(text string, settings any) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(settings)
	if mismatch := new(json.UnmarshalTypeError); errors.As(err, &mismatch) {
		return fmt.Errorf("%s: expected %s, found %s", mismatch.Field, mismatch.Type, mismatch.Value)
	}
	return err
}
