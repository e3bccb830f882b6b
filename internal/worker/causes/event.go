package causes

import (
	"time"

	"github.com/restock/restock/internal/state"
	"github.com/restock/restock/internal/view/alert"
	"github.com/restock/restock/internal/worker/telemetry"
)

// about is what both events say of their cause. A field that does not apply is empty.
type about struct {
	Job     string          `json:"job"`
	Code    state.CauseCode `json:"code"`
	Host    string          `json:"host"`
	Service string          `json:"service"`
	Region  string          `json:"region"`
	Name    string          `json:"name"`
	Since   time.Time       `json:"since"`
	Message string          `json:"message"`
}

type started struct {
	about
	Count   int      `json:"count"`
	Names   []string `json:"names"`
	Served  int      `json:"served"`
	Missing int      `json:"missing"`
}

func (started) DetailType() string { return telemetry.ProblemStarted }

type ended struct {
	about
	Ended time.Time `json:"ended"`
}

func (ended) DetailType() string { return telemetry.ProblemEnded }

func eventOf(deployment, job string, n state.Notice) telemetry.Event {
	a := about{Job: job, Code: n.Code, Host: n.Host, Service: n.Service, Region: n.Region, Name: n.Name, Since: n.Since}
	a.Message = alert.Job{Deployment: deployment, Layers: job == telemetry.LayersJob}.Message(n)
	if !n.Ended.IsZero() {
		return ended{about: a, Ended: n.Ended}
	}
	return started{about: a, Count: n.Count, Names: append([]string{}, n.Names...), Served: n.Served, Missing: n.Missing}
}
