package lifecycle

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/node"
)

func TestWhichNodeIsLost(t *testing.T) {
	for name, c := range map[string]struct {
		nodes      string
		accusals   string // "ab": a does not hear b
		quiet      string // to the server, for 5 s
		lost       string // to the server
		finalTry   bool
		isStopping bool
		refuses    bool // the accused runners' ports
		want       string
	}{
		"all is well":                         {nodes: "abc"},
		"a dead one":                          {nodes: "abc", accusals: "ac bc", quiet: "c", want: "c: a, b did not hear it for 4s"},
		"a dead one of two":                   {nodes: "ab", accusals: "ba", quiet: "a", want: "a: b did not hear it for 4s"},
		"a dead runner on a dead node":        {nodes: "ab", accusals: "ab", quiet: "b", refuses: true, want: "b: its runner is gone, as seen from a"},
		"not one whose agent will tell":       {nodes: "ab", accusals: "ab", refuses: true},
		"two dead of three":                   {nodes: "abc", accusals: "ab ac", quiet: "bc", want: "c: a did not hear it for 4s"},
		"a minority's word is not enough":     {nodes: "abcd", accusals: "ab ac ad"},
		"the one that hears nobody":           {nodes: "abcd", accusals: "ab ac ad da", want: "a: d did not hear it for 4s"},
		"one of two that accuse each other":   {nodes: "abcd", accusals: "ab ba", want: "b: a did not hear it for 4s"},
		"not on an old word":                  {nodes: "ab", accusals: "ab", quiet: "a"},
		"not one that only the server misses": {nodes: "ab", lost: "b"},
		"unless it has to stop":               {nodes: "ab", lost: "b", isStopping: true, want: "b: the node was not heard from for 30s"},
		"one that nobody hears":               {nodes: "a", lost: "a", want: "a: the node was not heard from for 30s"},
		"a job on its last try holds out":     {nodes: "ab", accusals: "ab", quiet: "b", finalTry: true},
		"until a rank has failed":             {nodes: "ab", accusals: "ab", finalTry: true, isStopping: true, want: "b: a did not hear it for 4s"},
	} {
		t.Run(name, func(t *testing.T) {
			s := storyOf(t, job.Spec{On: strings.Split(c.nodes, ""), Restartable: !c.finalTry}).run()
			if c.isStopping {
				s.Latest().Phase = job.PhaseStopping
			}
			var nodes []node.Node
			for rank, name := range s.nodes() {
				n := node.Node{Name: name, State: node.Ready, LastSeenAt: at(5)}
				if strings.Contains(c.quiet, name) {
					n.LastSeenAt = at(0)
				} else if strings.Contains(c.lost, name) {
					n.State = node.Lost
				}
				nodes, s.on(rank).Report.Peers = append(nodes, n), map[string]job.Silence{}
				for _, other := range s.nodes() {
					if slices.Contains(strings.Fields(c.accusals), name+other) {
						s.on(rank).Report.Peers[other] = job.Silence{For: 4 * time.Second, Dead: c.refuses}
					} else if other != name {
						s.on(rank).Report.Peers[other] = job.Silence{}
					}
				}
			}
			var got []string
			for _, loss := range Losses(s.Job, new(Watch).Look(nodes, at(5), 30*time.Second)) {
				got = append(got, loss.Failure.Node+": "+loss.Failure.Message)
			}
			assert.Equal(t, c.want, strings.Join(got, "; "))
		})
	}
}

func TestAVanishedNodeExplainsWhateverItsPeersRaise(t *testing.T) {
	for _, peersHearIt := range []bool{false, true} {
		s := newStory(t, 0).run().exit(0, job.Exit{Code: 1, Exception: "OSError"})
		want := "failed: rank r/0 on a: OSError"
		if !peersHearIt {
			s.on(0).Report.Peers, want = map[string]job.Silence{"b": {Dead: true}}, "failed: node b: gone"
		}
		s.on(1).Loss = &job.Failure{Kind: job.FailureNodeLost, Node: "b", Message: "gone", At: at(9)}
		s.empty(0).expect(want)
	}
}

func TestQuarantine(t *testing.T) {
	killed, raised := job.Exit{Code: -11, Signal: "SIGSEGV"}, job.Exit{Code: 1, Exception: "ValueError"}
	type run struct {
		job     string
		started float64 // and it ends a second later
		rank    int
		exit    job.Exit
	}
	thrice := func(rank int, exit job.Exit) []run {
		return []run{{"x", 0, rank, exit}, {"y", 2, rank, exit}, {"z", 4, rank, exit}}
	}
	for name, c := range map[string]struct {
		runs []run
		want string
	}{
		"three jobs in a row":        {thrice(1, killed), "b: jobs x, y, z failed on it in a row; the last: killed by SIGSEGV"},
		"a broken GPU":               {thrice(0, job.Exit{Code: 1, Exception: "uncorrectable ECC error"}), "a: jobs x, y, z failed on it in a row; the last: uncorrectable ECC error"},
		"not for scripts' mistakes":  {thrice(1, raised), ""},
		"not for the first rank's":   {thrice(0, killed), ""},
		"not for one job":            {[]run{{"x", 0, 1, killed}, {"x", 2, 1, killed}, {"x", 4, 1, killed}}, ""},
		"not for one script":         {[]run{{"x1", 0, 1, killed}, {"x2", 2, 1, killed}, {"x3", 4, 1, killed}}, ""},
		"not for one incident":       {[]run{{"x", 0, 1, killed}, {"y", 0, 1, killed}, {"z", 0, 1, killed}}, ""},
		"not with a success between": {slices.Insert(thrice(1, killed), 2, run{"ok", 3, 1, job.Exit{}}), ""},
		"not over days":              {[]run{{"x", 0, 1, killed}, {"y", 1e5, 1, killed}, {"z", 2e5, 1, killed}}, ""},
		"not most of the cluster": {
			append(thrice(1, killed), thrice(0, job.Exit{Code: -7, Signal: "SIGBUS"})...), "b: jobs x, y, z failed on it in a row; the last: killed by SIGSEGV",
		},
	} {
		t.Run(name, func(t *testing.T) {
			nodes, got := []node.Node{{Name: "a"}, {Name: "b"}}, ""
			for _, r := range c.runs {
				s, other := newStory(t, 0).run(), terminated
				s.Spec.Roles = job.Roles{{Command: []string{"python", r.job[:1] + ".py", r.job}}}
				if s.ID, s.Latest().StartedAt = r.job, at(r.started); r.exit.Code == 0 {
					other = r.exit
				}
				s.exit(r.rank, r.exit).exit(1-r.rank, other).empty(0, 1).settle()
				for _, judged := range Judge(s.Job, nodes, at(r.started+1)) {
					if nodes[judged.Name[0]-'a'] = judged; judged.Restriction != nil {
						got += judged.Name + ": " + judged.Restriction.Reason
					}
				}
			}
			assert.Equal(t, c.want, got)
		})
	}
}
