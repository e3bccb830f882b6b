package state

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Dir is a Store in a local folder. Only a process that holds its lock may Put.
type Dir string

// Lock keeps other processes out until unlock is called or this one dies.
func (d Dir) Lock() (unlock func(), err error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, err
	}
	f, err := os.Create(filepath.Join(string(d), "lock"))
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = f.Close()
		return nil, fmt.Errorf("another restock is using %s; wait for it, or give this one its own --state: %w", d, err)
	}
	return func() { _ = f.Close() }, nil
}

func (d Dir) path(key string) string { return filepath.Join(string(d), filepath.FromSlash(key)) }

// Get implements Store.
func (d Dir) Get(_ context.Context, key string) ([]byte, string, error) {
	data, err := os.ReadFile(d.path(key))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "", ErrNotFound
	}
	return data, contentToken(data), err
}

// Put implements Store. A crash leaves the old revision or the new one.
func (d Dir) Put(ctx context.Context, key string, data []byte, token string) (string, error) {
	_, current, err := d.Get(ctx, key)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return "", err
	}
	if current != token {
		return "", ErrConflict
	}
	path := d.path(key)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return "", err
	}
	return contentToken(data), os.Rename(path+".new", path)
}

func contentToken(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
