package main

import (
	"bufio"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shapeloom/shapeloom/bench/dataset"
)

const peersFolder = "bench/peers"

// keep returns the path of name in the home folder, having created it unless an
// earlier run did so from the same recipe.
func (b *bench) keep(name, recipe string, create func(path string) error) (string, error) {
	path := filepath.Join(b.home, name)
	mark, want := filepath.Join(b.home, "complete", name), fmt.Sprint(crc32.ChecksumIEEE([]byte(recipe)))
	if got, _ := os.ReadFile(mark); string(got) == want {
		if _, err := os.Stat(path); err == nil {
			return path, nil
		}
	}
	log.Printf("preparing %s", path)
	err := errors.Join(os.RemoveAll(mark), os.RemoveAll(path), os.MkdirAll(filepath.Dir(mark), 0o755))
	if err == nil {
		err = create(path)
	}
	if err != nil {
		return "", fmt.Errorf("preparing %s: %w", name, err)
	}
	return path, os.WriteFile(mark, []byte(want), 0o644)
}

// keepJSON is keep for a value.
func keepJSON[T any](b *bench, name string, compute func() (T, error)) (value T, err error) {
	path, err := b.keep(name+".json", "", func(path string) error {
		value, err := compute()
		if err != nil {
			return err
		}
		return writeFile(path, func(w io.Writer) error { return json.MarshalWrite(w, value) })
	})
	if err != nil {
		return value, err
	}
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &value)
	}
	return value, err
}

func writeFile(path string, write func(io.Writer) error) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(f, 1<<20)
	return errors.Join(write(w), w.Flush(), f.Sync(), f.Close())
}

// install fetches the chosen peers. DuckDB is always needed, to check answers.
func (b *bench) install(ctx context.Context) error {
	requirements, pom := filepath.Join(peersFolder, "requirements.txt"), filepath.Join(peersFolder, "pom.xml")
	var failures []error
	install := func(name, recipe string, create func(string) error, peers ...string) {
		if len(peers) == 0 || slices.ContainsFunc(peers, b.wants) {
			_, err := b.keep(name, recipe, create)
			failures = append(failures, err)
		}
	}
	text := func(path string) string {
		content, err := os.ReadFile(path)
		failures = append(failures, err)
		return string(content)
	}
	conda := func(name string, packages []string, peers ...string) {
		install(name, fmt.Sprint(packages), func(path string) error {
			return quietly(ctx, append([]string{"micromamba", "create", "-y", "-p", path, "-c", "conda-forge"}, packages...)...)
		}, peers...)
	}
	python := "python" + strings.TrimSpace(text(filepath.Join(peersFolder, ".python-version")))
	install("python", python+text(requirements), func(path string) error {
		if err := quietly(ctx, python, "-m", "venv", path); err != nil {
			return err
		}
		return quietly(ctx, filepath.Join(path, "bin", "pip"), "install", "-r", requirements)
	})
	conda("gdal", []string{"gdal=3.13", "libgdal-arrow-parquet"}, "gdal", "flatgeobuf")
	conda("postgis", []string{"postgis=3.6"}, "postgis")
	// Sedona is built for no Spark after 4.1, which fails on Java 25.
	conda("jdk", []string{"openjdk=21"}, "spark")
	install("jars", text(pom), func(path string) error {
		return quietly(ctx, "mvn", "-B", "-f", pom, "dependency:copy-dependencies", "-DoutputDirectory="+path,
			"-DincludeArtifactIds=sedona-spark-shaded-4.1_2.13,spark-sql-kafka-0-10_2.13,"+
				"spark-token-provider-kafka-0-10_2.13,kafka-clients,commons-pool2")
	}, "spark")
	return errors.Join(failures...)
}

func (b *bench) wants(peer string) bool { return slices.Contains(b.peers, peer) }

// input returns the path of a set in a format.
func (b *bench) input(set dataset.Set, format string) (string, error) {
	return b.keep(set.ID+"."+format, "", func(path string) error {
		return writeFile(path, func(w io.Writer) error { return set.Write(w, format) })
	})
}

// readAll reads a file or a folder into the page cache, so that no tool waits
// for the disk on behalf of the others, and returns its size.
func readAll(root string) (size int64, err error) {
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		defer f.Close()
		n, err := io.Copy(io.Discard, f)
		size += n
		return err
	})
	return size, err
}
