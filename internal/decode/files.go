package decode

import (
	"github.com/shapeloom/shapeloom/internal/decode/packed"
	"github.com/shapeloom/shapeloom/schemas"
)

// fileFormats are the lines and tables that come from files.
var fileFormats = map[string]newReader{
	"csv":         newCSV(","),
	"tsv":         newCSV("\t"),
	packed.Format: newPacked,
	"point":       newHadoop((*hadoop).point, schemas.Planar),
	"rect":        newHadoop((*hadoop).rect, schemas.Planar),
	"polygon":     newHadoop((*hadoop).polygon, schemas.Planar),
	"ogc":         newHadoop((*hadoop).ogc, schemas.Undeclared),
	"osm":         newHadoop((*hadoop).osm, schemas.Undeclared),
	"osmpoint":    newHadoop((*hadoop).osmPoint, schemas.Undeclared),
}
