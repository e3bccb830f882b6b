package sample

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"slices"
	"strings"
)

// ELF describes a 64-bit shared object with no code in it. The zero value is
// for x86_64 and loads with any glibc.
type ELF struct {
	Machine elf.Machine
	// Needed lists libraries other than the C library.
	Needed []string
	// Glibc is the version that it needs, such as "2.28". WeakGlibc is one that it can do without.
	Glibc, WeakGlibc string
	// Cxx is a version that it needs of libstdc++, such as "GLIBCXX_3.4.30".
	Cxx string
	// Musl links it with musl in place of glibc.
	Musl    bool
	Exports []string
	// Soname and RunPath are its DT_SONAME and DT_RUNPATH.
	Soname, RunPath string
	// Interpreter is the loader that a program names.
	Interpreter string
	// Padding is the number of zero bytes that stand in for code.
	Padding int
}

// Bytes lays the file out as a linker does: tables, code, then the dynamic section.
func (e ELF) Bytes() []byte {
	const headers = 64 + 3*56
	file, names := image{make([]byte, headers)}, image{[]byte{0}}
	libc := "libc.so.6"
	if e.Musl {
		libc = "libc.musl-x86_64.so.1"
	}
	var dynamic []elf.Dyn64
	tag := func(tag elf.DynTag, value uint64) { dynamic = append(dynamic, elf.Dyn64{Tag: int64(tag), Val: value}) }
	libraries := []string{libc}
	if e.Cxx != "" {
		libraries = append(libraries, libstdcxx)
	}
	for _, library := range slices.Concat(e.Needed, libraries) {
		tag(elf.DT_NEEDED, names.text(library))
	}
	if e.Soname != "" {
		tag(elf.DT_SONAME, names.text(e.Soname))
	}
	if e.RunPath != "" {
		tag(elf.DT_RUNPATH, names.text(e.RunPath))
	}
	symbols := []elf.Sym64{{}}
	for _, name := range e.Exports {
		symbols = append(symbols, elf.Sym64{Name: uint32(names.text(name)), Info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_FUNC), Shndx: 1})
	}
	tag(elf.DT_SYMTAB, file.put(symbols))
	tag(elf.DT_SYMENT, elf.Sym64Size)
	if !e.Musl {
		tag(elf.DT_VERNEED, file.put(e.versionNeeds(&names, libc)))
		tag(elf.DT_VERNEEDNUM, uint64(len(libraries)))
	}
	tag(elf.DT_STRTAB, file.put(names.data))
	tag(elf.DT_STRSZ, uint64(len(names.data)))
	tag(elf.DT_NULL, 0)

	var interpreter elf.Prog64
	if e.Interpreter != "" {
		interpreter = segment(elf.PT_INTERP, file.text(e.Interpreter), len(e.Interpreter)+1)
	}
	file.data = append(file.data, make([]byte, e.Padding)...)
	dynamicAt := file.put(dynamic)

	header := elf.Header64{
		Type: uint16(elf.ET_DYN), Machine: uint16(cmp.Or(e.Machine, elf.EM_X86_64)), Version: uint32(elf.EV_CURRENT),
		Phoff: 64, Ehsize: 64, Phentsize: 56, Phnum: 3,
	}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01") // 64-bit, little-endian, version 1
	var start image
	start.put(header)
	start.put([]elf.Prog64{interpreter, segment(elf.PT_LOAD, 0, len(file.data)), segment(elf.PT_DYNAMIC, dynamicAt, binary.Size(dynamic))})
	copy(file.data, start.data)
	return file.data
}

const libstdcxx = "libstdc++.so.6"

// versionNeeds is an Elf64_Verneed for each library, with its list of Elf64_Vernaux.
func (e ELF) versionNeeds(names *image, libc string) []byte {
	type need struct {
		Version, Count  uint16
		File, Aux, Next uint32
	}
	type aux struct {
		Hash         uint32
		Flags, Index uint16
		Name, Next   uint32
	}
	name := func(version string) uint32 {
		return uint32(names.text("GLIBC_" + strings.TrimPrefix(version, "GLIBC_")))
	}
	versions := []aux{{Index: 2, Name: name(cmp.Or(e.Glibc, "2.2.5"))}}
	if e.WeakGlibc != "" {
		versions[0].Next = 16
		versions = append(versions, aux{Flags: uint16(elf.VER_FLG_WEAK), Index: 3, Name: name(e.WeakGlibc)})
	}
	var table image
	if e.Cxx != "" {
		table.put(need{Version: 1, Count: 1, File: uint32(names.text(libstdcxx)), Aux: 16, Next: 32})
		table.put(aux{Index: 4, Name: uint32(names.text(e.Cxx))})
	}
	table.put(need{Version: 1, Count: uint16(len(versions)), File: uint32(names.text(libc)), Aux: 16})
	table.put(versions)
	return table.data
}

func segment(kind elf.ProgType, offset uint64, size int) elf.Prog64 {
	return elf.Prog64{Type: uint32(kind), Flags: uint32(elf.PF_R), Off: offset, Vaddr: offset, Filesz: uint64(size), Memsz: uint64(size)}
}

// An image is a file or a table being built. Its methods return the offset of what they append.
type image struct{ data []byte }

func (m *image) text(s string) uint64 {
	offset := len(m.data)
	m.data = append(m.data, s+"\x00"...)
	return uint64(offset)
}

func (m *image) put(value any) uint64 {
	m.data = append(m.data, make([]byte, -len(m.data)&7)...)
	offset := len(m.data)
	buffer := bytes.NewBuffer(m.data)
	if err := binary.Write(buffer, binary.LittleEndian, value); err != nil {
		panic(err) // only values of a fixed size are passed
	}
	m.data = buffer.Bytes()
	return uint64(offset)
}
