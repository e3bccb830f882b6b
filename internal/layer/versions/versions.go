// Package versions asks Lambda about layer versions: which exist, and who
// depends on them.
package versions

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/restock/restock/internal/base/awsx"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/state"
)

// List returns a layer's version numbers, highest first.
func List(ctx context.Context, client *lambda.Client, layer string) ([]int64, error) {
	arns, err := ListARNs(ctx, client, layer)
	numbers := slices.Sorted(maps.Keys(arns)) // Lambda promises no order
	slices.Reverse(numbers)
	return numbers, err
}

// ListARNs returns the ARNs of a layer's versions, by number.
func ListARNs(ctx context.Context, client *lambda.Client, layer string) (map[int64]string, error) {
	arns := map[int64]string{}
	pages := lambda.NewListLayerVersionsPaginator(client, &lambda.ListLayerVersionsInput{
		LayerName: &layer, MaxItems: new(int32(50)),
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("listing the versions of %s: %w", layer, err)
		}
		for _, v := range page.LayerVersions {
			arns[v.Version] = aws.ToString(v.LayerVersionArn)
		}
	}
	return arns, nil
}

// Get returns a version, or nil if it does not exist.
func Get(ctx context.Context, client *lambda.Client, layer string, number int64) (*lambda.GetLayerVersionOutput, error) {
	out, err := client.GetLayerVersion(ctx, &lambda.GetLayerVersionInput{LayerName: &layer, VersionNumber: &number})
	if awsx.Status(err) == http.StatusNotFound {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading version %d of %s: %w", number, layer, err)
	}
	return out, nil
}

// Deleted returns the ARNs of the versions that are on record in the client's region, and that Lambda no longer has.
// Listed is what ListARNs returned. It may lag behind a publish, so Deleted asks again for each version that it lacks.
func Deleted(ctx context.Context, client *lambda.Client, layer *state.Layer, listed map[int64]string) (map[string]bool, error) {
	region := client.Options().Region
	deleted := map[string]bool{}
	for _, release := range layer.Releases {
		v := release.Versions[region]
		if v == nil || listed[v.Number] != "" {
			continue
		}
		found, err := Get(ctx, client, layer.Name, v.Number)
		if err != nil {
			return nil, err
		}
		if found == nil {
			deleted[v.ARN] = true
		}
	}
	return deleted, nil
}

// Find returns the newest version in the client's region whose zip has the given SHA-256, in hex, or nil.
// It reads the versions one by one, since a listing has no hashes. It leaves out those that skip, if given, is true of.
func Find(ctx context.Context, client *lambda.Client, layer, sha256 string, skip func(int64) bool) (*lambda.GetLayerVersionOutput, error) {
	numbers, err := List(ctx, client, layer)
	if err != nil {
		return nil, err
	}
	if skip != nil {
		numbers = slices.DeleteFunc(numbers, skip)
	}
	return Match(ctx, client, layer, numbers, sha256)
}

// SHA256 returns the hash of the zip of a version that Get returned, in hex. It is "" if Lambda gave none.
func SHA256(v *lambda.GetLayerVersionOutput) string {
	if v == nil || v.Content == nil {
		return ""
	}
	sum, err := base64.StdEncoding.DecodeString(aws.ToString(v.Content.CodeSha256))
	if err != nil {
		return ""
	}
	return hex.EncodeToString(sum)
}

// ForRecord returns a version that Get returned as a record has it.
func ForRecord(v *lambda.GetLayerVersionOutput) *state.Version {
	return &state.Version{Number: v.Version, ARN: aws.ToString(v.LayerVersionArn)}
}

// Settings returns what a version that Get returned was published with.
func Settings(v *lambda.GetLayerVersionOutput) config.Settings {
	return config.Settings{
		Description: aws.ToString(v.Description), License: aws.ToString(v.LicenseInfo),
		Runtimes: sortedNames(v.CompatibleRuntimes), Architectures: sortedNames(v.CompatibleArchitectures),
	}
}

// Created returns when a version that Get returned was published, or the present if Lambda's date cannot be read.
func Created(v *lambda.GetLayerVersionOutput) time.Time {
	at, err := time.Parse("2006-01-02T15:04:05Z0700", aws.ToString(v.CreatedDate))
	if err != nil {
		return state.Now()
	}
	return at.UTC().Truncate(time.Second)
}

func sortedNames[T ~string](values []T) []string {
	var names []string
	for _, v := range values {
		names = append(names, string(v))
	}
	slices.Sort(names)
	return names
}

// Match returns the first of these versions whose zip has the given SHA-256, or nil.
func Match(ctx context.Context, client *lambda.Client, layer string, among []int64, sha256 string) (*lambda.GetLayerVersionOutput, error) {
	for _, number := range among {
		out, err := Get(ctx, client, layer, number)
		if err != nil {
			return nil, err
		}
		if sum := SHA256(out); sum != "" && sum == sha256 {
			return out, nil
		}
	}
	return nil, nil
}

// Statements returns the IDs of the statements that share a version.
func Statements(ctx context.Context, client *lambda.Client, layer string, number int64) ([]string, error) {
	out, err := client.GetLayerVersionPolicy(ctx, &lambda.GetLayerVersionPolicyInput{
		LayerName: &layer, VersionNumber: &number,
	})
	if awsx.Status(err) == http.StatusNotFound {
		return nil, nil
	}
	var policy struct{ Statement []struct{ Sid string } }
	if err == nil {
		err = json.Unmarshal([]byte(aws.ToString(out.Policy)), &policy)
	}
	if err != nil {
		return nil, fmt.Errorf("reading who may use version %d of %s: %w", number, layer, err)
	}
	var ids []string
	for _, s := range policy.Statement {
		ids = append(ids, s.Sid)
	}
	return ids, nil
}

// Delete deletes a version. One that is already gone is no error.
func Delete(ctx context.Context, client *lambda.Client, layer string, number int64) error {
	_, err := client.DeleteLayerVersion(ctx, &lambda.DeleteLayerVersionInput{LayerName: &layer, VersionNumber: &number})
	if err != nil && awsx.Status(err) != http.StatusNotFound {
		return fmt.Errorf("deleting version %d of %s: %w", number, layer, err)
	}
	return nil
}
