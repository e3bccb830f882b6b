package zipcheck

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"strconv"
	"strings"
)

// Bounds on what hostile files can make an elfReader do.
const (
	maxDynamicTags = 4096
	maxELFName     = 4096
	// elfBudget is for a whole zip, in bytes of names. Each look-up costs nameCost more.
	elfBudget = 16 << 20
	nameCost  = 16
)

var (
	errMalformed = errors.New("malformed ELF")
	// A file of debugging symbols keeps its library's headers, without the segments.
	debugSymbols = lazy(`\.(debug|dbg)(/|$)`)
	// An addon built on V8 exports its ABI. One built on Node-API suits any.
	addonEntry = lazy(`node_register_module_v(\d{1,4})\x00`)
	// An addon that registers itself as it loads tells its ABI only by its path.
	addonPath = lazy(`(?:node-v|node\.abi)(\d{2,4})\b`)
)

// linkage is what an ELF file asks of the dynamic loader.
type linkage struct {
	interpreter string
	soname      string
	needed      []string
	runPath     []string
	glibc       glibc // the newest that it must have
	cxx         cxxVersion
	nodeABI     int // 0 if it suits any
	// rejected says why no loader can map the file. Nothing else is then known of it.
	rejected string
}

// Why a loader rejects an ELF file.
const (
	cutShort   = "it is cut short"
	misaligned = "its segments are not aligned with their addresses"
)

// pageSize is the smallest on either CPU.
const pageSize = 4096

// An elfReader reads ELF files by their segments, as the loader does. It does
// not use elf.NewFile, which starts from the section table at the far end of a
// file and is not meant for hostile input.
type elfReader struct {
	file  window
	spent int

	// Of the file being read:
	segments []elf.Prog64
	names    *io.SectionReader
	err      error // the first; after it, every read gives zeros
}

// read consumes as much of src as it needs. name is the file's path.
func (x *elfReader) read(src io.Reader, size int64, name string) (*linkage, error) {
	x.file.reset(src, size)
	x.err = nil
	var header elf.Header64
	x.decode(0, &header)
	is64 := elf.Class(header.Ident[elf.EI_CLASS]) == elf.ELFCLASS64
	isLinked := elf.Type(header.Type) == elf.ET_DYN || elf.Type(header.Type) == elf.ET_EXEC
	if !is64 || !isLinked || debugSymbols.MatchString(name) {
		return nil, errMalformed
	}
	if passesEnd(header.Phoff, uint64(header.Phnum)*uint64(binary.Size(elf.Prog64{})), size) {
		return &linkage{rejected: cutShort}, nil
	}
	x.segments = make([]elf.Prog64, header.Phnum)
	x.decode(header.Phoff, x.segments)
	if reason := x.rejection(size); reason != "" {
		return &linkage{rejected: reason}, x.err
	}

	var link linkage
	tags := x.dynamicTags()
	if interpreter := x.segment(elf.PT_INTERP); interpreter.Filesz > 0 {
		link.interpreter = x.text(io.NewSectionReader(&x.file, 0, size), interpreter.Off)
	}
	if len(tags) == 0 {
		return &link, x.err // statically linked
	}
	start := min(x.offsetOf(first(tags[elf.DT_STRTAB])), uint64(size))
	x.names = io.NewSectionReader(&x.file, int64(start), int64(min(first(tags[elf.DT_STRSZ]), uint64(size)-start)))
	if address := first(tags[elf.DT_VERNEED]); address != 0 {
		x.readVersionNeeds(x.offsetOf(address), &link)
	}
	for _, offset := range tags[elf.DT_NEEDED] {
		link.needed = append(link.needed, x.text(x.names, offset))
	}
	if offset := first(tags[elf.DT_SONAME]); offset != 0 {
		link.soname = x.text(x.names, offset)
	}
	if offset := cmp.Or(first(tags[elf.DT_RUNPATH]), first(tags[elf.DT_RPATH])); offset != 0 {
		link.runPath = strings.Split(x.text(x.names, offset), ":")
		x.spend(len(link.runPath) * (nameCost + len(link.needed)))
	}
	if strings.HasSuffix(name, ".node") {
		link.nodeABI = x.nodeABI(name)
	}
	return &link, x.err
}

