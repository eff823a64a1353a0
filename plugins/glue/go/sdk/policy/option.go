package policy

import "go.bytecodealliance.org/pkg/wit/types"

// Option is a value that may be absent. It has the methods IsSome, IsNone, Some and SomeOr.
type Option[T any] = wit_types.Option[T]

// Some returns an Option that has this value.
func Some[T any](value T) Option[T] {
	return wit_types.Some(value)
}

// None returns an Option that has no value.
func None[T any]() Option[T] {
	return wit_types.None[T]()
}
