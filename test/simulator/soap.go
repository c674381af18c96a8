package main

// How our handlers are registered, and how their answers are written.

import (
	"fmt"
	"net/http"
	"reflect"
	"strings"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
	"github.com/vmware/govmomi/vim25/xml"
)

type ref = types.ManagedObjectReference

type fault struct {
	kind    types.BaseMethodFault
	message string
}

func refuse(kind types.BaseMethodFault, message string) *fault { return &fault{kind, message} }

var (
	// A handler returns useStock to leave the call to VMware's simulator.
	useStock = &fault{}
	notFound = refuse(&types.NotFound{}, "The object or item referred to could not be found.")
	badState = refuse(&types.InvalidState{}, "The operation is not allowed in the current state.")
	inUse    = refuse(&types.ResourceInUse{}, "The resource is in use.")

	handlers   = map[string]func(*simulator.Method) (any, *fault){}
	afterStock = map[string]func(*simulator.Method){}
)

func badArgument(name string) *fault {
	return refuse(&types.InvalidArgument{InvalidProperty: name}, "A specified parameter was not correct: "+name)
}

func alreadyExists(name string) *fault {
	return refuse(&types.AlreadyExists{Name: name}, fmt.Sprintf("The specified key, name, or identifier '%s' already exists.", name))
}

// handle registers a handler for the method that its request's type names.
func handle[Request any](handler func(*Request) (any, *fault)) {
	handlers[reflect.TypeOf(new(Request)).Elem().Name()] = func(call *simulator.Method) (any, *fault) {
		return handler(call.Body.(*Request))
	}
}

// onHost registers a handler without a result, for a host or one of its managers.
func onHost[Request any](handler func(*host, *Request) *fault) {
	handlers[reflect.TypeOf(new(Request)).Elem().Name()] = func(call *simulator.Method) (any, *fault) {
		if h := hostOf(call.This); h != nil {
			return nil, handler(h, call.Body.(*Request))
		}
		return nil, useStock
	}
}

func typeByName(name string) (reflect.Type, bool) {
	if kind, ok := types.TypeFunc()(name); ok {
		return kind, true
	}
	return types.TypeFunc()(name[strings.Index(name, ":")+1:])
}

func finishedTask(call *simulator.Method, result any, failure *fault) ref {
	task := simulator.CreateTask(call.This, call.Name, nil)
	task.Info.State, task.Info.Result = types.TaskInfoStateSuccess, result
	if failure != nil {
		task.Info.State = types.TaskInfoStateError
		task.Info.Error = &types.LocalizedMethodFault{Fault: failure.kind, LocalizedMessage: failure.message}
	}
	return task.Self
}

const (
	opening = `<soapenv:Envelope xmlns:soapenv="http://schemas.xmlsoap.org/soap/envelope/" ` +
		`xmlns:xsd="http://www.w3.org/2001/XMLSchema" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"><soapenv:Body>`
	closing = `</soapenv:Body></soapenv:Envelope>`
)

func encode(w http.ResponseWriter, value any, name string, attributes ...xml.Attr) {
	encoder := xml.NewEncoder(w)
	must(encoder.EncodeElement(value, xml.StartElement{Name: xml.Name{Local: name}, Attr: attributes}))
	must(encoder.Flush())
}

func attribute(name, value string) xml.Attr {
	return xml.Attr{Name: xml.Name{Local: name}, Value: value}
}

func writeResult(w http.ResponseWriter, call *simulator.Method, result any) {
	fmt.Fprintf(w, `%s<%sResponse xmlns="urn:vim25">`, opening, call.Name)
	if found, ok := result.([]types.PosixUserSearchResult); ok {
		encode(w, found, "returnval", attribute("xsi:type", "PosixUserSearchResult"))
	} else if result != nil {
		encode(w, result, "returnval")
	}
	fmt.Fprintf(w, `</%sResponse>%s`, call.Name, closing)
}

