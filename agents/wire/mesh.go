package wire

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/rankyard/rankyard/internal/job"
)

// Mesh is what an attempt's runners need to reach each other.
type Mesh struct {
	Secret string    `json:"secret"`
	Nodes  MeshNodes `json:"nodes"` // in the same order for all
}

// MeshNode is one runner, and the ranks that it has.
type MeshNode struct {
	Name    string      `json:"name"`
	Address string      `json:"address"`
	Vault   string      `json:"vault"` // its report's VaultAddress
	Pulse   string      `json:"pulse"` // and its PulseAddress
	Shares  []job.Share `json:"shares"`
}

// MeshNodes travels as one string of CSV. Every node gets the whole list, and as JSON's
// objects it would be three times as long, and far slower to write and to read.
//
// A row is a node's name, address, vault and pulse, and then the role, first rank and
// ranks of each share. The rest of a share concerns only its own node, and is left out.
type MeshNodes []MeshNode

const nodeColumns, shareColumns = 4, 3

// MarshalText writes a row for each node.
func (nodes MeshNodes) MarshalText() ([]byte, error) {
	var text bytes.Buffer
	var row []string
	writer := csv.NewWriter(&text)
	for _, n := range nodes {
		row = append(row[:0], n.Name, n.Address, n.Vault, n.Pulse)
		for _, share := range n.Shares {
			row = append(row, share.Role, strconv.Itoa(share.FirstRank), strconv.Itoa(share.Ranks))
		}
		if err := writer.Write(row); err != nil {
			return nil, err
		}
	}
	writer.Flush()
	return text.Bytes(), writer.Error()
}

// UnmarshalText reads what MarshalText wrote.
func (nodes *MeshNodes) UnmarshalText(text []byte) error {
	reader := csv.NewReader(bytes.NewReader(text))
	reader.FieldsPerRecord, reader.ReuseRecord = -1, true
	for *nodes = make(MeshNodes, 0, bytes.Count(text, []byte("\n"))); ; {
		row, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		n, err := meshNodeIn(row)
		if err != nil {
			return fmt.Errorf("node %d of the mesh: %w", len(*nodes), err)
		}
		*nodes = append(*nodes, n)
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
