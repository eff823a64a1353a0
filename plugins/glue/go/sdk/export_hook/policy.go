// Package export_hook implements the resource that every hook's world exports. The generated
// bindings call it, and they dictate its names.
package export_hook

import (
	"fmt"
	"path"
	"runtime"
	"strings"

	witRuntime "go.bytecodealliance.org/pkg/wit/runtime"
	"go.bytecodealliance.org/pkg/wit/types"

	"nodeward.io/sdk/hook"
	"nodeward.io/sdk/host"
)

// Decide is the author's function that answers one request.
type Decide func(*hook.Request, *hook.Answer) error

// Load is the author's function that reads the settings. The package policy sets it.
var Load func(settings string, context *host.Context) (Decide, error)

// Policy is a loaded policy, as the host holds it.
type Policy struct {
	pinner runtime.Pinner
	handle int32
	decide Decide
}

// OnDrop is called when the host has finished with the policy.
func (*Policy) OnDrop() {}

// PolicyLoad implements `policy.load`.
func PolicyLoad(settings string, context *host.Context) wit_types.Result[*Policy, string] {
	// A borrowed handle must be dropped before the call returns.
	defer context.Drop()
	return call(func() (*Policy, error) {
		decide, err := Load(settings, context)
		return &Policy{decide: decide}, err
	})
}

// Decide implements `policy.decide`.
func (p *Policy) Decide(request *hook.Request, answer *hook.Answer) wit_types.Result[wit_types.Unit, string] {
	defer request.Drop()
	defer answer.Drop()
	return call(func() (wit_types.Unit, error) {
		return wit_types.Unit{}, p.decide(request, answer)
	})
}

// call runs the author's code, and turns its error or its panic into the error of the result.
func call[T any](function func() (T, error)) (result wit_types.Result[T, string]) {
	defer func() {
		// What the host returned during the call can now be collected.
		witRuntime.Unpin()
		if cause := recover(); cause != nil {
			result = wit_types.Err[T](fmt.Sprintf("panic: %v%s", cause, place()))
		}
	}()
	value, err := function()
	if err != nil {
		return wit_types.Err[T](err.Error())
	}
	return wit_types.Ok[T, string](value)
}

// place returns the innermost line of the author's main package that is on the stack.
func place() string {
	callers := make([]uintptr, 64)
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers)])
	for {
		frame, more := frames.Next()
		if strings.HasPrefix(frame.Function, "main.") {
			return fmt.Sprintf(" (%s:%d)", path.Base(frame.File), frame.Line)
		}
		if !more {
			return ""
		}
	}
}
