package rank

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// ShuffleMode says which rank gets a record.
type ShuffleMode string

// The modes of a shuffle. In each of them, a share is in random order.
const (
	ByRandom  ShuffleMode = "random"  // equal shares, within one record
	ByHash    ShuffleMode = "hash"    // equal keys go to one rank
	ByNumeric ShuffleMode = "numeric" // the key k goes to rank k modulo the world size
)

// ShuffleTuning changes how a shuffle is carried out, never its result. Zero means the default.
type ShuffleTuning struct {
	PackageBytes int64
	InFlight     int64  // packages, from each node to each other
	MemoryBytes  int64  // each node's budget, past which it spills to disk
	SpillDir     string // where to
}

// ShuffleOptions say how records are dealt.
type ShuffleOptions struct {
	By    ShuffleMode // by default ByRandom
	Keys  *Records    // one for each record; by default what stands before its first space
	Seed  uint64
	Local bool // it only permutes this rank's own records, and waits for no other
	ShuffleTuning
}

// ShuffleFilesOptions say how files are read and written.
type ShuffleFilesOptions struct {
	Seed        uint64
	Shards      int      // by default one for each rank
	Suffix      string   // of each shard's name
	Format      string   // by default as the files' names and contents say
	RecordBytes int64    // of binary files
	Columns     []string // of Parquet files; by default all
	ShuffleTuning
}

// ShuffledFiles says what ShuffleFiles has done.
type ShuffledFiles struct {
	Files, Shards int
	Records       int64
	Header        []byte // of CSV or TSV, which each shard starts with
}

// shuffles numbers a session's shuffles, as the role's other ranks number theirs.
type shuffles struct {
	line                 line // a turn in it guards the rest
	global, local, files int64
}

// Shuffle gives this rank's records, and returns its share of all the role's. All of the role's ranks
// call it, in the same order. The same seed and records give the same shares.
func (s *Session) Shuffle(ctx context.Context, records Records, options ShuffleOptions) (*Share, error) {
	t := takeTurn(ctx, s.shuffles.line)
	defer t.end()
	if err := t.await(ctx); err != nil {
		return nil, err
	}
	var input tape
	given := &protocol.Records{
		By: string(cmp.Or(options.By, ByRandom)), Scope: "global", Seed: options.Seed, Count: int64(records.Len()), Data: records.addTo(&input),
	}
	call, rounds := options.request("shuffle"), &s.shuffles.global
	if options.Local {
		given.Scope, call.Line, rounds = "local", "local shuffle", &s.shuffles.local
	}
	if keys := options.Keys; keys != nil {
		if given.Keys = new(keys.addTo(&input)); keys.Len() != records.Len() {
			call.Problem = fmt.Sprintf("there are %d keys for %d records", keys.Len(), records.Len())
		}
	}
	*rounds++
	call.Round, call.Records = *rounds, given
	var described protocol.Share
	share := &Share{}
	take := func(c *connection) error { return share.take(c, described) }
	if err := s.askToShuffle(ctx, t, call, &request{tape: input, reply: &described, sequel: take}); err != nil {
		return nil, err
	}
	return share, nil
}

// ShuffleFiles writes the records of the files that the patterns match, in random order, to part-00000… in the folder
// out, which must be empty if it exists, and appears only when whole. Both may be in S3. All of the role's ranks call it.
func (s *Session) ShuffleFiles(ctx context.Context, patterns []string, out string, options ShuffleFilesOptions) (ShuffledFiles, error) {
	t := takeTurn(ctx, s.shuffles.line)
	defer t.end()
	if err := t.await(ctx); err != nil {
		return ShuffledFiles{}, err
	}
	s.shuffles.files++
	survey := options.request(fmt.Sprint("files ", s.shuffles.files))
	dir, err := workdir()
	if err != nil {
		survey.Problem = err.Error()
	}
	if scheme, _, found := strings.Cut(out, ":"); !filepath.IsAbs(out) && (!found || strings.Contains(scheme, "/")) {
		out = filepath.Join(dir, out)
	}
	rewrite := survey
	survey.Round, survey.Survey = 1, &protocol.Survey{
		Patterns: patterns, Format: options.Format, RecordBytes: options.RecordBytes, Columns: options.Columns,
		ForRewrite: true, Workdir: dir, Variables: variables(),
	}
	shards := cmp.Or(options.Shards, s.WorldSize())
	rewrite.Round, rewrite.Rewrite = 2, &protocol.Rewrite{Seed: options.Seed, Out: out, Shards: shards, Suffix: options.Suffix}

	var found protocol.Surveyed
	if err := s.askToShuffle(ctx, t, survey, &request{reply: &found}); err != nil {
		return ShuffledFiles{}, err
	}
	err = s.askToShuffle(ctx, t, rewrite, &request{reply: new(any)})
	// It waits for nobody, and a runner that cannot be told has nothing left to forget.
	_ = s.askToShuffle(context.WithoutCancel(ctx), t, protocol.ShuffleRequest{Line: survey.Line, Forget: &struct{}{}}, &request{reply: new(any)})
	if err != nil {
		return ShuffledFiles{}, err
	}
	return ShuffledFiles{Files: len(found.Files), Shards: shards, Records: found.Records, Header: found.Header}, nil
}

func (t ShuffleTuning) request(line string) protocol.ShuffleRequest {
	call := protocol.ShuffleRequest{Line: line, Tuning: protocol.Tuning{PackageBytes: t.PackageBytes, InFlight: t.InFlight, MemoryBytes: t.MemoryBytes}}
	if t.SpillDir != "" {
		var err error
		if call.Tuning.SpillDir, err = filepath.Abs(t.SpillDir); err != nil {
			call.Problem = err.Error()
		}
	}
	return call
}

func (s *Session) askToShuffle(ctx context.Context, t *turn, call protocol.ShuffleRequest, r *request) error {
	call.Timeout = seconds(ctx, defaultTimeout)
	r.kind, r.body = protocol.KindShuffle, toJSON(call)
	_, err := s.pool.do(ctx, r)
	if r.settled != nil {
		t.aftermath = func() { <-r.settled } // or the next call could overtake it
	}
	return err
}
