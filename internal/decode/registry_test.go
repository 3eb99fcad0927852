package decode_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json/v2"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/shapeloom/shapeloom/internal/decode"
	"github.com/shapeloom/shapeloom/internal/decode/registry"
	"github.com/shapeloom/shapeloom/internal/testing/testenv"
	"github.com/shapeloom/shapeloom/schemas"
)

func newRegistry(t *testing.T) *srfake.Registry {
	t.Helper()
	fake := srfake.New()
	t.Cleanup(fake.Close)
	// Schemas are cached by the registry's address, and a later registry may get this port.
	t.Cleanup(decode.ForgetSchemas)
	return fake
}

func framedAs(id uint32, body string) *schemas.Record {
	return &schemas.Record{Value: append(binary.BigEndian.AppendUint32([]byte{0}, id), body...)}
}

func TestConfluentSerializers(t *testing.T) {
	fake := newRegistry(t)
	records := map[string][]*schemas.Record{}
	for line := range bytes.Lines(testenv.Python(t, "testdata/confluent.py", fake.URL())) {
		var m struct {
			Format  string
			Value   []byte
			Headers []schemas.Header
		}
		if err := json.Unmarshal(line, &m); err != nil {
			t.Fatal(err)
		}
		records[m.Format] = append(records[m.Format], &schemas.Record{Value: m.Value, Headers: m.Headers})
	}
	for name, want := range map[string][]string{
		"avro": {
			"POINT (1 2.5) id:int=9007199254740993",
			`POINT (1 2) id:int=2 zip:text="00501" none:null=null ratio:float="NaN" price:float=-0.05 at:time="2024-03-01T12:00:00Z" ` +
				`local:text="2024-03-01T12:00:00.5" day:date="1969-12-31" clock:text="08:30:00" uid:text="00000000-0000-0000-0000-000000000001" ` +
				`mode:text="TRAM" raw:bytes="AP8=" tags:json={"a":[],"b":[1,null]} chain:json={"n":1,"next":{"n":2,"next":null}}`,
			`POINT (1 2) position:json={"lat":2,"lon":1}`, "POINT (1 2)", "POINT (1 2)", "POINT (1 2) id:int=3",
		},
		"protobuf": {
			"POINT (1 0)",
			`POINT (1 2) position:json={"latitude":2,"longitude":1} id:json=18446744073709551615 mode:text="TRAM" ` +
				`at:time="2024-03-01T12:00:00Z" day:date="2024-03-01" price:float=12.5 seats:int=0 more:json={"a":[true]} stops:json=[-1,2] unset:null=null`,
			"POINT (0 0)",
		},
		"jsonschema": {`POINT (1 2) zip:text="00501"`, "POINT (1 2) a:int=1"},
		"debezium":   onTheGlobe(),
	} {
		t.Run(name, func(t *testing.T) {
			expectLines(t, transcribe(t, schemas.Format{Name: name}, fake.URL(), records[name]...), want...)
		})
	}
}

const pingSchema = `{"type":"record","name":"Ping","fields":[{"name":"wkt","type":"string"}]}`

func TestBadFramedMessagesAreRejects(t *testing.T) {
	fake := newRegistry(t)
	fake.SeedSchema("ping", 1, 1, sr.Schema{Schema: pingSchema})
	fake.SeedSchema("list", 1, 2, sr.Schema{Schema: `{"type":"record","name":"L","fields":[{"name":"next","type":["null","L"]}]}`})
	fake.SeedSchema("nulls", 1, 3, sr.Schema{Schema: `{"type":"array","items":"null"}`})
	fake.SeedSchema("broken", 1, 4, sr.Schema{Schema: "message {", Type: sr.TypeProtobuf})
	got := transcribe(t, schemas.Format{Name: "avro"}, fake.URL(),
		messageOf(pointJSON), framedAs(99, ""), framedAs(1, "\x16POINT"), framedAs(1, "\x16POINT (1 2)!"), framedAs(1, "\x02\xff"),
		framedAs(2, strings.Repeat("\x02", 1e6)+"\x00"), framedAs(3, "\xfe\xff\xff\xff\xff\x0f\x00"), framedAs(4, "\x00"),
		framedAs(1, "\x16POINT (1 2)"))
	expectLines(t, got, "reject …zero byte", "reject …no such schema", "reject …schema 1", "reject …bytes follow", "reject …not UTF-8",
		"reject …schema 2", "reject …schema 3", "reject …syntax error", "POINT (1 2)")
}

