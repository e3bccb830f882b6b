package state_test

import (
	"testing"

	"github.com/restock/restock/internal/state"
)

func TestALayerWithAForeignReleaseOpensWhole(t *testing.T) {
	opensWhole[state.Layer](t, "v3/taken-over-layer.json")
}
