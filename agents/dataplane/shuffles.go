//go:build linux

package dataplane

import (
	"context"
	"errors"
	"fmt"

	"github.com/rankyard/rankyard/agents/shuffle"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

func (c *connection) shuffle(request protocol.ShuffleRequest) {
	share := c.share.Swap(nil)
	defer share.Close()
	if request.Take != nil && share == nil {
		c.answer(errors.New("there is no share to take"))
		return
	} else if request.Take != nil {
		c.answerWithDescriptor(nil, int(share.File.Fd()))
		return
	}
	caller := c.newCaller("shuffles on "+request.Line, request.Timeout)
	if request.Epoch != nil {
		// Ranks give these up at different times. So each has a group of its own, in which
		// the runner makes all of a rank's calls, also after that has hung up.
		caller.group, caller.calls = fmt.Sprint(caller.group, " ", request.Round), context.Background()
	}
	c.requests.Go(func() {
		result, err := c.plane.shuffles.Serve(c.ctx, caller, request)
		caller.close()
		if share, is := result.(*shuffle.Share); is {
			c.share.Store(share)
			if err == nil {
				c.countShuffle(request, share)
			}
		}
		c.answerJSON(result, err)
	})
}

func (c *connection) countShuffle(request protocol.ShuffleRequest, share *shuffle.Share) {
	bytes := share.Bytes - share.DataAt
	if request.Records != nil {
		bytes += request.Records.Data.Bytes
	}
	c.plane.traffic.shuffle.count(bytes)
}
