package decode_test

import (
	"bytes"
	"encoding/json/v2"
	"os"
	"slices"
	"testing"

	"github.com/shapeloom/shapeloom/internal/decode"
	"github.com/shapeloom/shapeloom/schemas"
)

// The records are what `shapeloom produce` at 5c3ad28 left in a topic. Never write them anew.
func TestRecordsOfVersion1(t *testing.T) {
	fixture, err := os.ReadFile("testdata/format1/records.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	var records []*schemas.Record
	for line := range bytes.Lines(fixture) {
		var stored struct {
			Headers map[string]string `json:"headers"`
			Value   []byte            `json:"value"`
		}
		if err := json.Unmarshal(line, &stored); err != nil {
			t.Fatal(err)
		}
		record := &schemas.Record{Value: stored.Value}
		for key, value := range stored.Headers {
			record.Headers = append(record.Headers, schemas.Header{Key: key, Value: []byte(value)})
		}
		records = append(records, record)
	}
	kinds := []string{
		`POINT (1.5 2.5) [OGC:CRS84] flag:bool=true n:int=-9007199254740993 f:float=0.1 at:time="1969-07-20T20:17:40.000005Z"` +
			` day:date="1969-12-31" s:text="Zürich" b:bytes="AP8=" j:json=[1,2]`,
		`null [OGC:CRS84] flag:bool=false n:null=null f:null=null at:null=null day:null=null s:text="" b:null=null j:null=null`,
	}
	others := []string{
		`POINT (4.5 51.9) id:int=1 state:text="CA"`, "reject hive/state=CA/plain.parquet:2 …blank",
		`POINT Z (7.5 46.25 500) name:text="two\nlines" depth:float=1.5`, "reject stations.csv:4 `bad;1`: …2 fields",
		"POINT (10 20) [EPSG:5070] n:int=1", "null [EPSG:5070] n:int=2",
	}
	expectLines(t, transcribe(t, schemas.Format{}, "", records...), slices.Concat(kinds, others, kinds)...)
}

func TestRecordOfANewerVersionIsRejected(t *testing.T) {
	with := func(header string) *schemas.Record {
		return &schemas.Record{Value: []byte("POINT (1 2)"), Headers: []schemas.Header{{Key: decode.FormatHeader, Value: []byte(header)}}}
	}
	got := transcribe(t, schemas.Format{}, "", with(`{"name":"wkt","version":1}`), with(`{"name":"wkt","version":2}`), with(`{"name":[],"version":3}`))
	expectLines(t, got, "POINT (1 2)", "reject …is of version 2, and this release of shapeloom reads up to version 1", "reject …is of version 3")
}
