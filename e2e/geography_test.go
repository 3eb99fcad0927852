package e2e

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom/schemas"
)

func TestPlanarEdgesNeedNoReplay(t *testing.T) {
	const line = `{"schema":{"fields":[{"field":"geog","name":"io.debezium.data.geometry.Geography"}]},` +
		`"payload":{"geog":{"wkb":"LINESTRING (1 2, 3 4)","srid":4326}}}`
	w := newWorld(t, 1)
	for _, format := range []schemas.Format{{Name: "debezium"}, {PlanarEdges: true}, {}} {
		w.produce(kgo.StringRecord(`{"geog":"POINT (1 2)"}`), kgo.StringRecord(line))
		options := w.options()
		options.Format = format
		w.mustCatchUp(options)
	}
	w.expectRows("", "POINT (1 2)", "POINT (1 2)", "LINESTRING (1 2, 3 4)", "POINT (1 2)", "LINESTRING (1 2, 3 4)")
}
