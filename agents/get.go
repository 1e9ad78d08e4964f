//go:build linux

package agents

import (
	"context"
	"errors"
	"net/http"

	"github.com/cenkalti/backoff/v5"
)

// The same way to the server as the websocket's.
var withoutProxy = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// getFromServer returns a successful answer. Its error is permanent if trying again would not help.
func getFromServer(ctx context.Context, url, token string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, backoff.Permanent(err)
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := withoutProxy.Do(request)
	if err != nil || response.StatusCode == http.StatusOK {
		return response, err
	}
	defer response.Body.Close()
	if err = errors.New(complaintIn(response)); response.StatusCode < http.StatusInternalServerError {
		err = backoff.Permanent(err)
	}
	return nil, err
}
