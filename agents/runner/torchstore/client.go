package torchstore

import (
	"bufio"
	"encoding/binary"
	"io"
)

// The request types, in the order of c10d::detail::QueryType.
const (
	opValidate = iota
	opSet
	opCompareSet
	opGet
	opAdd
	opCheck
	opWait
	opCountKeys
	opDelete
	opAppend
	opMultiGet
	opMultiSet
	opCancelWait
	opPing
	opQueuePush
	opQueuePop
	opQueueLength
	opListKeys
	opBarrier
)

const (
	validationMagic = 0x3C85F7CE

	replyReady, replyNotReady       = 0, 1
	replyWaitIsOver, replyCancelled = 0, 1
)

// client is the server's end of one connection.
type client struct {
	decoder
	out     io.Writer
	table   *table
	endWait func() // withdraws the pending wait, if there is one
}

// serveClient answers requests until the connection ends or one cannot be met.
func serveClient(conn io.ReadWriter, table *table) error {
	c := client{decoder: decoder{in: bufio.NewReader(conn)}, out: conn, table: table, endWait: func() {}}
	defer func() { c.endWait() }()
	if c.u8() != opValidate || c.u32() != validationMagic {
		c.reject("the client did not begin as PyTorch 2.3 and later do")
	}
	for c.err == nil {
		op := c.u8()
		// A client that has a wait pending sends nothing but its cancellation.
		c.endWait()
		c.endWait = func() {}
		if c.err != nil {
			break
		}
		// The whole request is read before any of it takes effect.
		if perform := c.read(op); c.err == nil {
			c.reply(perform())
		}
	}
	return c.err
}

func (c *client) reply(reply []byte, err error) {
	if c.err = err; err == nil && len(reply) > 0 {
		_, c.err = c.out.Write(reply)
	}
}

// action performs a request, and returns the reply if there is one.
type action func() ([]byte, error)

func constant(reply ...byte) action { return func() ([]byte, error) { return reply, nil } }

func silent(perform func()) action {
	return func() ([]byte, error) {
		perform()
		return nil, nil
	}
}

func counting(count func() int) action {
	return func() ([]byte, error) { return encodeI64(int64(count())), nil }
}

func (c *client) read(op byte) action {
	t := c.table
	switch op {
	case opValidate:
		c.u32()
		return constant()
	case opPing:
		return constant(binary.LittleEndian.AppendUint32(nil, c.u32())...)
	case opCancelWait:
		return constant(replyCancelled)
	case opSet:
		key, value := c.str(), c.str()
		return silent(func() { t.set(key, value) })
	case opMultiSet:
		pairs := c.strs(2)
		return silent(func() { t.set(pairs...) })
	case opAppend:
		key, value := c.str(), c.str()
		return silent(func() { t.append(key, value) })
	case opCompareSet:
		key, expected, desired := c.str(), c.str(), c.str()
		return func() ([]byte, error) { return appendStrings(nil, t.compareSet(key, expected, desired)), nil }
	case opGet:
		return c.get(c.str())
	case opMultiGet:
		return c.get(c.strs(1)...)
	case opAdd:
		key, amount := c.str(), c.i64()
		return func() ([]byte, error) {
			sum, err := t.add(key, amount)
			return encodeI64(sum), err
		}
	case opDelete:
		key := c.str()
		return counting(func() int { return t.delete(key) })
	case opCountKeys:
		return counting(t.count)
	case opListKeys:
		return func() ([]byte, error) {
			keys := t.keys()
			return appendStrings(encodeI64(int64(len(keys))), keys...), nil
		}
	case opCheck:
		return c.check(c.strs(1))
	case opWait:
		keys := c.strs(1)
		return silent(func() { c.answerWhenMet(t.await(keys)) })
	case opBarrier:
		key, size := c.str(), c.i64()
		return func() ([]byte, error) {
			w, err := t.arrive(key, size)
			if err == nil {
				c.answerWhenMet(w)
			}
			return nil, err
		}
	case opQueuePush:
		key, value := c.str(), c.str()
		return silent(func() { t.push(key, value) })
	case opQueuePop:
		return c.pop(c.str())
	case opQueueLength:
		key := c.str()
		return counting(func() int { return t.queueLength(key) })
	default:
		c.reject("request type %d is unknown", op)
		return nil
	}
}

func (c *client) get(keys ...string) action {
	return func() ([]byte, error) {
		values, err := c.table.get(keys)
		return appendStrings(nil, values...), err
	}
}

func (c *client) check(keys []string) action {
	return func() ([]byte, error) {
		if c.table.hasAll(keys) {
			return []byte{replyReady}, nil
		}
		return []byte{replyNotReady}, nil
	}
}

func (c *client) pop(key string) action {
	return func() ([]byte, error) {
		value, lengthBefore := c.table.pop(key)
		if lengthBefore == 0 {
			return encodeI64(0), nil
		}
		return appendStrings(encodeI64(int64(lengthBefore)), value), nil
	}
}

// answerWhenMet replies from another goroutine, since this one must go on reading
// in case the client gives up.
func (c *client) answerWhenMet(w *waiter) {
	withdrawn, finished := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(finished)
		select {
		case <-w.met:
			_, _ = c.out.Write([]byte{replyWaitIsOver}) // the reader meets any error too
		case <-withdrawn:
			c.table.withdraw(w)
		}
	}()
	c.endWait = func() {
		close(withdrawn)
		<-finished
	}
}
