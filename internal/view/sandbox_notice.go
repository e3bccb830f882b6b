package view

// TopicNotice shows a notice as the topic delivers it, which is between double quotes.
func (p *Printer) TopicNotice(message string) { p.logf("NoticeTopic: %q", message) }
