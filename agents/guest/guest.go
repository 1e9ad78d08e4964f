//go:build linux

// Package guest runs a user's command beside a rank.
//
// The command is no child of the runner, so the attempt neither waits for it nor takes its exit for
// a rank's. Its parent is a keeper, which ends all that it started when the agent lets go, or dies.
package guest

import (
	"encoding/json"
	"io"
	"net/http"
	"sync"

	"github.com/gorilla/websocket"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/execstream"
	"github.com/rankyard/rankyard/internal/proctree"
)

// Host is the rank beside which a command runs.
type Host struct {
	wire.Surroundings
	Mark proctree.Mark   // the job's, by which its processes are found even if their keeper is killed
	Left <-chan struct{} // closed when the job leaves the node
}

// ServeHTTP runs one command over a websocket.
func (h Host) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	conn, err := new(websocket.Upgrader).Upgrade(w, r, nil)
	if err != nil {
		return // the upgrader has answered
	}
	stream := execstream.New(r.Context(), conn)
	defer stream.Close()
	if stream.Tell(h.run(stream)) == nil {
		<-stream.Closed() // hanging up first could lose what the client has yet to read
	}
}

func (h Host) run(stream execstream.Stream) execstream.Outcome {
	p, err := h.startAsAsked(stream)
	if err != nil {
		go ignoreInput(stream)
		return execstream.Outcome{Error: "starting the command: " + err.Error()}
	}
	defer p.close()
	go relayInput(stream, p)
	go func() {
		select {
		case <-stream.Closed():
		case <-h.Left:
		}
		p.letGo()
	}()
	var outputs sync.WaitGroup
	for channel, output := range p.outputs {
		outputs.Go(func() { relayOutput(stream, channel, output) })
	}
	code := p.wait()
	outputs.Wait()
	select {
	case <-h.Left:
		return execstream.Outcome{Error: "the command was ended, because the job has left the node"}
	default:
		return execstream.Outcome{ExitCode: &code}
	}
}

func (h Host) startAsAsked(stream execstream.Stream) (*process, error) {
	_, first, err := stream.Receive()
	if err != nil {
		return nil, err
	}
	var request execstream.Request
	if err := json.Unmarshal(first, &request); err != nil {
		return nil, err
	}
	return h.start(request)
}

func relayInput(stream execstream.Stream, p *process) {
	defer stream.Close()
	for {
		var terminal execstream.Terminal
		switch kind, data, err := stream.Receive(); {
		case err != nil:
			return
		case kind == websocket.BinaryMessage && len(data) == 0:
			p.endInput()
		case kind == websocket.BinaryMessage:
			_, _ = p.input.Write(data) // a command need not read its input
		case json.Unmarshal(data, &terminal) == nil:
			p.resize(terminal)
		}
	}
}

func ignoreInput(stream execstream.Stream) {
	defer stream.Close()
	for {
		if _, _, err := stream.Receive(); err != nil {
			return
		}
	}
}

// relayOutput goes on reading when the client has gone, so that the command is never stuck writing.
func relayOutput(stream execstream.Stream, channel byte, output io.Reader) {
	message := make([]byte, 1+64<<10)
	message[0] = channel
	for {
		n, err := output.Read(message[1:])
		if err != nil {
			return
		}
		if _, err := stream.Write(message[:1+n]); err != nil {
			stream.Close()
		}
	}
}
