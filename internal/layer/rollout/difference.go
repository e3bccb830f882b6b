package rollout

import (
	"reflect"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"
)

// ignoredFields are the description, and what Lambda itself sets. Any field that the SDK gains counts until it is listed.
var ignoredFields = []string{
	"Description",
	"FunctionArn", "Version", "RevisionId", "LastModified", "ConfigSha256", "RuntimeVersionConfig", "ResultMetadata",
	"State", "StateReason", "StateReasonCode", "LastUpdateStatus", "LastUpdateStatusReason", "LastUpdateStatusReasonCode",
}

// differences names the fields in which two versions of a function differ, apart from which version of this layer they have.
// An environment that cannot be read differs from every other.
func (l Layer) differences(a, b *configuration) []string {
	var fields []string
	if environmentUnread(a) || environmentUnread(b) {
		fields = append(fields, "Environment")
	}
	left, right := reflect.ValueOf(l.normalized(*a)), reflect.ValueOf(l.normalized(*b))
	for field, value := range left.Fields() {
		if !field.IsExported() || slices.Contains(ignoredFields, field.Name) {
			continue
		}
		if !reflect.DeepEqual(value.Interface(), right.FieldByIndex(field.Index).Interface()) {
			fields = append(fields, field.Name)
		}
	}
	return distinct(fields)
}

// environmentUnread reports whether Lambda withheld the variables, as it does from a caller who may not use their KMS key.
func environmentUnread(f *configuration) bool {
	return f.Environment != nil && f.Environment.Error != nil
}

// normalized returns the configuration with one form for each setting that Lambda can give in several.
func (l Layer) normalized(f configuration) configuration {
	var layers []types.Layer
	for _, layer := range f.Layers {
		arn := aws.ToString(layer.Arn)
		if l.version(arn) != 0 {
			arn = l.Name // its place in the list still counts
		}
		layers = append(layers, types.Layer{Arn: &arn})
	}
	f.Layers = layers
	if f.Environment != nil && len(f.Environment.Variables) == 0 {
		f.Environment = nil
	}
	if len(f.FileSystemConfigs) == 0 {
		f.FileSystemConfigs = nil
	}
	if f.SnapStart != nil {
		snapStart := *f.SnapStart
		snapStart.OptimizationStatus = "" // only ever on for a published version
		f.SnapStart = &snapStart
	}
	if f.VpcConfig != nil && len(f.VpcConfig.SubnetIds) == 0 {
		f.VpcConfig = nil
	}
	if f.VpcConfig != nil {
		vpc := *f.VpcConfig
		vpc.SubnetIds, vpc.SecurityGroupIds = distinct(vpc.SubnetIds), distinct(vpc.SecurityGroupIds)
		f.VpcConfig = &vpc
	}
	return f
}
