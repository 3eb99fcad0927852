package decode_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/shapeloom/shapeloom/internal/decode"
	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/internal/decode/packed"
	"github.com/shapeloom/shapeloom/internal/decode/registry"
	"github.com/shapeloom/shapeloom/schemas"
)

const (
	ping       = "\x16POINT (1 2)"
	treeSchema = `{"type":"record","name":"T","fields":[{"name":"kids","type":{"type":"array","items":"T"}}]}`
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	t.Cleanup(decode.ForgetSchemas)
	return server.URL
}

// answering is a registry that checks nothing. It has the answer whose key ends the path.
func answering(answers map[string]string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for suffix, answer := range answers {
			if strings.HasSuffix(r.URL.Path, suffix) {
				fmt.Fprint(w, answer)
				return
			}
		}
		http.Error(w, `{"error_code":40403}`, http.StatusNotFound)
	}
}

func answerOf(kind, schema string, references ...string) string {
	for i, name := range references {
		references[i] = fmt.Sprintf(`{"name":%q,"subject":%[1]q,"version":1}`, name)
	}
	return fmt.Sprintf(`{"schemaType":%q,"schema":%q,"references":[%s]}`, kind, schema, strings.Join(references, ","))
}

func TestRefusedIDsAreRejects(t *testing.T) {
	sound := answering(map[string]string{"/ids/7": answerOf("", pingSchema)})
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch id := path.Base(r.URL.Path); {
		case id == "400":
			http.Error(w, "bad", http.StatusBadRequest)
		case id == "422":
			http.Error(w, `{"error_code":42201}`, http.StatusUnprocessableEntity)
		case len(id) > 9: // as Confluent's answers for a path that it has no route for
			http.Error(w, `{"error_code":404,"message":"HTTP 404 Not Found"}`, http.StatusNotFound)
		default:
			sound(w, r)
		}
	})
	guid := &schemas.Record{Value: []byte(ping), Headers: []schemas.Header{{Key: registry.ValueHeader, Value: []byte("\x010123456789abcdef")}}}
	for _, name := range []string{"avro", "debezium"} {
		got := transcribe(t, schemas.Format{Name: name}, address, framedAs(0xffffffff, ping), framedAs(400, ping), framedAs(422, ping), guid, framedAs(7, ping))
		expectLines(t, got, "reject …no registry has such an id", "reject …status 400", "reject …status 422", "reject …no such schema", "POINT (1 2)")
	}
	expectLines(t, transcribe(t, schemas.Format{Name: "debezium"}, "", framedAs(7, ping)), "reject …--registry")
}

// Each pattern is what a proxy does with one request after another: pass it on, or answer 404 or 429 itself.
func TestBriefFaultsAreNeverRejects(t *testing.T) {
	for _, pattern := range []string{"4", "4.", "44.", "4..", "4...", "4......", "99."} {
		var requests atomic.Int64
		sound := answering(map[string]string{"/ids/7": answerOf("", pingSchema)})
		address := serve(t, func(w http.ResponseWriter, r *http.Request) {
			switch pattern[(requests.Add(1)-1)%int64(len(pattern))] {
			case '4':
				http.NotFound(w, r)
			case '9':
				w.WriteHeader(http.StatusTooManyRequests)
			default:
				sound(w, r)
			}
		})
		decoder, err := decode.New(schemas.Format{Name: "avro"}, decode.Options{Registry: address})
		if err != nil {
			t.Fatal(err)
		}
		err = decoder.Decode(t.Context(), framedAs(7, ping), new(shapeCounter))
		if err != nil && (pattern == "99." || !errors.Is(err, registry.ErrUnavailable)) {
			t.Errorf("%s: %v", pattern, err)
		}
	}
}

func TestFloodOfUnknownIDs(t *testing.T) {
	var requests atomic.Int64
	var registered atomic.Bool
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if registered.Load() {
			fmt.Fprint(w, answerOf("", pingSchema))
			return
		}
		answering(nil)(w, r)
	})
	var flood []*schemas.Record
	for id := range uint32(1000) {
		flood = append(flood, framedAs(id, ping), framedAs(id, ping))
	}
	got := transcribe(t, schemas.Format{Name: "avro"}, address, flood...)
	if n := strings.Count(strings.Join(got, ""), "no such schema"); n != 2000 || requests.Load() != 1000 {
		t.Errorf("%d rejects after %d requests, want 2000 after 1000", n, requests.Load())
	}
	registered.Store(true)
	expectLines(t, transcribe(t, schemas.Format{Name: "avro"}, address, flood[0]), "POINT (1 2)")
}

func TestUselessSchemasAreRejects(t *testing.T) {
	const proto = `syntax = "proto3"; `
	address := serve(t, answering(map[string]string{
		"/ids/1":              answerOf("XML", "<a/>"),
		"/ids/2":              answerOf("PROTOBUF", ""),
		"/ids/3":              answerOf("PROTOBUF", proto+`import "a.proto"; message M {}`, "a.proto"),
		"/a.proto/versions/1": answerOf("PROTOBUF", proto+`import "b.proto";`, "b.proto"),
		"/b.proto/versions/1": answerOf("PROTOBUF", proto+`import "a.proto";`, "a.proto"),
		"/ids/4":              answerOf("", `"A"`, "A"),
		"/A/versions/1":       answerOf("", `{"type":"record","name":"A","fields":[{"name":"a","type":"A"}]}`, "A"),
		"/ids/5":              answerOf("", `"Gone"`, "Gone"),
		"/ids/6":              answerOf("", `"Gone"`, ".."),
		"/ids/7":              answerOf("", `"Gone"`),
		"/ids/8":              answerOf("PROTOBUF", proto+`package google.protobuf; message Struct {}`),
	}))
	var records []*schemas.Record
	for id := range uint32(8) {
		records = append(records, framedAs(id+1, "\x00"))
	}
	expectLines(t, transcribe(t, schemas.Format{Name: "avro"}, address, records...),
		`reject …its type is "XML"`, "reject …no message at index", "reject …import cycle", "reject …nests more than",
		`reject …reference "Gone": the registry has no such schema`, "reject …is not a subject", `reject …define the type "Gone"`, "reject …cannot be used")
}

