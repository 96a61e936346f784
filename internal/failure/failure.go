// Package failure marks errors with whose fault they are, which decides the exit
// code and whether a stage is tried again. An unmarked error means that nothing
// could be measured.
package failure

import (
	"errors"
	"fmt"
)

// The marks. Test for them with errors.Is.
var (
	ErrInput     = errors.New("bad input")
	ErrModel     = errors.New("the model failed")
	ErrTransient = errors.New("worth another try")
	ErrHostLost  = errors.New("the host was lost")
	ErrDied      = errors.New("the server died")
)

// Input returns an error about the user's flags, scenario or files.
func Input(format string, args ...any) error { return mark(ErrInput, format, args) }

// Model returns an error about a server that was measured and fell short.
func Model(format string, args ...any) error { return mark(ErrModel, format, args) }

// Transient returns an error that may pass, such as a broken download.
func Transient(format string, args ...any) error { return mark(ErrTransient, format, args) }

// HostLost returns an error about another machine, or its job, that went away. It says nothing of the server there.
func HostLost(format string, args ...any) error { return mark(ErrHostLost, format, args) }

// Died returns an error about a server that ended by its own fault, so that nothing could be measured.
func Died(format string, args ...any) error { return mark(ErrDied, format, args) }

func mark(kind error, format string, args []any) error {
	return marked{cause: fmt.Errorf(format, args...), kind: kind}
}

// marked keeps the mark out of the message.
type marked struct{ cause, kind error }

func (m marked) Error() string   { return m.cause.Error() }
func (m marked) Unwrap() []error { return []error{m.cause, m.kind} }

// Skip is a stage's reason for doing nothing. It is no failure.
type Skip string

func (s Skip) Error() string { return string(s) }

// IsSkip reports whether an error is only a Skip.
func IsSkip(err error) bool {
	_, skipped := errors.AsType[Skip](err)
	return skipped
}
