//go:build linux

package dataplane

import (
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
	group := "shuffles on " + request.Line
	if request.Epoch != nil { // ranks give these up at different times, so one group would lose count
		group = fmt.Sprint(group, " ", request.Round)
	}
	c.requests.Go(func() {
		caller := c.newCaller(group, request.Timeout)
		result, err := c.plane.shuffles.Serve(c.ctx, caller, request)
		caller.close()
		if share, is := result.(*shuffle.Share); is {
			c.share.Store(share)
		}
		c.answerJSON(result, err)
	})
}
