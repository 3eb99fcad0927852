package protobuf

import (
	"encoding/base64"
	"io/fs"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/options"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/shapeloom/shapeloom/internal/decode/registry"
)

const rootName = "registered-schema.proto"

// standardFiles has those of google/protobuf.
var standardFiles = protocompile.WithStandardImports(protocompile.ResolverFunc(
	func(string) (protocompile.SearchResult, error) { return protocompile.SearchResult{}, fs.ErrNotExist }))

// link returns the file whose messages the message indexes count. It is as lenient as the
// registry, which is far more so than protoc: custom options need no declaration, and
// an import may be missing so long as no field needs it.
func link(schema registry.Schema) (protoreflect.FileDescriptor, error) {
	l := loader{sources: slices.Concat([]registry.Source{{Name: rootName, Text: schema.Text}}, schema.Imports, builtIn), seen: map[string]bool{}}
	if _, err := l.load(rootName); err != nil {
		return nil, err
	}
	files, err := protodesc.NewFiles(&l.set)
	if err != nil {
		return nil, err
	}
	root, err := files.FindFileByPath(rootName)
	if err == nil && root.Messages().Len() == 0 && root.Imports().Len() == 1 && root.Imports().Get(0).IsPublic {
		return root.Imports().Get(0).FileDescriptor, nil // the schema is only another name for that one
	}
	return root, err
}

// loader gathers a file and all that it imports.
type loader struct {
	sources []registry.Source
	seen    map[string]bool
	set     descriptorpb.FileDescriptorSet
}

func (l *loader) load(name string) (found bool, err error) {
	if l.seen[name] {
		return true, nil
	}
	file, err := l.find(name)
	if file == nil {
		return false, err
	}
	l.seen[name] = true
	l.set.File = append(l.set.File, file)
	imports, public := file.GetDependency(), file.GetPublicDependency()
	file.Dependency, file.PublicDependency, file.WeakDependency = nil, nil, nil
	for i, imported := range imports {
		found, err := l.load(imported)
		if err != nil {
			return false, err
		}
		if !found || slices.Contains(file.GetDependency(), imported) {
			continue
		}
		if slices.Contains(public, int32(i)) {
			file.PublicDependency = append(file.PublicDependency, int32(len(file.GetDependency())))
		}
		file.Dependency = append(file.Dependency, imported)
	}
	return true, nil
}

// find returns a file, or nil if there is none of that name.
func (l *loader) find(name string) (*descriptorpb.FileDescriptorProto, error) {
	if i := slices.IndexFunc(l.sources, func(s registry.Source) bool { return s.Name == name }); i >= 0 {
		return parse(l.sources[i])
	}
	if standard, err := standardFiles.FindFileByPath(name); err == nil {
		return protodesc.ToFileDescriptorProto(standard.Desc), nil
	}
	return nil, nil
}

// parse takes a schema as text or, as some clients register it, as a descriptor in base64.
func parse(source registry.Source) (*descriptorpb.FileDescriptorProto, error) {
	file := new(descriptorpb.FileDescriptorProto)
	if raw, err := base64.StdEncoding.DecodeString(source.Text); err == nil && proto.Unmarshal(raw, file) == nil {
		file.Name = &source.Name
	} else {
		file, err = parseText(source)
		if err != nil {
			return nil, err
		}
	}
	file.Service, file.Extension = nil, nil
	simplify(file.GetMessageType(), nil)
	return file, nil
}

func parseText(source registry.Source) (*descriptorpb.FileDescriptorProto, error) {
	handler := reporter.NewHandler(nil)
	tree, err := parser.Parse(source.Name, strings.NewReader(source.Text), handler)
	if err != nil {
		return nil, err
	}
	parsed, err := parser.ResultFromAST(tree, false, handler)
	if err != nil {
		return nil, err
	}
	file := parsed.FileDescriptorProto()
	for _, message := range file.GetMessageType() {
		arrangeMapEntries(message)
	}
	_, err = options.InterpretUnlinkedOptions(parsed)
	return file, err
}

// arrangeMapEntries puts the entries that map<K, V> implies after the messages that are
// written out, where the registry has them, so that they shift no message index. It
// also takes the option map_entry, with which the registry writes out a descriptor's maps.
func arrangeMapEntries(message *descriptorpb.DescriptorProto) {
	var written, implied []*descriptorpb.DescriptorProto
	for _, nested := range message.GetNestedType() {
		if nested.GetOptions().GetMapEntry() {
			implied = append(implied, nested)
			continue
		}
		written = append(written, nested)
		arrangeMapEntries(nested)
	}
	message.NestedType = slices.Concat(written, implied)
	given := message.GetOptions().GetUninterpretedOption()
	if i := slices.IndexFunc(given, func(o *descriptorpb.UninterpretedOption) bool { return o.GetName()[0].GetNamePart() == "map_entry" }); i >= 0 {
		message.Options.MapEntry = new(given[i].GetIdentifierValue() == "true")
		message.Options.UninterpretedOption = slices.Delete(given, i, i+1)
	}
}

// simplify drops what does not affect reading, and might not be valid.
func simplify(messages []*descriptorpb.DescriptorProto, parent *descriptorpb.DescriptorProto) {
	for _, message := range messages {
		if message.GetOptions().GetMapEntry() && !isMapOf(parent, message) {
			message.Options.MapEntry = nil // so it is read as a list of keys and values
		}
		message.Extension = nil
		for _, f := range message.GetField() {
			f.DefaultValue, f.JsonName = nil, nil
			if f.GetOptions() != nil {
				f.Options.Packed = nil
			}
		}
		simplify(message.GetNestedType(), message)
	}
}

// isMapOf reports whether entry is named after a field of parent, as protoc names a map's entries.
func isMapOf(parent, entry *descriptorpb.DescriptorProto) bool {
	return slices.ContainsFunc(parent.GetField(), func(f *descriptorpb.FieldDescriptorProto) bool {
		var name strings.Builder
		for word := range strings.SplitSeq(f.GetName(), "_") {
			first := min(1, len(word))
			name.WriteString(strings.ToUpper(word[:first]) + word[first:])
		}
		return name.String()+"Entry" == entry.GetName()
	})
}
