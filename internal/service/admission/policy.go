package admission

import (
	"strings"

	"github.com/restock/restock/internal/oci/imageref"
)

// Label is on every object. Its value is the mirror's name, so that a cluster can have the policies of several.
const Label = "restock-admission"

// An Object is a Kubernetes object, or a part of one.
type Object = map[string]any

// The policy's variables, in CEL. Each is a list with a map for each image of the Pod.
// Together they read a name as imageref.Parse does.
const (
	// images has each image as it is written, and the JSON pointer to it.
	images = `object.spec.?containers.orValue([]).transformList(i, c, has(c.image),
  {"at": "/spec/containers/" + string(i) + "/image", "image": string(c.image)}) +
object.spec.?initContainers.orValue([]).transformList(i, c, has(c.image),
  {"at": "/spec/initContainers/" + string(i) + "/image", "image": string(c.image)}) +
object.spec.?volumes.orValue([]).transformList(i, v, has(v.image) && has(v.image.reference),
  {"at": "/spec/volumes/" + string(i) + "/image/reference", "image": string(v.image.reference)})`

	// ends has what comes before and after each image's path. Either may be "".
	ends = `variables.images.map(x, {
  "at": x.at,
  "image": x.image,
  "host": x.image.find("^([^/]*[.:][^/]*|localhost)/"),
  "suffix": x.image.find("(:[^:/@]+)?(@[^/]*)?$")
})`

	// parts has the version that a node would pull: given a tag and a digest, that is the digest.
	parts = `variables.ends.map(x, {
  "at": x.at,
  "suffix": x.suffix,
  "host": x.host.lowerAscii().replace(":443/", "/"),
  "path": x.image.substring(x.host.size(), x.image.size() - x.suffix.size()),
  "version": x.suffix == "" ? ":latest" : x.suffix.find("@.*$|^[^@]*$")
})`

	// references has each repository's full name. HUB stands for the names of Docker Hub.
	references = `variables.parts.map(x, {
  "at": x.at,
  "suffix": x.suffix,
  "version": x.version,
  "source": x.host in ["", HUB]
    ? (x.path.contains("/") ? "docker.io/" : "docker.io/library/") + x.path
    : x.host + x.path
})`

	// matches has the mirror's address for each image, or "" if the table lacks it.
	matches = `variables.references.filter(x, x.source in variables.table).map(x, {
  "at": x.at,
  "suffix": x.suffix,
  "address": variables.table[x.source].map(row, row.filter(address, x.version in row[address].split("\n")).join()).join()
})`

	patch = `variables.matches.filter(x, x.address != "").map(x,
  JSONPatch{op: "replace", path: x.at, value: x.address + x.suffix})`
)

// Objects returns the policies that make the redirects, each followed by its binding.
// With no redirects there is still one, so that applying it removes an earlier output.
func Objects(name, apiVersion string, redirects []Redirect) []Object {
	var objects []Object
	for _, t := range split(rowsOf(redirects), "") {
		// No mirror's name has a dot, so no two mirrors have a policy's name in common.
		policyName := strings.TrimSuffix(name+".mirror."+t.bits, ".")
		object := func(kind string, spec Object) Object {
			return Object{
				"apiVersion": "admissionregistration.k8s.io/" + apiVersion,
				"kind":       kind,
				"metadata":   Object{"name": policyName, "labels": Object{Label: name}},
				"spec":       spec,
			}
		}
		objects = append(objects,
			object("MutatingAdmissionPolicy", policySpec(t)),
			object("MutatingAdmissionPolicyBinding", Object{"policyName": policyName}))
	}
	return objects
}

func policySpec(t table) Object {
	hub := `"` + strings.Join(imageref.DockerHubHosts(), `/", "`) + `/"`
	return Object{
		"failurePolicy":      "Ignore",   // a fault in the policy leaves the Pod as it was
		"reinvocationPolicy": "IfNeeded", // for the sidecars that a webhook adds
		"matchConstraints": Object{"resourceRules": []Object{{
			"apiGroups": []string{""}, "apiVersions": []string{"v1"}, "resources": []string{"pods"},
			"operations": []string{"CREATE"}, // a change to a running Pod's image would restart the container
		}}},
		"variables": []Object{
			{"name": "table", "expression": t.literal},
			{"name": "images", "expression": images},
			{"name": "ends", "expression": ends},
			{"name": "parts", "expression": parts},
			{"name": "references", "expression": strings.Replace(references, "HUB", hub, 1)},
			{"name": "matches", "expression": matches},
		},
		"mutations": []Object{{"patchType": "JSONPatch", "jsonPatch": Object{"expression": patch}}},
	}
}
