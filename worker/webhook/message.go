package webhook

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/store"
)

// verbs has the events that are announced.
var verbs = map[string]string{
	"job.failed":    "has failed",
	"job.stalled":   "has stalled",
	"job.succeeded": "has succeeded",
	"job.stopped":   "has stopped",
	"job.cancelled": "was cancelled",
}

// message is one body for all receivers, each of which ignores the others' fields.
type message struct {
	Text            string   `json:"text"` // for Slack and Mattermost
	UnfurlLinks     bool     `json:"unfurl_links"`
	Content         string   `json:"content"` // for Discord
	AllowedMentions mentions `json:"allowed_mentions"`

	Version   int       `json:"version"`
	Event     string    `json:"event"` // not "type", which Mattermost takes for the post's
	Timestamp time.Time `json:"timestamp"`
	Data      data      `json:"data"`
}

type mentions struct {
	Parse []string `json:"parse"`
}

type data struct {
	ID      string            `json:"id"`
	Name    string            `json:"name"`
	Owner   string            `json:"owner"`
	Labels  map[string]string `json:"labels"`
	Reason  string            `json:"reason"`
	URL     string            `json:"url,omitempty"`
	Failure *failure          `json:"failure,omitempty"`
}

// failure leaves out tracebacks and output, which may hold what should not leave the cluster.
type failure struct {
	Kind job.FailureKind `json:"kind"`
	Role string          `json:"role,omitempty"`
	Rank *int            `json:"rank,omitempty"`
	Node string          `json:"node,omitempty"`
}

func (s Settings) bodyOf(news store.News) ([]byte, error) {
	const nameLength, reasonLength = 100, 600 // within Discord's 2,000 characters, even if each counts twice
	d := data{ID: news.JobID, Name: news.JobName, Owner: news.Owner, Labels: news.Labels, Reason: news.Message}
	if f := news.Failure; f != nil && news.Type == "job.failed" {
		d.Failure = &failure{f.Kind, f.Role, f.Rank, f.Node}
	}
	text := fmt.Sprintf("Job %s (%s) of %s %s: %s",
		literal(d.Name, nameLength), d.ID, literal(d.Owner, nameLength), verbs[news.Type], literal(d.Reason, reasonLength))
	if s.PublicURL != "" {
		d.URL = strings.TrimRight(s.PublicURL, "/") + "/jobs/" + d.ID
		text += "\n" + d.URL
	}
	return json.Marshal(message{
		Text: text, Content: text, AllowedMentions: mentions{Parse: []string{}},
		Version: 1, Event: news.Type, Timestamp: news.At.UTC(), Data: d,
	})
}

// The chats share no way of escaping, and some act on <!channel> or @here even within code.
var lookalikes = strings.NewReplacer("`", "'", "<", "‹", ">", "›", "@", "＠")

// literal makes a user's text a span of code on one line, which it cannot break out of.
func literal(text string, maxRunes int) string {
	words := strings.FieldsFunc(lookalikes.Replace(text), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	runes := []rune(strings.Join(words, " "))
	if len(runes) == 0 || len(runes) > maxRunes {
		runes = append(runes[:min(len(runes), maxRunes-1)], '…')
	}
	return "`" + string(runes) + "`"
}
