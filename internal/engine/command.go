package engine

import (
	"maps"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
)

func init() {
	engines["command"] = Engine{HealthPath: "/health", arguments: commandArguments}
}

// commandArguments runs any server that the user can tell a port.
func commandArguments(spec Spec, at Address) ([]string, error) {
	if len(spec.Command) == 0 {
		return nil, failure.Input(`the engine command needs deploy.command, such as [my-server, --port, "{port}", "{model}"]`)
	}
	args := slices.Concat(spec.Command, spec.Args)
	words := slices.Concat(spec.Launcher, args, slices.Collect(maps.Values(spec.Env)))
	if !slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, at.Port) }) {
		return nil, failure.Input(`deploy.command never uses "{port}", so the server cannot know where to listen: add it there or to deploy.env`)
	}
	return args, nil
}
