package main

// Where vSphere 7, 8 and 9 differ from the 6.5 that VMware's simulator plays. Its types lack the
// newer fields, so these are read from the request's text and written into the answer's.

import (
	"bytes"
	"crypto/sha1"
	"encoding/pem"
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strings"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/types"
)

var apiVersions = map[int]string{7: "7.0.3.0", 8: "8.0.3.0", 9: "9.0.0.0"}

// Every host that is yet to be added shows this.
var (
	newHostDER         = []byte("a new host")
	newHostCertificate = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: newHostDER}))
	newHostThumbprint  = thumbprint(newHostDER)
)

func thumbprint(certificate []byte) string {
	return strings.ReplaceAll(fmt.Sprintf("% X", sha1.Sum(certificate)), " ", ":")
}

// Two of the rulesets that ESXi 8 owns, and the flags that it clears on each.
var ownedRulesets = map[string][]string{
	"ntpClient": {"userControllable"},
	"nfsClient": {"userControllable", "ipListUserConfigurable"},
}

func checkOwner(ruleset, flag string) *fault {
	if *release >= 8 && find(ownedRulesets[ruleset], func(cleared *string) bool { return *cleared == flag }) != nil {
		return refuse(&types.HostConfigFault{}, "Invalid operation requested: this ruleset is owned by a system service.")
	}
	return useStock
}

func playRelease() {
	about := &simulator.Map.Get(vim25.ServiceInstance).(*simulator.ServiceInstance).Content.About
	about.ApiVersion = apiVersions[*release]
}

func serveVersions(w http.ResponseWriter) {
	fmt.Fprintf(w, `<namespaces version="1.0"><namespace><name>urn:vim25</name><version>%s</version><priorVersions>`, apiVersions[*release])
	fmt.Fprint(w, `<version>6.5</version></priorVersions></namespace></namespaces>`)
}

// VMware's simulator calls a distributed switch by the name of its base type.
func withBaseTypes(body []byte) []byte {
	body = bytes.ReplaceAll(body, []byte(`"VmwareDistributedVirtualSwitch"`), []byte(`"DistributedVirtualSwitch"`))
	return bytes.ReplaceAll(body, []byte(">VmwareDistributedVirtualSwitch<"), []byte(">DistributedVirtualSwitch<"))
}

// withNewerFields completes an answer.
func withNewerFields(body []byte) []byte {
	insert := func(after, added string) { body = bytes.ReplaceAll(body, []byte(after), []byte(after+added)) }
	body = bytes.ReplaceAll(body, []byte(`type="DistributedVirtualSwitch"`), []byte(`type="VmwareDistributedVirtualSwitch"`))
	if *release >= 8 {
		for ruleset, flags := range ownedRulesets {
			for _, flag := range flags {
				insert("<key>"+ruleset+"</key>", "<"+flag+">false</"+flag+">")
			}
		}
	}
	if *release >= 9 {
		body = bytes.ReplaceAll(body, []byte("<thumbprint>"+newHostThumbprint+"</thumbprint>"), []byte("<certificate>"+newHostCertificate+"</certificate>"))
	}
	return body
}

var certificateInRequest = regexp.MustCompile(`(?s)<sslCertificate>(.*)</sslCertificate>`)

// request is the text of the call that is being answered.
var request []byte

func checkNewHost(spec types.HostConnectSpec) *fault {
	trusted := spec.SslThumbprint == newHostThumbprint
	if *release >= 9 {
		if spec.SslThumbprint != "" {
			return badArgument("spec.sslThumbprint")
		}
		given := certificateInRequest.FindSubmatch(request)
		trusted = given != nil && html.UnescapeString(string(given[1])) == newHostCertificate
	}
	if !trusted {
		failure := &types.SSLVerifyFault{SelfSigned: true, Thumbprint: newHostThumbprint}
		return refuse(failure, "Authenticity of the host's SSL certificate is not verified.")
	}
	if spec.UserName == "" || spec.Password == "" {
		return refuse(&types.InvalidLogin{}, "Cannot complete login due to an incorrect user name or password.")
	}
	return useStock
}

func init() {
	handle(func(r *types.AddHost_Task) (any, *fault) { return nil, checkNewHost(r.Spec) })
	handle(func(r *types.AddStandaloneHost_Task) (any, *fault) { return nil, checkNewHost(r.Spec) })
	onHost(func(_ *host, r *types.EnableRuleset) *fault { return checkOwner(r.Id, "userControllable") })
	onHost(func(_ *host, r *types.DisableRuleset) *fault { return checkOwner(r.Id, "userControllable") })
}
