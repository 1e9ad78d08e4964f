package gpu

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestReadingsHaveOnlyRealAndRecentFigures(t *testing.T) {
	now := time.Now()
	readings := Readings{At: now, GPUs: parseReadings(`0, GPU-aa11, 87, 40960
1, GPU-bb22, [N/A], 13
Unable to determine the device handle for GPU2: 0000:3B:00.0: Unknown Error
3, GPU-dd44, 0, [Not Supported]
`)}
	assert.Equal(t, Reading{"0", "GPU-aa11", new(0.87), new(int64(40 << 30))}, readings.Of("0", now))
	assert.Equal(t, Reading{"1", "GPU-bb22", nil, new(int64(13 << 20))}, readings.Of("GPU-bb", now))
	assert.Zero(t, readings.Of("2", now))
	assert.Equal(t, Reading{"3", "GPU-dd44", new(0.0), nil}, readings.Of("3", now))
	assert.Zero(t, readings.Of("0", now.Add(time.Minute)))
}
