package mesh

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// Version is that of the handshake and the frames. All of an attempt's runners must have the same.
const Version = 1

var magic = [6]byte{'r', 'y', 'm', 'e', 's', 'h'}

// Each side proves that it knows the secret by signing the other's nonce:
// the listener sends a challenge, the dialler its claim, the listener its consent.
type (
	challenge struct {
		Magic   [6]byte
		Version uint16
		Nonce   [16]byte
	}
	claim struct {
		Attempt, From, To uint32
		Class             class
		Nonce             [16]byte
	}
	consent struct{ Received uint64 } // frames of this stream, on earlier connections
)

var errVersion = errors.New("it runs another release of Rankyard")

func signature(secret []byte, parts ...any) (sum [sha256.Size]byte) {
	mac := hmac.New(sha256.New, secret)
	for _, part := range parts {
		_ = binary.Write(mac, binary.LittleEndian, part) // all have a fixed size
	}
	return [sha256.Size]byte(mac.Sum(nil))
}

type signed[T any] struct {
	Message   T
	Signature [sha256.Size]byte
}

func writeSigned[T any](w io.Writer, secret []byte, message T, answered ...any) error {
	return binary.Write(w, binary.LittleEndian, signed[T]{message, signature(secret, append(answered, message)...)})
}

func readSigned[T any](r io.Reader, secret []byte, answered ...any) (T, error) {
	var s signed[T]
	if err := binary.Read(r, binary.LittleEndian, &s); err != nil {
		return s.Message, err
	}
	if want := signature(secret, append(answered, s.Message)...); !hmac.Equal(s.Signature[:], want[:]) {
		return s.Message, errors.New("it does not know the attempt's secret")
	}
	return s.Message, nil
}

// introduce is the dialler's side. It returns how many frames the peer has.
func (c Config) introduce(conn io.ReadWriter, to int, stream class) (uint64, error) {
	var asked challenge
	if err := binary.Read(conn, binary.LittleEndian, &asked); err != nil {
		return 0, err
	}
	if asked.Magic != magic || asked.Version != Version {
		return 0, errVersion
	}
	mine := claim{Attempt: uint32(c.Attempt), From: uint32(c.Self), To: uint32(to), Class: stream}
	rand.Read(mine.Nonce[:])
	if err := writeSigned(conn, c.Secret, mine, asked); err != nil {
		return 0, err
	}
	answer, err := readSigned[consent](conn, c.Secret, asked, mine)
	return answer.Received, err
}

// admit is the listener's side. takeOver is called for a true claim, and returns
// how many frames of that stream have arrived, or an error to turn the peer away.
func (c Config) admit(conn io.ReadWriter, takeOver func(claim) (uint64, error)) error {
	asked := challenge{Magic: magic, Version: Version}
	rand.Read(asked.Nonce[:])
	if err := binary.Write(conn, binary.LittleEndian, asked); err != nil {
		return err
	}
	theirs, err := readSigned[claim](conn, c.Secret, asked)
	if err != nil {
		return err
	}
	if int(theirs.Attempt) != c.Attempt || int(theirs.To) != c.Self || int(theirs.From) >= len(c.Addresses) || theirs.Class >= classes {
		return fmt.Errorf("the connection is meant for node %d of attempt %d", theirs.To, theirs.Attempt)
	}
	received, err := takeOver(theirs)
	if err != nil {
		return err
	}
	return writeSigned(conn, c.Secret, consent{received}, asked, theirs)
}
