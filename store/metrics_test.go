package store_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/store"
)

func (f fixture) appendMetrics(from, to int64, records ...job.Metrics) error {
	_, err := f.AppendLogs(f.ctx, "a", wire.Logs{Key: f.key, From: from, To: to, Lines: []job.LogLine{{Text: "line"}}, Metrics: records})
	return err
}

func (f fixture) points() (texts []string) {
	points, more, err := f.Metrics(f.ctx, store.MetricFilter{LogFilter: store.LogFilter{Job: f.key.Job}}, 0, 100)
	require.NoError(f.t, err)
	require.False(f.t, more)
	for _, point := range points {
		texts = append(texts, fmt.Sprint(point.ID, " ", point.Name, " ", point.Value))
	}
	return texts
}

func measured(name string, value float64) job.Metrics {
	return job.Metrics{Values: map[string]job.Number{name: job.Number(value)}}
}

func TestMetricsAreStoredExactlyOnce(t *testing.T) {
	withPlacedJob(t, func(f fixture) {
		for range 2 {
			require.NoError(t, f.appendMetrics(0, 10, job.Metrics{Values: map[string]job.Number{"lr": 2, "loss": 1}}, job.Metrics{}))
		}
		require.NoError(t, f.appendMetrics(20, 30, measured("after a gap", 0)))
		require.NoError(t, f.appendMetrics(10, 20, measured("loss", 1)))
		assert.Equal(t, []string{"1 loss 1", "2 lr 2", "3 loss 1"}, f.points(), "a step that is logged twice is kept twice")
	})
}

func TestLinesAndMetricsAreStoredTogetherOrNotAtAll(t *testing.T) {
	withPlacedJob(t, func(f fixture) {
		refused := measured("loss", 1)
		refused.Rank = math.MaxInt64
		require.Error(t, f.appendMetrics(0, 10, refused))
		assert.Empty(t, f.log())
		require.NoError(t, f.appendMetrics(0, 10, measured("loss", 2)))
		assert.Equal(t, []string{"1 line"}, f.log())
		assert.Equal(t, []string{"1 loss 2"}, f.points())
	})
}

func TestEveryValueOfAMetricIsKept(t *testing.T) {
	withPlacedJob(t, func(f fixture) {
		var want []string
		for i, value := range []float64{math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1), math.Pi, math.MaxFloat64, math.SmallestNonzeroFloat64} {
			require.NoError(t, f.appendMetrics(int64(i), int64(i+1), measured("x", value)))
			want = append(want, fmt.Sprint(i+1, " x ", value))
		}
		assert.Equal(t, want, f.points())
	})
}

func TestNoNameOfAMetricHoldsUpTheLog(t *testing.T) {
	withPlacedJob(t, func(f fixture) {
		require.NoError(t, f.appendMetrics(0, 1, measured("a\x00", 1), measured(strings.Repeat("€", 100_000), 2)))
		assert.Equal(t, []string{"1 a\uFFFD 1", "2 " + strings.Repeat("€", job.MaxMetricNameBytes/3) + " 2"}, f.points())
	})
}
