//go:build linux

package runner

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/rankyard/rankyard/agents/spool"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/wake"
)

// Program tells the file that this process runs from any other on the machine, also after it has been replaced.
var Program = sync.OnceValue(func() string {
	var stat syscall.Stat_t
	_ = syscall.Stat("/proc/self/exe", &stat) // runners are started from there
	return fmt.Sprint(stat.Dev, "/", stat.Ino)
})

// retirement is how far a runner has got with making way for one of another build.
type retirement int

const (
	serving    retirement = iota
	retiring              // once no process is left, and all saves have ended
	preserving            // its saves to memory are being stored
	retired
)

func (r *runner) retire() {
	r.leaving, r.retirement = true, max(r.retirement, retiring)
	r.withAttempt(func(a *attempt) {
		a.fail(job.NewFailure(job.FailureRunnerLost, "the agent was replaced by one that cannot speak to the job's runner"))
	})
}

// handOver reports whether the runner must stay, and begins to store its saves to memory when that is due.
func (r *runner) handOver() (unfinished bool) {
	if r.retirement == retiring && r.current != nil && r.vault != nil {
		r.retirement = preserving
		last := &attempt{Assignment: r.current.Assignment}
		go func() {
			r.preserve(last)
			r.tasks <- func() { r.retirement = retired }
		}()
	}
	return r.retirement == preserving
}

// partingWords returns the path of a spool for what a runner has to say after its last attempt's has been closed.
func (r *runner) partingWords() string { return filepath.Join(string(r.state), "parting.jsonl") }

func (r *runner) preserve(last *attempt) {
	var err error
	_ = os.Remove(r.partingWords())
	if last.spool, err = spool.Create(r.partingWords(), func() {}); err != nil {
		r.log.Warn("the next runner will not hear what this one stores", "error", err)
	}
	defer last.spool.Close()
	news := &checkpointNews{attempt: last, changed: wake.New()}
	news.Notice(last.Shares[0].Role, "replacing the runner on "+last.Node+", whose agent is of another build")
	r.vault.Preserve(last.Attempt, news)
}

// inherit passes on what the runner before this one has left for the log and the registry.
func (r *runner) inherit(into *spool.Writer) {
	left, _ := spool.Read(r.partingWords(), 0) // as a rule there is none
	_, _ = into.Append(left.Lines)             // on a full disk, the ranks' logs say so
	for _, folder := range left.Folders {
		_ = into.AppendFolder(folder)
	}
	for _, record := range left.Checkpoints {
		_ = into.AppendCheckpoint(record)
	}
	_ = os.Remove(r.partingWords())
}
