package plan

import (
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/workload"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/scenarios"
)

func contentOf(w scenarios.Workload) workload.ContentSpec {
	width, height := w.ImagePixels()
	return workload.ContentSpec{
		Images: w.Images, ImageWidth: width, ImageHeight: height,
		Tools: string(w.Tools), ToolChoice: string(w.ToolChoice), ResponseFormat: string(w.ResponseFormat), ExtraBody: w.ExtraBody,
	}
}

// suitContent chooses an API that can carry the settings' images, tools and format.
func (p *Plan) suitContent() error {
	w := &p.Scenario.Workload
	if !contentOf(*w).NeedsChat() {
		return nil
	}
	if w.API == "" && p.Scenario.API() == loadgen.Completions {
		w.API = string(loadgen.Chat)
	}
	api := p.Scenario.API()
	if !api.Traits().Chat {
		return failure.Input("the %s API cannot carry images, tools or a response format; use --api chat (workload.api)", api)
	}
	if err := api.Check(loadgen.Request{Fields: contentOf(*w).RequestFields()}); err != nil {
		return failure.Input("%w; use --api chat (workload.api)", err)
	}
	return nil
}
