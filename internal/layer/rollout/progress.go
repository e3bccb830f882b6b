package rollout

import (
	"fmt"
	"sync"
)

// longestSilence is how many functions may end without a line of progress.
const longestSilence = 50

// progress tells how far a rollout has got at each quarter, so that its lines leave the screen to the result.
type progress struct {
	tell  func(news string)
	total int

	mu   sync.Mutex
	done int
}

// add counts a function whose work has ended, in whatever way.
func (p *progress) add() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done++
	if every := min((p.total+3)/4, longestSilence); p.done%every == 0 && p.done < p.total {
		p.tell(fmt.Sprintf("%d of %d functions so far", p.done, p.total))
	}
}
