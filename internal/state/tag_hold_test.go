package state_test

import (
	"testing"

	"github.com/restock/restock/internal/state"
	. "github.com/restock/restock/internal/test/testbed"
)

func TestABlockKeepsTheHoldOfARollbackThatWasCutShort(t *testing.T) {
	a, b := state.Image{Upstream: "A", Digest: "A"}, state.Image{Upstream: "B", Digest: "B"}
	tag := state.Tag{Image: b, Previous: []state.Image{a}, Intent: &state.TagIntent{Image: a, HoldChange: state.Rollback, Reason: "INC-9"}}
	blocks := state.Blocks{"A": {}}
	after := tag.WithoutBlocked(blocks)
	Equal(t, "held before the record is saved", tag.Standing(blocks).Holds(), true)
	Equal(t, "held with no image", after.HeldEmpty(), true)
	Equal(t, "B is left", after.HasLeft(b), true)
	Equal(t, "the reason", after.Reason, "INC-9")
}
