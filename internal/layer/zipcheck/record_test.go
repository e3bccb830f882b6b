package zipcheck

import "testing"

func TestOnlyANotesLineOfARecordIsMasked(t *testing.T) {
	const others = "a/uv_cache.json,sha256=x,1\r\na-1.dist-info/RECORD,,"
	got := string(maskInstallerNotes([]byte("a-1.dist-info/uv_cache.json,sha256=y,192\n" + others)))
	if want := "a-1.dist-info/uv_cache.json,,\n" + others; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if !listsInstallerNotes("python/a-1.dist-info/RECORD") || listsInstallerNotes("python/a/RECORD") {
		t.Error("only the RECORD in a .dist-info lists notes")
	}
}
