//go:build linux

package tensorboard

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rankyard/rankyard/internal/environ"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/proctree"
)

// After a look, a scout rests so many times as long, which keeps it to 0.2% of a core.
const restRatio, longestRest = 500, 30 * time.Second

// Writers name their files PREFIX.tfevents.SECONDS.HOST, and most add .PID.NUMBER.
var eventFileName = regexp.MustCompile(`\.tfevents\.(\d+)\.(.*)`)

// scout finds the files that nobody announces. TensorFlow and writers in other languages keep theirs open.
// PyTorch's does not, so where a shell script has replaced PYTHONPATH, it is searched for by its process's id.
type scout struct {
	Config
	host   string
	found  func(rank job.RankID, path string)
	began  time.Time
	due    time.Time
	silent map[string]map[int]job.RankID // the Pythons that cannot announce, by working folder and id
}

func newScout(config Config, found func(job.RankID, string)) *scout {
	host, _ := os.Hostname() // without one, no search finds anything
	return &scout{Config: config, host: host, found: found, began: time.Now()}
}

func (s *scout) lookIfDue() {
	start := time.Now()
	if start.Before(s.due) {
		return
	}
	s.search() // before those that have exited are forgotten
	s.silent = map[string]map[int]job.RankID{}
	for _, process := range proctree.Descendants(s.Interpreters) {
		s.inspect(process.PID)
	}
	s.due = time.Now().Add(min(restRatio*time.Since(start), longestRest))
}

// inspect ignores errors, since the process may exit at any moment.
func (s *scout) inspect(pid int) {
	proc := fmt.Sprint("/proc/", pid)
	packed, _ := os.ReadFile(proc + "/environ")
	variables := environ.Parse(strings.Split(string(packed), "\x00"))
	rank := s.rankWith(variables)

	descriptors, _ := filepath.Glob(proc + "/fd/*")
	for _, descriptor := range descriptors {
		path, _ := os.Readlink(descriptor)
		if _, isNew := s.writerOf(path); isNew && isOpenToWrite(descriptor) {
			s.found(rank, path)
		}
	}

	program, _ := os.Readlink(proc + "/exe")
	if !strings.HasPrefix(filepath.Base(program), "python") || slices.Contains(filepath.SplitList(variables["PYTHONPATH"]), s.SDK) {
		return
	}
	if folder, err := os.Readlink(proc + "/cwd"); err == nil {
		if s.silent[folder] == nil {
			s.silent[folder] = map[int]job.RankID{}
		}
		s.silent[folder][pid] = rank
	}
}

func isOpenToWrite(descriptor string) bool {
	link, err := os.Lstat(descriptor)
	return err == nil && link.Mode()&0o200 != 0
}

func (s *scout) search() {
	for folder, ranks := range s.silent {
		for path := range filesNear(folder) {
			writer, isNew := s.writerOf(path)
			rest, isHere := strings.CutPrefix(writer, s.host+".")
			digits, _, _ := strings.Cut(rest, ".")
			pid, _ := strconv.Atoi(digits)
			if rank, isOurs := ranks[pid]; isNew && isHere && isOurs {
				s.found(rank, path)
			}
		}
	}
}

// writerOf returns the part of a name from the host on, and whether it is an event file's that was begun in this attempt.
func (s *scout) writerOf(path string) (writer string, isNew bool) {
	parts := eventFileName.FindStringSubmatch(filepath.Base(path))
	if parts == nil {
		return "", false
	}
	seconds, _ := strconv.ParseInt(parts[1], 10, 64)
	return parts[2], seconds >= s.began.Unix()
}
