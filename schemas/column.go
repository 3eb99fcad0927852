package schemas

// Column is where the values of one attribute are stored.
type Column struct {
	// Name is the column's name in Parquet and Delta.
	Name string `json:"name"`
	// Field is the attribute's name in the input, and in query results.
	Field string `json:"field"`
	// Type is Null until the field has had a value.
	Type Kind `json:"type"`
}
