package layer

// Repeatable implements queue.Request. A rollback, resume, prune or retirement
// is a person's decision about one moment, and so is a force that names no release.
func (r Request) Repeatable() bool {
	if r.Action == ActionPublish {
		return r.Force == "" || r.ForceAfter != nil
	}
	return r.Action == actionUnshare || r.Envelope.Repeatable()
}
