package tune

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/pipeline"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// survey drops the candidates that are no valid scenario or cannot fit, and gives the cost model's forecasts of the rest.
func (s space) survey(ctx context.Context, objective string) (dropped []results.Trial, forecasts []float64, err error) {
	var forecaster pipeline.Forecaster
	invalid := make([]error, len(s.levels))
	for candidate := range s.levels {
		cell, err := s.cell(candidate)
		if err == nil && objective == results.ObjectiveCost && hourlyCost(plan.Outline(cell).Setup()) == 0 {
			return nil, nil, failure.Input("the objective cost needs a price for each GPU; set it, as in deploy.gpus: [{card: h100, hourly_price: 2.5}]")
		}
		forecast := math.NaN()
		if invalid[candidate] = err; err == nil {
			forecast, err = forecastOf(ctx, &forecaster, cell, objective)
		}
		if forecasts = append(forecasts, forecast); err != nil && !s.changesNothing(candidate) {
			dropped = append(dropped, results.Trial{Candidate: candidate, Choice: s.choice(candidate), Lost: firstLines(err)})
		}
	}
	if !s.byDefault {
		err = s.mistypedValue(invalid)
	}
	return dropped, centred(forecasts), cmp.Or(ctx.Err(), err)
}

// forecastOf is NaN where nothing is known.
func forecastOf(ctx context.Context, forecaster *pipeline.Forecaster, cell *scenarios.Scenario, objective string) (float64, error) {
	record := forecaster.Predict(ctx, cell)
	if record == nil {
		return math.NaN(), nil
	}
	if !record.Prediction.Fits && !cell.Deploy.Force {
		return math.NaN(), failure.Input("%s", record.Prediction.Problem)
	}
	served := cmp.Or(record.SLO.Throughput, record.SLO.AtLeast)
	if served == nil || *served <= 0 {
		return math.NaN(), nil
	}
	p := plan.Outline(cell)
	card, count := p.Card()
	per := map[string]float64{results.ObjectiveCost: hourlyCost(p.Setup()), results.ObjectiveEnergy: card.Watts * float64(count)}[objective]
	return math.Log(*served / cmp.Or(per, 1)), nil
}

// centred takes an unknown forecast as the mean one, and then gives each against the starting point's. It is nil if none is known.
func centred(forecasts []float64) []float64 {
	known := slices.DeleteFunc(slices.Clone(forecasts), math.IsNaN)
	if len(known) == 0 {
		return nil
	}
	mean := stat.Mean(known, nil)
	for i, forecast := range forecasts {
		if math.IsNaN(forecast) {
			forecasts[i] = mean
		}
	}
	start := forecasts[startingPoint]
	for i := range forecasts {
		forecasts[i] -= start
	}
	return forecasts
}

// mistypedValue finds one that makes no valid scenario, whatever goes with it.
func (s space) mistypedValue(invalid []error) error {
	for i, a := range s.axes {
		for level := range a.size {
			var first error
			valid := false
			for candidate, levels := range s.levels[1:] {
				if err := invalid[candidate+1]; levels[i] == level {
					first, valid = cmp.Or(first, err), valid || err == nil
				}
			}
			if !valid {
				return first
			}
		}
	}
	return nil
}

// hourlyCost is zero without a price.
func hourlyCost(setup results.Setup) float64 {
	return *cmp.Or(setup.HourlyPrice, new(0.0)) * float64(setup.Cards)
}
