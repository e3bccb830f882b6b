package layer_test

import (
	"encoding/json"
	"testing"

	"github.com/restock/restock/internal/layer"
	. "github.com/restock/restock/internal/test/testbed"
)

func TestWhichDeadLettersAreRepeated(t *testing.T) {
	for body, want := range map[string]bool{
		`{"action":"sweep"}`:                              true,
		`{"action":"unshare"}`:                            true,
		`{"action":"publish","verify":true}`:              true,
		`{"action":"publish","force":"a","forceAfter":0}`: true,
		`{"action":"publish","force":"a"}`:                false,
		`{"action":"rollback"}`:                           false,
		`{"action":"resume"}`:                             false,
		`{"action":"prune","apply":true}`:                 false,
		`{"action":"retire","apply":true}`:                false,
	} {
		var request layer.Request
		OK(t, json.Unmarshal([]byte(body), &request))
		Equal(t, body, request.Repeatable(), want)
	}
}
