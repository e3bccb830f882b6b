package cloud

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// This file keeps users' functions, which have settings and are never run.

const (
	latest = "$LATEST"
	// updateTime is how long an update is under way, unless a test says otherwise.
	updateTime = 500 * time.Millisecond
)

// statusFields are those that ListFunctions leaves out.
var statusFields = []string{"State", "StateReason", "LastUpdateStatus", "LastUpdateStatusReason", "LastUpdateStatusReasonCode"}

type consumer struct {
	// versions are configurations as Lambda gives them. Their values are replaced, never changed.
	versions map[string]object
	aliases  map[string]object
	tags     map[string]string
	// starting has the SnapStart versions that are pending, and until when.
	starting map[string]time.Time
	// images has the Code that GetFunction gives for each version of a container function.
	images   map[string]object
	unzipped uint64 // of its own code
	// published is the last version's number, and publishedFrom the revision that it was made from.
	published     int
	publishedFrom any

	updates Updates
	// before is the configuration that the update under way replaces, at ends.
	before object
	ends   time.Time
}

// Updates say how a function's updates go.
type Updates struct {
	// Take replaces the usual half second.
	Take time.Duration
	// Failure is the reason why they fail, if they do.
	Failure string
	// Revert has a failed update show the old settings again. AWS does not say which it shows.
	Revert bool
	// StartFailure is the reason why its SnapStart versions fail, if they do.
	StartFailure string
}

// SetUpdates steers the updates of a function that exists.
func (c *Cloud) SetUpdates(region, name string, updates Updates) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f := c.region(region).consumers[name]
	c.endUpdate(f)
	f.updates = updates
}

// SetConsumer stands for a user's function, or its NAME:VERSION, that uses these
// layer versions. Unlike CreateFunction, it checks nothing.
func (c *Cloud) SetConsumer(region, qualified string, layerARNs ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	name, version, _ := strings.Cut(qualified, ":")
	consumers := c.region(region).consumers
	if consumers[name] == nil {
		consumers[name] = c.newConsumer(region, name)
	}
	var layers []object
	for _, arn := range layerARNs {
		layers = append(layers, object{"Arn": arn})
	}
	config := maps.Clone(consumers[name].versions[latest])
	config["Version"], config["Layers"], config["RevisionId"] = cmp.Or(version, latest), layers, c.nextID()
	config["Runtime"] = cmp.Or(config["Runtime"], "python3.13")
	consumers[name].versions[cmp.Or(version, latest)] = config
}

// newConsumer returns a function with Lambda's defaults.
func (c *Cloud) newConsumer(region, name string) *consumer {
	config := object{
		"FunctionName": name, "FunctionArn": ARN("lambda", region, "function:"+name), "Version": latest,
		"Description": "", "Timeout": 3, "MemorySize": 128, "PackageType": "Zip", "Architectures": []string{"x86_64"},
		"TracingConfig": object{"Mode": "PassThrough"}, "EphemeralStorage": object{"Size": 512},
		"State": "Active", "LastUpdateStatus": "Successful", "LastModified": lambdaNow(), "RevisionId": c.nextID(),
	}
	return &consumer{
		versions: map[string]object{latest: config}, aliases: map[string]object{}, images: map[string]object{},
		starting: map[string]time.Time{},
	}
}

func (c *Cloud) beginUpdate(f *consumer, config object) {
	config["LastUpdateStatus"], config["LastModified"], config["RevisionId"] = "InProgress", lambdaNow(), c.nextID()
	delete(config, "LastUpdateStatusReason")
	delete(config, "LastUpdateStatusReasonCode")
	f.before, f.versions[latest] = f.versions[latest], config
	f.ends = time.Now().Add(cmp.Or(f.updates.Take, updateTime))
}

