package layer_test

import (
	"fmt"
	"testing"

	"github.com/restock/restock/internal/test/fault"
)

// killAtEveryCall runs an attempt with no fault, which must make at least the fewest requests.
// Then it runs it with a death before and after each of them, or each stride-th.
func killAtEveryCall(t *testing.T, fewest, stride int, attempt func(*testing.T, fault.Fault) (requests int)) {
	t.Helper()
	requests := attempt(t, fault.Fault{})
	if requests < fewest {
		t.Fatalf("the attempt makes %d requests, so the test is not seeing them", requests)
	}
	for at := 1; at <= requests; at += stride {
		for _, kind := range []fault.Kind{fault.Lost, fault.ReplyLost} {
			m := fault.Fault{At: at, Kind: kind, Dies: true}
			t.Run(fmt.Sprintf("%+v", m), func(t *testing.T) { attempt(t, m) })
		}
	}
}
