// A vCenter or ESXi on loopback: VMware's simulator (govmomi) behind a front that adds the
// calls it lacks, counts requests and injects faults.
package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"flag"
	"fmt"
	"io"
	"log"
	"math/big"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/vmware/govmomi/simulator"
)

var (
	port        = flag.Int("port", 0, "port on 127.0.0.1")
	folder      = flag.String("folder", ".", "holds the certificate and the datastores")
	user        = flag.String("user", "salt", "the one account")
	password    = flag.String("password", "tern-egg-7Qx4", "its password")
	standalone  = flag.Bool("esx", false, "be an ESXi host, not a vCenter")
	datacenters = flag.Int("datacenters", 1, "datacenters")
	clusters    = flag.Int("clusters", 1, "clusters in each datacenter")
	hosts       = flag.Int("hosts", 3, "hosts in each cluster")
	vms         = flag.Int("vms", 2, "VMs in each cluster")
	release     = flag.Int("release", 7, "the version of the API to play, from 7 to 9")
	datastores  = flag.Int("datastores", 1, "datastores, which all hosts share")
	pageSize    = flag.Int("page", 0, "page results at this size, whatever the client asks for")
	padding     = flag.Int("options", 0, "further advanced options on each host; a real one has 1,200")
)

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	flag.Parse()
	must(os.Setenv("TMPDIR", *folder))
	model := simulator.ESX()
	if !*standalone {
		model = simulator.VPX()
		model.Datacenter, model.Cluster, model.ClusterHost = *datacenters, *clusters, *hosts
		model.Host, model.Portgroup = 0, 0
	}
	model.Machine, model.Datastore = *vms, *datastores
	defer model.Remove()
	must(model.Create())
	playRelease()
	equipHosts()
	spreadVMs()
	shareDatastores()
	installPager()

	// NewServer registers the stock routes. Only the front may serve them.
	model.Service.Listen = &url.URL{Host: "127.0.0.1:0", User: url.UserPassword(*user, *password)}
	model.Service.NewServer().Close()
	model.Service.RegisterSDK(policyService())

	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", *port))
	must(err)
	own := certificate()
	describeHosts(listener.Addr().(*net.TCPAddr).Port, thumbprint(own.Certificate[0]))
	server := http.Server{Handler: newFront(model.Service.ServeMux), ErrorLog: log.New(io.Discard, "", 0)}
	go server.Serve(tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{own}}))
	fmt.Println("ready on", listener.Addr())

	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGINT, syscall.SIGTERM)
	<-stop
}

// certificate is made once for each folder, so a pin still holds after a restart.
func certificate() tls.Certificate {
	certFile, keyFile := filepath.Join(*folder, "simulator.crt"), filepath.Join(*folder, "simulator.key")
	if pair, err := tls.LoadX509KeyPair(certFile, keyFile); err == nil {
		return pair
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(err)
	template := &x509.Certificate{
		SerialNumber:          big.NewInt(time.Now().UnixNano()),
		Subject:               pkix.Name{CommonName: "simulator"},
		NotBefore:             time.Now().AddDate(0, 0, -1),
		NotAfter:              time.Now().AddDate(10, 0, 0),
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	must(err)
	secret, err := x509.MarshalECPrivateKey(key)
	must(err)
	must(os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: secret}), 0o600))
	must(os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o644))
	return tls.Certificate{Certificate: [][]byte{cert}, PrivateKey: key}
}
