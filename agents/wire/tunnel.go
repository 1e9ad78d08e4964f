package wire

import (
	"encoding/json"
	"net/http"
	"time"
)

// The routes that an agent serves through a tunnel. The parameter SubjectParameter says in JSON what a
// request is about: a Folder, or for RouteExec a Rank. The other parameters and the answers are those of openapi.yaml.
const (
	RouteFolder  = "/folder" // GET lists, and DELETE removes
	RouteContent = "/content"
	RouteDigest  = "/digest"
	RouteExec    = "/exec"

	SubjectParameter = "subject"
)

// Folder is one on a node, outside which a request must not reach.
type Folder struct {
	Origin   string `json:"origin,omitempty"`   // names a job's own folder
	Location string `json:"location,omitempty"` // or else it is this absolute path, or nodes:PATH
	Prefix   string `json:"prefix,omitempty"`   // only names that start so are seen

	// What was there before the job: the files of a bundle, or those that are older than a time.
	Bundle string    `json:"bundle,omitempty"`
	Since  time.Time `json:"since,omitzero"`
}

// Rank names one rank of one attempt.
type Rank struct {
	Key
	Role string `json:"role"`
	Rank int    `json:"rank"`
}

// Surroundings are where a rank runs.
type Surroundings struct {
	Folder string            `json:"folder"`
	Env    map[string]string `json:"env"`
}

// Route serves a request through a tunnel. If handle fails before it has answered, the answer is a Fault.
func Route[Subject any](handle func(http.ResponseWriter, *http.Request, Subject) *Fault) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var subject Subject
		fault := Faultf(FaultInvalid, "the request has no subject")
		if json.Unmarshal([]byte(r.URL.Query().Get(SubjectParameter)), &subject) == nil {
			fault = handle(w, r, subject)
		}
		if fault != nil {
			w.WriteHeader(http.StatusUnprocessableEntity)
			_ = json.NewEncoder(w).Encode(fault) // the server notices by itself
		}
	}
}
