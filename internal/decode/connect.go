package decode

import (
	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/internal/decode/logical"

	"encoding/base64"
	"encoding/json/v2"
	"fmt"
	"strconv"

	"github.com/shapeloom/shapeloom/schemas"
)

// connectSchema is a Kafka Connect schema, as its JSON converter writes one.
type connectSchema struct {
	Type       string `json:"type"`
	Name       string `json:"name"`
	Field      string `json:"field"`
	Parameters struct {
		Scale int32 `json:"scale,string"`
	} `json:"parameters"`
	Fields []connectSchema `json:"fields"`
	Items  *connectSchema  `json:"items"`
	Values *connectSchema  `json:"values"`

	byName map[string]*connectSchema
}

func parseConnectSchema(text []byte) (*connectSchema, error) {
	schema := new(connectSchema)
	if err := json.Unmarshal(text, schema); err != nil {
		return nil, fmt.Errorf(`the event's "schema" is not Kafka Connect's: %w`, err)
	}
	return schema, nil
}

// apply gives a JSON value the type that the schema has for it.
func (s *connectSchema) apply(f field.Field) (field.Field, error) {
	if s == nil || f.IsNull() {
		return f, nil
	}
	var err error
	switch kind := f.Value.Kind(); {
	case f.IsJSON('{'), f.IsJSON('['):
		children := f.AppendChildren([]field.Field{})
		for i := 0; i < len(children) && err == nil; i++ {
			children[i], err = s.child(children[i].Name).apply(children[i])
		}
		if f.IsJSON('[') {
			f.Value = field.Array(children).Value
		} else {
			f.Value, f.Members = schemas.Value{}, children
		}
	case s.Type == "bytes" && kind == schemas.Text:
		var raw []byte
		raw, err = base64.StdEncoding.AppendDecode([]byte{}, f.Value.Data())
		f.Value, err = schemas.BytesValue(raw), field.Blame(&f, err)
	case (s.Type == "double" || s.Type == "float") && kind == schemas.Text:
		// JSON has no number for NaN or Infinity.
		if number, invalid := strconv.ParseFloat(f.Value.String(), 64); invalid == nil {
			f.Value = schemas.FloatValue(number)
		}
	}
	if err != nil {
		return f, err
	}
	return logical.Apply(s.Name, int64(s.Parameters.Scale), f)
}

// child returns the schema of a member or, given no name, an element. It may be nil.
func (s *connectSchema) child(name []byte) *connectSchema {
	switch {
	case s.Type == "array":
		return s.Items
	case s.Type == "map" && name != nil:
		return s.Values
	}
	if s.byName == nil {
		s.byName = map[string]*connectSchema{}
		for i := range s.Fields {
			s.byName[s.Fields[i].Field] = &s.Fields[i]
		}
	}
	return s.byName[string(name)]
}
