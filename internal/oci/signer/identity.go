package signer

import (
	"slices"
	"strings"
)

// The characters of the parts of an identity.
const (
	letters    = "abcdefghijklmnopqrstuvwxyz"
	inLabel    = letters + "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	inSegment  = inLabel + ".+"
	inPath     = inSegment + "/"
	inIdentity = inPath + "@:!#$%&'()*,;=?[]^`{|}~ "
)

// publicBuilders has the issuers whose identities are URLs under an account that anyone can open.
var publicBuilders = map[string]string{
	"https://token.actions.githubusercontent.com": "https://github.com/",
	"https://gitlab.com":                          "https://gitlab.com/",
	"https://agent.buildkite.com":                 "https://buildkite.com/",
	"https://oidc.codefresh.io":                   "https://g.codefresh.io/",
}

// Anyone can get an address at publicMailboxes, and a domain under publicDomains or a country's.
var (
	publicMailboxes = []string{"gmail.com", "outlook.com", "hotmail.com", "users.noreply.github.com"}
	publicDomains   = []string{"com", "org", "net", "io", "dev", "iam.gserviceaccount.com"}
)

// IsGitHub reports whether an issuer is that of GitHub Actions, or of an enterprise there.
func IsGitHub(issuer string) bool { return strings.HasPrefix(issuer, "https://token.actions.") }

// stranger reads a name with letters in it that no pattern spells out, so only a wildcard matches it.
func (s search) stranger() search { return s.anyOf(inLabel).text("qzxj").anyOf(inLabel) }

// AdmitsAnyone reports whether the pattern matches an identity that anyone could get:
// one whose account, domain or public mailbox is left open. The domain is that of an
// address, of a user name, or of a URI with any scheme, such as a SPIFFE ID.
func (p *Pattern) AdmitsAnyone(issuer string) bool {
	start := p.search()
	for builder, site := range publicBuilders {
		account := start.text(site).stranger().text("/")
		// Whoever owns the account chooses all that follows, even a branch that is named like an address.
		if issuer == builder && account.anyOf(inIdentity).matches() {
			return true
		}
		if account.anyOf(inPath).text("@refs/").anyOf(inLabel + "/").matches() {
			return true
		}
	}
	anyMailbox := start.stranger().text("@")
	if slices.ContainsFunc(publicMailboxes, func(domain string) bool { return anyMailbox.text(domain).matches() }) {
		return true
	}
	addresses := start.anyOf(inSegment).oneOf("@!").strangersDomains()
	authority := start.someOf(inSegment).text("://")
	hosts := append(authority.strangersDomains(), authority.stranger()) // a trust domain needs no dot
	withAnyPath := func(host search) bool { return host.matches() || host.text("/").anyOf(inPath+":").matches() }
	return slices.ContainsFunc(addresses, search.matches) || slices.ContainsFunc(hosts, withAnyPath)
}

// strangersDomains reads each kind of domain that anyone can register, with any subdomain.
func (s search) strangersDomains() []search {
	var domains []search
	for _, parent := range []search{s, s.someOf(inSegment).text(".")} {
		name := parent.stranger().text(".")
		domains = append(domains, name.oneOf(letters).oneOf(letters))
		for _, public := range publicDomains {
			domains = append(domains, name.text(public))
		}
	}
	return domains
}

// AdmitsNobody reports whether the pattern matches only the start or the end of the issuer's identities.
func (p *Pattern) AdmitsNobody(issuer string) bool {
	start := p.search()
	if IsGitHub(issuer) {
		workflow := start.text("https://").someOf(inPath).text("/.github/workflows/").someOf(inSegment)
		return !workflow.text(".y").anyOf("a").text("ml@").anyOf(inIdentity).oneOf(inSegment).matches()
	}
	anything := inIdentity + p.literals()
	startsWell := start.oneOf(without(anything, "/@")).anyOf(anything).matches()
	endsWell := start.anyOf(anything).oneOf(without(anything, "/@")).matches()
	return !startsWell || !endsWell
}

// literals returns the characters that the pattern names, since an identity may have any.
func (p *Pattern) literals() string {
	var all []rune
	for _, inst := range p.program.Inst {
		all = append(all, inst.Rune...)
	}
	return string(all)
}

func without(characters, unwanted string) string {
	return string(slices.DeleteFunc([]rune(characters), func(r rune) bool { return strings.ContainsRune(unwanted, r) }))
}

// AdmitsAnyRepository reports whether the pattern matches a repository that anyone could create.
func (p *Pattern) AdmitsAnyRepository() bool {
	for _, site := range publicBuilders {
		if p.search().text(site).stranger().text("/").anyOf(inPath).matches() {
			return true
		}
	}
	return false
}

// AdmitsNoRepository reports whether the pattern matches no URL of the form https://HOST/OWNER/NAME.
func (p *Pattern) AdmitsNoRepository() bool {
	owner := p.search().text("https://").someOf(inSegment + ":").text("/").someOf(inPath)
	return !owner.text("/").someOf(inSegment).matches()
}