// endUpdate ends the update under way, if its time has come. That is a new revision too.
func (c *Cloud) endUpdate(f *consumer) {
	if f.before == nil || time.Now().Before(f.ends) {
		return
	}
	config := maps.Clone(f.versions[latest])
	config["LastUpdateStatus"] = "Successful"
	if f.updates.Failure != "" {
		if f.updates.Revert {
			config = maps.Clone(f.before)
		}
		config["LastUpdateStatus"], config["LastUpdateStatusReasonCode"] = "Failed", "InternalError"
		config["LastUpdateStatusReason"] = f.updates.Failure
	}
	config["RevisionId"] = c.nextID()
	f.before, f.versions[latest] = nil, config
}

// consumer finds the function that the request names, and returns its qualifier too.
func (q *request) consumer() (*consumer, string, error) {
	qualified := q.functionName()
	arn := ARN("lambda", q.Region, "function:"+qualified)
	if err := q.allow(arn, nil); err != nil {
		return nil, "", err
	}
	name, qualifier, _ := strings.Cut(qualified, ":")
	f := q.region(q.Region).consumers[name]
	if f == nil {
		return nil, "", noFunction(arn)
	}
	q.endUpdate(f)
	f.endStarts()
	return f, qualifier, nil
}

func noFunction(arn string) error {
	return fail(http.StatusNotFound, "ResourceNotFoundException", "Function not found: %s", arn)
}

func (f *consumer) arn() string { return f.versions[latest]["FunctionArn"].(string) }

// qualified returns a copy of a version's configuration, with the version in its ARN.
func (f *consumer) qualified(version string) object {
	config := maps.Clone(f.versions[version])
	config["FunctionArn"] = f.arn() + ":" + version
	return config
}

func (q *request) getFunctionConfiguration(struct{}) (any, error) {
	f, qualifier, err := q.consumer()
	if err != nil {
		return nil, err
	}
	config, err := f.configuration(qualifier)
	return q.readable(config), err
}

// readable withholds the environment from a caller who may not use its KMS key. The call still succeeds.
func (q *request) readable(config object) object {
	key, _ := config["KMSKeyArn"].(string)
	if key == "" || config["Environment"] == nil || q.need("kms", "Decrypt", key, nil) == nil {
		return config
	}
	config = maps.Clone(config)
	config["Environment"] = object{"Error": object{"ErrorCode": ErrDenied.Code, "Message": "Lambda was unable to decrypt the variables."}}
	return config
}

// listed returns a version's configuration as a listing has it.
func (q *request) listed(f *consumer, version string) object {
	config := q.readable(f.qualified(version))
	for _, field := range statusFields {
		delete(config, field)
	}
	return config
}

// configuration returns that of a version or an alias, or with no qualifier that of $LATEST.
func (f *consumer) configuration(qualifier string) (object, error) {
	if qualifier == "" {
		return f.versions[latest], nil
	}
	if alias := f.aliases[qualifier]; alias != nil {
		qualifier = alias["FunctionVersion"].(string)
	}
	if f.versions[qualifier] == nil {
		return nil, noFunction(f.arn() + ":" + qualifier)
	}
	return f.qualified(qualifier), nil
}

func (q *request) listFunctions(struct{}) (any, error) {
	type entry struct {
		*consumer
		version string
	}
	everyVersion := q.r.URL.Query().Get("FunctionVersion") == "ALL"
	consumers := q.region(q.Region).consumers
	var entries []entry
	for _, name := range slices.Sorted(maps.Keys(consumers)) {
		for _, version := range slices.Sorted(maps.Keys(consumers[name].versions)) {
			if everyVersion || version == latest {
				entries = append(entries, entry{consumers[name], version})
			}
		}
	}
	entries, next := lambdaPage(q, entries)
	functions := []object{}
	for _, e := range entries {
		q.endUpdate(e.consumer)
		config := q.listed(e.consumer, e.version)
		if !everyVersion {
			config["FunctionArn"] = e.arn()
		}
		functions = append(functions, config)
	}
	return object{"Functions": functions, "NextMarker": next}, q.allow("*", nil)
}
