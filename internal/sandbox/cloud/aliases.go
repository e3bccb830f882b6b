package cloud

import (
	"cmp"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// This file has the published versions and the aliases of users' functions.

var aliasName = regexp.MustCompile(`^[a-zA-Z0-9_-]*[a-zA-Z_-][a-zA-Z0-9_-]*$`)

// lambdaPage returns the page that the request asks for, which is never over 50 items.
func lambdaPage[T any](q *request, items []T) ([]T, any) {
	size, _ := strconv.Atoi(q.r.URL.Query().Get("MaxItems"))
	return page(items, q.r.URL.Query().Get("Marker"), min(cmp.Or(max(size, 0), 50), 50))
}

func (q *request) publishVersion(in struct {
	RevisionID, CodeSha256 string
	Description            *string
}) (any, error) {
	f, err := q.changeable(in.RevisionID)
	if err != nil {
		return nil, err
	}
	if has := f.versions[latest]["CodeSha256"]; in.CodeSha256 != "" && in.CodeSha256 != has {
		return nil, invalid("CodeSHA256 (%s) is different from current CodeSHA256 in $LATEST (%s).", in.CodeSha256, has)
	}
	q.w.WriteHeader(http.StatusCreated)
	return q.readable(f.qualified(q.snapshot(f, in.Description))), nil
}

// snapshot publishes $LATEST unless it is unchanged, and returns the version. As in Lambda, $LATEST gets a new revision.
func (c *Cloud) snapshot(f *consumer, description *string) string {
	config := maps.Clone(f.versions[latest])
	if config["RevisionId"] == f.publishedFrom {
		return strconv.Itoa(f.published)
	}
	f.published, f.publishedFrom = f.published+1, c.nextID()
	f.versions[latest] = maps.Clone(config)
	f.versions[latest]["RevisionId"] = f.publishedFrom
	version := strconv.Itoa(f.published)
	config["Version"], config["RevisionId"] = version, c.nextID()
	if description != nil {
		config["Description"] = *description
	}
	if snapStart, _ := config["SnapStart"].(object); snapStart["ApplyOn"] == "PublishedVersions" {
		config["State"], config["SnapStart"] = "Pending", object{"ApplyOn": "PublishedVersions", "OptimizationStatus": "On"}
		f.starting[version] = time.Now().Add(cmp.Or(f.updates.Take, updateTime))
	}
	f.versions[version], f.images[version] = config, f.images[latest]
	return version
}

// endStarts ends the wait of each SnapStart version whose time has come.
func (f *consumer) endStarts() {
	for version, ends := range f.starting {
		if time.Now().Before(ends) {
			continue
		}
		config := maps.Clone(f.versions[version])
		config["State"] = "Active"
		if f.updates.StartFailure != "" {
			config["State"], config["StateReason"] = "Failed", f.updates.StartFailure
		}
		f.versions[version] = config
		delete(f.starting, version)
	}
}

func (q *request) listVersionsByFunction(struct{}) (any, error) {
	f, _, err := q.consumer()
	if err != nil {
		return nil, err
	}
	names, next := lambdaPage(q, slices.Sorted(maps.Keys(f.versions)))
	var versions []object
	for _, version := range names {
		versions = append(versions, q.listed(f, version))
	}
	return object{"Versions": versions, "NextMarker": next}, nil
}

type routing struct{ AdditionalVersionWeights map[string]float64 }

type aliasInput struct {
	Name, FunctionVersion, Description string
	RoutingConfig                      routing
}

func (q *request) createAlias(in aliasInput) (any, error) {
	f, _, err := q.consumer()
	switch {
	case err != nil:
		return nil, err
	case !aliasName.MatchString(in.Name) || len(in.Name) > 128:
		return nil, constraint("name")
	case f.aliases[in.Name] != nil:
		return nil, fail(http.StatusConflict, "ResourceConflictException", "Alias already exists: %s:%s", f.arn(), in.Name)
	}
	alias, err := q.putAlias(f, in)
	if err == nil {
		q.w.WriteHeader(http.StatusCreated)
	}
	return alias, err
}

// putAlias checks an alias, and stores it as a new revision.
func (q *request) putAlias(f *consumer, in aliasInput) (object, error) {
	if f.versions[in.FunctionVersion] == nil {
		return nil, noFunction(f.arn() + ":" + in.FunctionVersion)
	}
	if err := f.checkRouting(in); err != nil {
		return nil, err
	}
	alias := object{
		"AliasArn": f.arn() + ":" + in.Name, "Name": in.Name, "FunctionVersion": in.FunctionVersion,
		"Description": in.Description, "RevisionId": q.nextID(),
	}
	if len(in.RoutingConfig.AdditionalVersionWeights) > 0 {
		alias["RoutingConfig"] = in.RoutingConfig
	}
	f.aliases[in.Name] = alias
	return alias, nil
}

// alias finds the alias that the request names.
func (q *request) alias() (*consumer, object, error) {
	f, _, err := q.consumer()
	if err != nil {
		return nil, nil, err
	}
	name := path.Base(q.r.URL.Path)
	if f.aliases[name] == nil {
		return nil, nil, fail(http.StatusNotFound, "ResourceNotFoundException", "Alias not found: %s:%s", f.arn(), name)
	}
	return f, f.aliases[name], nil
}

func (q *request) getAlias(struct{}) (any, error) {
	_, alias, err := q.alias()
	return alias, err
}

// updateAlias keeps what the request leaves out, the weights too.
func (q *request) updateAlias(in struct {
	RevisionID, FunctionVersion string
	Description                 *string
	RoutingConfig               *routing
}) (any, error) {
	f, old, err := q.alias()
	if err != nil {
		return nil, err
	}
	if in.RevisionID != "" && in.RevisionID != old["RevisionId"] {
		return nil, errStaleRevision
	}
	next := aliasInput{
		Name: old["Name"].(string), Description: old["Description"].(string),
		FunctionVersion: cmp.Or(in.FunctionVersion, old["FunctionVersion"].(string)),
	}
	next.RoutingConfig, _ = old["RoutingConfig"].(routing)
	if in.Description != nil {
		next.Description = *in.Description
	}
	if in.RoutingConfig != nil {
		next.RoutingConfig = *in.RoutingConfig
	}
	return q.putAlias(f, next)
}

func (f *consumer) checkRouting(in aliasInput) error {
	weights := in.RoutingConfig.AdditionalVersionWeights
	if len(weights) > 1 {
		return invalid("Number of items in AdditionalVersionWeights cannot be greater than 1")
	}
	for version, weight := range weights {
		switch {
		case weight < 0 || weight > 1 || version == latest:
			return constraint("routingConfig.additionalVersionWeights")
		case in.FunctionVersion == latest:
			return invalid("$LATEST is not supported for an alias pointing to more than 1 version")
		case version == in.FunctionVersion:
			return invalid("Invalid function version %s. Function version %[1]s is already included in routing configuration.", version)
		case f.versions[version] == nil:
			return noFunction(f.arn() + ":" + version)
		}
	}
	return nil
}

func (q *request) listAliases(struct{}) (any, error) {
	f, _, err := q.consumer()
	if err != nil {
		return nil, err
	}
	only := q.r.URL.Query().Get("FunctionVersion")
	var aliases []object
	for _, name := range slices.Sorted(maps.Keys(f.aliases)) {
		if only == "" || f.aliases[name]["FunctionVersion"] == only {
			aliases = append(aliases, f.aliases[name])
		}
	}
	aliases, next := lambdaPage(q, aliases)
	return object{"Aliases": aliases, "NextMarker": next}, nil
}
