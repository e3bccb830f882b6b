package pyc

// A field is one part of a marshalled code object.
type field int

const (
	number   field = iota // four bytes, with no type before them
	object                // any marshalled object
	filename              // co_filename, which names the build's folder
)

// The layouts follow the case TYPE_CODE of r_object, in CPython's Python/marshal.c.
var (
	since38 = []field{
		number, number, number, // argcount, posonlyargcount, kwonlyargcount
		number, number, number, // nlocals, stacksize, flags
		object, object, object, // code, consts, names
		object, object, object, // varnames, freevars, cellvars
		filename, object, // name
		number, object, // firstlineno, lnotab or linetable
	}
	since311 = []field{
		number, number, number, // argcount, posonlyargcount, kwonlyargcount
		number, number, // stacksize, flags
		object, object, object, // code, consts, names
		object, object, // localsplusnames, localspluskinds
		filename, object, object, // name, qualname
		number, object, object, // firstlineno, linetable, exceptiontable
	}
)

// layouts are by magic, which is importlib.util.MAGIC_NUMBER. testdata has a file that each version wrote.
var layouts = map[uint16][]field{
	3413: since38,  // 3.8
	3425: since38,  // 3.9
	3439: since38,  // 3.10
	3495: since311, // 3.11
	3531: since311, // 3.12
	3571: since311, // 3.13
	3627: since311, // 3.14
}
