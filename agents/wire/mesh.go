package wire

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/klauspost/compress/zstd"

	"github.com/rankyard/rankyard/internal/job"
)

// Mesh is what an attempt's runners need to reach each other.
type Mesh struct {
	Secret string     `json:"secret"`
	Packed []byte     `json:"nodes"` // from PackNodes
	Nodes  []MeshNode `json:"-"`     // unpacked on arrival; in the same order for all
}

// MeshNode is one runner, and the ranks that it has.
type MeshNode struct {
	Name    string
	Address string
	Vault   string // its report's VaultAddress
	Pulse   string // and its PulseAddress
	Shares  []job.Share
}

const nodeColumns, shareColumns = 4, 3

// PackNodes writes CSV, compressed by Zstandard. Every node gets the whole list, so the
// server packs it once, and as JSON it would be more than ten times as long.
//
// A row is a node's name, address, vault and pulse, and then the role, first rank and
// ranks of each share. The rest of a share concerns only its own node, and is left out.
func PackNodes(nodes []MeshNode) []byte {
	rows := make([][]string, len(nodes))
	for i, n := range nodes {
		rows[i] = []string{n.Name, n.Address, n.Vault, n.Pulse}
		for _, share := range n.Shares {
			rows[i] = append(rows[i], share.Role, strconv.Itoa(share.FirstRank), strconv.Itoa(share.Ranks))
		}
	}
	var text bytes.Buffer
	_ = csv.NewWriter(&text).WriteAll(rows) // a buffer takes all
	return zstd.EncodeTo(nil, text.Bytes())
}

// UnmarshalJSON also unpacks the nodes.
func (m *Mesh) UnmarshalJSON(data []byte) error {
	type plain Mesh
	if err := json.Unmarshal(data, (*plain)(m)); err != nil {
		return err
	}
	text, err := zstd.DecodeTo(nil, m.Packed)
	if err != nil {
		return fmt.Errorf("the mesh's nodes: %w", err)
	}
	reader := csv.NewReader(bytes.NewReader(text))
	reader.FieldsPerRecord, reader.ReuseRecord = -1, true
	for m.Nodes = make([]MeshNode, 0, bytes.Count(text, []byte("\n"))); ; {
		var n MeshNode
		row, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			n, err = meshNodeIn(row)
		}
		if err != nil {
			return fmt.Errorf("node %d of the mesh: %w", len(m.Nodes), err)
		}
		m.Nodes = append(m.Nodes, n)
	}
}

func meshNodeIn(row []string) (MeshNode, error) {
	if len(row) < nodeColumns || (len(row)-nodeColumns)%shareColumns != 0 {
		return MeshNode{}, fmt.Errorf("it cannot have %d columns", len(row))
	}
	n := MeshNode{Name: row[0], Address: row[1], Vault: row[2], Pulse: row[3]}
	for rest := row[nodeColumns:]; len(rest) > 0; rest = rest[shareColumns:] {
		first, firstErr := strconv.Atoi(rest[1])
		ranks, ranksErr := strconv.Atoi(rest[2])
		if err := errors.Join(firstErr, ranksErr); err != nil {
			return n, err
		}
		n.Shares = append(n.Shares, job.Share{Role: rest[0], FirstRank: first, Ranks: ranks})
	}
	return n, nil
}
