// Package fetch gets files from the nodes' disks through the server. It takes nothing that a node
// says on trust: whatever names come, nothing is written outside the destination.
package fetch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/words"
)

// Enough to hide the round trip for each small file.
const requestsAtOnce = 8

// Source is a path in a job's folder, on some of its nodes.
type Source struct {
	API   *client.Client
	Job   string
	Path  string
	Nodes []string
}

// Survey is what the nodes have of a source.
type Survey struct {
	Listings []Listing // of those that have it; of several that see one folder, only the first
	Answered []string  // also those that do not have it
	Failures []error   // each names a node that did not answer
}

// Listing is what one node has.
type Listing struct {
	Node string
	client.FileListing
}

// ErrNowhere is wrapped by the error of a survey if all nodes have answered, and none has the path.
var ErrNowhere = errors.New("does not exist")

// Survey lists what the job wrote, or else all.
func (s Source) Survey(ctx context.Context, all bool) (survey Survey, _ error) {
	asked := path.Clean(s.Path)
	listings, errs := make([]client.FileListing, len(s.Nodes)), make([]error, len(s.Nodes))
	var requests errgroup.Group
	requests.SetLimit(requestsAtOnce)
	for i, node := range s.Nodes {
		requests.Go(func() error {
			listings[i], errs[i] = client.Decode[client.FileListing](s.API.ListFiles(ctx, s.Job, node, &client.ListFilesParams{Path: &asked, All: &all}))
			return ctx.Err()
		})
	}
	if err := requests.Wait(); err != nil {
		return survey, err
	}
	for i, node := range s.Nodes {
		isTheSame := func(l Listing) bool { return l.Identity == listings[i].Identity }
		switch status := client.StatusOf(errs[i]); {
		case errs[i] == nil && !slices.ContainsFunc(survey.Listings, isTheSame):
			survey.Listings = append(survey.Listings, Listing{node, listings[i]})
			fallthrough
		case errs[i] == nil, status == http.StatusNotFound:
			survey.Answered = append(survey.Answered, node)
		case status == 0:
			survey.Failures = append(survey.Failures, fmt.Errorf("listing the files on %s: %w", node, errs[i]))
		default:
			survey.Failures = append(survey.Failures, errs[i])
		}
	}
	if len(survey.Listings)+len(survey.Failures) > 0 {
		return survey, nil
	}
	if asked == "." {
		asked = "the folder of job " + s.Job
	}
	return survey, fmt.Errorf("%s %w on %s", asked, ErrNowhere, words.List(s.Nodes))
}
