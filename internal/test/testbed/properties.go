package testbed

import (
	"errors"
	"flag"
	"strconv"

	"github.com/restock/restock/internal/sandbox/sample"
)

// SeedProperties has each of a package's property tests try the same cases, this many, in every run.
// It is for TestMain. The flags -rapid.seed and -rapid.checks still override it.
func SeedProperties(checks int) {
	sample.Must(0, errors.Join(
		flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", strconv.Itoa(checks)), flag.Set("rapid.nofailfile", "true"),
	))
}
