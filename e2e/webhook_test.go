//go:build linux

package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/testkit"
)

type chatMessage struct {
	ID, Text, Event string
	Version         int
	Data            struct {
		Name, URL string
		Failure   map[string]any
	}
}

func TestTheWebhookTellsOfRealJobsAcrossARestart(t *testing.T) {
	key := []byte("a key of twenty-four bytes or more")
	secret := base64.StdEncoding.EncodeToString(key)
	u := newUser(t, map[string]string{"secret": "whsec_" + secret + "\n", "stalls.py": `
import time, rankyard as ry
for step in range(1, 20):
    ry.log(step, loss=1)
    time.sleep(0.05)
time.sleep(3600)
`})
	messages := make(chan chatMessage, 100)
	var silent atomic.Bool
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		message, mac, hangs := chatMessage{ID: r.Header.Get("webhook-id")}, hmac.New(sha256.New, key), silent.Swap(false)
		_, _ = fmt.Fprintf(mac, "%s.%s.%s", message.ID, r.Header.Get("webhook-timestamp"), body)
		assert.Equal(t, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)), r.Header.Get("webhook-signature"))
		assert.NoError(t, json.Unmarshal(body, &message))
		if messages <- message; hangs {
			<-r.Context().Done()
		}
	}))
	t.Cleanup(receiver.Close)
	expect := func(event, name string) (message chatMessage) {
		t.Helper()
		select {
		case message = <-messages:
		case <-time.After(testkit.Patience):
		}
		require.Equal(t, []any{1, event, name}, []any{message.Version, message.Event, message.Data.Name})
		return message
	}

	u.up()
	u.ok(shell("--name history", "true")...)
	hooked := u.with("RANKYARD_WEBHOOK_URL=" + receiver.URL + "/hooks/hush")
	assert.Contains(t, hooked.fails("server", "--listen", "127.0.0.1:0"), "needs a secret")
	assert.Contains(t, hooked.fails("up"), "needs a secret")
	cluster := hooked.up("--webhook-secret-file", "secret", "--public-url", "https://yard.example")

	assert.NotRegexp(t, "WEBHOOK", hooked.with("RANKYARD_WEBHOOK_SECRET="+secret).ok(shell("--name fine", "env")...))
	fine := expect("job.succeeded", "fine")
	assert.Equal(t, "https://yard.example/jobs/"+u.job("fine").ID, fine.Data.URL)
	assert.Contains(t, fine.Text, fine.Data.URL)

	silent.Store(true)
	u.fails(shell("--name @channel", "exit 3")...)
	failed := expect("job.failed", "@channel")
	assert.Regexp(t, "^Job `＠channel` .* has failed: `rank default/0 on local-0: exited with code 3`\n", failed.Text)
	assert.Equal(t, map[string]any{"kind": "exit", "role": "default", "rank": 0.0, "node": "local-0"}, failed.Data.Failure)
	kill(t, cluster.ServerPID)
	cluster = u.up()
	assert.Equal(t, failed, expect("job.failed", "@channel"), "it was not answered")

	u.ok("run", "--detach", "--grace", "0s", "stalls.py")
	assert.Contains(t, expect("job.stalled", "stalls").Text, "after step 19")
	u.ok("cancel", "stalls")
	expect("job.cancelled", "stalls")

	for _, path := range []string{filepath.Join(u.home, "local/server.log"), fmt.Sprintf("/proc/%d/cmdline", cluster.ServerPID)} {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.False(t, strings.Contains(string(content), "hush") || strings.Contains(string(content), secret), path)
	}
	assert.NotEqual(t, cluster.ServerPID, u.up("--webhook-url", "").ServerPID, "switching it off restarts the server")
}
