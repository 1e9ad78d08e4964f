package slurm

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Term is how long a job has.
type Term struct {
	Start, End time.Time // End is zero for a job with no limit
	// InGrace means that it has been picked for preemption, and gets another SIGTERM when its grace time is over.
	InGrace bool
}

// Term asks the controller, since a limit can be changed. If that fails, it
// returns with the error what Slurm 23.02 and later have said at the start.
func (t Task) Term(ctx context.Context) (Term, error) {
	answer, err := scontrol(ctx, "show", "job", t.Job())
	if err != nil {
		return Term{Start: moment(t["SLURM_JOB_START_TIME"]), End: moment(t["SLURM_JOB_END_TIME"])}, err
	}
	return termIn(answer, t.Job()), nil
}

func termIn(answer, job string) Term {
	// One task of an array has the array's own id, and asking for that lists them all.
	if own := regexp.MustCompile(`(?m)^JobId=` + regexp.QuoteMeta(job) + ` .*`).FindString(answer); own != "" {
		answer = own
	}
	return Term{
		Start: moment(field(answer, "StartTime")), End: moment(field(answer, "EndTime")),
		InGrace: field(answer, "JobState") == "RUNNING" && !moment(field(answer, "PreemptTime")).IsZero(),
	}
}

// Ending is how a cluster ends a step.
type Ending struct {
	KillWait   time.Duration // from SIGTERM to SIGKILL
	SignalsAll bool          // SIGTERM goes to every process, and not only to the task
}

// UsualEnding has Slurm's defaults.
var UsualEnding = Ending{KillWait: 30 * time.Second}

// AskEnding returns the usual one with its error.
func AskEnding(ctx context.Context) (Ending, error) {
	answer, err := scontrol(ctx, "show", "config")
	if err != nil {
		return UsualEnding, err
	}
	seconds, err := strconv.Atoi(field(answer, "KillWait"))
	if err != nil {
		return UsualEnding, fmt.Errorf("scontrol gives no KillWait: %w", err)
	}
	return Ending{
		KillWait:   time.Duration(seconds) * time.Second,
		SignalsAll: field(answer, "ProctrackType") == "proctrack/linuxproc" || strings.EqualFold(field(answer, "SignalChildrenProcesses"), "yes"),
	}, nil
}

func scontrol(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	command := exec.CommandContext(ctx, "scontrol", append([]string{"--oneliner"}, args...)...)
	command.Env, command.WaitDelay = append(os.Environ(), "SLURM_TIME_FORMAT=%s"), time.Second
	answer, err := command.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("scontrol failed (%w): %.200s", err, answer)
	}
	return string(answer), nil
}

func field(answer, name string) string {
	if found := regexp.MustCompile(`(?:^|\s)` + name + ` *= *(\S+)`).FindStringSubmatch(answer); found != nil {
		return found[1]
	}
	return ""
}

// moment is zero for None and Unknown.
func moment(unixSeconds string) time.Time {
	seconds, err := strconv.ParseInt(unixSeconds, 10, 64)
	if err != nil {
		return time.Time{}
	}
	return time.Unix(seconds, 0)
}
