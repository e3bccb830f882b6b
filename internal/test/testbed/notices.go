package testbed

import "github.com/restock/restock/internal/sandbox"

// Notices returns what the notice topic has delivered, oldest first.
func (w *World) Notices() []string {
	var messages []string
	for _, e := range w.Events() {
		if message, ok := sandbox.NoticeOf(e); ok {
			messages = append(messages, message)
		}
	}
	return messages
}
