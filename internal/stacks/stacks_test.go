package stacks

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/job"
)

const torch = "/env/lib/python3.12/site-packages/torch/"

func at(frames ...job.Frame) []job.Thread { return []job.Thread{{Frames: frames}} }

func frame(file string, line int, function string) job.Frame {
	return job.Frame{File: file, Line: line, Function: function}
}

// role makes a rank of each letter: a to c work and A to C wait, each at a place of its own; s is stopped, x has exited.
func role(name, letters string) (all []job.Stack) {
	for rank, letter := range letters {
		node := []string{"east", "west"}[rank%2]
		s := job.Stack{RankID: job.RankID{Role: name, Rank: rank}, Node: node, Stopped: letter == 's', Waiting: letter < 'a'}
		if letter == 'x' {
			s.Error = "it has exited"
		} else {
			s.Threads = at(frame("/"+node+"/train.py", int(letter), "main"))
		}
		all = append(all, s)
	}
	return all
}

func TestOdd(t *testing.T) {
	for ranks, want := range map[string]string{
		"": "", "a": "", "aaa": "", "AAA": "", "xx": "", "ab": "", "AB": "", "aabb": "", "abc": "",
		"s": "train/0", "aAs": "train/2",
		"Aa": "train/1", "aaaA": "train/0", "AAaab": "train/4", "AAxa": "train/3",
		"AAB": "train/2", "aba": "train/1",
		"AAx": "train/2", "Axx": "train/1", "aax": "train/2", "xxa": "train/2",
		"AAA a": "", "aaa xx": "", "aab Aa": "index/1",
	} {
		train, index, _ := strings.Cut(ranks, " ")
		got := ""
		if odd, ok := Odd(append(role("train", train), role("index", index)...)); ok {
			got = odd.String()
		}
		assert.Equal(t, want, got, ranks)
	}
}

func TestGroupedPutsTheOddFirstAndThenTheSmaller(t *testing.T) {
	groups := Grouped(append(role("train", "AAaAaA"), role("index", "A")...))
	var order []string
	for _, g := range groups {
		order = append(order, Ranks(g.Ranks))
		assert.Equal(t, len(order) == 1, g.Odd)
	}
	require.Equal(t, []string{"train/2,4", "index/0", "train/0-1,3,5"}, order)
	require.Equal(t, []string{"east", "west"}, groups[2].Nodes)
}

func TestWhere(t *testing.T) {
	own, barrier := frame("/code/train.py", 41, "main"), frame(torch+"distributed/distributed_c10d.py", 9, "barrier")
	for want, s := range map[string]job.Stack{
		"is at train.py:41 in main":                      {Threads: at(frame("train.py", 50, "<module>"), own)},
		"is at train.py:41 in main, calling barrier":     {Threads: at(own, frame(torch+"distributed/c10d_logger.py", 8, "wrapper"), barrier)},
		"is at distributed_c10d.py:9 in barrier":         {Threads: at(barrier)},
		"is stopped by a signal, at train.py:41 in main": {Threads: at(own), Stopped: true},
		"is stopped by a signal":                         {Error: "it is not a Python process", Stopped: true},
		"has no stack: it has exited":                    {Error: "it has exited"},
		"is outside Python code":                         {Threads: at()},
	} {
		assert.Equal(t, want, Where(s))
	}
}

func TestText(t *testing.T) {
	threads := append(at(frame("train.py", 50, "<module>"), frame("train.py", 41, "main")), at(frame("données.py", 7, "load"))...)
	require.Equal(t, `Main thread (most recent call last):
  File "train.py", line 50, in <module>
  File "train.py", line 41, in main

Thread 1 (most recent call last):
  File "données.py", line 7, in load
`, Text(job.Stack{Threads: threads}))
	require.Equal(t, "The rank has no stack: it has exited.\n", Text(job.Stack{Error: "it has exited"}))
}

func TestRanks(t *testing.T) {
	ids := []job.RankID{{Role: "index", Rank: 0}}
	for _, rank := range []int{5, 1, 2, 3, 3} {
		ids = append(ids, job.RankID{Role: "train", Rank: rank})
	}
	require.Equal(t, "index/0 train/1-3,5", Ranks(ids))
	require.Empty(t, Ranks(nil))
}
