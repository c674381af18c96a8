package main

// The front sees every request first. Beside /sdk it serves:
//
//	GET  /calls   SOAP calls by method since the last request for them
//	GET  /stats   open sessions, users who tried to log in, most writes in flight at once, uploads
//	GET  /tags    the categories, the tags, and the objects that have them
//	GET  /policies  the rules of each storage policy
//	POST /expire  end every session
//	POST /inject  add a rule; with an empty method, drop all rules

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

// A rule makes a method misbehave.
type rule struct {
	Method    string  // "*" stands for every write
	On        string  // only for the object of this name, or one of its managers
	Times     int     // 0 is for ever
	Fault     string  // refuse the call with this message
	Cause     string  // and with this as its detail
	TaskFault string  `json:"task_fault"` // let the task fail with this message
	Delay     float64 // seconds before the answer
	TaskDelay float64 `json:"task_delay"` // seconds for which the task runs
	Drop      bool    // do the work, then cut the connection
	Status    int     // answer with this HTTP status
}

type front struct {
	stock http.Handler
	// One call at a time touches the model: the stock simulator has races.
	sync.Mutex
	calls          map[string]int
	sessions       map[string]bool
	tokens         map[string]bool
	uploads        map[string]string
	logins         []string
	rules          []*rule
	inFlight, peak int
}

func newFront(stock http.Handler) *front {
	return &front{stock: stock, calls: map[string]int{}, sessions: map[string]bool{}, tokens: map[string]bool{}, uploads: map[string]string{}, logins: []string{}}
}

var reads = regexp.MustCompile(`^(Retrieve|ContinueRetrieve|CancelRetrieve|Fetch|Query|Log|CurrentTime|fetch|HostImageConfigGet|DecodeLicense|CreateImportSpec|PbmRetrieve|PbmQuery|Download)`)

func (f *front) locked(work func()) {
	f.Lock()
	defer f.Unlock()
	work()
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.Method + " " + r.URL.Path {
	case "POST /sdk":
		f.serveCall(w, r)
	case "GET /sdk/vimServiceVersions.xml":
		serveVersions(w)
	case "GET /calls":
		f.locked(func() {
			json.NewEncoder(w).Encode(f.calls)
			f.calls = map[string]int{}
		})
	case "GET /stats":
		f.locked(func() {
			json.NewEncoder(w).Encode(map[string]any{"sessions": len(f.sessions), "logins": f.logins, "peak": f.peak, "uploads": f.uploads})
		})
	case "GET /tags":
		f.locked(func() { json.NewEncoder(w).Encode(tagsByName()) })
	case "GET /policies":
		f.locked(func() { json.NewEncoder(w).Encode(policyRules()) })
	case "POST /expire":
		f.locked(func() { f.sessions, f.tokens = map[string]bool{}, map[string]bool{} })
	case "POST /inject":
		added := &rule{}
		decoder := json.NewDecoder(r.Body)
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(added); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		f.locked(func() {
			if f.rules = append(f.rules, added); added.Method == "" {
				f.rules = nil
			}
		})
	default:
		f.locked(func() { f.serveOther(w, r) })
	}
}

var (
	policyMethod  = regexp.MustCompile(`<(Pbm\w+) xmlns="urn:pbm"`)
	policySession = regexp.MustCompile(`<vcSessionCookie[^>]*>([^<]*)<`)
)

// serveOther counts, and applies the rules to, what does not go to /sdk.
func (f *front) serveOther(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	begin := func(name string) rule {
		f.calls[name]++
		return f.ruleFor(&simulator.Method{Name: name})
	}
	switch service, _, _ := strings.Cut(r.URL.Path[1:], "/"); service {
	case "api":
		name, _, _ := restCall(r)
		f.answerREST(w, r, begin(name))
	case "pbm":
		active, session := begin(string(policyMethod.FindSubmatch(body)[1])), policySession.FindSubmatch(body)
		if session == nil || !f.sessions[string(session[1])] {
			writeFault(w, refuse(&types.NotAuthenticated{}, "The session is not authenticated."))
		} else if active.Fault != "" {
			writeFault(w, refuse(&types.SystemError{}, active.Fault))
		} else {
			f.stock.ServeHTTP(w, r)
		}
	case "nfc":
		if active := begin("Upload"); active.Status != 0 {
			w.WriteHeader(active.Status)
			return
		}
		f.uploads[path.Base(r.URL.Path)] = fmt.Sprintf("%x", sha256.Sum256(body))
		f.stock.ServeHTTP(w, r)
	case "downloads":
		begin("Download")
		fmt.Fprintf(w, "\x1f\x8b the configuration in %s", path.Base(r.URL.Path))
	default:
		f.stock.ServeHTTP(w, r)
	}
}

