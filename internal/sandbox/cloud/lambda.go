package cloud

import (
	"context"
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
)

// A Function serves Lambda's Invoke.
type Function func(ctx context.Context, payload []byte) ([]byte, error)

// SetFunction deploys a function, or deletes it if f is nil.
func (c *Cloud) SetFunction(name string, f Function) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.invoke[name] = f
}

type aliasKey struct{}

// SetAlias gives a function an alias of $LATEST.
func (c *Cloud) SetAlias(name, alias string) {
	c.SetFunction(name+":"+alias, func(ctx context.Context, payload []byte) ([]byte, error) {
		c.mu.Lock()
		f := c.invoke[name]
		c.mu.Unlock()
		if f == nil {
			return nil, fail(http.StatusNotFound, "ResourceNotFoundException", "Function not found: %s", name)
		}
		return f(context.WithValue(ctx, aliasKey{}, alias), payload)
	})
}

// InvokedAlias returns the alias that an invocation came through, or "".
func InvokedAlias(ctx context.Context) string {
	alias, _ := ctx.Value(aliasKey{}).(string)
	return alias
}

// functionName returns NAME or NAME:QUALIFIER, from a name or an ARN and a qualifier.
func (q *request) functionName() string {
	_, rest, found := strings.Cut(q.r.URL.Path, "/functions/")
	if !found {
		_, rest, _ = strings.Cut(q.r.URL.Path, "/tags/")
	}
	name, _, _ := strings.Cut(rest, "/")
	if _, inARN, ok := strings.Cut(name, ":function:"); ok {
		name = inARN
	}
	if qualifier := q.r.URL.Query().Get("Qualifier"); qualifier != "" {
		name += ":" + qualifier
	}
	return name
}

var lambdaRoutes = []struct {
	pattern   *regexp.Regexp
	name      string
	operation operation
}{
	{regexp.MustCompile(`^POST /layers/([^/]+)/versions$`), "PublishLayerVersion", op((*request).publishLayerVersion)},
	{regexp.MustCompile(`^GET /layers/([^/]+)/versions$`), "ListLayerVersions", op((*request).listLayerVersions)},
	{regexp.MustCompile(`^GET /layers/([^/]+)/versions/(\d+)$`), "GetLayerVersion", op((*request).getLayerVersion)},
	{regexp.MustCompile(`^DELETE /layers/([^/]+)/versions/(\d+)$`), "DeleteLayerVersion", op((*request).deleteLayerVersion)},
	{regexp.MustCompile(`^POST /layers/([^/]+)/versions/(\d+)/policy$`), "AddLayerVersionPermission", op((*request).addPermission)},
	{regexp.MustCompile(`^GET /layers/([^/]+)/versions/(\d+)/policy$`), "GetLayerVersionPolicy", op((*request).getPolicy)},
	{regexp.MustCompile(`^DELETE /layers/([^/]+)/versions/(\d+)/policy/([^/]+)$`), "RemoveLayerVersionPermission", op((*request).removePermission)},
	{regexp.MustCompile(`^GET /functions$`), "ListFunctions", op((*request).listFunctions)},
	{regexp.MustCompile(`^POST /functions$`), "CreateFunction", op((*request).createFunction)},
	{regexp.MustCompile(`^GET /functions/([^/]+)$`), "GetFunction", op((*request).getFunction)},
	{regexp.MustCompile(`^PUT /functions/([^/]+)/code$`), "UpdateFunctionCode", op((*request).updateFunctionCode)},
	{regexp.MustCompile(`^GET /functions/([^/]+)/configuration$`), "GetFunctionConfiguration", op((*request).getFunctionConfiguration)},
	{regexp.MustCompile(`^PUT /functions/([^/]+)/configuration$`), "UpdateFunctionConfiguration", op((*request).updateFunctionConfiguration)},
	{regexp.MustCompile(`^POST /functions/([^/]+)/versions$`), "PublishVersion", op((*request).publishVersion)},
	{regexp.MustCompile(`^POST /functions/([^/]+)/aliases$`), "CreateAlias", op((*request).createAlias)},
	{regexp.MustCompile(`^GET /functions/([^/]+)/aliases$`), "ListAliases", op((*request).listAliases)},
	{regexp.MustCompile(`^GET /functions/([^/]+)/aliases/[^/]+$`), "GetAlias", op((*request).getAlias)},
	{regexp.MustCompile(`^PUT /functions/([^/]+)/aliases/[^/]+$`), "UpdateAlias", op((*request).updateAlias)},
	{regexp.MustCompile(`^GET /functions/([^/]+)/versions$`), "ListVersionsByFunction", op((*request).listVersionsByFunction)},
	{regexp.MustCompile(`^GET /tags/([^/]+)$`), "ListTags", op((*request).listTags)},
	{regexp.MustCompile(`^POST /tags/([^/]+)$`), "TagResource", op((*request).tagFunction)},
	{regexp.MustCompile(`^DELETE /tags/([^/]+)$`), "UntagResource", op((*request).untagFunction)},
	{regexp.MustCompile(`^POST /functions/([^/]+)/invocations$`), "Invoke", (*request).invokeFunction},
}

func (q *request) serveLambda() {
	_, path, _ := strings.Cut(strings.Trim(q.r.URL.Path, "/"), "/") // after the API's date
	for _, route := range lambdaRoutes {
		if m := route.pattern.FindStringSubmatch(q.r.Method + " /" + path); m != nil {
			for i, name := range []string{"name", "number", "statement"}[:len(m)-1] {
				q.r.SetPathValue(name, m[i+1][strings.LastIndexByte(m[i+1], ':')+1:]) // a name may be an ARN
			}
			withinQuota := withinLambdaQuota
			if route.name == "GetFunction" {
				withinQuota = withinGetFunctionQuota
			}
			q.run(route.name, withinQuota(route.operation))
			return
		}
	}
	q.run("", nil)
}

func (q *request) invokeFunction(payload []byte) (any, error) {
	name := q.functionName()
	q.mu.Lock()
	f, err := q.invoke[name], q.allow(ARN("lambda", q.Region, "function:"+name), nil)
	q.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if f == nil {
		return nil, fail(http.StatusNotFound, "ResourceNotFoundException", "Function not found: %s", name)
	}
	// A function runs on when its caller hangs up.
	ctx := context.WithoutCancel(q.r.Context())
	if q.r.Header.Get("X-Amz-Invocation-Type") == "Event" {
		go f(ctx, payload) //nolint:errcheck // nobody waits for an asynchronous invocation
		q.w.WriteHeader(http.StatusAccepted)
		return []byte{}, nil
	}
	out, err := f(ctx, payload)
	if err != nil {
		q.w.Header().Set("X-Amz-Function-Error", "Unhandled")
		return json.Marshal(object{"errorMessage": err.Error()})
	}
	return out, nil
}
