// Package view turns results into text or JSON. It has their wording, their
// tables and their wrapping, and makes no request.
package view

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/problem"
)

// A Printer writes the output of one command. Every line is made inert, since
// much of it comes from zips, keys, registries and records.
type Printer struct {
	Stdout, Stderr io.Writer
	JSON           bool
	// Target has the flags that a suggested command must repeat.
	Target problem.Target

	mu      sync.Mutex
	printed bool // a JSON result
	// waiting has who first waited for each reason, and waitShared whether another has since.
	waiting    map[string]string
	waitShared map[string]bool
	// warned has the regions in which BeforeMove has warned.
	warned sync.Map
	// height counts the rows of a terminal that printf and logf have filled.
	height atomic.Int64
	// wraps is set once a result has to fit the screen. Long lines are then broken between words.
	wraps bool
}

// ErrReported ends a command whose result has already said what is wrong.
var ErrReported = errors.New("see the result")

// printf prints a line of the result.
func (p *Printer) printf(format string, args ...any) {
	p.writeLine(p.Stdout, fmt.Sprintf(format, args...))
}

func (p *Printer) writeLine(w io.Writer, s string) {
	lines := []string{s}
	if safe := text.Safe(s); p.wraps && text.Columns(safe) > text.Width {
		lines = text.Wrap(safe, text.Width)
	}
	for _, line := range lines {
		line = text.Line(line)
		p.height.Add(int64(rowsOf(line)))
		fmt.Fprintln(w, line)
	}
}

// logf prints a line of progress.
func (p *Printer) logf(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.writeLine(p.Stderr, fmt.Sprintf(format, args...))
}

// Logger returns a logger whose records are lines of progress.
func (p *Printer) Logger() *slog.Logger { return slog.New(slog.NewTextHandler(logWriter{p}, nil)) }

// logWriter takes one record in each Write, as slog's handlers give them.
type logWriter struct{ printer *Printer }

func (w logWriter) Write(record []byte) (int, error) {
	w.printer.logf("%s", strings.TrimSuffix(string(record), "\n"))
	return len(record), nil
}

// result prints v as JSON if that was asked for, and else calls human.
func (p *Printer) result(v any, human func()) error {
	if p.JSON {
		return p.printJSON(v)
	}
	human()
	return nil
}

// verdict is result for a command that may have found something wrong.
func (p *Printer) verdict(ok bool, v any, human func()) error {
	if err := p.result(v, human); err != nil || ok {
		return err
	}
	return ErrReported
}

func (p *Printer) printJSON(v any) error {
	var encoded, out strings.Builder
	enc := json.NewEncoder(&encoded)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	if err := enc.Encode(v); err != nil {
		return err
	}
	// encoding/json leaves DEL, C1 controls and bidirectional marks as they are.
	for _, r := range text.EscapeCommandsInJSON(encoded.String()) {
		if r == '\n' || unicode.IsGraphic(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	p.printed = true
	_, err := fmt.Fprint(p.Stdout, out.String())
	return err
}

// table prints aligned rows under a header, or nothing if there are no rows.
func (p *Printer) table(header string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, header)
	for _, row := range rows {
		fmt.Fprintln(w, strings.Join(each(row, text.Safe), "\t"))
	}
	_ = w.Flush() // into memory
	for line := range strings.Lines(out.String()) {
		p.printf("%s", strings.TrimRight(line, " \n"))
	}
}

func age(t time.Time) string {
	switch d := time.Since(t); {
	case t.IsZero():
		return "-"
	case d < time.Minute:
		return "just now"
	case d < 2*time.Hour:
		return fmt.Sprintf("%.0f min ago", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0f h ago", d.Hours())
	default:
		return fmt.Sprintf("%.0f days ago", d.Hours()/24)
	}
}

// longDigest does not match after a hyphen, where the digits are part of a tag.
var longDigest = regexp.MustCompile(`((?:^|[^\w-])[0-9a-f]{12})[0-9a-f]{52,}\b`)

func shortDigests(s string) string { return longDigest.ReplaceAllString(s, "$1") }

// indented breaks a message between words.
func indented(message string) []string {
	const indent = "  "
	lines := text.Wrap(message, text.Width-len(indent))
	for i := range lines {
		lines[i] = indent + lines[i]
	}
	return lines
}

// onePlace reports whether both streams are read together, as on a terminal.
func onePlace(stdout, stderr io.Writer) bool {
	out, isFile := stdout.(*os.File)
	log, isFileToo := stderr.(*os.File)
	if !isFile || !isFileToo {
		return false
	}
	outInfo, outErr := out.Stat()
	logInfo, logErr := log.Stat()
	return outErr == nil && logErr == nil && os.SameFile(outInfo, logInfo)
}
