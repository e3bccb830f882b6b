package cloud

import (
	"bytes"
	"crypto/md5"
	"crypto/sha256"
	"errors"
	"io"
	"os"
)

// A blob is stored bytes: on disk, unless there are very few.
type blob struct {
	data   []byte
	path   string
	size   int64
	md5    []byte
	sha256 []byte
}

const inMemory = 16 << 10

// store does not need c.mu.
func (c *Cloud) store(r io.Reader) (*blob, error) {
	md5Sum, shaSum := md5.New(), sha256.New()
	r = io.TeeReader(r, io.MultiWriter(md5Sum, shaSum))
	head, err := io.ReadAll(io.LimitReader(r, inMemory))
	if err != nil {
		return nil, err
	}
	b := &blob{data: head, size: int64(len(head))}
	if len(head) == inMemory {
		f, err := os.CreateTemp(c.dir, "blob")
		if err != nil {
			return nil, err
		}
		b.data, b.path = nil, f.Name()
		b.size, err = io.Copy(f, io.MultiReader(bytes.NewReader(head), r))
		if err = errors.Join(err, f.Close()); err != nil {
			b.remove()
			return nil, err
		}
	}
	b.md5, b.sha256 = md5Sum.Sum(nil), shaSum.Sum(nil)
	return b, nil
}

type content interface {
	io.ReadSeekCloser
	io.ReaderAt
}

type memoryContent struct{ *bytes.Reader }

func (memoryContent) Close() error { return nil }

func (b *blob) open() (content, error) {
	if b.path == "" {
		return memoryContent{bytes.NewReader(b.data)}, nil
	}
	return os.Open(b.path)
}

func (b *blob) remove() {
	if b != nil && b.path != "" {
		_ = os.Remove(b.path) // the folder goes in the end anyway
	}
}

// clone returns a blob that outlives b.
func (c *Cloud) clone(b *blob) (*blob, error) {
	twin := *b
	if b.path == "" {
		return &twin, nil
	}
	twin.path = c.dir + "/clone" + c.nextID()
	return &twin, os.Link(b.path, twin.path)
}

// concat does not need c.mu.
func (c *Cloud) concat(parts []*blob) (*blob, error) {
	r, w := io.Pipe()
	defer r.Close()
	go func() {
		for _, part := range parts {
			src, err := part.open()
			if err == nil {
				_, err = io.Copy(w, src)
				_ = src.Close()
			}
			if err != nil {
				_ = w.CloseWithError(err)
				return
			}
		}
		_ = w.Close()
	}()
	return c.store(r)
}
