package peer

import (
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/rankyard/rankyard/agents/psk"
)

// Ticket returns the secret for one subject at a server that has the key. It is NAME.PROOF, and the
// proof follows from the name. So the server finds the secret at the handshake, and the subject stays hidden.
func Ticket(key []byte, subject string) string {
	return ticketNamed(key, "t"+sign(key, "ticket name", subject)[:32])
}

func ticketNamed(key []byte, name string) string { return name + "." + sign(key, "ticket proof", name) }

// TicketListener encrypts each connection with the ticket that its dialler names.
// A Guard must still check that the ticket is the one for the request's subject.
func TicketListener(plain net.Listener, key []byte) net.Listener {
	return psk.ListenerFor(plain, func(name string) *psk.Key { return psk.New([]byte(ticketNamed(key, name))) })
}

// TicketClient is Client for a TicketListener.
func TicketClient(ticket string, patience time.Duration) *http.Client {
	name, _, _ := strings.Cut(ticket, ".")
	return Client([]byte(ticket), psk.Named(name, []byte(ticket)), patience)
}
