package table

import (
	"reflect"
	"testing"
	"time"
)

// fill gives every exported field under v a value of its own that is not zero.
func fill(t *testing.T, v reflect.Value, next *int64) {
	*next++
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int32, reflect.Int64:
		v.SetInt(*next)
	case reflect.Uint8:
		v.SetUint(1)
	case reflect.Uint32:
		v.SetUint(uint64(*next))
	case reflect.Float64:
		v.SetFloat(float64(*next) / 4)
	case reflect.String:
		v.SetString(time.Duration(*next).String())
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(t, v.Elem(), next)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fallthrough
	case reflect.Array:
		for i := range v.Len() {
			fill(t, v.Index(i), next)
		}
	case reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(t, key, next)
		fill(t, value, next)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				fill(t, value, next)
			}
		}
	default:
		t.Fatalf("this test cannot fill a %v", v.Type())
	}
}

// The packed snapshot lists fields by hand, for speed. This catches one that it lacks.
func TestThePackedSnapshotHasEveryField(t *testing.T) {
	want := &Snapshot{Time: time.UnixMilli(7)}
	fill(t, reflect.ValueOf(want).Elem(), new(int64))
	got := unpack(must(want.pack()))
	got.grid = nil
	if !reflect.DeepEqual(got, want) {
		t.Errorf("add the field to packed.go, and raise packedMagic:\n got %+v\nwant %+v", got, want)
	}
}
