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
		Scale *int32 `json:"scale,string"`
	} `json:"parameters"`
	Fields []connectSchema `json:"fields"`
	Items  *connectSchema  `json:"items"`
	Keys   *connectSchema  `json:"keys"`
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
	case f.IsJSON('{'):
		f.Members, err = s.applyToMembers(&f)
		f.Value = schemas.Value{}
	case f.IsJSON('['):
		f.Value, err = s.applyToElements(&f)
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
	switch {
	case err != nil:
		return f, err
	case s.Parameters.Scale != nil:
		return logical.Apply(s.Name, int64(*s.Parameters.Scale), f)
	case s.Name == logical.ConnectDecimal: // with no scale, its bytes are all that is known
		return f, nil
	default:
		return logical.Apply(s.Name, 0, f)
	}
}

func (s *connectSchema) applyToMembers(object *field.Field) (members []field.Field, err error) {
	members = object.AppendChildren([]field.Field{})
	if len(members) > MaxFields {
		return nil, errTooManyFields
	}
	for i := 0; i < len(members) && err == nil; i++ {
		members[i], err = s.member(members[i].Name).apply(members[i])
	}
	return members, err
}

func (s *connectSchema) applyToElements(array *field.Field) (schemas.Value, error) {
	var typed field.Array
	i := 0
	for element := range array.Elements {
		element, err := s.element(i).apply(element)
		if err != nil {
			return schemas.Value{}, err
		}
		typed.Add(element)
		i++
	}
	return typed.Value(), nil
}

// element returns the schema of an array's element, or nil. A map whose keys are not
// strings is written as an array of pairs.
func (s *connectSchema) element(i int) *connectSchema {
	const pair = "key and value"
	switch {
	case s.Type == "map":
		return &connectSchema{Type: pair, Keys: s.Keys, Values: s.Values}
	case s.Type == pair && i == 0:
		return s.Keys
	case s.Type == pair:
		return s.Values
	default:
		return s.Items
	}
}

// member returns the schema of an object's member, or nil.
func (s *connectSchema) member(name []byte) *connectSchema {
	if s.Type == "map" {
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
