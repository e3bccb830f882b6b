package cloud

import (
	"maps"
	"strings"
	"unicode/utf8"
)

// This file has the tags of users' functions.

// Lambda's limits on tags.
const (
	maxFunctionTags     = 50
	maxFunctionTagKey   = 128
	maxFunctionTagValue = 256
)

// tagged finds the request's function. Tags go by its full ARN, and never belong to a version or an alias.
func (q *request) tagged() (*consumer, error) {
	if !strings.Contains(q.r.URL.Path, "/tags/"+ARN("lambda", q.Region, "function:")) {
		return nil, constraint("resource")
	}
	f, qualifier, err := q.consumer()
	if err == nil && qualifier != "" {
		return nil, invalid("Tags on function aliases and versions are not supported. Please specify a function ARN.")
	}
	return f, err
}

func (q *request) addTags(f *consumer, tags map[string]string) error {
	if len(tags) == 0 {
		return nil
	}
	if err := q.need("lambda", "TagResource", f.arn(), nil); err != nil {
		return err
	}
	all := map[string]string{}
	maps.Copy(all, f.tags)
	for key, value := range tags {
		tooLong := utf8.RuneCountInString(key) > maxFunctionTagKey || utf8.RuneCountInString(value) > maxFunctionTagValue
		if key == "" || strings.HasPrefix(key, "aws:") || tooLong {
			return invalid("The tag %q is not valid.", key)
		}
		all[key] = value
	}
	if len(all) > maxFunctionTags {
		return invalid("Number of tags exceeds resource tag limit.")
	}
	f.tags = all
	return nil
}

func (q *request) tagFunction(in struct{ Tags map[string]string }) (any, error) {
	f, err := q.tagged()
	if err != nil {
		return nil, err
	}
	if len(in.Tags) == 0 {
		return nil, invalid("An error occurred and the request cannot be processed.")
	}
	return object{}, q.addTags(f, in.Tags)
}

func (q *request) untagFunction(struct{}) (any, error) {
	f, err := q.tagged()
	if err != nil {
		return nil, err
	}
	f.tags = maps.Clone(f.tags) // a reply may still be reading the old ones
	for _, key := range q.r.URL.Query()["tagKeys"] {
		delete(f.tags, key)
	}
	return object{}, nil
}

func (q *request) listTags(struct{}) (any, error) {
	f, err := q.tagged()
	if err != nil {
		return nil, err
	}
	return object{"Tags": f.tags}, nil
}

// withTags completes GetFunction's reply. Without the right to list tags, the call still succeeds.
func (q *request) withTags(f *consumer, reply object) object {
	if err := q.need("lambda", "ListTags", f.arn(), nil); err != nil {
		reply["TagsError"] = object{"ErrorCode": asError(err).Code, "Message": asError(err).Message}
	} else if len(f.tags) > 0 {
		reply["Tags"] = f.tags
	}
	return reply
}
