package ranklog

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnInnerProgressBarStaysOneLine(t *testing.T) {
	var b lineBuffer
	var lines []string
	for _, char := range []byte("\repoch 0\n\rbatch 1\x1b[A\n\rbatch 2\x1b[A\n\n\rinnermost\x1b[A\x1b[A\repoch 1\n\rbatch 3\x1b[A") {
		b.write([]byte{char}, func(text []byte, _ int64) { lines = append(lines, string(text)) })
	}
	shown, _ := b.preview()
	assert.Equal(t, []string{"epoch 0", "batch 2", "epoch 1"}, lines)
	assert.Equal(t, "batch 3", string(shown))
}
