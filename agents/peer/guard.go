package peer

import (
	"cmp"
	"net/http"
)

// Guard passes on the requests that a Client has signed with the secret that secretFor returns for
// them; an empty one refuses. It answers probes itself. A probe has the method, URL and headers of
// a request that is under way, and no body.
func Guard(secretFor func(*http.Request) []byte, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(versionHeader, version)
		if r.Header.Get(versionHeader) != version {
			refuse(w, "this port is for Rankyard's nodes, with protocol version "+version)
			return
		}
		secret, signature, probe := secretFor(r), r.Header.Get(signatureHeader), r.Header.Get(probeHeader)
		uri := cmp.Or(r.RequestURI, r.URL.RequestURI()) // as it was sent, whatever prefix a router has taken off
		if len(secret) == 0 || !isSame(signature, signRequest(secret, r.Method, uri, r.Header.Get(nonceHeader), probe)) {
			refuse(w, "the request is not signed with the right secret")
			return
		}
		w.Header().Set(signatureHeader, signAnswer(secret, signature))
		if probe != "" {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func refuse(w http.ResponseWriter, reason string) {
	w.Header().Set("Connection", "close") // or the server would wait for a stranger's body
	http.Error(w, reason, http.StatusForbidden)
}
