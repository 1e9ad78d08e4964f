package records

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func benchmarkPass(b *testing.B, pass func(Node, *Plan) error) {
	for name, line := range map[string]string{"a.txt": strings.Repeat("x", 99), "a.csv": `1234,"` + strings.Repeat("x", 88) + `",abc`} {
		b.Run(name, func(b *testing.B) {
			node := nodeWith(b, files{name: strings.Repeat(line+"\n", splitBytes/100)})
			plan, err := surveyed(node, Options{}, splitBytes, name)
			require.NoError(b, err)
			b.SetBytes(plan.Splits[0].Bytes)
			b.ReportAllocs()
			for b.Loop() {
				require.NoError(b, pass(node, plan))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(plan.Splits[0].Records), "ns/record")
		})
	}
}

func BenchmarkSurvey(b *testing.B) {
	benchmarkPass(b, func(node Node, plan *Plan) error {
		_, err := node.Survey(b.Context(), plan, 0)
		return err
	})
}

func BenchmarkRead(b *testing.B) {
	benchmarkPass(b, func(node Node, plan *Plan) error {
		return node.Read(b.Context(), plan, 0, func([][]byte) error { return nil })
	})
}

func BenchmarkWrite(b *testing.B) {
	writer, record := (&Plan{Format: formatText}).NewWriter(io.Discard), make([]byte, 99)
	for b.Loop() {
		if err := writer.Write(record); err != nil {
			b.Fatal(err)
		}
	}
}
