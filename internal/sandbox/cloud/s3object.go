package cloud

import (
	"bytes"
	"cmp"
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// version is one version of an object. A delete marker has no blob.
type version struct {
	id, etag string
	blob     *blob
	modified time.Time
}

// find returns the version with this ID, or the current one if id is "".
func (b *bucket) find(key, id string) *version {
	for _, v := range slices.Backward(b.objects[key]) {
		if id == "" || v.id == id {
			if v.blob == nil {
				return nil
			}
			return v
		}
	}
	return nil
}

func (b *bucket) drop(key, id string) {
	b.objects[key] = slices.DeleteFunc(b.objects[key], func(v *version) bool {
		if v.id == id {
			v.blob.remove()
		}
		return v.id == id
	})
	if len(b.objects[key]) == 0 {
		delete(b.objects, key)
	}
}

func (c *Cloud) addVersion(b *bucket, key string, data *blob, etag string) *version {
	v := &version{id: "null", etag: etag, blob: data, modified: time.Now().UTC()}
	if b.Versioned {
		v.id = c.nextID()
	}
	if b.KMS {
		v.etag = fmt.Sprintf("%x", md5.Sum([]byte(c.nextID())))
	}
	b.drop(key, v.id)
	b.objects[key] = append(b.objects[key], v)
	if data != nil && b.Notify != nil {
		b.Notify("Object Created", key)
	}
	return v
}

// PutObject stores an object without a request.
func (c *Cloud) PutObject(bucket, key string, data []byte) error {
	stored, err := c.store(bytes.NewReader(data))
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.buckets[bucket] == nil {
		return fmt.Errorf("there is no bucket %s", bucket)
	}
	c.addVersion(c.buckets[bucket], key, stored, hex.EncodeToString(stored.md5))
	return nil
}

func (s *s3Request) describe(v *version) {
	s.w.Header().Set("ETag", `"`+v.etag+`"`)
	if v.id != "null" {
		s.w.Header().Set("X-Amz-Version-Id", v.id)
	}
}

var (
	errPrecondition = fail(http.StatusPreconditionFailed, "PreconditionFailed", "At least one of the pre-conditions you specified did not hold")
	errNoSuchKey    = fail(http.StatusNotFound, "NoSuchKey", "The specified key does not exist.")
)

func (s *s3Request) putObject() (any, error) {
	if source := s.r.Header.Get("X-Amz-Copy-Source"); source != "" {
		return s.copyObject(source)
	}
	current, match := s.bucket.find(s.key, ""), strings.Trim(s.r.Header.Get("If-Match"), `"`)
	sum := s.r.Header.Get("X-Amz-Checksum-Sha256")
	switch {
	case match != "" && current == nil:
		return nil, errNoSuchKey
	case match != "" && match != current.etag, s.r.Header.Get("If-None-Match") == "*" && current != nil:
		return nil, errPrecondition
	case sum != "" && sum != base64.StdEncoding.EncodeToString(s.body.sha256):
		return nil, fail(http.StatusBadRequest, "BadDigest", "The SHA256 you specified did not match the calculated checksum.")
	}
	s.describe(s.addVersion(s.bucket, s.key, s.body, hex.EncodeToString(s.body.md5)))
	s.body = nil
	return nil, nil
}

func (s *s3Request) copyObject(source string) (any, error) {
	from, err := url.Parse("/" + strings.TrimPrefix(source, "/"))
	if err != nil {
		return nil, fail(http.StatusBadRequest, "InvalidArgument", "%v", err)
	}
	name, key, _ := strings.Cut(from.Path[1:], "/")
	v, err := s.read(name, key, from.Query().Get("versionId"))
	if err != nil {
		return nil, err
	}
	data, err := s.clone(v.blob)
	if err != nil {
		return nil, err
	}
	v = s.addVersion(s.bucket, s.key, data, hex.EncodeToString(data.md5))
	s.describe(v)
	return element{"CopyObjectResult", []element{{"ETag", `"` + v.etag + `"`}, {"LastModified", v.modified}}}, nil
}

// read finds an object for a caller that has been allowed to get it.
func (q *request) read(name, key, versionID string) (*version, error) {
	b := q.buckets[name]
	if b == nil {
		return nil, fail(http.StatusNotFound, "NoSuchBucket", "The specified bucket does not exist")
	}
	v := b.find(key, versionID)
	if v == nil {
		// Only those who may list a bucket are told that a key is missing.
		if err := q.need("s3", "ListObjectsV2", q.s3ARN(name, ""), nil); err != nil {
			return nil, err
		}
		return nil, errNoSuchKey
	}
	if b.KMS && q.Operation != "HeadObject" {
		return v, q.decrypt("s3", "aws:s3:arn", q.s3ARN(name, key))
	}
	return v, nil
}

func (q *request) decrypt(via, contextKey, contextValue string) error {
	return q.need("kms", "Decrypt", ARN("kms", q.Region, "key/sandbox"), map[string]string{
		"kms:ViaService": via + "." + q.Region + ".amazonaws.com", "kms:EncryptionContext:" + contextKey: contextValue,
	})
}

func (s *s3Request) getObject() (any, error) {
	v, err := s.read(s.name, s.key, s.r.URL.Query().Get("versionId"))
	if err != nil {
		return nil, err
	}
	if match := strings.Trim(s.r.Header.Get("If-Match"), `"`); match != "" && match != v.etag {
		return nil, errPrecondition
	}
	s.r.Header.Del("If-Match")
	data, err := v.blob.open()
	if err != nil {
		return nil, err
	}
	s.describe(v)
	s.w.Header().Set("Content-Type", "application/octet-stream")
	s.after = func() error {
		defer data.Close()
		http.ServeContent(s.w, s.r, "", v.modified, data)
		return nil
	}
	return nil, nil
}

func (s *s3Request) remove(key, versionID string) {
	switch {
	case versionID != "":
		s.bucket.drop(key, versionID)
	case s.bucket.Versioned:
		s.addVersion(s.bucket, key, nil, "")
	default:
		s.bucket.drop(key, "null")
	}
	if s.bucket.Notify != nil {
		s.bucket.Notify("Object Deleted", key)
	}
}

func (s *s3Request) deleteObject() (any, error) {
	s.remove(s.key, s.r.URL.Query().Get("versionId"))
	s.w.WriteHeader(http.StatusNoContent)
	return nil, nil
}

func (s *s3Request) deleteObjects() (any, error) {
	var in struct {
		Object []struct {
			Key       string
			VersionID string `xml:"VersionId"`
		}
	}
	if err := s.decode(&in); err != nil || len(in.Object) == 0 || len(in.Object) > 1000 {
		return nil, fail(http.StatusBadRequest, "MalformedXML", "Give 1 to 1,000 objects")
	}
	var results []element
	for _, o := range in.Object {
		// This call's reference asks for s3:DeleteObject even when a version is named.
		if err := cmp.Or(s.allowObject(s.Operation, o.Key, ""), s.allowObject(s.Operation, o.Key, o.VersionID)); err != nil {
			results = append(results, element{"Error", []element{{"Key", o.Key}, {"Code", "AccessDenied"}, {"Message", err.Error()}}})
			continue
		}
		s.remove(o.Key, o.VersionID)
		results = append(results, element{"Deleted", []element{{"Key", o.Key}}})
	}
	return element{"DeleteResult", results}, nil
}
