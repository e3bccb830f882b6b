package config_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/restock/restock/internal/test/testbed"
)

const (
	onGitHub = "issuer: 'https://token.actions.githubusercontent.com'"
	onGoogle = "issuer: 'https://accounts.google.com'"
)

func TestAKeylessSignerAdmitsSomeoneAndNotEveryone(t *testing.T) {
	const anyone, acme = "admits anyone", onGitHub + `, identity: 'https://github\.com/acme/.*'`
	for _, row := range []struct {
		signer, key string
		values      []string
		want        string // or "" if they are valid
	}{
		{signer: onGitHub, key: "identity", want: anyone, values: []string{
			`.*`, `.+`, `^.*$`, `(?s).*`, `\S+`, `https://.*`, `https://github\.com/.*`, `https://github\.com/acme/.*|.+`, `.*/acme/.*`,
			`https://github\.com/acme.*`, `https://github\.com/[^/]+/app/\.github/workflows/release\.yml@refs/tags/v.*`, `.*@example\.com`,
		}},
		{signer: onGoogle, key: "identity", want: anyone, values: []string{
			`.*`, `.+@.+`, `me@.*`, `.*example\.com`, `.*@gmail\.com`, `https://github\.com/.*`, `.*@.*\.iam\.gserviceaccount\.com`,
		}},
		{signer: "issuer: 'https://oidc.example.com'", key: "identity", want: anyone, values: []string{
			`spiffe://.*`, `spiffe://[^/]+/ns/prod/sa/ci`, `spiffe://[a-z]+/ci`, `spiffe://example\.com.*`, `spiffe://.*\.example\.com/.*`,
			`other://.+`, `https://[^/]+\.de/ci`, `.*/sa/ci`, `ci!.*`, `.*@.*\.de`, `ci@build\.\w+\.com`,
		}},
		{signer: "issuer: 'https://oidc.example.com'", key: "identity", values: []string{
			`spiffe://example\.com/.*`, `spiffe://[^/]+\.example\.com/ci`, `spiffe://prod/.*`, `.*!example\.com`,
			`https://kubernetes\.io/namespaces/.*`,
		}},
		{signer: onGitHub, key: "identity", values: []string{
			`https://github\.com/acme/.*`, `^https://github.com/(acme|other)/.+$`, `(?i)https://github\.com/Acme/app/.*`,
			`https://github\.com/acme/app/\.github/workflows/release\.yml@refs/tags/v\d+\.\d+`,
		}},
		{signer: onGoogle, key: "identity", values: []string{`.*@example\.com`, `.*@.*\.example\.com`, `me@gmail\.com`, `zoë@example\.com`}},
		{signer: onGitHub, key: "identity", want: "like 'https://github.com/org/.*'", values: []string{`^https://github.com/org/`, `https://github.com/org`}},
		{signer: onGitHub, key: "identity", want: "a.yml@.*'", values: []string{`^https://github.com/o/r/.github/workflows/a.yml`}},
		{signer: onGoogle, key: "identity", want: `like '.*@example\.com'`, values: []string{`@example\.com$`}},
		{signer: onGoogle, key: "identity", want: "like 'https://github.com/org/.*'", values: []string{`^https://github.com/org/`}},
		{signer: acme, key: "repository", values: []string{`https://github\.com/other/.*`, `https://github\.com/other/app`}},
		{signer: acme, key: "repository", want: anyone, values: []string{`.*`, `https://github\.com/.*/app`}},
		{signer: acme, key: "repository", want: "admits no repository", values: []string{`other/app`, `^https://github.com/other/`}},
		{signer: acme, key: "predicate", want: "is not a predicate type", values: []string{"slsaprovenance"}},
		{signer: acme, key: "signatureRepository", want: "has a tag or digest", values: []string{"example.com/signatures:1"}},
		{signer: "key: a.pub", key: "repository", want: "use `signatureRepository`", values: []string{"example.com/signatures"}},
	} {
		for _, value := range row.values {
			t.Run(row.key+" "+value, func(t *testing.T) {
				file := fmt.Sprintf("mirror: {images: example.com/a, signers: {example.com: {%s, %s: '%s'}}}", row.signer, row.key, value)
				_, err := load(t, file, "a.pub", publicKey)
				if row.want == "" {
					OK(t, err)
					return
				}
				Contains(t, err, "mirror.signers.example.com[0]."+row.key, row.want)
			})
		}
	}
}

func TestASignerMustProtectSomething(t *testing.T) {
	for rest, protects := range map[string]bool{
		"images: example.com/team/a":        true,
		"images: 'example.com:443/team/a'":  true,
		"onRequest: example.com":            true,
		"onRequest: example.com/team/a":     true,
		"images: example.com/taem/a":        false,
		"images: 'example.com:4430/team/a'": false,
		"onRequest: example.com/other":      false,
	} {
		for _, prefix := range []string{"example.com/team", "example.com:443/team"} {
			cfg, err := load(t, fmt.Sprintf("mirror: {signers: {'%s': %s}, %s}", prefix, keyless, rest))
			if !protects {
				Contains(t, err, "restock.yaml:1: mirror.signers."+prefix, "protects nothing")
				continue
			}
			OK(t, err)
			Equal(t, "signers with the port", len(cfg.Mirror.SignersFor("example.com:443/team/a")), 1)
			Equal(t, "signers without it", len(cfg.Mirror.SignersFor("example.com/team/a")), 1)
		}
	}
	_, err := load(t, fmt.Sprintf("mirror: {images: example.com/a, signers: {example.com: %[1]s, 'example.com:443': %[1]s}}", keyless))
	Contains(t, err, "is example.com again")
}

func TestSignersWarnOfPlatformsAndOfAVPC(t *testing.T) {
	const vpc = "network: {subnets: subnet-1, securityGroups: sg-1"
	for rest, want := range map[string]string{
		"defaults: {platforms: linux/arm64}": "upstream's signature does not cover",
		vpc + "}":                            "set mirror.trustedRoot",
		vpc + ", proxy: 'http://proxy.example.com:3128'}": "",
		vpc + "}, trustedRoot: root.json":                 "",
	} {
		file := fmt.Sprintf("mirror: {images: example.com/a, signers: {example.com: %s}, %s}", keyless, rest)
		warnings := Must(load(t, file, "root.json", "{}"))(t).Warnings()
		Equal(t, rest+" warns", len(warnings) > 0, want != "")
		Equal(t, warnings.Error(), strings.Contains(warnings.Error(), want), true)
	}
}
