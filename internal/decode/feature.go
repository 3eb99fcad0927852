package decode

import (
	"bytes"
	"errors"

	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/schemas"
)

// isQuotedFeature reports whether f is a GeoJSON Feature in a string, as a cell may be.
func isQuotedFeature(f *field.Field) bool {
	text := bytes.TrimSpace(f.Value.Data())
	if f.Value.Kind() != schemas.Text || !bytes.HasPrefix(text, []byte("{")) || !bytes.Contains(text, []byte(`"Feature"`)) {
		return false
	}
	_, err := field.ParseJSON(text)
	return err == nil
}

// featureGeometry reads the geometry of such a Feature. The field is spent only if the
// Feature says nothing else.
func (l *locator) featureGeometry(dst []byte, f *field.Field, depth int) (found, error) {
	members := l.children(&field.Field{Value: schemas.JSONValue(bytes.TrimSpace(f.Value.Data()))})
	shape := fieldNamed(members, "geometry")
	if shape == nil {
		return found{}, field.Blame(f, errors.New(`the object has no "geometry": a field holds one Feature, not a collection`))
	}
	g, err := l.geometryOf(dst, shape, depth+1)
	g.spent = [3]*field.Field{f}
	for i := 0; i < len(members) && err == nil; i++ {
		switch m := &members[i]; {
		case string(m.Name) == "crs":
			var declared schemas.CRS
			declared, err = l.crs.parse(m.AppendJSON(nil))
			if err == nil {
				g.crs, err = agreedCRS(g.crs, declared)
			}
		case m == shape, m.IsNull(), string(m.Name) == "type", string(m.Name) == "bbox":
		case string(m.Name) != "properties" || len(l.children(m)) > 0:
			g.spent[0] = nil
		}
	}
	return g, field.Blame(f, err)
}
