package cloud

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

// This file creates and updates users' functions.

var (
	validFunctionName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)
	roleARN           = regexp.MustCompile(`^arn:aws[a-z-]*:iam::\d{12}:role/.+$`)
	layerVersionARN   = regexp.MustCompile(`^arn:aws[a-z-]*:lambda:([a-z0-9-]+):(\d{12}):layer:([a-zA-Z0-9_-]+):(\d+)$`)
)

var errStaleRevision = fail(http.StatusPreconditionFailed, "PreconditionFailedException",
	"The Revision Id provided does not match the latest Revision Id.")

// functionInput has the fields that are checked, and every field as it was sent.
type functionInput struct {
	checked struct {
		FunctionName, Role, Runtime, Handler, PackageType, RevisionID string

		Code struct {
			zipSource
			ImageURI string
		}
		Layers  *[]string
		Publish bool
		Tags    map[string]string
	}
	sent object
}

func (in *functionInput) UnmarshalJSON(body []byte) error {
	return cmp.Or(json.Unmarshal(body, &in.checked), json.Unmarshal(body, &in.sent))
}

func constraint(field string) error {
	return fail(http.StatusBadRequest, "ValidationException", "The value at '%s' failed to satisfy its constraint", field)
}

func (q *request) createFunction(in functionInput) (any, error) {
	name := strings.TrimPrefix(in.checked.FunctionName, ARN("lambda", q.Region, "function:"))
	if err := q.allow(ARN("lambda", q.Region, "function:"+name), nil); err != nil {
		return nil, err
	}
	consumers := q.region(q.Region).consumers
	switch {
	case !validFunctionName.MatchString(name):
		return nil, constraint("functionName")
	case !roleARN.MatchString(in.checked.Role):
		return nil, constraint("role")
	case consumers[name] != nil:
		return nil, fail(http.StatusConflict, "ResourceConflictException", "Function already exist: %s", name)
	}
	f := q.newConsumer(q.Region, name)
	if err := q.addTags(f, in.checked.Tags); err != nil {
		return nil, err
	}
	if err := q.takeCode(f, in); err != nil {
		return nil, err
	}
	config, err := q.configure(f, in)
	if err != nil {
		return nil, err
	}
	f.versions[latest], consumers[name] = config, f
	if in.checked.Publish {
		config = maps.Clone(config)
		config["Version"] = q.snapshot(f, nil)
	}
	q.w.WriteHeader(http.StatusCreated)
	return config, nil
}

// takeCode measures the function's zip, and keeps none of it.
func (q *request) takeCode(f *consumer, in functionInput) error {
	if in.checked.PackageType == "Image" {
		return q.takeImage(f, f.versions[latest], in.checked.Code.ImageURI)
	}
	if in.checked.Runtime == "" || in.checked.Handler == "" {
		return invalid("Runtime and Handler are mandatory parameters for functions created with deployment packages.")
	}
	code, err := q.readZip(in.checked.Code.zipSource)
	if err != nil {
		return err
	}
	defer code.remove()
	f.versions[latest]["CodeSize"], f.versions[latest]["CodeSha256"] = code.size, base64.StdEncoding.EncodeToString(code.sha256)
	f.unzipped, err = checkZip(code)
	return err
}

// configure returns the function's configuration with each setting that was sent replaced whole.
func (q *request) configure(f *consumer, in functionInput) (object, error) {
	config := maps.Clone(f.versions[latest])
	for field, value := range in.sent {
		switch field {
		case "FunctionName", "Code", "Layers", "Publish", "RevisionId", "Tags", "CodeSigningConfigArn":
		case "ImageConfig":
			config["ImageConfigResponse"] = object{field: value}
		default:
			config[field] = value
		}
	}
	if in.checked.Layers == nil {
		return config, nil
	}
	arns := *in.checked.Layers
	if len(arns) == 0 {
		delete(config, "Layers")
		return config, nil
	}
	if config["PackageType"] == "Image" {
		return nil, invalid("Please don't provide Handler or Runtime or Layer when the intended function PackageType is Image.")
	}
	layers, err := q.attach(arns, f.unzipped)
	config["Layers"] = layers
	return config, err
}

// attach checks a whole list of layers, those that the function already has too.
// As in Lambda, a layer's declared runtimes and architectures are not enforced.
func (q *request) attach(arns []string, codeSize uint64) ([]object, error) {
	if len(arns) > 5 {
		return nil, invalid("Cannot reference more than 5 layers.")
	}
	var layers []object
	var size uint64
	seen := map[string]string{}
	for _, arn := range arns {
		v, err := q.attachable(arn)
		if err != nil {
			return nil, err
		}
		layer := arn[:strings.LastIndexByte(arn, ':')]
		if seen[layer] != "" {
			return nil, invalid("Two different versions of the same layer are not allowed to be referenced in the same function. "+
				"%s and %s are versions of the same layer.", seen[layer], arn)
		}
		seen[layer] = arn
		size += v.unzipped
		layers = append(layers, object{"Arn": arn, "CodeSize": v.zip.size})
	}
	if size > maxUnzipped {
		return nil, invalid("Layers consume more than the available size of %d bytes", maxUnzipped)
	}
	if size+codeSize > maxUnzipped {
		return nil, invalid("Function code combined with layers exceeds the maximum allowed size of %d bytes. "+
			"The actual size is %d bytes.", maxUnzipped, size+codeSize)
	}
	return layers, nil
}

func (q *request) attachable(arn string) (*layerVersion, error) {
	m := layerVersionARN.FindStringSubmatch(arn)
	if m == nil {
		return nil, constraint("layers")
	}
	region, account, name := m[1], m[2], m[3]
	number, _ := strconv.Atoi(m[4]) // one that is too long does not exist
	if region != q.Region {
		return nil, invalid("Layers are not in the same region as the function. Layers are expected to be in region %s.", q.Region)
	}
	if account != Account {
		return nil, fail(ErrDenied.Status, ErrDenied.Code,
			"%s is not authorized to perform: lambda:GetLayerVersion on resource: %s", q.Principal, arn)
	}
	if err := q.need("lambda", "GetLayerVersion", arn, nil); err != nil {
		return nil, err
	}
	l := q.region(region).layers[name]
	if l == nil || l.versions[number] == nil {
		return nil, invalid("Layer version %s does not exist.", arn)
	}
	return l.versions[number], nil
}

// changeable finds the request's function, if it is at that revision and at rest.
func (q *request) changeable(revision string) (*consumer, error) {
	f, qualifier, err := q.consumer()
	switch {
	case err != nil:
		return nil, err
	case qualifier != "" && qualifier != latest:
		return nil, invalid("The operation is not permitted on a published version or an alias.")
	case revision != "" && revision != f.versions[latest]["RevisionId"]:
		return nil, errStaleRevision
	case f.before != nil:
		return nil, fail(http.StatusConflict, "ResourceConflictException",
			"The operation cannot be performed at this time. An update is in progress for resource: %s", f.arn())
	}
	return f, nil
}

func (q *request) updateFunctionConfiguration(in functionInput) (any, error) {
	f, err := q.changeable(in.checked.RevisionID)
	if err != nil {
		return nil, err
	}
	config, err := q.configure(f, in)
	if err != nil {
		return nil, err
	}
	q.beginUpdate(f, config)
	return config, nil
}
