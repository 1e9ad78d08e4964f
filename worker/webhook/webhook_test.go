package webhook

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/testkit"
	"github.com/rankyard/rankyard/store"
	"github.com/rankyard/rankyard/store/storetest"
)

func TestMain(m *testing.M) { os.Exit(storetest.Run(m)) }

const secret = "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIz"

// fixture is a database, and a receiver whose every request the test answers.
type fixture struct {
	t           *testing.T
	store       *store.Store
	databaseURL string
	receiver    *httptest.Server
	requests    chan request
}

type request struct {
	message
	id     string
	answer chan func(http.ResponseWriter)
}

func (r request) reply(status int, headers ...string) request {
	r.answer <- func(w http.ResponseWriter) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
	}
	return r
}

func newFixture(t *testing.T) fixture {
	t.Parallel()
	f := fixture{t: t, databaseURL: storetest.URL(t), requests: make(chan request, 100)}
	f.store = storetest.Open(t, f.databaseURL)
	verifier, err := standardwebhooks.NewWebhook(secret)
	require.NoError(t, err)
	f.receiver = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got := request{id: r.Header.Get("webhook-id"), answer: make(chan func(http.ResponseWriter), 1)}
		assert.NoError(t, verifier.Verify(body, r.Header))
		assert.NoError(t, json.Unmarshal(body, &got.message))
		f.requests <- got
		select {
		case answer := <-got.answer:
			answer(w)
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(f.receiver.Close)
	return f
}

// start runs a sender. Stopping it returns its log.
func (f fixture) start(pauses ...time.Duration) (stop func() string) {
	var log bytes.Buffer
	sender, err := New(f.t.Context(), f.store, Settings{URL: f.receiver.URL + "/hooks/hush", Secret: secret}, slog.New(slog.NewTextHandler(&log, nil)))
	require.NoError(f.t, err)
	sender.pauses = pauses
	ctx, cancel := context.WithCancel(f.t.Context())
	var running sync.WaitGroup
	running.Go(func() { sender.Run(ctx) })
	f.t.Cleanup(running.Wait)
	return func() string {
		cancel()
		running.Wait()
		return log.String()
	}
}

func (f fixture) end(spec job.Spec) {
	ctx := f.t.Context()
	before, _, err := f.store.CreateJob(ctx, store.Submission{Owner: "ada", Spec: spec})
	require.NoError(f.t, err)
	require.NoError(f.t, f.store.Lead(ctx, 0, func(leader *store.Leader) error {
		after := before
		after.State, after.Reason = job.Cancelled, "cancelled by ada"
		_, err := leader.Advance(ctx, before, after)
		return err
	}))
}

// expect returns the next request, which must be about the named job.
func (f fixture) expect(name string) (r request) {
	f.t.Helper()
	select {
	case r = <-f.requests:
		require.Equal(f.t, name, r.Data.Name)
	case <-time.After(testkit.Patience):
		f.t.Fatal("no message about ", name)
	}
	return r
}

func (f fixture) awaitOutcomes(want map[store.Outcome]int64) {
	f.t.Helper()
	testkit.Await(f.t, "the tries to be settled", func() bool {
		census, err := f.store.Census(f.t.Context(), 0)
		require.NoError(f.t, err)
		got := map[store.Outcome]int64{}
		for _, tally := range census.Tallies {
			if tally.Name == store.TalliedDeliveries {
				got[store.Outcome(tally.Label)] = tally.Count
			}
		}
		return assert.ObjectsAreEqual(want, got)
	})
	assert.Empty(f.t, f.requests)
}

func (f fixture) ageEvents(interval string) {
	_, err := storetest.Connect(f.t, f.databaseURL).Exec(f.t.Context(), `UPDATE events SET at = at - $1::interval`, interval)
	require.NoError(f.t, err)
}

func TestOnlyWhatIsNewOfUsersJobsIsAnnounced(t *testing.T) {
	f := newFixture(t)
	f.end(job.Spec{Name: "history"})
	stop := f.start()
	f.end(job.Spec{Name: "built in", Builtin: true})
	f.end(job.Spec{Name: "new"})
	f.expect("new").reply(http.StatusNoContent)
	f.awaitOutcomes(map[store.Outcome]int64{store.Delivered: 1})

	stop()
	f.end(job.Spec{Name: "just before a long outage"})
	f.ageEvents("3 days")
	stop = f.start()
	f.expect("just before a long outage").reply(http.StatusOK)
	f.awaitOutcomes(map[store.Outcome]int64{store.Delivered: 2})

	stop()
	f.end(job.Spec{Name: "while switched off"})
	f.ageEvents("3 days")
	f.end(job.Spec{Name: "while still switched off"})
	f.start()
	f.end(job.Spec{Name: "on again"})
	f.expect("on again")
}

func TestAnotherReplicaTakesOverAMessageInFlight(t *testing.T) {
	f := newFixture(t)
	stop := f.start()
	f.end(job.Spec{Name: "first"})
	unanswered := f.expect("first")
	f.start()
	f.end(job.Spec{Name: "second"})
	stop()
	again := f.expect("first").reply(http.StatusOK)
	assert.Equal(t, []any{unanswered.id, unanswered.message}, []any{again.id, again.message})
	assert.NotEqual(t, again.id, f.expect("second").reply(http.StatusOK).id)
	f.awaitOutcomes(map[store.Outcome]int64{store.Delivered: 2})
}

func TestARefusedMessageHoldsUpNoOther(t *testing.T) {
	f := newFixture(t)
	f.start(time.Hour)
	f.end(job.Spec{Name: "refused"})
	f.end(job.Spec{Name: "fine"})
	f.expect("refused").reply(http.StatusBadRequest)
	f.expect("fine").reply(http.StatusOK)
	f.awaitOutcomes(map[store.Outcome]int64{store.Postponed: 1, store.Delivered: 1})
}

func TestTriesAreSpacedAndBounded(t *testing.T) {
	f := newFixture(t)
	const pause = 300 * time.Millisecond
	stop := f.start(pause, 0)
	f.end(job.Spec{Name: "doomed"})
	first, began := f.expect("doomed"), time.Now()
	first.reply(http.StatusFound, "Location", "/hooks/hush")
	second := f.expect("doomed")
	assert.GreaterOrEqual(t, time.Since(began), pause)
	began = time.Now()
	second.reply(http.StatusTooManyRequests, "Retry-After", "1")
	f.expect("doomed").reply(http.StatusInternalServerError)
	assert.GreaterOrEqual(t, time.Since(began), time.Second)
	f.end(job.Spec{Name: "gone"})
	f.expect("gone").reply(http.StatusGone)
	f.awaitOutcomes(map[store.Outcome]int64{store.Postponed: 2, store.Dropped: 2})

	f.receiver.Close()
	f.end(job.Spec{Name: "unreachable"})
	f.awaitOutcomes(map[store.Outcome]int64{store.Postponed: 4, store.Dropped: 3})
	log := stop()
	assert.Contains(t, log, `tries=3 error="the receiver answered 500 Internal Server Error"`)
	assert.Contains(t, log, "connection refused")
	assert.NotRegexp(t, `hush|127\.0\.0\.1`, log)
}

func TestUsersTextStaysText(t *testing.T) {
	render := func(text string) (m message) {
		body, err := Settings{PublicURL: "https://yard.example/"}.bodyOf(store.News{Type: "job.failed", JobID: "abc", JobName: text, Owner: text, Message: text})
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(body, &m))
		assert.Equal(t, text, m.Data.Name)
		assert.Equal(t, m.Text, m.Content)
		assert.Contains(t, string(body), `"allowed_mentions":{"parse":[]}`)
		return m
	}
	for text, want := range map[string]string{
		"@channel <!here> <https://a|b>": "`＠channel ‹!here› ‹https://a|b›`",
		"`*bold*`\n\n# head\u202e\x1b":   "`'*bold*' # head`",
		" \n":                            "`…`",
	} {
		assert.Equal(t, "Job "+want+" (abc) of "+want+" has failed: "+want+"\nhttps://yard.example/jobs/abc", render(text).Text)
	}
	assert.Less(t, len([]rune(render(strings.Repeat("🙂", 5000)).Content)), 1000)
}

func TestBadSettingsAreNotQuoted(t *testing.T) {
	assert.NoError(t, Settings{}.Check())
	for _, bad := range []Settings{
		{URL: "chat.example/hush", Secret: secret},
		{URL: "https://chat.example/hush%", Secret: secret},
		{URL: "https://chat.example/hush"},
		{URL: "https://chat.example/", Secret: "hush"},
		{PublicURL: "https://ada:hush@yard.example"},
	} {
		if err := bad.Check(); assert.Error(t, err) {
			assert.NotContains(t, err.Error(), "hush")
		}
	}
}
