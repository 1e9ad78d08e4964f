package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/words"
)

const (
	queuePatience = 15 * time.Second
	visitPatience = 4 * time.Minute // more than all of a rank's own time-outs
	visitsAtOnce  = 16
)

// hearing is a node's last note, and its clock's offset from this machine's.
type hearing struct {
	note
	clock offset
}

// outcome is what came of one job.
type outcome struct {
	heard   map[string]hearing
	failure *client.Failure
	err     error
}

var errQueued = errors.New("the doctor's job was kept waiting")

// examineNodes runs one job on all nodes, whose start proves that they reach each other.
// If that fails, those that have not reported get a job each.
func (c Cluster) examineNodes(ctx context.Context, nodes []client.Node, storage string, serverClock offset) []Finding {
	var names []string
	for _, n := range nodes {
		names = append(names, n.Name)
	}
	c.Notify("examining " + words.Count(len(names), "node") + " with a job")
	together := c.visit(ctx, storage, names...)
	var findings []Finding
	switch {
	case together.err != nil, together.failure != nil && len(names) == 1:
		findings = append(findings, c.explainVisit(together).on(names...))
	case together.failure != nil:
		findings = append(judgeReach(*together.failure), c.visitEach(ctx, storage, names, together.heard)...)
	case len(names) > 1:
		findings = append(findings, Reachability.found(OK, "they reach each other").on(names...))
	}
	return append(findings, judgeNotes(nodes, together.heard, serverClock)...)
}

func judgeReach(failure client.Failure) []Finding {
	if failure.Kind == client.FailureKindUnreachable {
		return []Finding{Reachability.found(Failed, "%s", failure.Message).
			remedy("open all TCP ports between the nodes; if an address is the wrong one, start its agent with --advertise IP")}
	}
	return []Finding{Reachability.found(Failed, "one job on all nodes failed, on %s: %s", failure.Node, failure.Message).
		remedy("mend that, or leave the node out with --on, and ask again")}
}

// visitEach completes heard.
func (c Cluster) visitEach(ctx context.Context, storage string, names []string, heard map[string]hearing) (findings []Finding) {
	c.Notify("that job failed; examining each node alone")
	outcomes := make([]outcome, len(names))
	var visits errgroup.Group
	visits.SetLimit(visitsAtOnce)
	for i, name := range names {
		if heard[name].Findings == nil {
			visits.Go(func() error {
				outcomes[i] = c.visit(ctx, storage, name)
				return nil
			})
		}
	}
	_ = visits.Wait() // the errors are in the outcomes
	for i, o := range outcomes {
		if maps.Copy(heard, o.heard); o.err != nil || o.failure != nil {
			findings = append(findings, c.explainVisit(o).on(names[i]))
		}
	}
	return findings
}

func (c Cluster) explainVisit(o outcome) Finding {
	switch {
	case client.StatusOf(o.err) == http.StatusForbidden:
		return Nodes.found(Skipped, "not examined, since this token may not run a job").remedy("ask again with a member's token")
	case errors.Is(o.err, errQueued):
		return Nodes.found(Skipped, "not examined: %v", o.err).remedy("ask again later, or name idle nodes with --on")
	case client.StatusOf(o.err) != 0, errors.Is(o.err, client.ErrUnreachable):
		return c.explain(o.err)
	}
	const remedy = "see rankyard logs doctor, and the agent's log: journalctl -u rankyard-agent"
	if o.err != nil {
		return Nodes.found(Failed, "the doctor's job did not finish: %v", o.err).remedy(remedy)
	}
	return Nodes.found(Failed, "a job cannot run: %s", o.failure.Message).remedy(remedy)
}

// visit runs the doctor's job, and leaves none behind.
func (c Cluster) visit(ctx context.Context, storage string, names ...string) outcome {
	o := outcome{heard: map[string]hearing{}}
	spec, role := c.Template, job.NewRole("doctor")
	role.Nodes = job.NodeRange{Min: len(names), Max: len(names)}
	role.Command = []string{"rankyard", RankCommand, "--python=" + c.Python, "--storage=" + storage}
	spec.Name, spec.On, spec.GPUsPerRank, spec.Roles = "doctor", names, new(0), job.Roles{role}
	body, err := json.Marshal(spec)
	if o.err = errors.Join(err, ctx.Err()); o.err != nil {
		return o
	}
	regardless, submitted := context.WithoutCancel(ctx), time.Now()
	j, err := client.Decode[client.Job](c.API.SubmitJob(regardless, &client.SubmitJobParams{}, body))
	if o.err = err; err != nil {
		return o
	}

	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	defer time.AfterFunc(visitPatience, func() { giveUp(fmt.Errorf("%s have passed", visitPatience)) }).Stop()
	defer time.AfterFunc(queuePatience, func() {
		if now, err := client.Decode[client.Job](c.API.GetJob(ctx, j.ID)); err == nil && len(now.Attempts) == 0 {
			giveUp(fmt.Errorf("%w: %s", errQueued, now.Reason))
		}
	}).Stop()
	if err := c.listen(ctx, j.ID, submitted, o.heard); err != nil {
		o.err = errors.Join(cmp.Or(context.Cause(ctx), err), client.Discard(c.API.CancelJob(regardless, j.ID)))
		return o
	}
	switch j, o.err = client.Decode[client.Job](c.API.GetJob(ctx, j.ID)); {
	case o.err != nil, j.State == client.JobStateSucceeded:
	case len(j.Attempts) > 0 && j.Attempts[0].Failure != nil:
		o.failure = j.Attempts[0].Failure
	default:
		o.err = fmt.Errorf("%s: %s", j.State, j.Reason)
	}
	return o
}

// listen collects the notes in a job's log as they arrive, until the job has ended.
func (c Cluster) listen(ctx context.Context, id string, submitted time.Time, heard map[string]hearing) error {
	return client.Stream[[]client.LogLine]{
		Open: func(ctx context.Context, lastID *int64) (*http.Response, error) {
			return c.API.FollowLogs(ctx, id, &client.FollowLogsParams{LastEventID: lastID})
		},
		Message: func(lines []client.LogLine) bool {
			for _, line := range lines {
				var n note
				if json.Unmarshal([]byte(line.Text), &n) != nil || n.Version != noteVersion {
					continue // the runner's own words
				}
				h, known := heard[n.Node]
				if !known {
					h.clock = offsetOf(n.Time, submitted, time.Now())
				}
				heard[n.Node] = hearing{n, h.clock}
			}
			return true
		},
	}.Follow(ctx)
}
