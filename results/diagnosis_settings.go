package results

import (
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/engine"
)

// engine goes by the names of the server's metrics, or else by what the run was told.
func (r *Record) engine() engine.Engine {
	if i := slices.IndexFunc(r.Points(), func(p Point) bool { return p.Server != nil }); i >= 0 {
		return engine.Named(r.Points()[i].Server.Engine)
	}
	return engine.Named(r.Setup.Engine)
}

// inSimulator names the simulator's own setting, for a run on it.
func (r *Record) inSimulator(key string) string {
	if !r.Simulated {
		return ""
	}
	return " In the simulator the setting is --" + strings.ReplaceAll(key, "_", "-") + " (deploy.sim." + key + ")."
}

// serverSetting is a flag's last value in the command that started the server, or zero.
func (r *Record) serverSetting(flag string) float64 {
	value := 0
	command := r.Environment.ServerCommand
	for i, arg := range command {
		name, text, attached := strings.Cut(arg, "=")
		if strings.ReplaceAll(name, "_", "-") != flag {
			continue
		}
		if !attached && i+1 < len(command) {
			text = command[i+1]
		}
		value, _ = strconv.Atoi(text)
	}
	return float64(max(value, 0))
}

// choices is how many sequences a request takes.
func (r *Record) choices() float64 {
	return float64(max(r.GenerationParams.BestOf, r.BestOf, r.Workload.Inputs, 1))
}
