package state

// CausesPrefix is where each job keeps what it has announced, and the failures that no other record holds.
const CausesPrefix = "causes/"

// CausesKey returns the key of a job's Causes record. The job is telemetry's name for it.
func CausesKey(job string) string { return CausesPrefix + job + recordSuffix }
