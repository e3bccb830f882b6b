package rollout

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/restock/restock/internal/base/awsx"
	"github.com/restock/restock/internal/base/parallel"
	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/problem"
)

// This file decides which functions a rollout is about.

// pick returns the functions that have one of the names and all the tags.
// With an error, it still returns those whose tags it could read.
func (c *Client) pick(ctx context.Context, region string, users []User, o Options) ([]string, error) {
	var named []string
	for _, user := range users {
		if len(o.Functions) == 0 || slices.ContainsFunc(o.Functions, func(name string) bool { return c.isNamed(user, name) }) {
			named = append(named, user.Function)
		}
	}
	named = distinct(named)
	if len(o.Tags) == 0 {
		return named, nil
	}
	tags, errs := parallel.Map(concurrency, named, func(function string) ([]string, error) { return c.tags(ctx, region, function) })
	var picked []string
	for i, function := range named {
		if !slices.ContainsFunc(o.Tags, func(tag string) bool { return !slices.Contains(tags[i], tag) }) {
			picked = append(picked, function)
		}
	}
	if errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil }); len(errs) > 0 {
		return picked, fmt.Errorf("left out %s whose tags cannot be read: %w", text.Count(len(errs), "function"), errs[0])
	}
	return picked, nil
}

// isNamed reports whether name is the name or the ARN of a user's function.
func (c *Client) isNamed(user User, name string) bool {
	afterPartition := fmt.Sprintf(":lambda:%s:%s:function:%s", user.Region, c.account, user.Function)
	return name == user.Function || strings.HasPrefix(name, "arn:") && strings.HasSuffix(name, afterPartition)
}

// tags returns a function's tags as KEY=VALUE. A listing has none, and GetFunction has a larger quota than ListTags.
func (c *Client) tags(ctx context.Context, region, function string) ([]string, error) {
	out, err := c.getFunction(region).GetFunction(ctx, &lambda.GetFunctionInput{FunctionName: &function})
	switch {
	case awsx.Status(err) == http.StatusNotFound:
		return nil, nil // deleted since it was listed
	case err != nil:
		return nil, fmt.Errorf("%s: %w", function, err)
	case out.TagsError != nil:
		return nil, fmt.Errorf("%s: %s: %s", function, aws.ToString(out.TagsError.ErrorCode), aws.ToString(out.TagsError.Message))
	}
	var tags []string
	for key, value := range out.Tags {
		tags = append(tags, key+"="+value)
	}
	return tags, nil
}

// checkPicks refuses a name, tags or an alias that match nothing, so that a mistyped one is no success.
func (c *Client) checkPicks(l Layer, o Options, regions []regionState, problems []Problem) error {
	mistake := c.unmatched(l, o, regions)
	switch {
	case mistake == "":
		return nil
	case len(problems) > 0:
		return fmt.Errorf("as far as could be seen, %s, so nothing was changed; %s could not be searched in full: %s",
			mistake, problems[0].Region, problems[0].Error)
	}
	advice := "%s lists the functions and their aliases"
	if len(o.Functions) > 0 {
		advice += "; name a function with no version or alias"
	}
	return problem.WithAdvice(errors.New(mistake+", so nothing was changed"), advice, problem.Run("users", l.Name))
}

// unmatched describes the first pick that matches nothing, or returns "".
func (c *Client) unmatched(l Layer, o Options, regions []regionState) string {
	var picked, others []User
	var aliases []string
	for _, s := range regions {
		picked, others, aliases = append(picked, s.picked...), append(others, s.others...), append(aliases, s.aliasNames...)
	}
	// A published version that no alias leads to is nothing that could move.
	picked = slices.DeleteFunc(picked, func(u User) bool { return u.Kind == Version })
	for _, name := range o.Functions {
		if !slices.ContainsFunc(slices.Concat(picked, others), func(u User) bool { return c.isNamed(u, name) }) {
			return fmt.Sprintf("no function %q has the layer %s", name, l.Name)
		}
	}
	if len(o.Tags) > 0 && len(picked) == 0 {
		among := "function"
		if len(o.Functions) > 0 {
			among = "function that you named"
		}
		return fmt.Sprintf("no %s has both the layer %s and the tags %q", among, l.Name, o.Tags)
	}
	for _, name := range o.Aliases {
		if !slices.Contains(aliases, name) {
			return fmt.Sprintf("no picked function with the layer %s has an alias %q", l.Name, name)
		}
	}
	return ""
}
