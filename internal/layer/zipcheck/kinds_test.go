package zipcheck_test

import (
	"slices"

	"github.com/restock/restock/internal/layer/zipcheck"
)

// fitsItsVerdict reports whether a finding has a severity that the manual gives its code.
// The helper check asks it of every finding in this package's tests.
func fitsItsVerdict(f zipcheck.Finding, o zipcheck.Options) bool {
	kinds := zipcheck.Kinds()
	verdict := kinds[slices.IndexFunc(kinds, func(k zipcheck.Kind) bool { return k.Code == f.Code })].Verdict
	switch f.Severity {
	case zipcheck.Repaired:
		return verdict == zipcheck.Repairable
	case zipcheck.Warning:
		return verdict != zipcheck.AlwaysRefused
	default:
		return verdict == zipcheck.AlwaysRefused || verdict != zipcheck.OnlyWarning && !o.WarnOnly
	}
}