// A real registry serves Protobuf schemas as text, whatever was registered.
func TestProtobufSchemaAsText(t *testing.T) {
	fake := newRegistry(t)
	fake.SeedSchema("place", 1, 1, sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; message Place { sint32 x = 1; sint32 y = 2; }`})
	fake.SeedSchema("visit", 1, 2, sr.Schema{
		Type: sr.TypeProtobuf, References: []sr.SchemaReference{{Name: "place.proto", Subject: "place", Version: 1}},
		Schema: `syntax = "proto3"; import "place.proto"; import "confluent/meta.proto";
			message Visit { Place geom = 1 [(confluent.field_meta) = {tags: ["PII"]}]; map<int32, bool> seen = 2; optional string note = 3; }`,
	})
	const visit = "\x0a\x04\x08\x02\x10\x04" + "\x12\x04\x08\x07\x10\x01"
	got := transcribe(t, schemas.Format{Name: "protobuf"}, fake.URL(),
		framedAs(2, "\x00"+visit), framedAs(2, "\x00\x48\x01"), framedAs(2, "\x02\x02"+visit), framedAs(2, "\x00\x0a\x7f"), framedAs(2, ""))
	expectLines(t, got, `POINT (1 2) seen:json={"7":true} note:null=null`, `null seen:json={} note:null=null __unknown:bytes="SAE="`,
		"reject …no message at index [1]", "reject …schema 2", "reject …message index")
}

func TestRegistryFaultsAreNeverRejects(t *testing.T) {
	const secret = "s3cr/et+%zz"
	var status, requests atomic.Int32
	fake := newRegistry(t)
	fake.SeedSchema("ping", 1, 1, sr.Schema{Schema: pingSchema})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		switch user, password, _ := r.BasicAuth(); {
		case status.Load() != 0:
			http.Error(w, `{"message":"`+password+`"}`, int(status.Load()))
		case user != "key" || password != secret:
			http.Error(w, password, http.StatusUnauthorized)
		default:
			fake.Handler().ServeHTTP(w, r)
		}
	}))
	defer front.Close()
	address := strings.Replace(front.URL, "://", "://key:"+secret+"@", 1)
	ping := framedAs(1, "\x16POINT (1 2)")
	expectFault := func(address string, record *schemas.Record, want string) *decode.Decoder {
		t.Helper()
		decoder, err := decode.New(schemas.Format{Name: "avro"}, decode.Options{Registry: address})
		if err != nil {
			t.Fatal(err)
		}
		var got transcript
		err = decoder.Decode(t.Context(), record, &got)
		if !errors.Is(err, registry.ErrUnavailable) || len(got) > 0 || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cr") {
			t.Fatalf("got %q and error %v, want only an error with %q", got, err, want)
		}
		return decoder
	}
	if _, err := decode.New(schemas.Format{Name: "avro"}, decode.Options{}); err == nil || !strings.Contains(err.Error(), "--registry") {
		t.Errorf("with no registry: %v", err)
	}
	expectFault(strings.Replace(address, "key:", "other:", 1), ping, "refused the credentials")
	expectFault(address+","+address, ping, "credentials once")
	var decoder *decode.Decoder
	for _, code := range []int32{http.StatusOK, http.StatusForbidden, http.StatusNotFound, http.StatusBadRequest, http.StatusRequestTimeout, http.StatusServiceUnavailable} {
		status.Store(code)
		decoder = expectFault(address, ping, "schema registry")
	}

	status.Store(0)
	var got transcript
	if err := decoder.Decode(t.Context(), ping, &got); err != nil {
		t.Fatal(err)
	}
	before := requests.Load()
	expectLines(t, append(got, transcribe(t, schemas.Format{Name: "avro"}, address, ping)...), "POINT (1 2)", "POINT (1 2)")
	if requests.Load() != before {
		t.Error("a second Decoder asked for the schema again")
	}
	front.Close()
	expectFault(address, framedAs(2, ""), "schema registry")
}
