package oom

import (
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheNearestCounterIsFollowed(t *testing.T) {
	for memberships, counter := range map[string]string{
		"0::/agent\n":                "sys/fs/cgroup/agent/memory.events",
		"4:memory:/agent\n0::/\n":    "sys/fs/cgroup/memory/agent/memory.oom_control",
		"0::/without-a-controller\n": "proc/vmstat",
	} {
		count := func(kills string) *fstest.MapFile {
			return &fstest.MapFile{Data: []byte("oom_kill_disable 0\noom_kill " + kills + "\n")}
		}
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(memberships)}, "proc/vmstat": count("7"), counter: count("2")}
		watch, now := NewWatch(root), time.Now()
		assert.False(t, watch.Recent(now), counter)
		root[counter] = count("3")
		assert.True(t, watch.Recent(now), counter)
		assert.True(t, watch.Recent(now.Add(time.Second)), counter)
		assert.False(t, watch.Recent(now.Add(time.Minute)), counter)
	}
	assert.False(t, NewWatch(fstest.MapFS{}).Recent(time.Now()))
}
