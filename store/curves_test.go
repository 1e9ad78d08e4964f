package store_test

import (
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/curve"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/store"
)

// noisyLoss logs 3 ranks' 4,000 steps, far apart and with spikes, in batches of any size.
func (f fixture) noisyLoss(random *rand.Rand) (all []job.Metrics) {
	for i := range 12_000 {
		value := []float64{random.Float64(), 1e6 * random.NormFloat64(), math.NaN(), math.MaxFloat64}[max(random.IntN(500)-496, 0)]
		all = append(all, job.Metrics{
			Role: "r", Rank: i % 3, Step: int64(i/3) << 20, At: time.Unix(1_700_000_000+int64(i), 0),
			Values: map[string]job.Number{"loss": job.Number(value), "other": -1e9},
		})
	}
	for from, to := 0, 0; from < len(all); from = to {
		to = min(from+1+random.IntN(700), len(all))
		require.NoError(f.t, f.appendMetrics(int64(from), int64(to), all[from:to]...))
	}
	return all
}

func TestACurveLosesNoPointAndNoSpike(t *testing.T) {
	withPlacedJob(t, func(f fixture) {
		random := rand.New(rand.NewPCG(1, 2))
		all := f.noisyLoss(random)
		point := func(m job.Metrics) curve.Stretch { return curve.Point(m.Step, m.At, float64(m.Values["loss"])) }
		for range 40 {
			q := store.CurveQuery{Job: f.key.Job, Name: "loss", Axis: []curve.Axis{curve.Steps, curve.Time}[random.IntN(2)], Buckets: 1 + random.IntN(80)}
			from, to := point(all[random.IntN(4000)]).Middle(q.Axis), point(all[4000+random.IntN(8000)]).Middle(q.Axis)
			if q.From, q.To = &from, &to; random.IntN(4) == 0 {
				q.Rank = new(1)
			}
			lines, err := f.Curve(f.ctx, q)
			require.NoError(t, err)
			require.Len(t, lines, 1)
			buckets := lines[0].Buckets
			assert.LessOrEqual(t, len(buckets), q.Buckets)

			var want, got curve.Stretch
			for _, m := range all {
				p := point(m)
				if x := p.Middle(q.Axis); from <= x && x <= to && (q.Rank == nil || m.Rank == 1) {
					want.Add(p)
					require.True(t, slices.ContainsFunc(buckets, func(b curve.Stretch) bool {
						shown := p.Finite == 0 && b.Finite < b.Points || p.Finite == 1 && b.Low <= p.Mean && p.Mean <= b.High
						return shown && math.Abs(b.Middle(q.Axis)-x) <= 2*(to-from)/float64(q.Buckets)
					}), "step %d is not drawn near its place", m.Step)
				}
			}
			for _, bucket := range buckets {
				got.Add(bucket)
			}
			assert.Equal(t, []any{want.Points, want.Finite, want.Low, want.High}, []any{got.Points, got.Finite, got.Low, got.High})
			assert.InEpsilon(t, want.Mean, got.Mean, 1e-9)
		}
	})
}

func TestOlderPointsAreSummarizedAsNewOnesAre(t *testing.T) {
	withPlacedJob(t, func(f fixture) {
		f.noisyLoss(rand.New(rand.NewPCG(3, 4)))
		read := func() []curve.Stretch {
			lines, err := f.Curve(f.ctx, store.CurveQuery{Job: f.key.Job, Name: "loss", Axis: curve.Steps, Buckets: 20})
			require.NoError(t, err)
			return lines[0].Buckets
		}
		before := read()
		migration, err := os.ReadFile("../migrations/0010_dashboard.up.sql")
		require.NoError(t, err)
		conn, err := pgx.Connect(f.ctx, f.url)
		require.NoError(t, err)
		defer conn.Close(f.ctx)
		summaries, _, _ := strings.Cut(string(migration), "ALTER TABLE")
		_, err = conn.Exec(f.ctx, "DROP TABLE metric_summaries;"+summaries)
		require.NoError(t, err)
		after := read()
		require.Len(t, after, len(before))
		for i := range before {
			assert.InEpsilon(t, before[i].Mean, after[i].Mean, 1e-9)
			after[i].Mean = before[i].Mean
		}
		assert.Equal(t, before, after)
	})
}

func TestOneRanksNaNIsTheLatestValue(t *testing.T) {
	withPlacedJob(t, func(f fixture) {
		healthy := measured("loss", 1)
		healthy.Rank = 1
		for i, c := range []struct{ own, want float64 }{{math.NaN(), math.NaN()}, {3, 2}} {
			require.NoError(t, f.appendMetrics(int64(i), int64(i+1), measured("loss", c.own), healthy))
			names, err := f.MetricNames(f.ctx, f.key.Job, "", 9)
			require.NoError(t, err)
			assert.InDelta(t, c.want, names[0].Latest, 0)
		}
	})
}
