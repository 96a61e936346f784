package engine

import (
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/failure"
)

// flag lists the spellings of one option, the usual one first.
type flag string

func (f flag) name() string { return strings.Fields(string(f))[0] }

// SameFlag reports two names of one of the engine's flags. The engines read _ in a name as -.
func (e Engine) SameFlag(one, other string) bool {
	one, other = strings.ReplaceAll(one, "_", "-"), strings.ReplaceAll(other, "_", "-")
	return one == other || slices.ContainsFunc(e.spellings, func(f flag) bool {
		names := strings.Fields(string(f))
		return slices.Contains(names, one) && slices.Contains(names, other)
	})
}

// reservedFlags are those that a scenario may not give, each with the reason.
type reservedFlags []struct {
	flags  flag
	reason string
}

// LastFlag finds the last "name value" or "name=value" whose name matches; written is empty if there is none.
func LastFlag(args []string, matches func(name string) bool) (written, value string) {
	for i, arg := range args {
		if name, attached, hasAttached := strings.Cut(arg, "="); matches(name) {
			written, value = name, attached
			if !hasAttached && i+1 < len(args) {
				value = args[i+1]
			}
		}
	}
	return written, value
}

// pythonArgs are the user's arguments, as Python's argparse will read them.
type pythonArgs []string

// find returns the last use of the flag, as written. Like argparse it takes the
// beginning of a long name for the whole, and like vLLM an underscore for a hyphen.
func (a pythonArgs) find(f flag) (written, value string) {
	return LastFlag(a, func(name string) bool {
		plain := strings.ReplaceAll(name, "_", "-")
		return slices.ContainsFunc(strings.Fields(string(f)), func(spelling string) bool {
			return spelling == plain || len(plain) > len("--x") && strings.HasPrefix(plain, "--") && strings.HasPrefix(spelling, plain)
		})
	})
}

func (a pythonArgs) has(f flag) bool {
	written, _ := a.find(f)
	return written != ""
}

func (a pythonArgs) value(f flag) string {
	_, value := a.find(f)
	return value
}

// count reads a positive number, or gives the fallback if the flag is absent.
func (a pythonArgs) count(f flag, fallback int) (int, error) {
	written, text := a.find(f)
	if written == "" {
		return fallback, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > 1024 {
		return fallback, failure.Input("%s in deploy.args is %q: give a number from 1 to 1024, or remove it", written, text)
	}
	return n, nil
}

func (a pythonArgs) refuse(reserved reservedFlags) error {
	for _, each := range reserved {
		if written, _ := a.find(each.flags); written != "" {
			return failure.Input("remove %s from deploy.args: %s", written, each.reason)
		}
	}
	return nil
}

// unless returns the flag with its value, or nothing if the user gave it.
func (a pythonArgs) unless(f flag, value ...string) []string {
	if a.has(f) {
		return nil
	}
	return append([]string{f.name()}, value...)
}
