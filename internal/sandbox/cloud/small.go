package cloud

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
)

// This file has the services of which restock uses a call or three.

type secret struct{ arn, value string }

// SetSecret creates or rotates a secret, under a customer's KMS key.
func (c *Cloud) SetSecret(region, name, value string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.region(region).setSecret(name, value)
}

func (r *region) setSecret(name, value string) {
	r.secrets[name] = secret{ARN("secretsmanager", r.name, "secret:"+name+"-AbCdEf"), value}
}

func (q *request) createSecret(in struct{ Name, SecretString string }) (any, error) {
	q.region(q.Region).setSecret(in.Name, in.SecretString)
	return object{"Name": in.Name, "ARN": q.region(q.Region).secrets[in.Name].arn}, nil
}

func (q *request) getSecretValue(in struct{ SecretID string }) (any, error) {
	for name, s := range q.region(q.Region).secrets {
		if in.SecretID == name || in.SecretID == s.arn {
			return object{"ARN": s.arn, "Name": name, "SecretString": s.value}, cmp.Or(q.allow(s.arn, nil), q.decrypt("secretsmanager", "SecretARN", s.arn))
		}
	}
	return nil, fail(http.StatusBadRequest, "ResourceNotFoundException", "Secrets Manager can't find the specified secret.")
}

// Event is an event that was put on the bus.
type Event struct{ Source, DetailType, Detail string }

// Events returns the latest events, oldest first.
func (c *Cloud) Events() []Event {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.events)
}

// AddRule calls target with each event from now on. Target must not call the Cloud.
func (c *Cloud) AddRule(target func(Event)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rules = append(c.rules, target)
}

func (q *request) putEvents(in struct{ Entries []Event }) (any, error) {
	if len(in.Entries) < 1 || len(in.Entries) > 10 {
		return nil, fail(http.StatusBadRequest, "ValidationException", "Give 1 to 10 entries")
	}
	var results []object
	for _, e := range in.Entries {
		if err := q.allow(ARN("events", q.Region, "event-bus/default"), map[string]string{"events:source": e.Source}); err != nil {
			return nil, err
		}
		if !json.Valid([]byte(e.Detail)) {
			results = append(results, object{"ErrorCode": "MalformedDetail"})
			continue
		}
		q.events = append(q.events[max(len(q.events)-9999, 0):], e)
		for _, target := range q.rules {
			target(e)
		}
		results = append(results, object{"EventId": q.nextID()})
	}
	return object{"Entries": results}, nil
}
