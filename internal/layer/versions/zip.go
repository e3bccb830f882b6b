package versions

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
)

// downloadTimeout ends a download that hangs.
const downloadTimeout = 15 * time.Minute

// A Zip is a version's zip, in a temporary file.
type Zip struct {
	file *os.File
	// named is set if the file could not be removed while it is open, as on Windows.
	named bool
	Size  int64
}

// FetchZip downloads the zip of a version that Get returned, and checks its hash. The caller closes it.
func FetchZip(ctx context.Context, client aws.HTTPClient, v *lambda.GetLayerVersionOutput) (*Zip, error) {
	file, err := os.CreateTemp("", "restock-*.zip")
	if err != nil {
		return nil, err
	}
	// With no name, the file goes even if this process is killed.
	zip := &Zip{file: file, named: os.Remove(file.Name()) != nil}
	if err := zip.fill(ctx, client, v); err != nil {
		zip.Close()
		return nil, err
	}
	return zip, nil
}

func (z *Zip) fill(ctx context.Context, client aws.HTTPClient, v *lambda.GetLayerVersionOutput) error {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	body, err := Download(ctx, client, v)
	if err != nil {
		return err
	}
	defer body.Close()
	arn, sum := aws.ToString(v.LayerVersionArn), sha256.New()
	z.Size, err = io.Copy(io.MultiWriter(z.file, sum), io.LimitReader(body, v.Content.CodeSize))
	if err != nil {
		return fmt.Errorf("downloading %s: %w", arn, err)
	}
	if base64.StdEncoding.EncodeToString(sum.Sum(nil)) != aws.ToString(v.Content.CodeSha256) {
		return fmt.Errorf("the download of %s does not have the hash that Lambda gives; try again, and check any proxy", arn)
	}
	return nil
}

// ReadAt implements io.ReaderAt.
func (z *Zip) ReadAt(p []byte, offset int64) (int, error) { return z.file.ReadAt(p, offset) }

// Close deletes the file. Nothing is lost if that fails.
func (z *Zip) Close() {
	_ = z.file.Close()
	if z.named {
		_ = os.Remove(z.file.Name())
	}
}
