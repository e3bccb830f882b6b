package versions_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/restock/restock/internal/layer/versions"
)

func TestAFailedDownloadDoesNotShowItsLink(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/drop" {
			panic(http.ErrAbortHandler)
		}
		http.Error(w, r.URL.String(), http.StatusForbidden)
	}))
	defer server.Close()
	for _, path := range []string{"/drop", "/expired", "/\x7f"} {
		link := server.URL + path + "?X-Amz-Signature=secret"
		v := &lambda.GetLayerVersionOutput{LayerVersionArn: new("layer:a:1"), Content: &types.LayerVersionContentOutput{Location: &link}}
		_, err := versions.FetchZip(t.Context(), server.Client(), v)
		if err == nil || strings.Contains(err.Error(), "secret") || !strings.Contains(err.Error(), "layer:a:1") {
			t.Errorf("%q gives %v", path, err)
		}
	}
}

func TestADownloadMustHaveTheHashThatLambdaGives(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.Path) }))
	defer server.Close()
	sum := sha256.Sum256([]byte("/good"))
	for body, wantOK := range map[string]bool{"/good": true, "/evil": false, "/cut": false} {
		zip, err := versions.FetchZip(t.Context(), server.Client(), &lambda.GetLayerVersionOutput{Content: &types.LayerVersionContentOutput{
			Location: new(server.URL + body), CodeSize: int64(len("/good")), CodeSha256: new(base64.StdEncoding.EncodeToString(sum[:])),
		}})
		if (err == nil) != wantOK {
			t.Errorf("%q gives %v", body, err)
		}
		if err == nil {
			zip.Close()
		}
	}
}
