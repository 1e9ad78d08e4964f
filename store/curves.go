package store

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/internal/curve"
	"github.com/rankyard/rankyard/internal/job"
)

// MaxCurveRanks bounds a curve that keeps ranks apart.
const MaxCurveRanks = 64

// ErrTooManyRanks means that a curve has more than MaxCurveRanks.
var ErrTooManyRanks = errors.New("too many ranks")

// CurveQuery says what to draw of one metric of one job.
type CurveQuery struct {
	Job, Name string
	Role      *string
	Rank      *int
	ByRank    bool
	Axis      curve.Axis
	From, To  *float64 // by default, the first and the last point
	Buckets   int
}

// Curve reads a metric's summaries, and the points of only those that are too coarse.
func (s *Store) Curve(ctx context.Context, q CurveQuery) ([]curve.Line, error) {
	summaries, err := queryAll(ctx, s.pool, scanSummary, `
		SELECT `+summaryColumns+` FROM metric_summaries WHERE job_id = $1 AND name = $2 AND ($3::text IS NULL OR role = $3)
		ORDER BY attempt, role, first_id`, q.Job, q.Name, q.Role)
	if len(summaries) == 0 {
		return nil, err
	}
	undone, err := s.undoneSteps(ctx, q.Job, summaries)
	if err != nil {
		return nil, err
	}
	drawn := curve.New(q.window(summaries), func(source curve.Source) int64 {
		return undone[curve.Source{Role: source.Role, Attempt: source.Attempt}]
	})
	var coarse []summary // neighbours are joined
	joinable := false
	for _, part := range summaries {
		switch source, last := part.source(), len(coarse)-1; {
		case drawn.Misses(part.Stretch), q.Rank != nil && (*q.Rank < part.FirstRank || *q.Rank > part.LastRank):
			joinable = false
		case !q.ByRank && (q.Rank == nil || part.FirstRank == part.LastRank) && drawn.TakesWhole(source, part.Stretch):
			drawn.Add(source, part.Stretch)
			joinable = false
		case joinable && coarse[last].source() == source:
			coarse[last].LastID = part.LastID
		default:
			coarse, joinable = append(coarse, *part), true
		}
	}
	err = s.addPoints(ctx, q, coarse, drawn)
	return drawn.Lines(), err
}

func (s *summary) source() curve.Source { return curve.Source{Role: s.Role, Attempt: s.Attempt} }

func (q CurveQuery) window(summaries []*summary) curve.Window {
	var whole curve.Stretch
	for _, part := range summaries {
		whole.Add(part.Stretch)
	}
	first, last := whole.Span(q.Axis)
	return curve.Window{Axis: q.Axis, From: max(first, *cmp.Or(q.From, &first)), To: min(last, *cmp.Or(q.To, &last)), Buckets: q.Buckets}
}

// undoneSteps returns for each source the first step that a later attempt has reported or logged again.
func (s *Store) undoneSteps(ctx context.Context, jobID string, summaries []*summary) (map[curve.Source]int64, error) {
	type beginning struct {
		Attempt int
		Role    string
		Step    int64
	}
	beginnings, err := queryAll(ctx, s.pool, pgx.RowToStructByPos[beginning], `
		SELECT attempt, share ->> 'role', min((report #>> '{progress,steps,from}')::bigint) + 1
		FROM placements, json_array_elements(shares) share
		WHERE job_id = $1 AND attempt > 0 AND report #> '{progress,steps}' IS NOT NULL GROUP BY 1, 2`, jobID)
	undone := map[curve.Source]int64{}
	for _, part := range summaries {
		if _, seen := undone[part.source()]; !seen {
			undone[part.source()], beginnings = math.MaxInt64, append(beginnings, beginning{part.Attempt, part.Role, part.FirstStep})
		}
	}
	if strings.HasPrefix(summaries[0].Name, job.OwnMetrics) {
		return undone, err // what a rank has used stays used
	}
	for source := range undone {
		for _, later := range beginnings {
			if later.Role == source.Role && later.Attempt > source.Attempt {
				undone[source] = min(undone[source], later.Step)
			}
		}
	}
	return undone, err
}

func (s *Store) addPoints(ctx context.Context, q CurveQuery, parts []summary, drawn *curve.Curve) error {
	var batch pgx.Batch
	ranks := map[curve.Source]bool{}
	for _, part := range parts {
		batch.Queue(`
			SELECT rank, step, at, value FROM metric_points
			WHERE job_id = $1 AND name = $2 AND id BETWEEN $3 AND $4 AND attempt = $5 AND role = $6 AND ($7::int IS NULL OR rank = $7)`,
			q.Job, q.Name, part.FirstID, part.LastID, part.Attempt, part.Role, q.Rank,
		).Query(func(rows pgx.Rows) error {
			source, rank, step, at, value := part.source(), 0, int64(0), time.Time{}, 0.0
			_, err := pgx.ForEachRow(rows, []any{&rank, &step, &at, &value}, func() error {
				if q.ByRank {
					source.Rank, ranks[curve.Source{Role: part.Role, Rank: rank}] = rank, true
				}
				if drawn.Add(source, curve.Point(step, at, value)); len(ranks) > MaxCurveRanks {
					return ErrTooManyRanks
				}
				return nil
			})
			return err
		})
	}
	return s.pool.SendBatch(ctx, &batch).Close()
}