func writeFault(w http.ResponseWriter, failure *fault) {
	kind := reflect.TypeOf(failure.kind).Elem().Name()
	w.WriteHeader(http.StatusInternalServerError)
	fmt.Fprint(w, opening, `<soapenv:Fault><faultcode>ServerFaultCode</faultcode>`)
	encode(w, failure.message, "faultstring")
	fmt.Fprint(w, `<detail>`)
	encode(w, failure.kind, kind+"Fault", attribute("xmlns", "urn:vim25"), attribute("xsi:type", kind))
	fmt.Fprint(w, `</detail></soapenv:Fault>`, closing)
}

// pager is a property collector that pages its results, as a vCenter does.
type pager struct{ simulator.PropertyCollector }

type remainder struct {
	objects []types.ObjectContent
	size    int
}

var (
	remainders = map[string]remainder{}
	tokens     int
)

func installPager() {
	collector := &pager{}
	collector.Self = ref{Type: "PropertyCollector", Value: "propertyCollector"}
	if *standalone {
		collector.Self.Value = "ha-property-collector"
	}
	simulator.Map.Put(collector)

	handle(func(r *types.ContinueRetrievePropertiesEx) (any, *fault) {
		rest, ok := remainders[r.Token]
		if !ok {
			return nil, badArgument("token")
		}
		delete(remainders, r.Token)
		return rest.page(), nil
	})
	handle(func(r *types.CancelRetrievePropertiesEx) (any, *fault) {
		delete(remainders, r.Token)
		return nil, nil
	})
}

func (r remainder) page() types.RetrieveResult {
	if r.size == 0 || len(r.objects) <= r.size {
		return types.RetrieveResult{Objects: r.objects}
	}
	tokens++
	token := fmt.Sprint(tokens)
	remainders[token] = remainder{r.objects[r.size:], r.size}
	return types.RetrieveResult{Objects: r.objects[:r.size], Token: token}
}

// The stock collector ignores a step's type, so one that is for vApps leads from each VM through its
// pool to every other VM. Where there is no vApp, a vCenter would never take that step.
func dropVAppSteps(r *types.RetrievePropertiesEx) {
	for _, spec := range r.SpecSet {
		for _, start := range spec.ObjectSet {
			for _, selection := range start.SelectSet {
				step, ok := selection.(*types.TraversalSpec)
				if ok && step.Type == "VirtualApp" && len(simulator.Map.All(step.Type)) == 0 {
					step.Path = "none"
				}
			}
		}
	}
}

func (p *pager) RetrievePropertiesEx(ctx *simulator.Context, r *types.RetrievePropertiesEx) soap.HasFault {
	dropVAppSteps(r)
	body := p.PropertyCollector.RetrievePropertiesEx(ctx, r).(*methods.RetrievePropertiesExBody)
	if body.Res == nil {
		return body
	}
	all := remainder{body.Res.Returnval.Objects, int(r.Options.MaxObjects)}
	if *pageSize != 0 {
		all.size = *pageSize
	}
	for i, object := range all.objects {
		// A vCenter has no configuration for a host that it cannot reach.
		if h := hostOf(object.Obj); h != nil && !isConnected(h) {
			all.objects[i].PropSet = without(object.PropSet, func(p *types.DynamicProperty) bool {
				return strings.HasPrefix(p.Name+".", "config.")
			})
		}
	}
	if *body.Res.Returnval = all.page(); len(all.objects) == 0 {
		body.Res.Returnval = nil
	}
	return body
}

func find[T any](items []T, wanted func(*T) bool) *T {
	for i := range items {
		if wanted(&items[i]) {
			return &items[i]
		}
	}
	return nil
}

func without[T any](items []T, unwanted func(*T) bool) (kept []T) {
	for i := range items {
		if !unwanted(&items[i]) {
			kept = append(kept, items[i])
		}
	}
	return kept
}

func contains[T comparable](items []T, item T) bool {
	return find(items, func(other *T) bool { return *other == item }) != nil
}

// keep has the list hold the item once, or not at all.
func keep[T comparable](items *[]T, item T, held bool) {
	if *items = without(*items, func(other *T) bool { return *other == item }); held {
		*items = append(*items, item)
	}
}
