// Package peer carries HTTP between nodes that share a secret, and tells a slow peer from a lost one.
//
// Signatures prove who is at each end. They neither hide nor protect bodies, nor stop someone who
// can read the network from sending a request again. That takes a psk.Key, at the client and the listener.
package peer

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strconv"
	"strings"
)

// Version is that of the protocol. Both ends must have the same.
const Version = 1

// ErrUnreachable means that the peer is gone, silent, or not the one that was meant.
// The request may have been carried out all the same.
var ErrUnreachable = errors.New("peer unreachable")

const (
	versionHeader   = "Rankyard-Peer-Version"
	nonceHeader     = "Rankyard-Peer-Nonce" // so that an old answer's signature fits no new request
	probeHeader     = "Rankyard-Peer-Probe"
	signatureHeader = "Rankyard-Peer-Signature"
)

var version = strconv.Itoa(Version)

func signRequest(secret []byte, method, uri, nonce, probe string) string {
	return sign(secret, "request", version, method, uri, nonce, probe)
}

func signAnswer(secret []byte, requestSignature string) string {
	return sign(secret, "answer", requestSignature)
}

func sign(secret []byte, fields ...string) string {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(strings.Join(fields, "\n")))
	return hex.EncodeToString(mac.Sum(nil))
}

func isSame(a, b string) bool { return hmac.Equal([]byte(a), []byte(b)) }
