package versions

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/restock/restock/internal/layer/tempzip"
)

// downloadTimeout ends a download that hangs.
const downloadTimeout = 15 * time.Minute

// FetchZip downloads the zip of a version that Get returned, and checks its hash. The caller closes it.
func FetchZip(ctx context.Context, client aws.HTTPClient, v *lambda.GetLayerVersionOutput) (*tempzip.File, error) {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	arn := aws.ToString(v.LayerVersionArn)
	zip, err := download(ctx, client, v)
	if err != nil {
		return nil, fmt.Errorf("downloading %s: %w", arn, err)
	}
	if zip.SHA256() != SHA256(v) {
		zip.Close()
		return nil, fmt.Errorf("the download of %s does not have the hash that Lambda gives; try again, and check any proxy", arn)
	}
	return zip, nil
}

// download follows a version's link. No error has the link, which is a credential.
func download(ctx context.Context, client aws.HTTPClient, v *lambda.GetLayerVersionOutput) (*tempzip.File, error) {
	if v.Content == nil {
		return nil, errors.New("there is no link to its zip")
	}
	var resp *http.Response
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, aws.ToString(v.Content.Location), nil)
	if err == nil {
		resp, err = client.Do(req)
	}
	if signed, ok := errors.AsType[*url.Error](err); ok {
		err = signed.Err
	}
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, errors.New(resp.Status)
	}
	return tempzip.Copy(io.LimitReader(resp.Body, v.Content.CodeSize))
}
