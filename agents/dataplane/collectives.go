//go:build linux

package dataplane

import (
	"bytes"
	"context"

	"github.com/rankyard/rankyard/agents/collective"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

func (c *connection) collective(request protocol.Collective) {
	group, err := c.plane.engine.Group(request.Group)
	if err != nil {
		c.answer(err)
		return
	}
	call := &collective.Call{
		Signature: signatureOf(request), Group: group, Caller: c.rank,
		Splits: request.Splits, Tag: request.Tag, Timeout: protocol.Duration(request.Timeout),
	}
	// A call with nothing to copy runs right here, which spares it a change of thread.
	// It needs nothing more of its rank, and so goes on if that hangs up.
	if request.In.Inline() && request.Out.Inline() && request.Operation != protocol.Receive {
		c.run(context.Background(), call, request)
		return
	}
	request.Data = bytes.Clone(request.Data)
	c.requests.Go(func() { c.run(c.ctx, call, request) })
}

func signatureOf(r protocol.Collective) collective.Signature {
	s := collective.Signature{
		Operation: r.Operation, Reduction: r.Reduction, Peer: r.Peer, Type: r.Type, ItemBytes: r.ItemBytes, Bytes: int(r.In.Bytes), Rows: r.Rows,
	}
	switch {
	case r.Operation == protocol.Barrier:
		s.Type, s.Label = "", r.Type
	case r.Operation == protocol.Receive:
		s.Bytes = int(r.Out.Bytes)
	case len(r.Splits) > 0:
		s.Uneven, s.Bytes, s.Rows = true, 0, 0
	}
	return s
}

func (c *connection) run(ctx context.Context, call *collective.Call, request protocol.Collective) {
	var held []*mapping
	defer func() {
		for _, m := range held {
			m.release()
		}
	}()
	var err error
	bufferFor := func(array protocol.Array, inline []byte, side int) collective.Buffer {
		if array.Inline() {
			return collective.Bytes(inline)
		}
		if array.Region == 0 {
			return c.window.buffer(side, int(array.Bytes))
		}
		m := c.plane.regions.hold(c.rank, array.Region)
		if m != nil {
			held = append(held, m)
		}
		if m == nil || array.Offset+array.Bytes > uint64(len(m.bytes)) {
			err = protocol.Errorf(protocol.Invalid, "the array is not within shared memory of this rank's")
			return nil
		}
		return collective.Bytes(m.bytes[array.Offset:][:array.Bytes])
	}
	call.In = bufferFor(request.In, request.Data, inputSide)
	result := request.Data
	if call.Out = call.In; request.Operation > protocol.AllReduce {
		if result = nil; request.Out.Inline() {
			result = make([]byte, request.Out.Bytes)
		}
		call.Out = bufferFor(request.Out, result, outputSide)
	}
	var number uint64
	if err == nil {
		number, err = c.plane.engine.Run(ctx, call)
	}
	if err == nil {
		c.plane.traffic.collective.count(int64(request.In.Bytes + request.Out.Bytes))
	}
	c.answer(err, protocol.AppendWords(nil, number), result)
}
