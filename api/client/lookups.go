package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// MaxPage is the most items that a list gives at once.
const MaxPage = 1000

// AllNodes lists every node.
func (c *Client) AllNodes(ctx context.Context) ([]Node, error) {
	return All[Node](func(cursor *string) (*http.Response, error) {
		return c.ListNodes(ctx, &ListNodesParams{Cursor: cursor, Limit: new(MaxPage)})
	})
}

// ActiveJobs lists every job that has not ended and passes the filter.
func (c *Client) ActiveJobs(ctx context.Context, filter ListJobsParams) ([]JobSummary, error) {
	filter.State, filter.Limit = &[]JobState{JobStateQueued, JobStateRunning}, new(MaxPage)
	return All[JobSummary](func(cursor *string) (*http.Response, error) {
		filter.Cursor = cursor
		return c.ListJobs(ctx, &filter)
	})
}

// AllCheckpoints lists every checkpoint of a job that passes the filter.
func (c *Client) AllCheckpoints(ctx context.Context, jobID string, filter ListCheckpointsParams) ([]Checkpoint, error) {
	filter.Limit = new(MaxPage)
	return All[Checkpoint](func(cursor *string) (*http.Response, error) {
		filter.Cursor = cursor
		return c.ListCheckpoints(ctx, jobID, &filter)
	})
}

// AllShuffles lists every round of a job's shuffles.
func (c *Client) AllShuffles(ctx context.Context, jobID string) ([]Shuffle, error) {
	return All[Shuffle](func(cursor *string) (*http.Response, error) {
		return c.ListShuffles(ctx, jobID, &ListShufflesParams{Cursor: cursor, Limit: new(MaxPage)})
	})
}

// AllTensors lists every live tensor of a job.
func (c *Client) AllTensors(ctx context.Context, jobID string) ([]Tensor, error) {
	return All[Tensor](func(cursor *string) (*http.Response, error) {
		return c.ListTensors(ctx, jobID, &ListTensorsParams{Cursor: cursor, Limit: new(MaxPage)})
	})
}

// AllIndexVersions lists every version of a job's indexes that passes the filter.
func (c *Client) AllIndexVersions(ctx context.Context, jobID string, filter ListIndexVersionsParams) ([]IndexVersion, error) {
	filter.Limit = new(MaxPage)
	return All[IndexVersion](func(cursor *string) (*http.Response, error) {
		filter.Cursor = cursor
		return c.ListIndexVersions(ctx, jobID, &filter)
	})
}

// RowsOf is ReadTensorRows for any name, also "." and "..", which a URL's path would lose.
func (c *Client) RowsOf(ctx context.Context, jobID, name string, rows ReadTensorRowsParams) (*http.Response, error) {
	return c.ReadTensorRows(ctx, jobID, "-", &rows, func(_ context.Context, r *http.Request) error {
		const placeholder = "-/rows"
		escaped := strings.ReplaceAll(url.PathEscape(name), ".", "%2E")
		r.URL.RawPath = strings.TrimSuffix(r.URL.EscapedPath(), placeholder) + escaped + "/rows"
		r.URL.Path = strings.TrimSuffix(r.URL.Path, placeholder) + name + "/rows"
		return nil
	})
}

// Ended reports whether the state is final.
func (e JobState) Ended() bool { return e != JobStateQueued && e != JobStateRunning }

// Ended reports whether the phase is final.
func (e ShufflePhase) Ended() bool {
	return e == ShufflePhaseDone || e == ShufflePhaseFailed || e == ShufflePhaseAbandoned
}

// Name returns ATTEMPT.NUMBER, which routes take for a version.
func (v IndexVersion) Name() string { return fmt.Sprintf("%d.%d", v.Attempt, v.Number) }
