// Package tempzip keeps a zip on disk while it is checked, compared or staged.
package tempzip

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
)

// A File is a zip on disk. It has no name, so it goes even if the process is killed.
type File struct {
	file *os.File
	Size int64
	// Sum is its SHA-256.
	Sum []byte
}

// New returns a file with what write writes. The caller closes it.
func New(write func(io.Writer) error) (*File, error) {
	file, err := os.CreateTemp("", "restock-*.zip")
	if err != nil {
		return nil, err
	}
	hash := sha256.New()
	err = errors.Join(os.Remove(file.Name()), write(io.MultiWriter(file, hash)))
	size, seekErr := file.Seek(0, io.SeekCurrent)
	if err := errors.Join(err, seekErr); err != nil {
		_ = file.Close()
		return nil, err
	}
	return &File{file: file, Size: size, Sum: hash.Sum(nil)}, nil
}

// Copy returns a file with all that src has. The caller closes it.
func Copy(src io.Reader) (*File, error) {
	return New(func(w io.Writer) error {
		_, err := io.Copy(w, src)
		return err
	})
}

// SHA256 returns Sum in hex, as records have it.
func (f *File) SHA256() string { return hex.EncodeToString(f.Sum) }

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(p []byte, offset int64) (int, error) { return f.file.ReadAt(p, offset) }

// Close deletes the file. Nothing is lost if that fails.
func (f *File) Close() { _ = f.file.Close() }
