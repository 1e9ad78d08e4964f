// Package tunnel carries a connection inside a websocket. That is how the server makes HTTP
// requests of an agent, which it cannot dial: it asks the agent to dial back.
package tunnel

import (
	"context"
	"net"
	"sync"

	"github.com/gorilla/websocket"
)

// Carry joins a websocket to one end of a net.Pipe until either ends, and closes both.
// It holds one message in each direction, so a slow reader slows the writer.
func Carry(ctx context.Context, conn *websocket.Conn, pipe net.Conn) {
	socket := NewSocket(ctx, conn)
	var both sync.WaitGroup
	both.Go(func() { send(socket, pipe) })
	both.Go(func() { receive(socket, pipe) })
	<-socket.Closed()
	_ = pipe.Close()
	both.Wait()
}

// send ends with an empty message, and leaves it to the other end to hang up once that has read it all.
func send(socket *Socket, pipe net.Conn) {
	for buffer := make([]byte, BufferBytes); ; {
		n, err := pipe.Read(buffer)
		if n == 0 && err == nil {
			continue
		}
		if socket.Send(websocket.BinaryMessage, buffer[:n]) != nil {
			socket.Close()
			return
		}
		if n == 0 {
			return
		}
	}
}

func receive(socket *Socket, pipe net.Conn) {
	defer socket.Close()
	for {
		_, data, err := socket.Receive()
		if err != nil || len(data) == 0 {
			return
		}
		if _, err := pipe.Write(data); err != nil {
			return
		}
	}
}
