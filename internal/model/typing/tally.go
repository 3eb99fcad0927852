package typing

import (
	"bytes"
	"encoding/json/v2"
	"math"
	"slices"

	"github.com/shapeloom/shapeloom/schemas"
)

// class is a value's kind, in as much detail as tells which types hold it.
// Only its name is ever stored or sent.
type class uint8

const (
	nullClass class = iota
	boolClass
	intClass
	wideIntClass // an integer that a float64 may round
	wholeClass   // a float such as 1.0
	fractionClass
	timeClass
	dateClass
	textClass
	codeClass // digits with a leading zero, such as 00501
	bytesClass
	jsonClass
	// unspelled is counted beside a value's class, if it did not arrive as text.
	unspelled
	classes
)

var classNames = [classes]string{
	nullClass: "null", boolClass: "bool", intClass: "int", wideIntClass: "wideInt", wholeClass: "whole", fractionClass: "fraction",
	timeClass: "time", dateClass: "date", textClass: "text", codeClass: "code", bytesClass: "bytes", jsonClass: "json",
	unspelled: "unspelled",
}

// holds has the classes that a column of each type takes. Text takes whatever
// arrived as text, and JSON takes all.
var holds = [...][]class{
	schemas.Bool:  {boolClass},
	schemas.Int:   {intClass, wideIntClass, wholeClass},
	schemas.Float: {intClass, wholeClass, fractionClass},
	schemas.Time:  {timeClass},
	schemas.Date:  {dateClass},
	schemas.Bytes: {bytesClass},
}

// Python, and so delta-rs and pandas, has no day outside the years 1 to 9999.
const (
	firstDay, lastDay = -719162, 2932896
	microsPerDay      = 24 * 60 * 60 * 1e6
	maxExactInt       = 1 << 53
)

// classify also reports whether a text column can give v back as it arrived.
func classify(v schemas.Value) (c class, textual bool) {
	_, spelled := v.Spelling()
	switch v.Kind() {
	case schemas.Text:
		if text := v.Data(); len(text) > 1 && text[0] == '0' && !bytes.ContainsFunc(text, isNotDigit) {
			return codeClass, true
		}
		return textClass, true
	case schemas.Int:
		if n := v.Int(); n > maxExactInt || n < -maxExactInt {
			return wideIntClass, spelled
		}
		return intClass, spelled
	case schemas.Float:
		f := v.Float()
		if math.Float64bits(float64(int64(f))) == math.Float64bits(f) && math.Abs(f) <= maxExactInt {
			return wholeClass, spelled
		}
		return fractionClass, spelled
	case schemas.Time:
		if t := v.Int(); t < firstDay*microsPerDay || t >= (lastDay+1)*microsPerDay {
			return textClass, true
		}
		return timeClass, spelled
	case schemas.Date:
		if d := v.Int(); d < firstDay || d > lastDay {
			return textClass, true
		}
		return dateClass, spelled
	case schemas.Bool:
		return boolClass, spelled
	case schemas.Bytes:
		return bytesClass, spelled
	case schemas.JSON:
		return jsonClass, spelled
	}
	return nullClass, true
}

func isNotDigit(r rune) bool { return r < '0' || r > '9' }

// Tally counts the voters of a Census by the class of their values for a field.
type Tally [classes]int64

func (t *Tally) add(other *Tally) {
	for c, n := range other {
		t[c] += n
	}
}

// mentions counts the voters that name the field.
func (t *Tally) mentions() (n int64) {
	for _, count := range t[:unspelled] {
		n += count
	}
	return n
}

func (t *Tally) values() int64 { return t.mentions() - t[nullClass] }

// misses counts the values that a column of type k does not hold.
func (t *Tally) misses(k schemas.Kind) int64 {
	switch k {
	case schemas.Text:
		return t[unspelled]
	case schemas.JSON:
		return 0
	}
	n := t.values()
	for _, c := range holds[k] {
		n -= t[c]
	}
	return n
}

// MarshalJSON writes the counts that are not zero, by name.
func (t Tally) MarshalJSON() ([]byte, error) {
	named := map[string]int64{}
	for c, n := range t {
		if n != 0 {
			named[classNames[c]] = n
		}
	}
	return json.Marshal(named, json.Deterministic(true))
}

// UnmarshalJSON reverses MarshalJSON.
func (t *Tally) UnmarshalJSON(text []byte) error {
	var named map[string]int64
	err := json.Unmarshal(text, &named)
	for c, name := range classNames {
		t[c] = named[name]
	}
	return err
}

// Field is an attribute's name, and what has been seen of its values.
type Field struct {
	Name   string `json:"name"`
	Values Tally  `json:"values"`
	// Places has, by class, where the first value of it was, if anyone asked. It is not stored.
	Places map[string]string `json:"places,omitempty"`

	// counted has a bit for each class that the last voter has been counted in.
	voter   int64
	counted uint16
}

// Count adds v to the tally, once for each voter and class. It calls place, unless
// that is nil, for the first value of a class.
func (f *Field) Count(v schemas.Value, voter int64, place func() string) {
	c, textual := classify(v)
	counted := f.counted
	if f.voter != voter {
		f.voter, counted = voter, 0
	}
	first := f.Values[c] == 0
	f.Values[c] += int64(^counted >> c & 1)
	counted |= 1 << c
	if !textual {
		f.Values[unspelled] += int64(^counted >> unspelled & 1)
		counted |= 1 << unspelled
	}
	f.counted = counted
	if first && place != nil {
		f.note(classNames[c], place())
	}
}

func (f *Field) note(class, place string) {
	if f.Places == nil {
		f.Places = map[string]string{}
	}
	if f.Places[class] == "" {
		f.Places[class] = place
	}
}

// Outliers returns the type that the field would have but for a few of its values, as
// when a table has a row of units or totals, and how many they are and where one is.
// A field with leading zeros has none: it holds codes, which a number would change.
func (f *Field) Outliers() (k schemas.Kind, n int64, place string) {
	values := f.Values.values()
	k = f.Values.narrowest(func(misses int64) bool { return 2*misses <= values && (misses <= 2 || 100*misses < values) })
	if k == schemas.Null || k >= schemas.Text || f.Values[codeClass] > 0 {
		return k, 0, ""
	}
	for c := boolClass; c < unspelled && place == ""; c++ {
		if !slices.Contains(holds[k], c) {
			place = f.Places[classNames[c]]
		}
	}
	return k, f.Values.misses(k), place
}

// narrowest returns the first type whose misses are few enough.
func (t *Tally) narrowest(few func(misses int64) bool) schemas.Kind {
	values := t.values()
	if values == 0 {
		return schemas.Null
	}
	for k := schemas.Bool; k < schemas.JSON; k++ {
		// Floats hold integers too, so they need not be the most.
		if k == schemas.Int && Common(t[wholeClass]+t[fractionClass], values) {
			continue
		}
		if few(t.misses(k)) {
			return k
		}
	}
	return schemas.JSON
}