func TestBombsAreRejects(t *testing.T) {
	doubling := `"null"`
	for i := range 50 {
		doubling = fmt.Sprintf(`{"type":"record","name":"R%d","fields":[{"name":"a","type":%s},{"name":"b","type":%q}]}`, i+1, doubling, fmt.Sprint("R", i))
	}
	var wide strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&wide, "int32 %s%d = %d;", strings.Repeat("n", 200), i, i+1)
	}
	address := serve(t, answering(map[string]string{
		"/ids/1": answerOf("", treeSchema),
		"/ids/2": answerOf("", strings.Replace(doubling, `"R0"`, `"null"`, 1)),
		"/ids/3": answerOf("", `{"type":"array","items":"null"}`),
		"/ids/4": answerOf("PROTOBUF", `syntax = "proto3"; message M { repeated W w = 1; } message W {`+wide.String()+`}`),
	}))
	// Each level of the tree claims as many children as there are bytes left.
	claims := strings.Repeat(string(binary.AppendVarint(nil, 500_000)), 300_000)
	for want, record := range map[string]*schemas.Record{
		"schema 1: the Avro message nests":  framedAs(1, claims),
		"schema 2: the message's values ta": framedAs(2, ""),
		"schema 3: the message's values ta": framedAs(3, string(binary.AppendVarint(nil, 1<<62))),
		"schema 4: the message's values ta": framedAs(4, "\x00"+strings.Repeat("\x0a\x00", 20_000)),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := transcribe(t, schemas.Format{Name: "avro"}, address, record)
		runtime.ReadMemStats(&after)
		if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; len(got) != 1 || !strings.Contains(got[0], want) || allocated > 600 {
			t.Errorf("want %q, got %.100q after allocating %d MiB in all", want, got, allocated)
		}
	}
}

func TestHostileHeadersAreRejects(t *testing.T) {
	with := func(key, header string) *schemas.Record {
		return &schemas.Record{Value: []byte("?"), Headers: []schemas.Header{{Key: key, Value: []byte(header)}}}
	}
	long := strings.Repeat("a.", 1e5)
	got := transcribe(t, schemas.Format{}, "",
		with(decode.PlaceHeader, "caf\xe9:3"), with(decode.PlaceHeader, long), with(decode.FormatHeader, "{"),
		with(decode.FormatHeader, `{"name":"`+long+`"}`), with(decode.FormatHeader, `{"name":"json","geometry":"`+long+`"}`),
		with(decode.FormatHeader, `{"folders":[`+strings.Repeat(`{},`, 1000)+`{}]}`), with(decode.FormatHeader, `{"name":"avro"}`))
	if size := len(strings.Join(got, "")); size > 20<<10 {
		t.Errorf("the places and reasons take %d bytes", size)
	}
	expectLines(t, got, "reject caf\uFFFD:3 …", "reject …longer than", "reject …header shapeloom-format", "reject …unknown format",
		"reject …longer than", "reject …folders", "reject …--registry")
}

func TestWideRowsAreNotCutShort(t *testing.T) {
	row := `{"x":1,"y":2,` + strings.Repeat(`"a":1,`, field.Max) + `"last":1}`
	got := transcribe(t, schemas.Format{Name: "debezium"}, "",
		messageOf(`{"op":"c","after":`+row+`}`), messageOf(`{"schema":{"fields":[{"field":"m"}]},"payload":{"x":1,"y":2,"m":`+row+`}}`))
	expectLines(t, got, "reject …more than 100000 fields", "reject …more than 100000 fields")
}

func TestPackedRejectsDoNotGrowAsTheSquare(t *testing.T) {
	value := packed.AppendFrame(nil, packed.AppendFrame(nil, []byte(strings.Repeat("n", 400_000))))
	for range 200_000 {
		value = packed.AppendFrame(value, []byte{0xff})
	}
	decoder, err := decode.New(schemas.Format{Name: packed.Format}, decode.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var audit auditor
	if err := decoder.Decode(t.Context(), &schemas.Record{Value: value}, &audit); err != nil || audit.rejected > 300<<20 {
		t.Errorf("%v, with %d MiB of rejects", err, audit.rejected>>20)
	}
}

func TestShortRowsDoNotCostTheSquare(t *testing.T) {
	// Each row lacks its last coordinate, which only a pass over all the columns can tell.
	value := "x" + strings.Repeat(",", 99_000) + "y\n" + strings.Repeat("1\n", 200_000)
	got := transcribe(t, schemas.Format{Name: "csv"}, "", messageOf(value))
	if last := got[len(got)-1]; len(got) > 3000 || !strings.HasSuffix(last, "too many rows for so many columns: split it") {
		t.Errorf("%d rejects, and the last ends in %q", len(got), last[max(0, len(last)-80):])
	}
}
