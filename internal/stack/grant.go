package stack

import (
	"github.com/restock/restock/internal/worker"
	"github.com/restock/restock/internal/worker/telemetry"
)

// A Grant is one statement of a policy.
type Grant struct {
	Actions string // separated by spaces
	On      []string
	When    Conditions
	// Why is the reason for a wildcard in On. It goes into the CDK's template.
	Why string
}

// Conditions are a statement's conditions, by operator.
type Conditions = map[string]any

// Equals returns the condition that a key has a value.
func Equals(key, value string) Conditions {
	return Conditions{"StringEquals": map[string]string{key: value}}
}

func list(values ...string) []string { return values }

// policy collects a role's grants.
type policy []Grant

func (r *policy) allow(g Grant) {
	if len(g.On) > 0 {
		*r = append(*r, g)
	}
}

// WriteLogs lets a function write to its log group.
// Without logs:CreateLogGroup, late lines cannot bring a deleted group back.
func WriteLogs(groupARN string) Grant {
	return Grant{Actions: "logs:CreateLogStream logs:PutLogEvents", On: list(groupARN)}
}

// Grants returns what a function's role needs for its work.
func (s *Stack) Grants(spec worker.Spec) []Grant {
	var r policy
	switch spec.Name {
	case worker.LayerPublisher.Name:
		s.permitJob(&r, s.Layers)
		s.permitLayers(&r)
	case worker.ImageMirror.Name:
		s.permitJob(&r, s.Mirror)
		s.permitMirror(&r)
	default:
		s.permitLifecycle(&r)
	}
	return r
}

func (s *Stack) permitJob(r *policy, job Function) {
	r.allow(Grant{
		Actions: "sqs:ReceiveMessage sqs:DeleteMessage sqs:GetQueueAttributes sqs:ChangeMessageVisibility sqs:SendMessage",
		On:      list(job.QueueARN),
	})
	r.allow(Grant{
		Actions: "sqs:ReceiveMessage sqs:DeleteMessage sqs:GetQueueAttributes sqs:ChangeMessageVisibility", On: list(job.DeadLetterARN),
	})
	// One call may carry several events, so the key has several values.
	ourEvents := Conditions{"ForAllValues:StringEquals": map[string]string{"events:source": telemetry.Namespace}}
	r.allow(Grant{Actions: "events:PutEvents", On: list(s.ARN("events", "event-bus/default")), When: ourEvents})
}

// LifecycleInvokes lets stack-lifecycle invoke itself, and image-mirror if a destroy asks that.
// It needs a policy of its own. The function depends on its role's main policy, which therefore
// cannot name it. Nor can that name image-mirror, whose environment names this function.
func (s *Stack) LifecycleInvokes() Grant {
	invoked := list(s.Lifecycle.ARN)
	if s.KeepsIrreplaceable() {
		invoked = append(invoked, s.Mirror.ARN)
	}
	return Grant{Actions: "lambda:InvokeFunction", On: invoked}
}

// Empty lets stack-lifecycle empty a repository that was handed over.
func Empty(repositoryARN string) Grant { return Grant{Actions: emptyActions, On: list(repositoryARN)} }

// Upload returns what it takes to upload layers' zips.
func (s *Stack) Upload() []Grant {
	grants := []Grant{{Actions: "s3:PutObject s3:AbortMultipartUpload", On: s.zipARNs()}}
	if s.Encrypted {
		// A multipart upload decrypts too.
		grants = append(grants, s.useKey("kms:GenerateDataKey kms:Decrypt"))
	}
	return grants
}

// Pull returns what it takes to list and pull every mirrored image, and to learn the regions that have them.
func (s *Stack) Pull() []Grant {
	pull := Grant{Actions: pullActions + " ecr:ListImages", On: s.configuredRepositories(), When: s.owned()}
	return []Grant{ecrLogin, pull, s.readDeployment()}
}

// Request returns what it takes to request an image.
func (s *Stack) Request() []Grant {
	alias := ":" + worker.RequestAlias
	return append(s.Pull(), Grant{Actions: "lambda:InvokeFunction", On: list(s.Mirror.ARN+alias, s.Lifecycle.ARN+alias)})
}

// useKey allows actions on the key that encrypts the zips.
func (s *Stack) useKey(actions string) Grant {
	if s.KeyARN != "" {
		return Grant{Actions: actions, On: list(s.KeyARN)}
	}
	g := s.decryptVia("s3", "aws:s3:arn", list(s.BucketARN, s.BucketARN+"/*"),
		"The bucket's key is not known, or only by an alias. The conditions limit this to that bucket.")
	g.Actions = actions
	return g
}
