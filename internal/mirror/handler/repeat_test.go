package handler

import (
	"encoding/json"
	"testing"
)

func TestWhichDeadLettersAreRepeated(t *testing.T) {
	for body, want := range map[string]bool{
		`{"action":"sweep"}`:                     true,
		`{"action":"copy","region":"us-west-2"}`: true,
		`{"action":"copy","force":true}`:         false,
		`{"action":"copy","rollBack":true}`:      false,
		`{"action":"copy","rollBackTo":"was-1"}`: false,
		`{"action":"copy","resume":true}`:        false,
		`{"action":"request","skipWait":true}`:   false,
	} {
		var request Request
		if err := json.Unmarshal([]byte(body), &request); err != nil {
			t.Fatal(err)
		}
		if got := request.Repeatable(); got != want {
			t.Errorf("%s: got %v, want %v", body, got, want)
		}
	}
}
