// Package together is how a runner's services have all of a role's ranks act as one.
package together

import (
	"cmp"
	"encoding/json"
	"io"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// Caller is the rank that makes a request, as the data plane knows it. All of the
// role's ranks make the same calls of Meet, Share and Sum, in the same order.
type Caller interface {
	// Index is its place in the roster.
	Index() int
	// Meet returns when all have called it with the same label.
	Meet(label string) error
	// Share returns the data of the first of the highest bidders, or nil if all bid 0.
	Share(bid uint8, data []byte) ([]byte, error)
	// Sum replaces each number with its sum over all ranks.
	Sum(numbers []int64) error
	// The request's input and output, in the rank's own memory.
	io.ReaderAt
	io.WriterAt
}

// Pick is Share for a value that JSON can carry. If all bid 0, it returns the zero value.
func Pick[T any](caller Caller, bid uint8, own T) (picked T, err error) {
	var encoded []byte
	if bid > 0 {
		encoded, err = json.Marshal(own)
	}
	shared, shareErr := caller.Share(bid, encoded)
	if err = cmp.Or(err, shareErr); err == nil && shared != nil {
		err = json.Unmarshal(shared, &picked)
	}
	return picked, err
}

// Agree returns the same error on all ranks, if any has a failure. A lost peer is less to the point than a cause.
func Agree(caller Caller, failure *protocol.Error) error {
	var bid uint8
	if failure != nil {
		if bid = 2; failure.Cause == protocol.PeerLost {
			bid = 1
		}
	}
	picked, err := Pick(caller, bid, failure)
	switch {
	case picked != nil:
		return picked
	case err != nil && bid == 2:
		return failure
	}
	return err
}

// OnFirst has the one rank that is first do some work, and gives all its outcome.
func OnFirst[T any](caller Caller, first bool, work func() (T, *protocol.Error)) (T, error) {
	var own struct {
		Result  T
		Failure *protocol.Error
	}
	var bid uint8
	if first {
		own.Result, own.Failure = work()
		bid = 1
	}
	outcome, err := Pick(caller, bid, own)
	if outcome.Failure != nil {
		err = outcome.Failure
	}
	return outcome.Result, err
}
