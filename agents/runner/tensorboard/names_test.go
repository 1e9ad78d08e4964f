//go:build linux

package tensorboard

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"

	"github.com/rankyard/rankyard/internal/job"
)

func TestEachFolderAndTagGetsANameOfItsOwn(t *testing.T) {
	n := newNamer()
	for range 2 {
		for _, c := range []struct{ folder, tag, want string }{
			{"/runs/a", "loss", "loss"},
			{"/runs/a/val", "loss", "val/loss"},
			{"/runs/a/train", "loss", "train/loss"},
			{"/runs/a/train", "optimizer/lr", "optimizer/lr"},
			{"/runs/a/val", "optimizer/lr", "val/optimizer/lr"},
			{"/runs/a/top_k_five", "top/k", "top/k/five"},
			{"/runs/a/top/k/one", "top/k", "top/k/one"},
			{"/runs/norm_test", "norm", "norm"},
			{"/runs/b", "loss", "b/loss"},
			{"/runs/b/val", "loss", "b/val/loss"},
			{"/runs/a/b", "loss", "/runs/a/b/loss"},
			{"/runs/a", "", "untitled"},
			{"/runs/a", job.MetricCPU, "user/" + job.MetricCPU},
		} {
			n.add(c.folder)
			assert.Equal(t, c.want, n.name(c.folder, c.tag))
		}
	}
}

func TestOddTagsStayApart(t *testing.T) {
	n, long, names := newNamer(), strings.Repeat("é", 200), map[string]bool{}
	for _, tag := range []string{long + "a", long + "b", "x\xff", "x\xfe", "x\x00"} {
		name := n.name("/runs", tag)
		assert.True(t, utf8.ValidString(name) && len(name) <= job.MaxMetricNameBytes && !strings.Contains(name, "\x00"), name)
		names[name] = true
	}
	assert.Len(t, names, 5)
}
