package protobuf

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/internal/decode/registry"
	"github.com/shapeloom/shapeloom/internal/text/jsonscan"
)

// In each schema, M has itself as field 1.
var testSchemas = []string{
	`syntax = "proto3"; enum E { option allow_alias = true; A = 0; B = 1; C = 1; D = -1; }
	message M { M m = 1; double a = 2; float b = 3; int32 c = 4; int64 d = 5; uint32 e = 6; uint64 f = 7; sint32 g = 8; sint64 h = 9;
		fixed32 i = 10; fixed64 j = 11; sfixed32 k = 12; sfixed64 l = 13; bool n = 14; string o = 15; bytes p = 1000; E q = 17; optional int32 r = 16; }`,
	`syntax = "proto3"; enum E { A = 0; B = 1; }
	message M { M m = 1; repeated M ms = 2; repeated sint32 a = 3; repeated float b = 4; repeated fixed64 c = 5; repeated string d = 6; repeated E e = 7;
		map<string, M> f = 8; map<bool, string> g = 9; map<uint64, E> h = 10; map<sint32, bytes> i = 11; }`,
	`syntax = "proto3"; message M { oneof a { M m = 1; string s = 2; M n = 3; } int32 i = 4; oneof b { bool t = 6; L l = 5; } } message L { repeated L l = 1; }`,
	`enum E { A = 0; B = 2; } message R { required int32 x = 1; optional string s = 2; }
	message M { optional M m = 1; optional group G = 2 { optional M m = 1; repeated int32 i = 2; } repeated group H = 3 { optional string s = 1; }
		optional E e = 4; map<string, E> es = 5; map<int32, R> rs = 6; oneof o { R r = 7; string s = 8; } extensions 20 to 30; }`,
	`edition = "2023"; message M { M m = 1; M d = 2 [features.message_encoding = DELIMITED]; string s = 3;
		string lax = 4 [features.utf8_validation = NONE]; int32 i = 5 [features.field_presence = IMPLICIT]; map<string, M> e = 6; }`,
	`syntax = "proto3"; import "google/protobuf/timestamp.proto"; import "google/protobuf/duration.proto"; import "google/protobuf/struct.proto";
	import "google/protobuf/wrappers.proto"; import "google/type/date.proto"; import "confluent/type/decimal.proto";
	message M { M m = 1; google.protobuf.Timestamp t = 2; google.protobuf.Duration d = 3; google.protobuf.Struct s = 4; google.protobuf.Value v = 5;
		repeated google.protobuf.StringValue w = 6; google.type.Date day = 7; confluent.type.Decimal n = 8; Geography g = 9;
		map<string, google.protobuf.Int32Value> is = 10; } message Geography { bytes wkb = 1; }`,
}

func rootTypes(tb testing.TB) (roots []*messageType) {
	tb.Helper()
	for _, text := range testSchemas {
		file, err := link(registry.Schema{Text: text})
		if err != nil {
			tb.Fatal(err)
		}
		roots = append(roots, compiler{}.message(file.Messages().ByName("M")))
	}
	return roots
}

// describe writes all that a field's user can see of it.
func describe(f field.Field) string {
	text := fmt.Sprintf("%q:%s,%t=%s", f.Name, f.Value.Kind(), f.Spherical, f.Value.AppendJSON(nil))
	if f.Members == nil {
		return text
	}
	var members []string
	for _, member := range f.Members {
		members = append(members, describe(member))
	}
	return text + "{" + strings.Join(members, " ") + "}"
}

// expectSame reports whether the message is sound.
func expectSame(t *testing.T, root *messageType, body []byte, arena *field.Arena) bool {
	t.Helper()
	want, panicked, wantErr := tryReference(root.descriptor, body)
	if panicked {
		return false
	}
	arena.Reset()
	got, err := messageTypes{root}.read(registry.Frame{AfterID: []byte{0}, Body: body, Arena: arena})
	if (err == nil) != (wantErr == nil) || err == nil && describe(got) != describe(want) {
		t.Fatalf("%q:\ngot  %s, %v\nwant %s, %v", body, describe(got), err, describe(want), wantErr)
	}
	return err == nil
}

