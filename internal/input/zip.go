package input

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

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
	members := slices.DeleteFunc(slices.Clone(archive.File), func(member *zip.File) bool { return !f.takes(member.Name) })
	if slices.ContainsFunc(archive.File, func(member *zip.File) bool { return member.Name == "xl/workbook.xml" }) {
		return errors.New("this is an Excel workbook: save its sheet as CSV")
	}
	if len(members) == 0 {
		return errors.New("the archive holds no file with a known extension, or none that --layer names: see --format")
	}
	if err := f.checkMemberFlags(members); err != nil {
		return err
	}
	for _, member := range members {
		inner := *f
		inner.source, inner.alone = f.memberSource(member), false
		inner.folders = slices.Concat(f.folders, folderColumns(strings.Split(path.Dir(member.Name), "/")...))
		if path.Base(member.Name) == geodatabaseCatalog {
			err = inner.sendZippedGeodatabase(ctx, &archive.Reader, member.Name)
		} else if inner.format.Name == gdalFormat { // which needs the files beside this one
			err = inner.translate(ctx, "/vsizip/{"+absolute+"}/"+member.Name)
		} else {
			err = inner.sendMember(ctx, member)
		}
		if err != nil {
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

func (f *file) takes(member string) bool {
	name, ext := path.Base(member), extension(member)
	switch {
	case strings.HasSuffix(member, "/"), isHidden(name):
		return false
	case name == geodatabaseCatalog:
		return true
	case ext == ".shp" && f.input.Layer != "":
		return name[:len(name)-len(path.Ext(name))] == f.input.Layer
	default:
		return isData(name, f.input.Format)
	}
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
