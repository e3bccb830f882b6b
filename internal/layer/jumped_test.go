package layer_test

import (
	"testing"

	"github.com/restock/restock/internal/sandbox/sample"
	. "github.com/restock/restock/internal/test/testbed"
)

func TestStatusCountsWhoRunsOthersVersionsThatARollbackJumpedOver(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		older := sample.Python("older")
		for _, zip := range [][]byte{older, zipA, zipB, zipA} {
			w.PublishByHand(Home, "a", zip)
		}
		for _, zip := range [][]byte{zipB, older} {
			w.PublishByHand(west, "a", zip)
		}
		w.Deploy("layers: {named: {a: {regions: %s}}}", west)
		w.Upload(key, zipC)
		w.CreateFunction(Home, "older", "python3.12", arnOfA(Home, 1))
		w.CreateFunction(Home, "jumped", "python3.12", arnOfA(Home, 3))
		w.CreateFunction(Home, "same-bytes", "python3.12", arnOfA(Home, 4))
		w.CreateFunction(west, "jumped", "python3.12", arnOfA(west, 1))
		w.CreateFunction(west, "older", "python3.12", arnOfA(west, 2))

		rollBackTo(w, 2)
		Equal(t, "while it is held", inUse(w).Functions, 2)
		Contains(t, inUse(w).Do, "`restock rollout --function jumped a`")

		w.Upload(key, sample.Python("fix"))
		Must(w.Deployment().Resume(t.Context(), "a"))(t)
		Equal(t, "after a fix", inUse(w).Functions, 2)

		rollBackTo(w, 3)
		Equal(t, "once version 3 is wanted, and 4 is jumped over", inUse(w).Functions, 1)
		Contains(t, inUse(w).Do, "`restock rollout --function same-bytes a`")
	})
}

func TestAPlainRollbackNeverGoesToOthersVersionsThatWereRolledBack(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		d := takeOver(w, "")
		rollBackTo(w, 1)
		Must(d.Retire(t.Context(), "a", forReal))(t)
		w.Upload(key, sample.Python("again"))
		Equal(t, "where it goes", rollBackTo(w, 0).Version, 1)
	})
}

func TestStatusDoesNotBlameTheZipOfALayerThatIsSomeoneElses(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.PublishByHand(Home, "a", zipA)
		w.Deploy("layers: {}")
		w.Upload(key, zipB)
		notices := w.Status().Attention
		Equal(t, "notices", len(notices), 1)
		Contains(t, notices[0].Detail, "add the layer under layers.named")
		Equal(t, "further advice", notices[0].Do, "")
	})
}
