package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/words"
)

// attemptsOfJob is the SQL for the attempts a of job j that meet a condition, as
// attemptRows. One statement reads them all as of one moment.
func attemptsOfJob(condition string) string {
	return `ARRAY(
		SELECT (json_build_object(
			'Number', a.number, 'Phase', a.phase, 'Worlds', a.worlds, 'Failure', a.failure, 'StopOrdered', a.stop_ordered,
			'Interruption', a.interruption, 'History', a.history, 'Alerts', a.alerts, 'StartedAt', a.started_at, 'EndedAt', a.ended_at
		), ARRAY(
			SELECT (p.node, p.slots, p.shares, p.report, p.loss, p.logs_stored, n.lost, ` + nodeState + ` <> 'ready')
			FROM placements p JOIN nodes n ON n.name = p.node WHERE p.job_id = a.job_id AND p.attempt = a.number ORDER BY p.node))
		FROM attempts a WHERE a.job_id = j.id AND ` + condition + ` ORDER BY a.number)`
}

type attemptRows []struct {
	Attempt    job.Attempt
	Placements []placementRow
}

// placementRow is a pgtype.CompositeIndexScanner.
type placementRow struct{ job.Placement }

func (p *placementRow) ScanNull() error { return nil }

func (p *placementRow) ScanIndex(i int) any {
	return [...]any{
		&p.Node, &p.Slots, decodedShares.into(&p.Shares), decodedReports.into(&p.Report), &p.Loss, &p.LogsStored, &p.Unheard, &p.Away,
	}[i]
}

func (rows attemptRows) attempts() (attempts []job.Attempt) {
	for _, row := range rows {
		row.Attempt.Placements = column(row.Placements, func(p placementRow) job.Placement { return p.Placement })
		attempts = append(attempts, row.Attempt)
	}
	return attempts
}

// StartAttempt gives a job its next attempt, and the attempt its slots.
// It returns ErrConflict if the job has changed since it was read.
func (l *Leader) StartAttempt(ctx context.Context, j job.Job, attempt job.Attempt) error {
	nodes := nodesOf(attempt)
	where := "on " + words.List(nodes)
	return transact(ctx, l.conn, func(c *change) error {
		reason := ""
		if j.State == job.Queued {
			reason = "starting " + where
		}
		if err := c.setJob(ctx, j, j.State, reason); err != nil {
			return err
		}
		if err := c.retirePlacements(ctx, j.ID); err != nil {
			return err
		}
		if err := c.tallyStart(ctx, j); err != nil {
			return err
		}
		var batch pgx.Batch
		batch.Queue(`UPDATE jobs SET started_at = now() WHERE id = $1 AND started_at IS NULL`, j.ID)
		batch.Queue(`INSERT INTO attempts (job_id, number, phase, worlds, history) VALUES ($1, $2, $3, $4, $5)`,
			j.ID, attempt.Number, attempt.Phase, attempt.Worlds, attempt.History)
		for _, p := range attempt.Placements {
			batch.Queue(`
				INSERT INTO placements (job_id, attempt, node, slots, gpus, shares)
				VALUES ($1, $2, $3, $4, coalesce($5::text[], '{}'), $6)`,
				j.ID, attempt.Number, p.Node, p.Slots, job.GPUs(p.Shares...), p.Shares)
		}
		batch.Queue(`INSERT INTO spools (job_id, attempt, node) SELECT $1, $2, unnest($3::text[])`, j.ID, attempt.Number, nodes)
		c.command(nodes...)
		c.emit(Event{Type: "attempt.preparing", Job: j.ID, Message: fmt.Sprintf("attempt %d starts %s", attempt.Number, where)})
		return c.SendBatch(ctx, &batch).Close()
	})
}

// Interrupt asks a job's latest attempt to save and make way. It returns ErrConflict if the job has changed since it was read.
func (l *Leader) Interrupt(ctx context.Context, j job.Job, why job.Failure) error {
	return transact(ctx, l.conn, func(c *change) error {
		if err := c.setJob(ctx, j, j.State, j.Reason); err != nil {
			return err
		}
		_, err := c.Exec(ctx, `UPDATE attempts SET interruption = $3 WHERE job_id = $1 AND number = $2`, j.ID, j.Latest().Number, why)
		c.command(nodesOf(*j.Latest())...)
		c.emit(Event{Type: "job.interrupting", Job: j.ID, Message: why.Message})
		c.wake(TopicWorker)
		return err
	})
}

func (c *change) setAlerts(ctx context.Context, jobID string, before job.Alerts, attempt job.Attempt) error {
	after := attempt.Alerts
	tell := func(kind, message string) { c.emit(Event{Type: kind, Job: jobID, Message: message}) }
	if after.Stalls != before.Stalls || after.Stalled != before.Stalled {
		c.command(nodesOf(attempt)...)
	}
	switch {
	case after.Stall != "" && before.Stall == "" && !after.Hung:
		tell("job.stalled", after.Stall)
	case before.Stall != "" && !after.Stalled:
		tell("job.moving", "it is making progress again")
	case after.Straggler != nil && after.Straggler != before.Straggler:
		tell("job.straggling", after.Straggler.Message)
	case before.Straggler != nil && after.Straggler == nil && !after.Stalled:
		tell("job.moving", fmt.Sprintf("rank %s keeps up again", before.Straggler.RankID))
	}
	_, err := c.Exec(ctx, `UPDATE attempts SET alerts = $3 WHERE job_id = $1 AND number = $2`, jobID, attempt.Number, after)
	return err
}

func (c *change) setAttempt(ctx context.Context, jobID string, attempt job.Attempt) error {
	_, err := c.Exec(ctx, `
		UPDATE attempts SET phase = $3, worlds = $4, failure = $5, mesh_nodes = $6, ended_at = CASE WHEN $3 = 'ended' THEN now() END
		WHERE job_id = $1 AND number = $2`, jobID, attempt.Number, attempt.Phase, attempt.Worlds, attempt.Failure, meshNodesOf(attempt))
	message := fmt.Sprintf("attempt %d is %s", attempt.Number, attempt.Phase)
	switch {
	case attempt.Phase != job.PhaseEnded:
		c.command(nodesOf(attempt)...)
	case attempt.Failure != nil && attempt.Failure.Kind.Interrupts():
		message = fmt.Sprintf("attempt %d has made way", attempt.Number)
	case attempt.Failure != nil:
		message = fmt.Sprintf("attempt %d failed: %s", attempt.Number, attempt.Failure)
	default:
		message = fmt.Sprintf("attempt %d has ended", attempt.Number)
	}
	c.emit(Event{Type: "attempt." + string(attempt.Phase), Job: jobID, Message: message})
	return err
}

// meshNodesOf is stored with a running attempt, or each of its nodes would read all the others' reports.
func meshNodesOf(attempt job.Attempt) []byte {
	if attempt.Phase != job.PhaseRunning {
		return nil
	}
	nodes := make([]wire.MeshNode, len(attempt.Placements))
	for i, p := range attempt.Placements {
		nodes[i] = wire.MeshNode{Name: p.Node, Address: p.Report.MeshAddress, Vault: p.Report.VaultAddress, Pulse: p.Report.PulseAddress, Shares: p.Shares}
	}
	return wire.PackNodes(nodes)
}

func nodesOf(attempt job.Attempt) []string {
	nodes := make([]string, len(attempt.Placements))
	for i, placement := range attempt.Placements {
		nodes[i] = placement.Node
	}
	return nodes
}
