package config

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	ratePattern = regexp.MustCompile(`^rate\(([1-9]\d{0,4}) (minute|hour|day)(s?)\)$`)
	cronPattern = regexp.MustCompile(`^cron\(((?:[0-9A-Za-z*?,/#-]+ ){5}[0-9*,/-]+)\)$`)
	numbers     = regexp.MustCompile(`(^|[,-])(\d+)`)
	rateUnits   = map[string]time.Duration{"minute": time.Minute, "hour": time.Hour, "day": 24 * time.Hour}
)

func (c *checker) schedule(key, expr string) string {
	expr = strings.Join(strings.Fields(expr), " ")
	if m := ratePattern.FindStringSubmatch(expr); m != nil {
		if plural := m[1] != "1"; plural != (m[3] == "s") {
			c.bad(key, expr, "is refused by EventBridge, where the unit must agree with the number; write rate(%s %s%s)", m[1], m[2], map[bool]string{true: "s"}[plural])
		}
		return expr
	}
	m := cronPattern.FindStringSubmatch(expr)
	if m == nil {
		c.bad(key, expr, "is not an EventBridge schedule; write rate(6 hours), or cron with six fields such as cron(0 3 * * ? *)")
		return expr
	}
	fields := strings.Fields(m[1])
	if (fields[2] == "?") == (fields[4] == "?") {
		c.bad(key, expr, "must have ? as exactly one of day-of-month and day-of-week; write it like cron(0 3 * * ? *)")
	}
	for i, bounds := range [][2]int{{0, 59}, {0, 23}, {1, 31}, {1, 12}, {1, 7}, {1970, 2199}} {
		for _, found := range numbers.FindAllStringSubmatch(fields[i], -1) {
			if n, _ := strconv.Atoi(found[2]); n < bounds[0] || n > bounds[1] {
				c.bad(key, expr, "has %s in field %d; use %d to %d there", found[2], i+1, bounds[0], bounds[1])
			}
		}
	}
	return expr
}

// Period returns the longest gap between two runs of a checked schedule. It
// reports false for a cron expression that skips whole days.
func Period(expr string) (time.Duration, bool) {
	if m := ratePattern.FindStringSubmatch(expr); m != nil {
		n, _ := strconv.Atoi(m[1])
		return time.Duration(n) * rateUnits[m[2]], true
	}
	m := cronPattern.FindStringSubmatch(expr)
	if m == nil {
		return 0, false
	}
	fields := strings.Fields(m[1])
	switch {
	case strings.Trim(strings.Join(fields[2:], ""), "*?") != "":
		return 0, false
	case fields[1] == "*":
		return time.Hour, true
	}
	return 24 * time.Hour, true
}
