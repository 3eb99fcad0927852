package wordzip

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/shapeloom/shapeloom/internal/testing/testenv"
)

func every(step, size int) (marks []int32) {
	for at := 0; at < size; at += step {
		marks = append(marks, int32(at))
	}
	return marks
}

func walk(rng *rand.Rand, vertices int) (src []byte) {
	at := [2]float64{-73.9, 40.7}
	for i := range 2 * vertices {
		at[i%2] += rng.NormFloat64() * 1e-4
		src = binary.LittleEndian.AppendUint64(src, math.Float64bits(math.Round(at[i%2]*1e6)/1e6))
	}
	return src
}

// patchwork returns about size bytes of noise, coordinates and repeats, of every length.
func patchwork(rng *rand.Rand, size int) (src []byte) {
	for len(src) < size {
		n := rng.IntN(1 + min(size, 1<<rng.IntN(18)))
		switch kind := rng.IntN(3); {
		case kind == 0 && len(src) > 0:
			for offset := 1 + rng.IntN(min(len(src), 1<<rng.IntN(18))); n > 0; n-- {
				src = append(src, src[len(src)-offset])
			}
		case kind == 1:
			src = append(src, walk(rng, n/16)...)
		default:
			for alphabet := 1 + rng.IntN(256); n > 0; n-- {
				src = append(src, byte(rng.IntN(alphabet)))
			}
		}
	}
	return src
}

// eachCase calls check with seeded inputs and their frames.
func eachCase(check func(src, frame []byte)) {
	var e Encoder
	rng := rand.New(rand.NewPCG(1, 2))
	sources := [][]byte{make([]byte, blockSize), make([]byte, 2*blockSize+1), walk(rng, blockSize/16), walk(rng, blockSize/4)}
	for size := range 100 {
		sources = append(sources, patchwork(rng, size), patchwork(rng, 1<<rng.IntN(20)))
	}
	// Over 32,512 matches in a block are counted in three bytes.
	dense := make([]byte, blockSize)
	for at := 0; at < len(dense); at += 4 {
		dense[at] = byte(1 + at/4%251)
	}
	for _, src := range append(sources, dense) {
		for _, step := range []int{1, 4, 8, 25} {
			e.RawLiterals = rng.IntN(2) == 0
			check(src, e.Append([]byte("x"), src, every(step, len(src)))[1:])
		}
		check(src, e.Append(nil, src, nil))
	}
}

func checkFrame(t *testing.T, d *zstd.Decoder, src, frame []byte) {
	t.Helper()
	if got, err := d.DecodeAll(frame, nil); err != nil || !bytes.Equal(got, src) {
		t.Fatalf("%d bytes came back as %d: %v", len(src), len(got), err)
	}
}

func newDecoder(tb testing.TB) *zstd.Decoder {
	tb.Helper()
	d, err := zstd.NewReader(nil)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(d.Close)
	return d
}

func TestRoundTrip(t *testing.T) {
	d := newDecoder(t)
	eachCase(func(src, frame []byte) { checkFrame(t, d, src, frame) })
}

func TestTheReferenceDecoderAgrees(t *testing.T) {
	var pairs []byte
	cases := 0
	eachCase(func(src, frame []byte) {
		for _, b := range [][]byte{src, frame} {
			pairs = append(binary.LittleEndian.AppendUint32(pairs, uint32(len(b))), b...)
		}
		cases++
	})
	path := filepath.Join(t.TempDir(), "pairs")
	if err := os.WriteFile(path, pairs, 0o600); err != nil {
		t.Fatal(err)
	}
	if out := testenv.Python(t, "testdata/libzstd.py", path); string(bytes.TrimSpace(out)) != strconv.Itoa(cases) {
		t.Errorf("libzstd read %s of %d frames", out, cases)
	}
}

func TestCoordinatesLoseTheirTopBytes(t *testing.T) {
	src := walk(rand.New(rand.NewPCG(1, 2)), 2000)
	if got := len(new(Encoder).Append(nil, src, every(8, len(src)))); got > len(src)*2/3 {
		t.Errorf("%d bytes took %d", len(src), got)
	}
}

func FuzzAppend(f *testing.F) {
	f.Add(walk(rand.New(rand.NewPCG(1, 2)), 30), uint8(7), false)
	d := newDecoder(f)
	f.Fuzz(func(t *testing.T, src []byte, step uint8, raw bool) {
		e := Encoder{RawLiterals: raw}
		checkFrame(t, d, src, e.Append(nil, src, every(1+int(step), len(src))))
	})
}
