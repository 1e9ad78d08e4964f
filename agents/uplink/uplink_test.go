package uplink_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/agents/uplink"
)

func linkTo(t *testing.T, replicas ...http.HandlerFunc) *uplink.Link {
	config := uplink.Config{JoinToken: "token", Node: "box", Dir: t.TempDir()}
	for _, handler := range replicas {
		replica := httptest.NewServer(handler)
		t.Cleanup(replica.Close)
		config.Servers = append(config.Servers, replica.URL)
	}
	link, err := uplink.Open(config)
	require.NoError(t, err)
	return link
}

func TestADialBackFindsTheReplicaThatWaits(t *testing.T) {
	link := linkTo(t, http.NotFound, http.NotFound, func(w http.ResponseWriter, r *http.Request) {
		if conn, err := new(websocket.Upgrader).Upgrade(w, r, nil); assert.NoError(t, err) {
			_ = conn.Close()
		}
	})
	conn, err := link.DialBack(t.Context(), "ticket")
	require.NoError(t, err)
	assert.NoError(t, conn.Close())
}

func TestABalancerThatNeverLeadsToTheAskerIsNamed(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	var tries atomic.Int32
	_, err := linkTo(t, func(w http.ResponseWriter, r *http.Request) {
		if http.NotFound(w, r); tries.Add(1) == 3 {
			giveUp()
		}
	}).DialBack(ctx, "ticket")
	assert.ErrorContains(t, err, "load balancer")
}

func TestWhatAProxyAnswersForAnAbsentServerIsNoRefusal(t *testing.T) {
	for _, status := range []int{http.StatusNotFound, http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable} {
		_, err := linkTo(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }).Connect(t.Context())
		require.Error(t, err)
		assert.NotErrorIs(t, err, uplink.ErrRefused, status)
	}
}