// rejection says why the segments cannot be mapped, or returns "".
func (x *elfReader) rejection(size int64) string {
	for _, s := range x.segments {
		switch {
		case elf.ProgType(s.Type) != elf.PT_LOAD || s.Filesz == 0:
		case passesEnd(s.Off, s.Filesz, size):
			return cutShort
		case (s.Vaddr-s.Off)%pageSize != 0:
			return misaligned
		}
	}
	return ""
}

func passesEnd(offset, length uint64, size int64) bool {
	return offset > uint64(size) || length > uint64(size)-offset
}

func first(values []uint64) uint64 {
	if len(values) == 0 {
		return 0
	}
	return values[0]
}

func (x *elfReader) fail(err error) { x.err = cmp.Or(x.err, err) }

func (x *elfReader) spend(cost int) {
	x.spent += cost
	if x.spent > elfBudget {
		x.fail(errBeyondLimits)
	}
}

func (x *elfReader) decode(offset uint64, into any) {
	if x.err == nil {
		x.err = binary.Read(io.NewSectionReader(&x.file, int64(min(offset, MaxUnzipped)), MaxUnzipped), binary.LittleEndian, into)
	}
}

// text returns the string that starts at an offset.
func (x *elfReader) text(table *io.SectionReader, offset uint64) string {
	if x.err != nil {
		return ""
	}
	var buf [maxELFName]byte
	n, err := table.ReadAt(buf[:], int64(offset))
	name, _, ended := bytes.Cut(buf[:n], []byte{0})
	if !ended {
		x.fail(cmp.Or(err, errBeyondLimits))
		return ""
	}
	x.spend(len(name) + nameCost)
	return string(name)
}

func (x *elfReader) segment(kind elf.ProgType) elf.Prog64 {
	for _, s := range x.segments {
		if elf.ProgType(s.Type) == kind {
			return s
		}
	}
	return elf.Prog64{}
}

// offsetOf returns where in the file an address is loaded from.
func (x *elfReader) offsetOf(address uint64) uint64 {
	for _, s := range x.segments {
		if elf.ProgType(s.Type) == elf.PT_LOAD && address >= s.Vaddr && address-s.Vaddr < s.Filesz {
			return s.Off + address - s.Vaddr
		}
	}
	x.fail(errMalformed)
	return 0
}

func (x *elfReader) dynamicTags() map[elf.DynTag][]uint64 {
	segment := x.segment(elf.PT_DYNAMIC)
	tags := map[elf.DynTag][]uint64{}
	size := uint64(binary.Size(elf.Dyn64{}))
	for i := range segment.Filesz / size {
		if i == maxDynamicTags {
			x.fail(errBeyondLimits)
		}
		var entry elf.Dyn64
		x.decode(segment.Off+i*size, &entry)
		tag := elf.DynTag(entry.Tag)
		if tag == elf.DT_NULL {
			break
		}
		tags[tag] = append(tags[tag], entry.Val)
	}
	return tags
}

// readVersionNeeds walks a list of libraries, each with a list of versions, and keeps the newest.
func (x *elfReader) readVersionNeeds(offset uint64, link *linkage) {
	for {
		var library struct {
			_              [8]byte
			Versions, Next uint32
		}
		x.decode(offset, &library)
		for at := offset + uint64(library.Versions); ; {
			var version struct {
				_          uint32
				Flags, _   uint16
				Name, Next uint32
			}
			x.decode(at, &version)
			name := x.text(x.names, uint64(version.Name))
			if elf.DynamicVersionFlag(version.Flags)&elf.VER_FLG_WEAK == 0 {
				link.glibc = max(link.glibc, glibcOf(name))
				link.cxx.include(name)
			}
			if version.Next == 0 {
				break
			}
			at += uint64(version.Next)
		}
		if library.Next == 0 {
			return
		}
		offset += uint64(library.Next)
	}
}

func (x *elfReader) nodeABI(path string) int {
	if x.names.Size() > windowHalf {
		x.fail(errBeyondLimits)
	}
	if x.err != nil {
		return 0
	}
	names := make([]byte, x.names.Size())
	_, x.err = io.ReadFull(x.names, names)
	if bytes.Contains(names, []byte("napi_register_module_v")) {
		return 0
	}
	match := addonEntry().FindSubmatch(names)
	if match == nil && bytes.Contains(names, []byte("node_module_register\x00")) {
		match = addonPath().FindSubmatch([]byte(path))
	}
	if match == nil {
		return 0
	}
	abi, _ := strconv.Atoi(string(match[1])) // a few digits
	return abi
}
