package api

import (
	"context"
	"net/http"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/store"
)

// checkRole refuses every caller of an operation that names no role, unless it wants no credential.
func checkRole(caller store.Token, operation *openapi3.Operation) error {
	named, _ := operation.Extensions["x-role"].(string)
	switch needed := store.Role(named); {
	case operation.Security != nil && len(*operation.Security) == 0, needed != "" && caller.Role.Includes(needed):
		return nil
	case needed == store.JoinRole:
		return forbidden("this takes a join token; make one with: rankyard tokens create NAME --agent")
	case needed == store.NodeRole:
		return forbidden("this takes a node's own credential, which its agent gets for a join token")
	case !caller.Role.OfUser():
		return forbidden("an agent's token cannot call the user API")
	default:
		return forbidden("this takes the role %s, and the token %s has the role %s", needed, caller.Name, caller.Role)
	}
}

func forbidden(format string, args ...any) *problem {
	return problemf(http.StatusForbidden, "Authorization", format, args...)
}

func callerOf(ctx context.Context) store.Token { return exchangeOf(ctx).caller }

// controls reports whether the caller may act on the jobs of an owner.
func controls(ctx context.Context, owner string) bool {
	caller := callerOf(ctx)
	return caller.Role == store.Admin || caller.Role == store.Member && caller.User == owner
}

func notInControl(jobID, owner, deed string) *problem {
	return forbidden("job %s belongs to %s; only its owner or an admin may %s", jobID, owner, deed)
}

// checkControl is controls for a job that has not been read.
func (s *server) checkControl(ctx context.Context, jobID, deed string) error {
	owner, err := s.Store.JobOwner(ctx, jobID)
	if err == nil && !controls(ctx, owner) {
		return notInControl(jobID, owner, deed)
	}
	return missing(err, "id", "job", jobID)
}

// shownTo hides the values of a job's variables from all but the user who set them. A built-in job has another job's.
func shownTo(caller store.Token, j job.Job) job.Job {
	if caller.User != j.Owner || caller.Role == store.Viewer || j.Spec.Builtin {
		j.Spec = j.Spec.WithoutValues()
	}
	return j
}
