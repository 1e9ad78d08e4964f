//go:build linux

package warm

import (
	"encoding/binary"
	"encoding/json"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/rankyard/rankyard/internal/environ"
)

// loadRequest comes first. The interpreter announces each import before it gives its answer.
type loadRequest struct {
	Target   string    `json:"target"`
	IsModule bool      `json:"isModule"`
	Varying  []string  `json:"varying"`
	Refusals []refusal `json:"refusals"`
}

// checkRequest asks whether the interpreter would still load the same.
type checkRequest struct{}

// forkRequest is followed by descriptors: the gate, then each rank's stdout and stderr.
type forkRequest struct {
	Base    packedLaunch   `json:"base"`
	Ranks   []packedLaunch `json:"ranks"`
	Dir     string         `json:"dir"`
	Printed [2][]byte      `json:"printed"`
}

type reply struct {
	Loading  string   `json:"loading"`
	Refusal  *refusal `json:"refusal"`
	Usable   bool     `json:"usable"`
	Omission string   `json:"omission"`
	PIDs     []int    `json:"pids"`
}

// refusal is an import that spoiled an interpreter, and that the next one leaves to the ranks.
type refusal struct {
	Name   string   `json:"name"`
	Reason string   `json:"reason"`
	Wrote  []string `json:"wrote"` // variables
}

// packedLaunch holds bytes, since arguments and variables need not be UTF-8.
type packedLaunch struct {
	Args []byte `json:"args"`
	Env  []byte `json:"env"`
}

func pack(launch Launch) packedLaunch {
	terminated := func(words []string) []byte { return []byte(strings.Join(words, "\x00") + "\x00") }
	return packedLaunch{Args: terminated(launch.Args), Env: terminated(environ.Pairs(launch.Env))}
}

// channel is the runner's end of the socket to an interpreter.
type channel struct {
	*net.UnixConn
	replies *json.Decoder
}

func newChannel() (ours channel, theirs *os.File, err error) {
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return channel{}, nil, err
	}
	file, theirs := os.NewFile(uintptr(ends[0]), "channel"), os.NewFile(uintptr(ends[1]), "channel")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		_ = theirs.Close()
		return channel{}, nil, err
	}
	return channel{conn.(*net.UnixConn), json.NewDecoder(conn)}, theirs, nil
}

// ask sends a request and returns the first reply. The request's length goes
// before it, so that the interpreter does not read into the descriptors.
func (c channel) ask(patience time.Duration, request any, descriptors ...int) (reply, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return reply{}, err
	}
	_ = c.SetWriteDeadline(time.Now().Add(patience))
	if _, err := c.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)); err != nil {
		return reply{}, err
	}
	for _, descriptor := range descriptors {
		if _, _, err := c.WriteMsgUnix([]byte{0}, syscall.UnixRights(descriptor), nil); err != nil {
			return reply{}, err
		}
	}
	return c.next(patience)
}

func (c channel) next(patience time.Duration) (r reply, err error) {
	_ = c.SetReadDeadline(time.Now().Add(patience))
	err = c.replies.Decode(&r)
	return r, err
}
