package decode

import (
	"encoding/base64"
	"encoding/json/v2"
	"fmt"
	"slices"
	"strconv"

	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/internal/decode/logical"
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

	byName  map[string]*connectSchema
	meaning logical.Type
	// verbatim marks a type whose values are right as the JSON has them.
	verbatim bool
}

func parseConnectSchema(text []byte) (*connectSchema, error) {
	schema := new(connectSchema)
	if err := json.Unmarshal(text, schema); err != nil {
		return nil, fmt.Errorf(`the event's "schema" is not Kafka Connect's: %w`, err)
	}
	schema.prepare()
	return schema, nil
}

// prepare works out once what each value would ask.
func (s *connectSchema) prepare() {
	if s == nil {
		return
	}
	switch {
	case s.Parameters.Scale != nil:
		s.meaning = logical.Named(s.Name, int64(*s.Parameters.Scale))
	case s.Name != logical.ConnectDecimal: // with no scale, its bytes are all that is known
		s.meaning = logical.Named(s.Name, 0)
	}
	s.verbatim = !s.meaning.Known() && slices.Contains([]string{"struct", "string", "boolean", "int8", "int16", "int32", "int64"}, s.Type)
	s.byName = map[string]*connectSchema{}
	for i := range s.Fields {
		member := &s.Fields[i]
		member.prepare()
		s.byName[member.Field] = member
		s.verbatim = s.verbatim && member.verbatim
	}
	s.Items.prepare()
	s.Keys.prepare()
	s.Values.prepare()
}

// apply gives a JSON value, or an object's members, the type that the schema has for it.
func (s *connectSchema) apply(f *field.Field, arena *field.Arena) (err error) {
	if s == nil || f.IsNull() {
		return nil
	}
	switch kind := f.Value.Kind(); {
	case f.IsObject():
		err = s.applyToMembers(f, arena)
	case f.IsJSON('['):
		f.Value, err = s.applyToElements(f, arena)
	case kind == schemas.Text && s.Type == "bytes":
		raw := arena.Buffer(base64.StdEncoding.DecodedLen(len(f.Value.Data())))
		raw, err = base64.StdEncoding.AppendDecode(raw, f.Value.Data())
		f.Value, err = schemas.BytesValue(raw), field.Blame(f, err)
	case kind == schemas.Text && (s.Type == "double" || s.Type == "float"):
		// JSON has no number for NaN or Infinity.
		if number, invalid := strconv.ParseFloat(f.Value.String(), 64); invalid == nil {
			f.Value = schemas.FloatValue(number)
		}
	}
	if err != nil || !s.meaning.Known() {
		return err
	}
	return s.meaning.Apply(f)
}

func (s *connectSchema) applyToMembers(object *field.Field, arena *field.Arena) error {
	if object.Members == nil {
		object.Members = object.AppendChildren(arena.Fields(min(len(s.Fields), len(object.Value.Data())))[:0])
		object.Value = schemas.Value{}
	}
	if len(object.Members) > field.Max {
		return field.ErrTooMany
	}
	for i := range object.Members {
		f := &object.Members[i]
		if err := s.member(i, f.Name).apply(f, arena); err != nil {
			return err
		}
	}
	return nil
}

func (s *connectSchema) applyToElements(array *field.Field, arena *field.Arena) (schemas.Value, error) {
	typed := arena.Array()
	i := 0
	for element := range array.Elements {
		if err := s.element(i).apply(&element, arena); err != nil {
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

// member returns the schema of an object's member, or nil. It most likely is the i-th.
func (s *connectSchema) member(i int, name []byte) *connectSchema {
	switch {
	case s == nil:
		return nil
	case s.Type == "map":
		return s.Values
	case i < len(s.Fields) && s.Fields[i].Field == string(name):
		return &s.Fields[i]
	default:
		return s.byName[string(name)]
	}
}
