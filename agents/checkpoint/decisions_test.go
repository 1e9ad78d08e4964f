//go:build linux

package checkpoint

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

func TestKindAt(t *testing.T) {
	schedule := protocol.Schedule{Every: 12, SnapshotEvery: 4, MemoryEvery: 2}
	for step, want := range map[int64]job.CheckpointKind{0: "", 1: "", 2: job.InMemory, 4: job.Snapshot, 12: job.Numbered, 16: job.Snapshot} {
		assert.Equal(t, want, kindAt(schedule, step), step)
		assert.Empty(t, kindAt(protocol.Schedule{}, step))
	}
}

func TestFreeSlot(t *testing.T) {
	in := func(slot int, whole, done bool) *progress {
		return &progress{header: header{Slot: slot}, whole: whole, done: done}
	}
	complete := func(slot int) *progress { return in(slot, true, true) }
	uploading := func(slot int) *progress { return in(slot, true, false) }
	staging := func(slot int) *progress { return in(slot, false, false) }
	broken := func(slot int) *progress { return in(slot, false, true) }
	const none = -1
	for name, c := range map[string]struct {
		held []*progress
		want int
	}{
		"nothing is held":                        {nil, 0},
		"the older of two":                       {[]*progress{complete(1), complete(0)}, 1},
		"not the last that is whole":             {[]*progress{complete(0), broken(1)}, 1},
		"not before the next is whole":           {[]*progress{complete(0), staging(1)}, none},
		"as soon as the next is whole":           {[]*progress{complete(0), uploading(1)}, 0},
		"not one that is on its way to storage":  {[]*progress{uploading(0), complete(1)}, none},
		"nodes had different saves in that slot": {[]*progress{complete(0), complete(1), broken(0)}, 0},
	} {
		slot, found := freeSlot(c.held)
		assert.Equal(t, []any{c.want, c.want != none}, []any{slot, found}, name)
	}
}

func TestNeedless(t *testing.T) {
	// Saves are folders, newest first, with marks: + just committed, ? no manifest, ! damaged, * pinned.
	for _, c := range []struct {
		keep        int
		saves, want string
	}{
		{0, "12+ 9 3", ""},
		{2, "12+ 9 3", "3"},
		{1, "3+ 2 12 9", "2"},
		{1, "12+ 9* 3", "3"},
		{2, "12+ 9! 6 3", "3"},
		{2, "12+ 9? 6 3", "9? 3"},
		{1, "15? 14 12+ 9", "9"},
		{0, "4+ 4 4* 2", "4"},
		{1, "12+ snapshot/0 snapshot/1 9", "9"},
		{0, "snapshot/1+ 4 snapshot/0 snapshot/1", "snapshot/1"},
	} {
		var all []stored.Found
		var damaged []stored.ID
		names := map[stored.ID]string{}
		policy := retention{keep: c.keep, damaged: func(id stored.ID) bool { return slices.Contains(damaged, id) }}
		for age, name := range strings.Fields(c.saves) {
			id, dir := stored.ID{Epoch: 1, Sequence: int64(100 - age)}, strings.TrimRight(name, "+?!*")
			files := map[string]int64{id.ManifestName(): 1}
			switch name[len(dir):] {
			case "+":
				policy.committed = id
				policy.step, _ = strconv.ParseInt(dir, 10, 64)
			case "?":
				clear(files)
			case "!":
				damaged = append(damaged, id)
			case "*":
				policy.pinned = append(policy.pinned, id.String())
			}
			all, names[id] = append(all, stored.Found{ID: id, Dir: dir, Copies: []stored.Listed{{Sizes: files}}}), name
		}
		var doomed []string
		for _, found := range policy.needless(all) {
			doomed = append(doomed, names[found.ID])
		}
		assert.Equal(t, c.want, strings.Join(doomed, " "), "keep=%d of %s", c.keep, c.saves)
	}
}

func TestParseStopFile(t *testing.T) {
	for content, want := range map[string]int64{
		"": 0, " \n": 0, "0": 0, "12": 12, "+12\n": 12, " -12\r\n": -12, "\xef\xbb\xbf12\r\n": 12,
		"\xff\xfe1\x002\x00\r\x00\n\x00": 12, "\xfe\xff\x00-\x007": -7,
	} {
		number, _, valid := parseStopFile([]byte(content))
		assert.Equal(t, []any{want, true}, []any{number, valid}, "%q", content)
	}
	for _, content := range []string{"stop", "1.5", "1e3", "1 2", "0x10", "--1", "99999999999999999999", "\x00", "\xff\xfe1", "1\x002\x00"} {
		number, _, valid := parseStopFile([]byte(content))
		assert.Equal(t, []any{int64(0), false}, []any{number, valid}, "%q", content)
	}
}
