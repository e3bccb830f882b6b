package zipcheck

import "path"

// isInstallerNote reports whether a file is an installer's record of one install, which no runtime reads.
func isInstallerNote(file string) bool {
	switch path.Base(file) {
	case ".modules.yaml", ".pnpm-workspace-state.json", ".pnpm-workspace-state-v1.json":
		return path.Base(path.Dir(file)) == "node_modules"
	}
	return false
}
