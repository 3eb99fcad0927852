package typing

import "github.com/shapeloom/shapeloom/schemas"

// RejectColumns are the columns of a segment of rejects.
func RejectColumns() Columns {
	return Columns{
		{Name: "place", Field: "place", Type: schemas.Text},
		{Name: "reason", Field: "reason", Type: schemas.Text},
		{Name: "data", Field: "data", Type: schemas.Bytes},
	}
}

// RejectShape returns r as a row with a null geometry, which is how rejects are stored.
func RejectShape(r schemas.Reject) schemas.Shape {
	return schemas.Shape{Attributes: []schemas.Attribute{
		{Name: "place", Value: schemas.StringValue(r.Place)}, {Name: "reason", Value: schemas.StringValue(r.Reason)}, {Name: "data", Value: schemas.BytesValue(r.Data)},
	}}
}

// RejectOf reverses RejectShape.
func RejectOf(s *schemas.Shape) schemas.Reject {
	return schemas.Reject{Place: s.Attribute("place").String(), Reason: s.Attribute("reason").String(), Data: s.Attribute("data").Data()}
}