func (f *front) ruleFor(call *simulator.Method) rule {
	for i, r := range f.rules {
		named := r.Method == call.Name || r.Method == "*" && !reads.MatchString(call.Name)
		if named && (r.On == "" || r.On == nameOf(call.This)) {
			if r.Times--; r.Times == 0 {
				f.rules = append(f.rules[:i:i], f.rules[i+1:]...)
			}
			return *r
		}
	}
	return rule{}
}

func (f *front) serveCall(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	body = withBaseTypes(body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	call, err := simulator.UnmarshalBody(typeByName, body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	var active rule
	weight := 1
	if reads.MatchString(call.Name) {
		weight = 0
	}
	f.locked(func() {
		f.calls[call.Name]++
		active = f.ruleFor(call)
		if f.inFlight += weight; f.inFlight > f.peak {
			f.peak = f.inFlight
		}
	})
	time.Sleep(seconds(active.Delay))
	reply := httptest.NewRecorder()
	f.locked(func() {
		f.inFlight -= weight
		request = body
		f.answer(reply, r, call, active)
	})
	if active.Drop {
		panic(http.ErrAbortHandler)
	}
	for name, values := range reply.Header() {
		w.Header()[name] = values
	}
	w.WriteHeader(reply.Code)
	w.Write(withNewerFields(reply.Body.Bytes()))
}

func (f *front) answer(w *httptest.ResponseRecorder, r *http.Request, call *simulator.Method, active rule) {
	cookie, err := r.Cookie(soap.SessionCookieName)
	known := err == nil && f.sessions[cookie.Value]
	switch {
	case active.Status != 0:
		w.WriteHeader(active.Status)
	case !known:
		r.Header.Del("Cookie")
		f.stock.ServeHTTP(w, r)
		if login, ok := call.Body.(*types.Login); ok {
			f.logins = append(f.logins, login.UserName)
			for _, issued := range w.Result().Cookies() {
				f.sessions[issued.Value] = true
			}
		}
	case call.Name == "Logout":
		delete(f.sessions, cookie.Value)
		f.stock.ServeHTTP(w, r)
	case active.Fault != "":
		failure := &types.PlatformConfigFault{}
		failure.FaultMessage = []types.LocalizableMessage{{Key: "cause", Message: active.Cause}}
		writeFault(w, refuse(failure, active.Fault))
	case active.TaskFault != "":
		writeResult(w, call, finishedTask(call, nil, refuse(&types.SystemError{}, active.TaskFault)))
	case active.TaskDelay != 0:
		writeResult(w, call, f.slowTask(r, call, seconds(active.TaskDelay)))
	default:
		f.perform(w, r, call)
	}
}

// perform answers with our handler if there is one that wants to, and else with VMware's.
func (f *front) perform(w http.ResponseWriter, r *http.Request, call *simulator.Method) {
	isTask := strings.HasSuffix(call.Name, "_Task")
	result, failure := any(nil), useStock
	if host := hostOf(call.This); host != nil && !isConnected(host) && !worksOffline[call.Name] {
		failure = refuse(&types.HostNotConnected{}, "Unable to communicate with the remote host, since it is disconnected.")
	} else if handler := handlers[call.Name]; handler != nil && exists(call.This) {
		result, failure = handler(call)
	}
	switch {
	case failure == useStock:
		f.stock.ServeHTTP(w, r)
		if after := afterStock[call.Name]; after != nil {
			after(call)
		}
	case isTask:
		writeResult(w, call, finishedTask(call, result, failure))
	case failure != nil:
		writeFault(w, failure)
	default:
		writeResult(w, call, result)
	}
}

var taskInReply = regexp.MustCompile(`type="Task">([^<]+)<`)

// slowTask returns a running task, which does the work later.
func (f *front) slowTask(r *http.Request, call *simulator.Method, delay time.Duration) types.ManagedObjectReference {
	task := simulator.CreateTask(call.This, call.Name, nil)
	task.Info.State = types.TaskInfoStateRunning
	body := request
	time.AfterFunc(delay, func() {
		f.locked(func() {
			reply := httptest.NewRecorder()
			request = body
			f.perform(reply, r, call)
			id := taskInReply.FindStringSubmatch(reply.Body.String())[1]
			task.Info = simulator.Map.Get(types.ManagedObjectReference{Type: "Task", Value: id}).(*simulator.Task).Info
		})
	})
	return task.Self
}

func seconds(count float64) time.Duration { return time.Duration(count * float64(time.Second)) }
