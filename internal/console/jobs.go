package console

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/environ"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/words"
)

// Jobs prints a table of jobs.
func (c *Console) Jobs(jobs []client.JobSummary) {
	rows := [][]string{{"ID", "NAME", "OWNER", "STATE", "SUBMITTED", "TIME", "LABELS", "REASON"}}
	for _, j := range jobs {
		reason := j.Reason
		if j.State == client.JobStateSucceeded {
			reason = ""
		}
		rows = append(rows, []string{
			j.ID, j.Name, j.Owner, string(j.State), humanize.Time(j.CreatedAt), elapsed(j.StartedAt, j.EndedAt), strings.Join(environ.Pairs(j.Labels), ","), shorten(reason),
		})
	}
	if !slices.ContainsFunc(jobs, func(j client.JobSummary) bool { return len(j.Labels) > 0 }) {
		labels := slices.Index(rows[0], "LABELS")
		for i := range rows {
			rows[i] = slices.Delete(rows[i], labels, labels+1)
		}
	}
	c.Table(rows)
}

// Job prints a job with its attempts, and the ranks and the failure of the last.
func (c *Console) Job(j client.Job) {
	rows := [][]string{{"Job", j.ID}, {"Name", j.Name}, {"Owner", j.Owner}, {"State", string(j.State)}}
	if j.Reason != "" {
		rows = append(rows, []string{"Reason", j.Reason})
	}
	if j.ResumedFrom != nil {
		rows = append(rows, []string{"Resumed from", *j.ResumedFrom})
	}
	if len(j.Labels) > 0 {
		rows = append(rows, []string{"Labels", strings.Join(environ.Pairs(j.Labels), ", ")})
	}
	rows = append(rows, []string{"Submitted", j.CreatedAt.Local().Format(time.DateTime)}, []string{"Time", elapsed(j.StartedAt, j.EndedAt)})
	for _, role := range j.Spec.Roles {
		rows = append(rows, []string{"Role " + role.Name, fmt.Sprintf("%s x %s: %s", role.Nodes, role.RanksPerNode, strings.Join(role.Command, " "))})
	}
	if len(j.Attempts) > 0 {
		rows = append(rows, progressRows(j)...)
	}
	if latest := j.LatestCheckpoint; latest != nil {
		rows = append(rows, []string{"Checkpoint", fmt.Sprintf("step %d at %s", latest.Step, latest.Path)})
	}
	if j.CheckpointError != nil {
		rows = append(rows, []string{"Checkpoint error", *j.CheckpointError})
	}
	for _, removal := range j.Removals {
		rows = append(rows, []string{"Retention", removal.Note})
	}
	for _, index := range j.Indexes {
		rows = append(rows, []string{"Index " + index.Name, describeIndex(index)})
	}
	for _, attempt := range j.Attempts {
		outcome := string(attempt.Phase)
		if attempt.Failure != nil {
			outcome = culprit(*attempt.Failure)
		}
		rows = append(rows, []string{"Attempt " + strconv.Itoa(attempt.Number), outcome})
	}
	c.Table(rows)
	if len(j.Attempts) == 0 {
		return
	}
	last := j.Attempts[len(j.Attempts)-1]
	fmt.Fprintln(c.Out)
	c.ranks(last.Ranks)
	if last.Failure != nil && !job.FailureKind(last.Failure.Kind).Interrupts() {
		fmt.Fprintln(c.Out)
		printFailure(c.Out, *last.Failure)
	}
}

func progressRows(j client.Job) (rows [][]string) {
	last := j.Attempts[len(j.Attempts)-1]
	if last.Step != nil {
		rows = append(rows, []string{"Step", strconv.FormatInt(*last.Step, 10)})
	}
	if last.Straggler != nil {
		rows = append(rows, []string{"Straggler", last.Straggler.Message})
	}
	g, parts := j.Goodput, []string(nil)
	for _, part := range []struct {
		name    string
		seconds float64
	}{
		{"useful", g.UsefulSeconds}, {"repeated", g.RepeatedSeconds}, {"starting", g.StartingSeconds},
		{"blocked on saves", g.SavingSeconds}, {"stalled", g.StalledSeconds}, {"queued again", g.QueuedSeconds},
	} {
		if part.seconds >= 0.05 || parts == nil {
			parts = append(parts, brief(time.Duration(part.seconds*float64(time.Second)))+" "+part.name)
		}
	}
	return append(rows, []string{"Goodput", fmt.Sprintf("%.0f%%: %s", 100*g.Share, strings.Join(parts, ", "))})
}

func (c *Console) ranks(ranks []client.Rank) {
	rows := [][]string{{"ROLE", "RANK", "NODE", "STATE", "PID", "EXIT", "GPUS"}}
	for _, r := range ranks {
		rows = append(rows, []string{
			r.Role, strconv.Itoa(r.Rank), r.Node, string(r.State), optional(r.PID), optional(r.ExitCode), strings.Join(r.GPUs, ","),
		})
	}
	c.Table(rows)
}

// Verdict says on standard error how a job ended, and whose fault it was.
func (c *Console) Verdict(j client.Job) {
	notice := fmt.Sprintf("job %s %s", j.ID, j.State)
	var remark string
	if j.State == client.JobStateCancelled || j.State == client.JobStateStopped {
		notice, remark, _ = strings.Cut(fmt.Sprintf("job %s was %s", j.ID, j.Reason), "; ")
	}
	if j.StartedAt != nil {
		notice += " after " + elapsed(j.StartedAt, j.EndedAt)
	}
	if len(j.Attempts) > 1 {
		notice += " and " + words.Count(len(j.Attempts)-1, "restart")
	}
	if remark != "" {
		notice += "; " + remark
	}
	c.Notify(notice)
	if j.State == client.JobStateFailed {
		failure := *j.Attempts[len(j.Attempts)-1].Failure
		printFailure(c.Err, failure)
		if strings.HasSuffix(j.Reason, job.RepeatedFault) {
			fmt.Fprintln(c.Err, "Not restarted again:", job.RepeatedFault+".")
		}
		if len(failure.Stacks) > 1 {
			fmt.Fprintln(c.Err, "All ranks' stacks: rankyard stacks", j.ID)
		}
	}
}

func printFailure(w io.Writer, f client.Failure) {
	printIndented(w, "First failure: "+culprit(f), *cmp.Or(f.Traceback, new("")))
	if f.Output != nil {
		printIndented(w, "Its last output:", *f.Output)
	}
}

func printIndented(w io.Writer, heading, text string) {
	fmt.Fprintln(w, words.Printable(heading))
	for line := range strings.Lines(words.Printable(text)) {
		fmt.Fprintln(w, "    "+strings.TrimSuffix(line, "\n"))
	}
}

func culprit(f client.Failure) string {
	failure := job.Failure{Role: *cmp.Or(f.Role, new("")), Rank: f.Rank, Node: f.Node, Message: f.Message}
	return failure.String()
}

func elapsed(from, to *time.Time) string {
	if from == nil {
		return "-"
	}
	duration := time.Since(*from)
	if to != nil {
		duration = to.Sub(*from)
	}
	return brief(duration)
}

func brief(duration time.Duration) string {
	if duration < 10*time.Second {
		return fmt.Sprintf("%.1fs", max(duration, 0).Seconds())
	}
	return duration.Round(time.Second).String()
}

func optional(number *int) string {
	if number == nil {
		return "-"
	}
	return strconv.Itoa(*number)
}

func shorten(text string) string {
	const length = 120
	if runes := []rune(text); len(runes) > length {
		return string(runes[:length-1]) + "…"
	}
	return text
}
