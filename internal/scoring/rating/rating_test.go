package rating

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/failure"
)

const csvRow = "%s,%s,%s\n"

func name(i int) string { return "m" + strconv.Itoa(i) }

func mustRate(t testing.TB, battles *Battles, options Options) map[string]Standing {
	t.Helper()
	ladder, err := battles.Rate(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	byID := map[string]Standing{}
	for _, s := range ladder.Standings {
		byID[s.SubmissionID] = s
	}
	return byID
}

// series gives the rows of two models' wins, losses and ties.
func series(a, b string, wins, losses, ties int) string {
	rows := func(winner string, n int) string { return strings.Repeat(fmt.Sprintf(csvRow, a, b, winner), n) }
	return rows(a, wins) + rows(b, losses) + rows("tie", ties)
}

// spread gives true ratings, the first at the anchor's.
func spread(random *rand.Rand, models int) []float64 {
	ratings := []float64{1114}
	for len(ratings) < models {
		ratings = append(ratings, 1114+100*random.NormFloat64())
	}
	return ratings
}

// simulate draws battles whose expected score follows Elo's formula. Ties come equally out of wins and losses.
func simulate(random *rand.Rand, ratings []float64, battles int, tieShare float64, format string) string {
	var rows strings.Builder
	for range battles {
		a := random.IntN(len(ratings))
		b := (a + 1 + random.IntN(len(ratings)-1)) % len(ratings)
		score := 1 / (1 + math.Pow(10, (ratings[b]-ratings[a])/400))
		winner, draw := name(b), random.Float64()
		if math.Abs(draw-score) < min(tieShare/2, score, 1-score) {
			winner = "tie"
		} else if draw < score {
			winner = name(a)
		}
		fmt.Fprintf(&rows, format, name(a), name(b), winner)
	}
	return rows.String()
}

// The expected values are those of a binomial GLM in statsmodels 0.15.0. choix 0.4.1 gives the same ratings.
func TestAgreesWithIndependentFits(t *testing.T) {
	text := header
	for _, p := range [][5]int{{0, 1, 61, 35, 9}, {0, 2, 20, 44, 3}, {1, 2, 12, 70, 0}, {1, 3, 33, 31, 20}, {2, 4, 8, 15, 1}, {3, 4, 2, 40, 5}, {4, 5, 300, 3, 0}, {3, 5, 7, 1, 2}} {
		text += series(name(p[0]), name(p[1]), p[2], p[3], p[4])
	}
	// Neither a model that cannot be rated nor a battle against oneself moves the others.
	text += series("champion", "m1", 50, 0, 0) + series("m2", "m2", 9, 0, 0)
	want := [][3]float64{
		{1114, 1114, 1114}, {1006.62, 945.23, 1068.01}, {1277.92, 1205.86, 1349.98},
		{994.13, 902.59, 1085.67}, {1398.64, 1271.83, 1525.46}, {641.87, 451.83, 831.91},
	}
	got := mustRate(t, mustRead(t, text), Options{Anchor: "m0"})
	for i, want := range want {
		if s := got[name(i)]; [3]float64{*s.Rating, s.Interval[0], s.Interval[1]} != want {
			t.Errorf("m%d: got %v %v, want %v", i, *s.Rating, *s.Interval, want)
		}
	}
	// m3 has 141 battles: it loses its rating and still informs the others'.
	got = mustRate(t, mustRead(t, text), Options{Anchor: "m0", MinBattles: 172})
	if s := got["m3"]; s.Rating != nil || s.Interval != nil || s.Reason != "fewer than 172 battles" || *got["m4"].Rating != want[4][0] || got["m0"].Rating == nil {
		t.Errorf("got %+v", got)
	}
}

func TestRecoversKnownStrengths(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	truth := spread(random, 10)
	got := mustRate(t, mustRead(t, header+simulate(random, truth, 100_000, 0.1, csvRow)), Options{Anchor: "m0", MinBattles: 1000})
	for i, want := range truth {
		// The standard errors are near 3.5 points.
		if s := got[name(i)]; math.Abs(*s.Rating-want) > 11 {
			t.Errorf("m%d: got %v, want %.2f", i, *s.Rating, want)
		}
	}
}

func TestIntervalsCoverTheTruth(t *testing.T) {
	const trials, models = 500, 6
	for _, c := range []struct{ ties, low, high float64 }{{0, 0.935, 0.965}, {0.3, 0.97, 0.995}} {
		random, covered := rand.New(rand.NewPCG(3, 4)), 0.0
		for range trials {
			truth := spread(random, models)
			got := mustRate(t, mustRead(t, header+simulate(random, truth, 600, c.ties, csvRow)), Options{Anchor: "m0"})
			for i := 1; i < models; i++ {
				if ends := got[name(i)].Interval; ends[0] <= truth[i] && truth[i] <= ends[1] {
					covered++
				}
			}
		}
		share := covered / (trials * (models - 1))
		if t.Logf("ties %v: covered %v", c.ties, share); share < c.low || share > c.high {
			t.Errorf("want %v to %v", c.low, c.high)
		}
	}
}

func TestModelsWithoutAMaximumGetAReason(t *testing.T) {
	battles := mustRead(t, header+series("x", "y", 2, 1, 0)+series("y", "z", 0, 0, 1)+
		series("champion", "x", 3, 0, 0)+series("y", "last", 3, 0, 0)+series("far1", "far2", 90, 90, 0)+
		series("up1", "up2", 1, 1, 0)+series("up1", "z", 1, 0, 0)+series("low1", "low2", 1, 1, 0)+series("x", "low1", 1, 0, 0)+
		series("champion", "aside", 1, 0, 0)+series("aside", "last", 1, 0, 0))
	got := mustRate(t, battles, Options{})
	for id, want := range map[string]string{
		"x": "", "y": "", "z": "", "champion": "unbeaten", "last": "winless", "far1": "no path of battles",
		"up2": "no upper bound", "low2": "no lower bound", "aside": "to or from the anchor",
	} {
		// x and y have seven battles each; far1 has more, in a smaller group.
		if s := got[id]; !strings.Contains(s.Reason, want) || (s.Rating != nil) != (want == "") || s.Anchor != "x" {
			t.Errorf("got %+v, want %q", s, want)
		}
	}
	for _, anchor := range []string{"champion", "last", "aside"} {
		for _, s := range mustRate(t, battles, Options{Anchor: anchor}) {
			if s.Rating != nil || s.Reason == "" {
				t.Errorf("got %+v", s)
			}
		}
	}
}

// In a chain each link stands alone, so 99 wins to 1 are 400 log10(99) = 798.25 points.
func TestALongChainIsClampedToTheScale(t *testing.T) {
	text := header
	for i := range 200 {
		text += series(name(i+1), name(i), 99, 1, 0)
	}
	got := mustRate(t, mustRead(t, text), Options{Anchor: "m100"})
	for i, want := range map[int]float64{0: 0, 98: 0, 99: 315.75, 101: 1912.25, 111: 9894.79, 112: 9999, 200: 9999} {
		if s := got[name(i)]; *s.Rating != want {
			t.Errorf("m%d: got %v, want %v", i, *s.Rating, want)
		}
	}
	// The links' variances add up: 1.96 x 173.72 x sqrt(10 / 0.99) = 1082.12 about 9096.54.
	if ends := *got["m110"].Interval; ends != [2]float64{8014.42, 9999} {
		t.Errorf("got %v", ends)
	}
}

func TestAModelKnownOnlyByTwoUpsetsIsNotRated(t *testing.T) {
	text := header + series("m0", "odd", 1, 0, 0) + series("odd", "m20", 1, 0, 0)
	for i := range 20 {
		text += series(name(i+1), name(i), 99, 1, 0)
	}
	got := mustRate(t, mustRead(t, text), Options{Anchor: "m0"})
	// One upset goes round the cycle, which leaves each link 98 wins to 2: 400 log10(49) = 676.08.
	if odd := got["odd"]; odd.Rating != nil || !strings.Contains(odd.Reason, "uncertain") || *got["m1"].Rating != 1790.08 {
		t.Errorf("got %+v and %v", odd, *got["m1"].Rating)
	}
}

// At the maximum, each model's expected wins are its wins.
func TestOneSidedBattlesSettle(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for trial := range 300 {
		models := 3 + random.IntN(40)
		var pairs []pair
		many := func() float64 { return math.Round(math.Pow(10, 4*random.Float64())) }
		for i := range models {
			pairs = append(pairs, pair{i, (i + 1) % models, many(), 0})
			if other := random.IntN(4 * models); other < i-1 && other > 0 {
				pairs = append(pairs, pair{other, i, many(), 0})
			}
		}
		fitted, err := maximize(t.Context(), models, pairs)
		if err == nil {
			_, err = fitted.standardErrors(t.Context())
		}
		if err != nil {
			t.Errorf("trial %d: %v", trial, err)
			continue
		}
		excess := make([]float64, models)
		for _, p := range pairs {
			unexpected := p.winsA / (1 + math.Exp(fitted.strength[p.a]-fitted.strength[p.b]))
			excess[p.a], excess[p.b] = excess[p.a]+unexpected, excess[p.b]-unexpected
		}
		for i, wins := range excess {
			if !(math.Abs(wins) < 1e-3) {
				t.Errorf("trial %d: model %d has %v wins more than expected", trial, i, wins)
			}
		}
	}
}

func TestTooLargeAGroupIsRefused(t *testing.T) {
	var rows strings.Builder
	for i := range maxGroup {
		rows.WriteString(series("hub", name(i), 0, 0, 1))
	}
	_, err := mustRead(t, header+rows.String()).Rate(t.Context(), Options{})
	if !errors.Is(err, failure.ErrInput) || !strings.Contains(err.Error(), "5001 models, more than the limit of 5000") {
		t.Error(err)
	}
}

func TestDoubtfulRowsAreNamed(t *testing.T) {
	ladder, err := mustRead(t, header+"x,X,tie\nx,x,x\nX,X,tie\n").Rate(t.Context(), Options{})
	warnings := strings.Join(ladder.Warnings, "\n")
	if err != nil || ladder.Standings[0].NumBattles != 1 || !strings.Contains(warnings, "rows: 2, the first at line 3") || !strings.Contains(warnings, `"X" and "x"`) {
		t.Errorf("got %+v and %v", ladder, err)
	}
}
