//go:build linux

package agents

import (
	"context"
	"time"

	"github.com/rankyard/rankyard/agents/spool"
	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/wake"
)

// Lines gather for this long after a batch, or a talkative rank would cost a commit for each.
const logGathering = 20 * time.Millisecond

// A spool that is longer may well be stored already, so an empty batch asks first. Otherwise
// a server that has restarted would get the start of every log again, from all nodes at once.
const worthAskingFirst = 4 << 10

// shipLogs sends the spools to the server, a batch of each in turn. It starts each
// at offset 0; the server's answer says where it really stands.
func (a *agent) shipLogs(ctx context.Context, conn *serverConn, answers <-chan wire.Stored) error {
	var positions map[wire.Key]wire.Stored
	for a.logsGrew.Wait(ctx, time.Minute) {
		next, sentAny, behind := map[wire.Key]wire.Stored{}, false, false
		// The reports come first: a spool that is read after its attempt's end is whole.
		for _, report := range a.reports() {
			position := positions[report.Key]
			if next[report.Key] = position; position.Complete {
				continue
			}
			batch, err := spool.Read(a.dir.Runner(report.Job).Spool(report.Attempt), position.Offset)
			if err != nil {
				a.Log.Error("reading a log", "attempt", report.Key, "error", err)
			}
			last := report.Stage == job.StageEnded && batch.AtEnd
			if batch.Next == position.Offset && !last {
				continue
			}
			logs := wire.Logs{
				Key: report.Key, From: position.Offset, To: batch.Next, Last: last,
				Lines: batch.Lines, Metrics: batch.Metrics, Checkpoints: batch.Checkpoints, Folders: batch.Folders,
				Shuffles: batch.Shuffles, Tensors: batch.Tensors, Indexes: batch.Indexes,
			}
			if position.Key != report.Key && batch.Next > worthAskingFirst {
				logs = wire.Logs{Key: report.Key}
			}
			if err := conn.Send(wire.FromAgent{Logs: &logs}); err != nil {
				return err
			}
			select {
			case <-ctx.Done():
				return ctx.Err()
			case next[report.Key] = <-answers:
			}
			sentAny, behind = true, behind || !batch.AtEnd || next[report.Key].Offset != batch.Next
		}
		positions = next
		if behind {
			a.logsGrew.Raise()
		} else if sentAny {
			wake.Sleep(ctx, logGathering)
		}
	}
	return ctx.Err()
}
