package uplink

import (
	"context"
	"encoding/json"
	"net/http"
)

// HandOver returns the jobs that still need a draining node: they are on it, or their newest checkpoint is only there.
// The server has those save that run elsewhere by now. It may be repeated until none is left.
func (l *Link) HandOver(ctx context.Context) (jobs []string, err error) {
	response, err := l.call(ctx, http.MethodPost, "/agent/v1/node/handover", l.secret(), nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var answer struct{ Jobs []string }
	err = json.NewDecoder(response.Body).Decode(&answer)
	return answer.Jobs, err
}
