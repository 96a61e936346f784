// Package version tells which version of servebench is running.
package version

import "runtime/debug"

const module = "github.com/servebench/servebench"

// String is the module's version, which for a build in a clone names the commit.
// In a program that imports servebench it is the dependency's version, not the program's.
func String() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "devel"
	}
	built := &info.Main
	for _, dependency := range info.Deps {
		if dependency.Path == module {
			built = dependency
		}
	}
	if built.Replace != nil {
		built = built.Replace
	}
	if built.Version == "" || built.Version == "(devel)" {
		return "devel"
	}
	return built.Version
}
