package lifecycle

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/oci/ecr"
	"github.com/restock/restock/internal/state"
)

// keyTag has the key that a repository was created with, as it was configured.
// ECR gives back only an ARN, which cannot be compared with an alias.
const keyTag = "restock:key"

// settings are mirror.repositories.
type settings struct{ config.Repositories }

// forNew returns what a repository is created with.
func (s settings) forNew(owner, region string) ecr.Settings {
	created := ecr.Settings{KMSKey: s.KeyIn(region), ScanOnPush: aws.ToBool(s.ScanOnPush), Tags: map[string]string{state.OwnerTag: owner}}
	maps.Copy(created.Tags, s.Tags)
	if created.KMSKey != "" {
		created.Tags[keyTag] = created.KMSKey
	}
	return created
}

// pending adds to a repository's record what is about to be changed, and how it was.
// What the repository has already is its user's, and stays off the record.
func (s settings) pending(repo ecr.Repository, have state.Settings) state.Settings {
	keys, replaced := slices.Clone(have.Tags), map[string]string{}
	maps.Copy(replaced, have.Replaced)
	for key, value := range s.Tags {
		old, tagged := repo.Tags[key]
		if slices.Contains(have.Tags, key) || tagged && old == value {
			continue
		}
		keys = append(keys, key)
		if tagged {
			replaced[key] = old
		}
	}
	have.Tags, have.Replaced = sortedSet(keys), replaced
	if s.ScanOnPush != nil && *s.ScanOnPush != repo.ScanOnPush && !have.Scan && !have.ScanWasOn {
		have.Scan, have.ScanWasOn = !repo.ScanOnPush, repo.ScanOnPush
	}
	return have
}

// created is the record of a repository that was created with the settings.
func (s settings) created() state.Settings { return s.pending(ecr.Repository{}, state.Settings{}) }

// withdraw takes what is no longer configured off a record. It also returns the tags to remove, and those to put back.
func (s settings) withdraw(have state.Settings) (left state.Settings, remove []string, restore map[string]string) {
	left.Replaced, restore = map[string]string{}, map[string]string{}
	for _, key := range have.Tags {
		_, configured := s.Tags[key]
		old, replaced := have.Replaced[key]
		switch {
		case configured && replaced:
			left.Tags, left.Replaced[key] = append(left.Tags, key), old
		case configured:
			left.Tags = append(left.Tags, key)
		case replaced:
			restore[key] = old
		default:
			remove = append(remove, key)
		}
	}
	if s.ScanOnPush != nil {
		left.Scan, left.ScanWasOn = have.Scan, have.ScanWasOn
	}
	return left, remove, restore
}

// encryptionDiffers says how a repository's encryption is not the configured one, or returns "".
func (s settings) encryptionDiffers(repo ecr.Repository, region string) string {
	want, createdWith := s.KeyIn(region), repo.Tags[keyTag]
	switch {
	case want == repo.KMSKey:
		return ""
	case repo.KMSKey == "":
		return "it has ECR's own encryption, not " + want
	case want == createdWith:
		return "" // also someone else's repository, when no key is configured
	case want == "":
		return fmt.Sprintf("it is encrypted with %s, although no key is configured", repo.KMSKey)
	case s.KeyIsAlias():
		return fmt.Sprintf("it is encrypted with %s, and was not created with %s (if those are one key, tag it %s=%s)",
			repo.KMSKey, want, keyTag, want)
	}
	return fmt.Sprintf("it is encrypted with %s, not %s", repo.KMSKey, want)
}

// scanChange returns a repository's new setting of scan on push, or nil if it stays.
func (s settings) scanChange(repo ecr.Repository, have state.Settings) *bool {
	on, managed := have.ScanWasOn, have.Scan || have.ScanWasOn
	if s.ScanOnPush != nil {
		on, managed = *s.ScanOnPush, true
	}
	if !managed || on == repo.ScanOnPush {
		return nil
	}
	return &on
}

// applySettings brings a repository that exists up to date, and returns its record.
// It undoes only what restock did, and never touches the encryption.
func (h *Handler) applySettings(ctx context.Context, region string, repo ecr.Repository, want settings, have state.Settings) (state.Settings, error) {
	client := h.repos(region)
	applied, remove, put := want.withdraw(have)
	maps.Copy(put, want.Tags)
	// Removing comes first, to make room.
	if err := client.Untag(ctx, repo, append(remove, keptTag)); err != nil {
		return have, err
	}
	if err := client.Tag(ctx, repo, put); err != nil {
		return have, err
	}
	if on := want.scanChange(repo, have); on != nil {
		if err := client.SetScanOnPush(ctx, repo, *on); err != nil {
			return have, err
		}
	}
	applied.Encryption = want.encryptionDiffers(repo, region)
	if applied.Encryption != "" {
		h.log.WarnContext(ctx, "a repository's encryption is fixed when it is created, so it stays as it is",
			"repository", repo.Name, "region", region, "detail", applied.Encryption)
	}
	return applied, nil
}
