//go:build linux

package pystack

import (
	"bufio"
	"io"
	"iter"
	"os"
	"path"
	"regexp"

	"github.com/rankyard/rankyard/internal/job"
)

// verdict is what being in a function says of whether a thread waits for other ranks.
type verdict int

const (
	unknown     verdict = iota // such as the user's own code
	works                      // on its own, even if it sleeps
	waits                      // even if it spins
	waitsAsleep                // it also computes
	helps                      // its caller decides
	handle                     // an asynchronous call's: it waits, unless its caller knows better
)

// rules match "file:function". The first that does gives the verdict.
var rules = []struct {
	verdict verdict
	pattern *regexp.Regexp
}{
	{works, regexp.MustCompile(`/torch/(serialization\.py|distributed/checkpoint/|utils/data/)`)},
	{waits, regexp.MustCompile(`/torch/distributed/distributed_c10d\.py:_?(all_|reduce|broadcast|gather|scatter|i?send|i?recv|batch_isend|(monitored_|store_based_)?barrier|init_process_group|new_(sub)?group)`)},
	{waits, regexp.MustCompile(`/torch/distributed/(rendezvous\.py|elastic/(rendezvous/|utils/store\.py))`)},
	{waitsAsleep, regexp.MustCompile(`/torch/(autograd/(graph|__init__)\.py:(_engine_run_backward|backward|grad)$|nn/parallel/distributed\.py)`)},
	{waitsAsleep, regexp.MustCompile(`/torch/distributed/(fsdp/|_composable/|algorithms/|optim/|pipelining/|_functional_collectives|distributed_c10d\.py|utils\.py)`)},
	{helps, regexp.MustCompile(`/torch/(_ops\.py|cuda/(__init__|streams)\.py:synchronize$)`)},
	{waits, regexp.MustCompile(`/rankyard/_(group|torch_work|torch_collectives)\.py:`)},
	{waitsAsleep, regexp.MustCompile(`/rankyard/_shuffle\.py:`)},
	{handle, regexp.MustCompile(`/rankyard/_background\.py:wait$`)},
	{helps, regexp.MustCompile(`/rankyard/_(wire|session|background|rounds)\.py:`)},
	{works, regexp.MustCompile(`/rankyard/_\w+\.py:`)},
	{unknown, regexp.MustCompile(`/(site|dist)-packages/`)},
	{helps, regexp.MustCompile(`/lib(64)?/python3\.\d+t?/`)},
}

func verdictOn(file, function string) verdict {
	for _, rule := range rules {
		if rule.pattern.MatchString(file + ":" + function) {
			return rule.verdict
		}
	}
	return unknown
}

// waiting goes outwards through a thread's calls until one tells whether it waits for other ranks.
func (py *interpreter) waiting(calls iter.Seq[call], isAsleep bool) (innermost job.Frame, waiting bool) {
	for c := range calls {
		first := innermost == job.Frame{}
		if first {
			innermost = c.frame()
		}
		switch c.verdict {
		case works:
			return innermost, false
		case waits:
			return innermost, true
		case waitsAsleep:
			return innermost, isAsleep
		case unknown:
			return innermost, waiting || first && isAsleep && py.callsWait(c)
		case handle:
			waiting = true
		case helps:
		}
	}
	return innermost, waiting
}

var (
	nativeWait = regexp.MustCompile(`^[^#]*(\.wait\(|[sS]tore\.get\(|TCPStore\()`)
	otherWait  = regexp.MustCompile(`\b(os\.wait|sleep)\(`)
)

// callsWait reports whether a call's line of source waits on a Work or a Store.
// Their methods are native, so have no frame, unlike those of events and subprocesses.
func (py *interpreter) callsWait(c call) bool {
	found, known := c.waitsAt[c.line]
	if !known {
		source := py.sourceLine(c.file, c.line)
		found = nativeWait.Match(source) && !otherWait.Match(source)
		if c.waitsAt == nil {
			c.waitsAt = map[int]bool{}
		}
		c.waitsAt[c.line] = found
	}
	return found
}

func (py *interpreter) sourceLine(name string, line int) []byte {
	folder := "cwd/"
	if path.IsAbs(name) {
		folder = "root"
	}
	name = procPath(py.pid, folder+name)
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return nil // reading /dev/stdin would take the rank's input
	}
	file, err := os.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	for lines := bufio.NewScanner(io.LimitReader(file, maxRead)); lines.Scan(); {
		if line--; line == 0 {
			return lines.Bytes()
		}
	}
	return nil
}