// tryReference allows for the library's panic on a map entry whose second key has the wrong wire type.
func tryReference(d protoreflect.MessageDescriptor, body []byte) (f field.Field, panicked bool, err error) {
	defer func() { panicked = recover() != nil }()
	f, err = reference(d, body)
	return f, false, err
}

// randomMessage repeats fields, in any order, and now and then has a wrong number, wire type or byte.
func randomMessage(r *rand.Rand, d protoreflect.MessageDescriptor, depth int) (body []byte) {
	for range r.IntN(max(1, 7-2*depth, min(3, 7-depth))) {
		f := d.Fields().Get(r.IntN(d.Fields().Len()))
		number, wire := f.Number(), wireType(f.Kind())
		switch odd := r.IntN(40); {
		case odd == 0:
			number += 20
		case odd == 1:
			wire = []protowire.Type{0, 1, 2, 3, 5}[r.IntN(5)]
		case odd < 20 && f.IsList() && f.Message() == nil:
			var packed []byte
			for range r.IntN(4) {
				packed = appendRandom(r, packed, f, wire, depth)
			}
			body = protowire.AppendBytes(protowire.AppendTag(body, number, protowire.BytesType), packed)
			continue
		}
		body = appendRandom(r, protowire.AppendTag(body, number, wire), f, wire, depth)
	}
	if len(body) > 0 && r.IntN(30) == 0 {
		body[r.IntN(len(body))] = byte(r.Uint32())
	}
	return body
}

func appendRandom(r *rand.Rand, dst []byte, f protoreflect.FieldDescriptor, wire protowire.Type, depth int) []byte {
	bits := []uint64{0, 1, 2, 12, 2024, 1<<64 - 1, r.Uint64(), r.Uint64() >> 32}[r.IntN(8)]
	var data []byte
	switch {
	case f.Message() != nil:
		data = randomMessage(r, f.Message(), depth+1)
	case r.IntN(20) == 0:
		data = []byte("\xff")
	default:
		data = []byte([]string{"", "a", "é\"", "2024-03-01", "2024-03-01T12:00:00.50+02:00"}[r.IntN(5)])
	}
	switch wire {
	case protowire.VarintType:
		return protowire.AppendVarint(dst, bits)
	case protowire.Fixed32Type:
		return protowire.AppendFixed32(dst, uint32(bits))
	case protowire.Fixed64Type:
		return protowire.AppendFixed64(dst, bits)
	case protowire.StartGroupType:
		return protowire.AppendGroup(dst, f.Number(), data)
	default:
		return protowire.AppendBytes(dst, data)
	}
}

func TestReadsAsTheLibraryDoes(t *testing.T) {
	const messages = 4000
	var arena field.Arena
	for i, root := range rootTypes(t) {
		r, sound := rand.New(rand.NewPCG(1, uint64(i))), 0
		for range messages {
			if expectSame(t, root, randomMessage(r, root.descriptor, 0), &arena) {
				sound++
			}
		}
		if sound < messages/3 || sound == messages {
			t.Errorf("schema %d: %d of %d messages are sound, which tests too little", i, sound, messages)
		}
	}
}

func TestDepthLimit(t *testing.T) {
	var arena field.Arena
	for i, root := range rootTypes(t) {
		r := rand.New(rand.NewPCG(2, uint64(i)))
		for range 40 {
			body, depth := randomMessage(r, root.descriptor, 0), jsonscan.MaxDepth+1-r.IntN(5)
			for range depth - 1 {
				body = protowire.AppendBytes([]byte{0x0a}, body)
			}
			if expectSame(t, root, body, &arena) && depth > jsonscan.MaxDepth {
				t.Errorf("schema %d: a depth of %d was read", i, depth)
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	roots := rootTypes(f)
	for i, root := range roots {
		r := rand.New(rand.NewPCG(3, uint64(i)))
		for range 5 {
			f.Add(uint8(i), randomMessage(r, root.descriptor, 0))
		}
	}
	f.Fuzz(func(t *testing.T, schema uint8, body []byte) {
		expectSame(t, roots[int(schema)%len(roots)], body, new(field.Arena))
	})
}
