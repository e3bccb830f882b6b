package registry

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/restock/restock/internal/base/retry"
)

// quotaWait is when to ask again after a spent pull quota with no Retry-After.
const quotaWait = 15 * time.Minute

// quotas remembers which requests to one host have met a spent pull quota.
type quotas struct {
	mu    sync.Mutex
	spent map[quotaKey]*retry.Later
}

// A quotaKey is narrow because Docker Hub exempts some repositories, and most often HEADs.
type quotaKey struct{ method, repository string }

func quotaKeyOf(req *http.Request) quotaKey { return quotaKey{req.Method, repositoryOf(req)} }

// check returns a *retry.Later if the request would only meet a spent quota again.
func (q *quotas) check(req *http.Request) error {
	if kindOf(req) != "manifests" {
		return nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	spent := q.spent[quotaKeyOf(req)]
	if spent == nil || !time.Now().Before(spent.Until) {
		return nil
	}
	return spent
}

// note returns a *retry.Later, and remembers it, if a 429 says that a quota is spent.
func (q *quotas) note(host string, req *http.Request, resp *http.Response) error {
	wait := quotaReturnsIn(req, resp)
	if wait == 0 {
		return nil
	}
	key := quotaKeyOf(req)
	spent := &retry.Later{
		Reason: fmt.Sprintf("throttled by %s: its pull quota is spent for %s; a login raises it", host, key.repository),
		Until:  time.Now().Add(wait), QuotaOf: host,
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.spent == nil {
		q.spent = map[quotaKey]*retry.Later{}
	}
	q.spent[key] = spent
	return spent
}

// quotaReturnsIn returns 0 for a 429 that is an ordinary throttle.
func quotaReturnsIn(req *http.Request, resp *http.Response) time.Duration {
	remaining, _, _ := strings.Cut(resp.Header.Get("Ratelimit-Remaining"), ";")
	noneLeft := remaining == "0"
	// A HEAD costs no pull, so it has met the quota only if the reply says so.
	mayBeQuota := req.Method == http.MethodGet || req.Method == http.MethodHead && noneLeft
	if kindOf(req) != "manifests" || !mayBeQuota {
		return 0
	}
	wait := retryAfter(resp)
	switch {
	case wait > maxThrottleWait:
		return wait
	case wait == 0 && noneLeft:
		return quotaWait
	}
	return 0
}
