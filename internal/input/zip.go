package input

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// maxListed is how many of an archive's files a message names.
const maxListed = 30

// sendZip reads an archive as it would a folder.
func (f *file) sendZip(ctx context.Context, archivePath string) error {
	if f.nested { // an archive can be made to hold itself
		return errors.New("an archive inside an archive is not read: unpack the outer one")
	}
	archive, err := zip.OpenReader(archivePath)
	if err != nil {
		return err
	}
	defer archive.Close()
	absolute, err := filepath.Abs(archivePath)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(archive.File, func(member *zip.File) bool { return member.Name == "xl/workbook.xml" }) {
		return errors.New("this is an Excel workbook: save its sheet as CSV")
	}
	members, err := f.chooseMembers(archive.File)
	if err != nil {
		return err
	}
	if err := f.checkMemberFlags(members); err != nil {
		return err
	}
	for _, member := range members {
		inner := *f
		inner.source = f.memberSource(member)
		// A --layer that names no member must be found in each one that is read.
		inner.alone = f.alone && f.input.Layer != "" && inner.format.Name != gdalFormat
		inner.folders = slices.Concat(f.folders, folderColumns(strings.Split(path.Dir(member.Name), "/")...))
		if path.Base(member.Name) == geodatabaseCatalog {
			err = inner.sendZippedGeodatabase(ctx, &archive.Reader, member.Name)
		} else if inner.format.Name == gdalFormat { // which needs the files beside this one
			err = inner.translate(ctx, "/vsizip/{"+absolute+"}/"+member.Name)
		} else {
			err = inner.sendMember(ctx, member)
		}
		if err != nil {
			if len(members) > 1 && ctx.Err() == nil {
				return fmt.Errorf("%s: %w; to read just one of the archive's files, name it with --layer", member.Name, err)
			}
			return fmt.Errorf("%s: %w", member.Name, err)
		}
	}
	return nil
}

func (f *file) memberSource(member *zip.File) source {
	s := source{path: f.name() + "/" + member.Name, size: -1, format: formatOf(member.Name, f.input.Format)}
	if path.Base(member.Name) == geodatabaseCatalog {
		s.path, s.format.Name = path.Dir(s.path), gdalFormat
	}
	return s
}

// chooseMembers returns the members that --layer names, and then clears it. Otherwise it
// returns those that hold data, in which the layer is then looked for.
func (f *file) chooseMembers(all []*zip.File) ([]*zip.File, error) {
	var listed, unknown []string
	var data, named, namedData []*zip.File
	for _, member := range all {
		name, format := path.Base(member.Name), f.memberSource(member).format.Name
		if strings.HasSuffix(member.Name, "/") || isHidden(name) {
			continue
		}
		listed = append(listed, member.Name)
		known, ext := name == geodatabaseCatalog || isData(name, f.input.Format), extension(name)
		// A GeoPackage's layer often has the file's name, and is not its only one.
		byStem := strings.TrimSuffix(name, path.Ext(name)) == f.input.Layer && (format != gdalFormat || ext == ".shp")
		switch {
		case !byStem && name != f.input.Layer && member.Name != f.input.Layer:
			if known && (f.input.Layer == "" || ext != ".shp" && f.memberSource(member).mayHaveLayers()) {
				data = append(data, member)
			} else if f.input.Layer == "" && !strings.Contains(strings.ToLower(member.Name), ".gdb/") {
				unknown = append(unknown, member.Name)
			}
		case known:
			namedData = append(namedData, member)
		default:
			named = append(named, member)
		}
	}
	if len(namedData) > 0 {
		named = namedData
	}
	if len(named) > 0 {
		f.input.Layer = ""
		return named, nil
	}
	if len(data) > 0 {
		if len(unknown) > 0 {
			slog.Warn("left out files with an unknown extension: to read one, name it with --layer",
				"archive", f.name(), "files", unknown[:min(len(unknown), maxListed)])
		}
		return data, nil
	}
	what := "with a known extension"
	if f.input.Layer != "" {
		what = fmt.Sprintf("named %q", f.input.Layer)
	}
	return nil, fmt.Errorf("the archive holds no file %s: choose one with --layer, from %q", what, listed[:min(len(listed), maxListed)])
}

func (f *file) sendMember(ctx context.Context, member *zip.File) error {
	r, err := member.Open()
	if err != nil {
		return err
	}
	defer r.Close()
	f.nested = true
	return f.sendStream(ctx, r, false)
}
