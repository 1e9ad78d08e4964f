package store

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/internal/job"
)

// One read returns no more text than this, plus its last line.
const maxLogReadBytes = 1 << 20

// LogLine is a stored line.
type LogLine struct {
	ID      int64 // rises within the job, in commit order
	Attempt int
	job.LogLine
}

// LogFilter selects lines of one job's log. Its zero fields select all.
type LogFilter struct {
	Job           string
	Attempt, Rank *int
	Role          *string
	Search        string
}

const (
	sourceCondition = `job_id = $1 AND ($2::int IS NULL OR attempt = $2) AND ($3::int IS NULL OR rank = $3) AND ($4::text IS NULL OR role = $4)`
	// Taking the colours out is slow, so it is only for the lines that have the words. Folding only ASCII is much faster too.
	logCondition = sourceCondition + ` AND CASE WHEN $5::text[] IS NULL THEN true WHEN lower(text COLLATE "C") LIKE lower($5[1] COLLATE "C")
		THEN lower(regexp_replace(text COLLATE "C", '\x1b\[[0-9;]*m', '', 'g')) LIKE lower($5[2] COLLATE "C") END`
)

// patterns returns the LIKE patterns for the search's words with anything between them, and for the search itself.
func (f LogFilter) patterns() []string {
	if f.Search == "" {
		return nil
	}
	words := strings.FieldsFunc(f.Search, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	if len(words) == 0 {
		return []string{containing(f.Search), containing(f.Search)}
	}
	return []string{"%" + strings.Join(words, "%") + "%", containing(f.Search)}
}

// Logs returns up to limit lines after an id, and whether more follow them.
func (s *Store) Logs(ctx context.Context, f LogFilter, after int64, limit int) (lines []LogLine, more bool, err error) {
	return s.readLines(ctx, f, ">", "id", after, limit)
}

// LogsBefore returns up to limit of the last lines before an id.
func (s *Store) LogsBefore(ctx context.Context, f LogFilter, before int64, limit int) ([]LogLine, error) {
	lines, _, err := s.readLines(ctx, f, "<", "id DESC", before, limit)
	slices.Reverse(lines)
	return lines, err
}

func (s *Store) readLines(ctx context.Context, f LogFilter, beyond, order string, id int64, limit int) (lines []LogLine, more bool, err error) {
	lines, err = queryAll(ctx, s.pool, func(row pgx.CollectableRow) (line LogLine, err error) {
		err = row.Scan(&line.ID, &line.Attempt, &line.Role, &line.Rank, &line.Stream, &line.At, &line.Text, &line.Partial, &more)
		return line, err
	}, `
		SELECT id, attempt, role, rank, stream, at, text, partial, more FROM (
			SELECT *, sum(octet_length(text)) OVER so_far - octet_length(text) AS bytes_before, lead(id) OVER so_far IS NOT NULL AS more
			FROM log_lines WHERE `+logCondition+` AND id `+beyond+` $6
			WINDOW so_far AS (ORDER BY `+order+` ROWS UNBOUNDED PRECEDING) ORDER BY `+order+` LIMIT $7
		) page WHERE bytes_before < $8 ORDER BY `+order,
		planAfresh, f.Job, f.Attempt, f.Rank, f.Role, f.patterns(), id, limit, maxLogReadBytes)
	return lines, more, err
}

// LogTail returns the id after which the last count lines come.
func (s *Store) LogTail(ctx context.Context, f LogFilter, count int) (int64, error) {
	return queryOne(ctx, s.pool, pgx.RowTo[int64], `
		SELECT coalesce((SELECT id FROM log_lines WHERE `+logCondition+` ORDER BY id DESC OFFSET $6 LIMIT 1), 0)`,
		planAfresh, f.Job, f.Attempt, f.Rank, f.Role, f.patterns(), count)
}

// LastLineID returns the id of a job's newest line, or 0.
func (s *Store) LastLineID(ctx context.Context, jobID string) (int64, error) {
	return queryOne(ctx, s.pool, pgx.RowTo[int64], `SELECT coalesce((SELECT lines FROM logs WHERE job_id = $1), 0)`, jobID)
}
