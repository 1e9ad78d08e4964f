package api_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/job"
)

func TestStacksIncludeANodeThatCannotBeAsked(t *testing.T) {
	a, b := startPair(t)
	b.agent.Close()
	go func() {
		payload, _ := json.Marshal([]job.Stack{{RankID: job.RankID{Role: "r"}, Node: "a", Error: "it runs no Python"}})
		for message, err := a.agent.Receive(); err == nil; message, err = a.agent.Receive() {
			if message.Question != nil {
				_ = a.agent.Send(wire.FromAgent{Answer: &wire.Answer{ID: message.Question.ID, Payload: payload}})
			}
		}
	}()
	stacks, texts := get[client.Stacks](a.fixture, a.path+"/stacks"), map[string]string{}
	for _, group := range stacks.Groups {
		texts[group.Nodes[0]] = group.Text
	}
	assert.True(t, stacks.Live)
	assert.Contains(t, texts["a"], "it runs no Python")
	assert.Contains(t, texts["b"], "its node could not be asked")
	assert.Contains(t, a.refusal("GET /api/v1/jobs/"+a.submit("").ID+"/stacks"), "no running attempt")
}

func TestRestrictionsOutlastAnAgentsConnection(t *testing.T) {
	a, _ := startPair(t)
	change := func(path string) *client.Restriction {
		return expect[client.Node](a.fixture, http.StatusOK, "POST /api/v1/nodes/a/"+path, "").Restriction
	}
	assert.Equal(t, client.RestrictionKindCordoned, change("cordon").Kind)
	assert.Equal(t, client.RestrictionKindDraining, change("drain?reason=new+fans").Kind)
	a.agent.Close()
	kept := get[client.Node](a.fixture, "/api/v1/nodes/a").Restriction
	require.NotNil(t, kept)
	assert.Equal(t, "new fans", kept.Reason)
	assert.Nil(t, change("uncordon"))
	expect[any](a.fixture, http.StatusNotFound, "POST /api/v1/nodes/none/cordon", "")
	expect[any](a.fixture, http.StatusBadRequest, "POST /api/v1/nodes/a/cordon?reason=%00", "")
}
