package view

import (
	"testing"

	"github.com/restock/restock/internal/test/testbed"
)

func TestMain(m *testing.M) {
	testbed.SeedProperties(100)
	m.Run()
}
