// Package encoding turns the things that Reprise sends and stores into bytes:
// records, frames, and deltas of causal logs.
//
// Jobs need little of it. A [Codec] is derived from each of a job's Go types
// without registration; struct tags, [View] and [Marshaler] adjust the result.
// A [Schema] describes what a codec writes, and a [Migration] rewrites stored
// values after their type has changed.
//
// Decoders trust nothing: damaged bytes give an error, never a panic.
//
// The package is part of the engine, and may change freely beyond the names that the
// user docs show.
package encoding
