package segment

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"slices"

	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/schemas"
)

// putBack adds the members of an _extra object to dst.
func (c *Cursor) putBack(object []byte, dst *schemas.Row) error {
	d := &c.extras
	d.Reset(bytes.NewBuffer(object), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if _, err := d.ReadToken(); err != nil {
		return err
	}
	for d.PeekKind() != '}' {
		token, err := d.ReadToken()
		if err != nil {
			return err
		}
		name := token.String()
		value, err := d.ReadValue()
		if err != nil {
			return err
		}
		if !c.wants(name) {
			continue
		}
		end := int(d.InputOffset())
		v := schemas.JSONValue(object[end-len(value) : end : end])
		if c.retyping {
			v = c.retype(v)
		}
		dst.Attributes = append(dst.Attributes, schemas.Attribute{Name: name, Value: v})
	}
	places := c.r.places()
	place := func(a schemas.Attribute) int {
		if i, ok := places[a.Name]; ok {
			return i
		}
		return len(places)
	}
	slices.SortStableFunc(dst.Attributes, func(a, b schemas.Attribute) int { return cmp.Compare(place(a), place(b)) })
	return nil
}

// retype gives a value from _extra the kind that a column could take it as. It stays JSON
// unless it would be stored again exactly as it is.
func (c *Cursor) retype(stored schemas.Value) schemas.Value {
	v := typing.Scalar(stored)
	if v.Kind() == schemas.Text {
		v = typing.InferString(v.Data())
	}
	c.printed = v.AppendJSON(c.printed[:0])
	if v.Kind() == schemas.Null || !bytes.Equal(c.printed, stored.Data()) {
		return stored
	}
	return v
}
