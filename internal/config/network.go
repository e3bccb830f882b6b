package config

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/restock/restock/internal/oci/imageref"
)

// Network is mirror.network.
type Network struct {
	Subnets        []string `json:"subnets,omitempty" jsonschema:"IDs of one VPC's private subnets, for image-mirror. Default: no VPC."`
	SecurityGroups []string `json:"securityGroups,omitempty" jsonschema:"IDs of its security groups, with subnets."`
	Proxy          string   `json:"proxy,omitempty" jsonschema:"An HTTP proxy's URL, with no login, for upstreams."`
	CACertificates string   `json:"caCertificates,omitempty" jsonschema:"A PEM or DER file of further authorities to trust."`
	PlainHTTP      []string `json:"plainHTTP,omitempty" jsonschema:"Hosts, with ports, to reach without TLS. Default: only loopback."`
}

// NetworkConfig is a checked Network.
type NetworkConfig struct {
	Subnets        []string `json:"subnets,omitempty"`
	SecurityGroups []string `json:"securityGroups,omitempty"`
	Proxy          string   `json:"proxy,omitempty"`
	// CACertificates is PEM, with nothing around the blocks.
	CACertificates string   `json:"caCertificates,omitempty"`
	PlainHTTP      []string `json:"plainHTTP,omitempty"`
}

// What Lambda allows one function.
const maxSubnets, maxSecurityGroups = 16, 5

func (c *checker) network(n Network, dir string) NetworkConfig {
	const subnets, groups = "mirror.network.subnets", "mirror.network.securityGroups"
	out := NetworkConfig{
		Subnets:        c.networkIDs(subnets, n.Subnets, "subnet", maxSubnets),
		SecurityGroups: c.networkIDs(groups, n.SecurityGroups, "sg", maxSecurityGroups),
		PlainHTTP:      c.plainHTTP(n.PlainHTTP),
	}
	switch {
	case len(n.Subnets) > 0 && len(n.SecurityGroups) == 0:
		c.report(c.at(subnets), "needs `securityGroups` beside it; name a group of the same VPC that allows outbound traffic")
	case len(n.Subnets) == 0 && len(n.SecurityGroups) > 0:
		c.report(c.at(groups), "needs `subnets` beside it; name the subnets that image-mirror is to run in")
	}
	if n.Proxy != "" {
		out.Proxy = c.proxy(n.Proxy)
	}
	if n.CACertificates != "" {
		out.CACertificates = c.caCertificates(dir, n.CACertificates)
	}
	return out
}

// networkIDs checks subnet or security group IDs.
// It also takes a CDK token, which is how an app names a subnet that it defines.
func (c *checker) networkIDs(key string, ids []string, kind string, limit int) []string {
	pattern := regexp.MustCompile(`^(` + kind + `-[0-9a-f]+|\$\{Token\[[^\]]+\]\})$`)
	for i, id := range ids {
		if !pattern.MatchString(id) {
			c.bad(item(key, i), id, "is not an ID; write it like %s-0123456789abcdef0", kind)
		}
	}
	ids = sortedSet(ids)
	if len(ids) > limit {
		c.report(c.at(key), "has %d IDs; Lambda allows at most %d", len(ids), limit)
	}
	return ids
}

func (c *checker) plainHTTP(written []string) []string {
	var hosts []string
	for i, one := range written {
		host, err := imageref.ParseHost(one)
		if err != nil {
			c.bad(item("mirror.network.plainHTTP", i), one, "is not one host; write it like 10.0.0.5:5000, with no path, range or wildcard")
			continue
		}
		hosts = append(hosts, host)
	}
	return sortedSet(hosts)
}

var proxyHostPattern = regexp.MustCompile(`^[A-Za-z0-9_.:-]+$`)

// proxy checks a proxy's URL. It never repeats what it refuses, which may have a password in it.
func (c *checker) proxy(written string) string {
	at := c.at("mirror.network.proxy")
	if strings.Contains(written, "@") {
		c.report(at, "has a login in it, which anyone who can read the deployed configuration would see; "+
			"remove it, and have the proxy admit restock by its address")
		return ""
	}
	address, err := url.Parse(written)
	if err != nil || !isProxyURL(address) {
		c.report(at, "is not a proxy's URL; write it like http://proxy.internal:3128, with http or https and no path")
		return ""
	}
	return address.Scheme + "://" + address.Host
}

func isProxyURL(address *url.URL) bool {
	if address.Scheme != "http" && address.Scheme != "https" {
		return false
	}
	if address.Port() != "" {
		port, err := strconv.ParseUint(address.Port(), 10, 16)
		if err != nil || port == 0 {
			return false
		}
	}
	rest := strings.TrimPrefix(address.Path, "/") + address.RawQuery + address.Fragment
	return rest == "" && proxyHostPattern.MatchString(address.Hostname())
}

// caCertificates returns the certificates alone, so that nothing else in the file is deployed.
func (c *checker) caCertificates(dir, name string) string {
	const key = "mirror.network.caCertificates"
	if strings.Contains(name, "-----") || strings.Contains(name, "\n") {
		c.report(c.at(key), "is not a file's name; save the certificates in a file, and name that")
		return ""
	}
	if raw, ok := readDER(namedPath(dir, name)); ok {
		certificates, err := x509.ParseCertificates(raw)
		if err != nil {
			c.bad(key, name, "is binary and not a certificate, as a key, a .p7b or a .p12 is; export the CA's certificate as PEM")
		}
		return encodeCertificates(certificates)
	}
	_, data, ok := c.readNamed(key, dir, name)
	if !ok {
		return ""
	}
	certificates := parsePEM(data)
	blocks := bytes.Count(data, []byte("-----BEGIN"))
	switch {
	case bytes.Contains(data, []byte(privateKeyMark)):
		c.bad(key, name, "holds a private key; name a file with the CA's certificate alone")
	case blocks == 0:
		c.bad(key, name, "has no certificate; it should have a block that starts with -----BEGIN CERTIFICATE-----")
	case len(certificates) < blocks:
		c.bad(key, name, "has a block that is damaged or is no certificate (number %d of %d); export it again, or remove it",
			len(certificates)+1, blocks)
	default:
		return encodeCertificates(certificates)
	}
	return ""
}

// readDER returns a file that starts as a long ASN.1 sequence, which no text does.
// Whatever is wrong with any other is for readNamed to report.
func readDER(path string) ([]byte, bool) {
	f, err := os.Open(path)
	if err != nil {
		return nil, false
	}
	defer f.Close()
	raw, err := io.ReadAll(io.LimitReader(f, maxFileSize))
	if err != nil || len(raw) < 2 {
		return nil, false
	}
	return raw, raw[0] == 0x30 && raw[1]&0xf0 == 0x80
}

// parsePEM stops at the first block that is no certificate. pem.Decode alone would skip a damaged one.
func parsePEM(data []byte) []*x509.Certificate {
	const begin = "-----BEGIN"
	var certificates []*x509.Certificate
	for _, part := range strings.Split(string(data), begin)[1:] {
		block, _ := pem.Decode([]byte(begin + part))
		if block == nil {
			break
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			break
		}
		certificates = append(certificates, certificate)
	}
	return certificates
}

func encodeCertificates(certificates []*x509.Certificate) string {
	var out []byte
	for _, certificate := range certificates {
		out = append(out, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})...)
	}
	return string(out)
}
