package tfevents_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/testkit"
	"github.com/rankyard/rankyard/internal/tfevents"
)

var written = []string{
	"0 [{simple 0}]", "-1 [{simple NaN}]", "2 [{tensor 0.5}]", "3 [{tensor -Inf}]", "4 [{double 0.1}]",
	"1099511627776 [{content 2.5}]", "6 [{before 1} {after 2}]",
}

// eventFile returns what TensorBoard's own writer makes.
func eventFile(t *testing.T, imageBytes int) []byte {
	folder := t.TempDir()
	output, err := exec.Command(testkit.Python(t, "tensorboard"), "testdata/write.py", folder, fmt.Sprint(imageBytes)).CombinedOutput()
	require.NoError(t, err, "%s", output)
	paths, _ := filepath.Glob(filepath.Join(folder, "*"))
	require.Len(t, paths, 1)
	content, err := os.ReadFile(paths[0])
	require.NoError(t, err)
	return content
}

func read(t *testing.T, r *tfevents.Reader, content []byte) (events []string) {
	require.NoError(t, r.ReadUpTo(bytes.NewReader(content), int64(len(content)), func(e tfevents.Event) {
		events = append(events, fmt.Sprint(e.Step, " ", e.Scalars))
		if e.Step == -1 {
			assert.Zero(t, e.At)
		} else {
			assert.Equal(t, time.Unix(1e9, 0), e.At)
		}
	}))
	return events
}

func TestAFileThatGrowsByteByByteGivesEachScalarOnce(t *testing.T) {
	content := eventFile(t, 100)
	var r tfevents.Reader
	var events []string
	for size := range len(content) + 1 {
		events = append(events, read(t, &r, content[:size])...)
	}
	assert.Equal(t, written, events)
	assert.False(t, r.Damaged())
}

func TestDamageCostsNoOtherRecord(t *testing.T) {
	content := eventFile(t, 100)
	for at := range content {
		damaged := slices.Clone(content)
		damaged[at] ^= 0x85
		var r tfevents.Reader
		events := read(t, &r, damaged)
		require.True(t, r.Damaged(), "byte %d", at)
		require.Subset(t, written, events, "byte %d", at)
		require.GreaterOrEqual(t, len(events), len(written)-2, "byte %d; one record declares another's tag", at)
	}
}

func TestAnImageIsNotHeldInMemory(t *testing.T) {
	content := eventFile(t, 4<<20)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	assert.Equal(t, written, read(t, new(tfevents.Reader), content))
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(256<<10))
}
