package cost

import "math"

// Load is a closed loop of equal requests, with the limits of the server that takes it.
type Load struct {
	// Requests are kept in flight. It need not be whole.
	Requests float64
	// Each has a prompt of Input tokens, and BestOf replies of Output.
	Input, Output, BestOf float64
	// Running is the most that the server runs at once, by its cache or its cap; the others queue. Zero means all.
	Running float64
	// StepTokens is the most prompt tokens that it takes on in a step.
	StepTokens float64
}

// Times are a load's means.
type Times struct {
	Latency, TTFT, TPOT float64
	// Throughput is in requests a second.
	Throughput float64
	// PrefillShare is the part of the server's time that prompts take.
	PrefillShare float64
}

// Steady gives the times of a loop whose workers are spread evenly. A request lasts its own steps, and is held up by each prompt that comes meanwhile.
func (c *Constants) Steady(d *Deployment, l Load) Times {
	steps := max(l.Output, 1)
	// Only the prompts that a reply's steps can take on run beside it. Others queue, whatever room the cache has.
	admitted := l.StepTokens / l.Input
	if admitted < 1 {
		admitted = 1 / math.Ceil(l.Input/l.StepTokens)
	}
	running := min(l.Requests, max(steps*admitted, 1))
	if l.Running > 0 {
		running = min(running, l.Running)
	}
	sequences := running * max(l.BestOf, 1)
	decoding := Work{Decoding: sequences, Sampled: sequences, Context: l.Input + l.Output/2}
	decode := c.Step(d, decoding)
	// A prompt rides in steps that would have been taken anyway. With short replies several share one.
	together := max(running/steps, 1)
	mixed := decoding
	chunks := math.Ceil(l.Input / l.StepTokens)
	mixed.Prefill, mixed.Depth = l.Input*together/chunks, l.Input/2
	withPrompt := c.Step(d, mixed).Seconds()
	prompt := chunks * (withPrompt - decode.Seconds()) / together
	served := (steps+chunks-1)*decode.Seconds() + running*prompt

	t := Times{Latency: served * l.Requests / running, PrefillShare: running * prompt / served}
	// It finds a step under way, and may find other prompts ahead of it, as in a queue of equal jobs. Those that share a step are one job.
	others := (running - 1) / running
	busy := t.PrefillShare * others
	ahead := min(busy/(2*(1-busy)), (running-1)/2) * prompt * together
	first := min(others*decode.Seconds()/2+ahead+chunks*withPrompt, served-(steps-1)*decode.Seconds())
	t.TTFT, t.TPOT = t.Latency-served+first, (served-first)/max(steps-1, 1)
	t.Latency, t.TTFT = t.Latency+c.Request, t.TTFT+c.Request
	t.Throughput = l.Requests / t.Latency
	return t
}
