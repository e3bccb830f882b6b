package tags

import "testing"

func TestOnlyAFullVersionIsARelease(t *testing.T) {
	for tag, want := range map[string]bool{
		"v2.12.4": true, "1.2.3-alpine": true, "1.2.3-rc1": true, "21.0.9_10-jdk": true, "2026.07.1": true, "12.4.1-devel": true,
		"1.36": false, "16": false, "latest": false, "stable": false, "3.12-alpine3.20.1": false, "1.2.3-SNAPSHOT": false, "": false,
	} {
		if got := IsRelease(tag); got != want {
			t.Errorf("IsRelease(%q) = %v", tag, got)
		}
	}
}
