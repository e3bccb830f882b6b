package zipcheck

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"

	"github.com/restock/restock/internal/layer/zipcheck/pyc"
)

// read unpacks every entry once, which also checks its CRC.
func (a archiveReader) read() {
	buf := make([]byte, 64<<10)
	var native elfReader
	for _, e := range a.entries {
		if err := a.readEntry(e, buf, &native); errors.Is(err, zip.ErrChecksum) {
			a.add(Refused, codeBadCRC, e.file.Name, "the entry is corrupt: its CRC does not match", "build and upload the zip again")
		} else if err != nil {
			a.add(Refused, codeCorrupt, e.file.Name, fmt.Sprintf("the entry is corrupt (%v)", err), "build and upload the zip again")
		}
	}
}

func (a archiveReader) readEntry(e *entry, buf []byte, native *elfReader) error {
	src, err := e.file.Open()
	if err != nil {
		return err
	}
	defer src.Close()
	h := sha256.New()
	head, err := io.ReadAll(io.TeeReader(io.LimitReader(src, 1024), h))
	if err != nil {
		return err
	}
	e.defersToSource = pyc.DefersToSource(head)
	if e.isLink() {
		e.target = string(head)
	} else {
		e.format = detectFormat(head)
	}
	if e.format == x86 || e.format == arm {
		a.readLinkage(e, io.MultiReader(bytes.NewReader(head), io.TeeReader(src, h)), native)
	} else if hash := e.maskingHash(); hash != nil {
		if err := e.readMasked(io.MultiReader(bytes.NewReader(head), io.TeeReader(src, h)), hash); err != nil {
			return err
		}
	}
	if _, err := io.CopyBuffer(h, src, buf); err != nil {
		return err
	}
	h.Sum(e.sum[:0])
	return nil
}

// readMasked reads a whole file, and gives it a masked sum if it can.
func (e *entry) readMasked(src io.Reader, hash maskingHash) error {
	file := bytes.NewBuffer(make([]byte, 0, e.file.UncompressedSize64+bytes.MinRead))
	if _, err := file.ReadFrom(src); err != nil {
		return err
	}
	if sum, ok := hash(file.Bytes()); ok {
		e.maskedSum = &sum
	}
	return nil
}

// readLinkage reads what an ELF file needs in order to load.
// It leaves a damaged zip to its caller, whose next read fails in the
// same way. A file that only starts like ELF may be data, and gets no verdict.
func (a archiveReader) readLinkage(e *entry, src io.Reader, native *elfReader) {
	link, err := native.read(src, int64(e.file.UncompressedSize64), e.path)
	if err == nil {
		e.linkage = link
	} else if errors.Is(err, errBeyondLimits) {
		a.add(Warning, codeNativeUnchecked, e.path,
			"what this file needs in order to load was not checked: "+err.Error(), "try it on the runtime")
	}
}
