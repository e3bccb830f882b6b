package handler

import "github.com/restock/restock/internal/mirror/plan"

// Repeatable implements queue.Request. A rollback, a resume, a force and a skipped wait
// are a person's decisions about what upstream and the mirror had at one moment.
func (r Request) Repeatable() bool {
	sync, isSync := r.decode().(plan.Sync)
	return isSync && !sync.Force && !r.SkipWait
}
