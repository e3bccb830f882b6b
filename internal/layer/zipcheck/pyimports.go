package zipcheck

import (
	"iter"
	"strings"
)

// maxNesting is Python's own limit on indented blocks.
const maxNesting = 100

var (
	catchesImportError = lazy(`^except$|\b(ImportError|ModuleNotFoundError|(Base)?Exception)\b`)
	// A flag such as __NUMPY_SETUP__ is true only while its package is being built.
	whileBuilding = lazy(`^if __[A-Z]+_SETUP__$`)
)

// An importStatement is Python's `import names` or `from ... import names`.
type importStatement struct {
	from   string
	names  []string
	within *block
}

// A block is an indented group of Python statements. The outermost is the file.
type block struct {
	parent        *block
	indent, depth int
	branch        bool   // it may never run, as in an `if` or a function
	catches       bool   // it is a `try` with a handler for a failed import
	reraises      bool   // and that handler raises or exits
	handles       *block // for a handler, its `try`
	recoveries    int    // how many of its handlers can end without raising
	raises        bool   // a statement directly in it raises or exits
	installed     bool   // it is the `else` of a test for being built, and so runs once installed
}

// guarded reports whether the program carries on if the import fails.
func (s importStatement) guarded() bool {
	for b := s.within; b != nil; b = b.parent {
		if b.catches && !b.reraises {
			return true
		}
	}
	return false
}

// unconditional reports whether importing the file reaches the statement.
func (s importStatement) unconditional() bool {
	for b := s.within; b != nil; b = b.parent {
		if b.branch {
			return false
		}
	}
	return true
}

// sure reports whether importing the file is sure to reach the statement, and to fail if it fails.
func (s importStatement) sure() bool {
	for b := s.within; b != nil; b = b.parent {
		if b.branch && !b.installed || b.handles != nil || b.recoveries > 0 {
			return false
		}
	}
	return true
}

// parseImports finds the imports in Python source with LF line ends, and the blocks around them.
func parseImports(source string) []importStatement {
	var imports []importStatement
	current := &block{indent: -1}
	lastTry := map[int]*block{} // by indent
	lastHeader := map[int]string{}
	for indent, statement := range pythonStatements(source) {
		for indent <= current.indent {
			current = current.parent
		}
		header, opens := strings.CutSuffix(statement, ":")
		keyword, rest, _ := strings.Cut(header, " ")
		switch {
		case opens && current.depth < maxNesting:
			header = strings.TrimSpace(header)
			current = current.open(indent, header, lastTry)
			current.installed = header == "else" && whileBuilding.MatchString(lastHeader[indent])
			lastHeader[indent] = header
		case keyword == "import":
			imports = append(imports, importStatement{names: importedNames(rest), within: current})
		case keyword == "from":
			from, names, _ := strings.Cut(rest, " import")
			imports = append(imports, importStatement{strings.TrimSpace(from), importedNames(names), current})
		case keyword == "raise", keyword == "sys.exit":
			current.markReraise()
		}
	}
	return imports
}

// open starts the block that follows a header such as `try` or `if x`.
func (b *block) open(indent int, header string, lastTry map[int]*block) *block {
	inner := &block{parent: b, indent: indent, depth: b.depth + 1}
	keyword, _, _ := strings.Cut(header, " ")
	switch {
	case keyword == "try":
		lastTry[indent] = inner
	case keyword == "except" && lastTry[indent] != nil && catchesImportError.MatchString(header):
		inner.handles = lastTry[indent]
		inner.handles.catches = true
		inner.handles.recoveries++
	case keyword == "with":
		inner.catches = strings.Contains(header, "suppress") && catchesImportError.MatchString(header)
		if inner.catches {
			inner.recoveries++
		}
	default:
		inner.branch = true
	}
	return inner
}

// markReraise notes that the handlers around a statement only explain the failure, as numpy's does.
func (b *block) markReraise() {
	if b.handles != nil && !b.raises {
		b.handles.recoveries--
	}
	b.raises = true
	for ; b != nil; b = b.parent {
		if b.handles != nil {
			b.handles.reraises = true
		}
	}
}

// importedNames returns a and b.c for "a as x, b.c".
func importedNames(list string) []string {
	var names []string
	for item := range strings.SplitSeq(list, ",") {
		name, _, _ := strings.Cut(strings.TrimSpace(item), " ")
		names = append(names, name)
	}
	return names
}

// pythonStatements yields each statement with its indent, on one line, and without
// comments, strings or brackets. A block's header keeps its colon.
func pythonStatements(source string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		indent := 0
		for rest := source; rest != ""; {
			var text string
			var end byte
			text, end, rest = cutStatement(rest)
			statement := strings.TrimSpace(text)
			if indent == 0 {
				indent = 1 + len(text) - len(strings.TrimLeft(text, " "))
			}
			if statement != "" && !yield(indent, statement) {
				return
			}
			switch end {
			case ':':
				indent++ // what follows on this line is inside the block
			case '\n':
				indent = 0
			}
		}
	}
}

// cutStatement returns the first statement, the character that ends it, and what follows.
func cutStatement(source string) (text string, end byte, rest string) {
	var out []byte
	brackets := 0
	for source != "" {
		c, length := source[0], 1
		switch c {
		case '#':
			comment, _, _ := strings.Cut(source, "\n")
			length = len(comment)
		case '"', '\'':
			length = stringLength(source)
		case '\\':
			continued, _, _ := strings.Cut(source, "\n")
			length = min(len(continued)+1, len(source))
		case '(', '[', '{':
			brackets++
		case ')', ']', '}':
			brackets--
		case ':', ';', '\n':
			if brackets > 0 {
				break
			}
			if c == ':' {
				out = append(out, c)
			}
			return string(out), c, source[1:]
		}
		if strings.IndexByte("#\"'\\()[]{}:;\n\r\t", c) >= 0 {
			c = ' '
		}
		out = append(out, c)
		source = source[length:]
	}
	return string(out), '\n', ""
}

// stringLength returns the length of the string literal that source starts with.
func stringLength(source string) int {
	quote := source[:1]
	if strings.HasPrefix(source, quote+quote+quote) {
		quote = source[:3]
	}
	for i := len(quote); i < len(source); i++ {
		switch {
		case source[i] == '\\':
			i++
		case strings.HasPrefix(source[i:], quote):
			return i + len(quote)
		case source[i] == '\n' && len(quote) == 1:
			return i
		}
	}
	return len(source)
}
