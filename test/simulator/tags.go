package main

// The tagging service at /api, after the REST metadata of Broadcom's SDK. VMware's simulator has
// only its deprecated form at /rest, and refuses nothing there.

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sort"
	"strings"
)

// A tag, or a category.
type label struct {
	ID          string   `json:"id"`
	Name        string   `json:"name"`
	Description string   `json:"description"`
	CategoryID  string   `json:"category_id,omitempty"`
	Cardinality string   `json:"cardinality,omitempty"`
	Types       []string `json:"associable_types"`
}

type objectID struct {
	Type string `json:"type"`
	ID   string `json:"id"`
}

type tagRequest struct {
	Name        *string
	Description *string
	Cardinality *string
	Types       *[]string  `json:"associable_types"`
	CategoryID  string     `json:"category_id"`
	Object      *objectID  `json:"object_id"`
	Objects     []objectID `json:"object_ids"`
}

type restError struct {
	status        int
	kind, message string
}

var (
	labels     = map[string]map[string]*label{"Tag": {}, "Category": {}}
	attached   = map[objectID]map[string]bool{}
	labelCount int

	unknown = &restError{404, "NOT_FOUND", "The tagging object was not found."}
)

func invalid(message string) *restError { return &restError{400, "INVALID_ARGUMENT", message} }

// restCall names a request as if it were a SOAP method, such as RetrieveTag or AttachTag.
func restCall(r *http.Request) (name, kind, id string) {
	if r.URL.Path == "/api/session" {
		return "LoginREST", "", ""
	}
	kind, id, _ = strings.Cut(strings.TrimPrefix(r.URL.Path, "/api/cis/tagging/"), "/")
	kind = map[string]string{"tag": "Tag", "tag-association": "Tag", "category": "Category"}[kind]
	verb := map[string]string{"GET": "Retrieve", "POST": "Create", "PATCH": "Update", "DELETE": "Delete"}[r.Method]
	if action := r.URL.Query().Get("action"); action != "" {
		first, _, _ := strings.Cut(action, "-")
		verb = map[string]string{"list": "Retrieve", "attach": "Attach", "detach": "Detach"}[first]
	}
	return verb + kind, kind, id
}

func (f *front) answerREST(w http.ResponseWriter, r *http.Request, active rule) {
	name, kind, id := restCall(r)
	var result any
	var failure *restError
	given, secret, _ := r.BasicAuth()
	switch {
	case *standalone:
		failure = unknown
	case active.Status != 0 || active.Fault != "":
		failure = &restError{map[bool]int{true: 500, false: active.Status}[active.Status == 0], "ERROR", active.Fault}
	case name == "LoginREST" && given == *user && secret == *password:
		labelCount++
		result = fmt.Sprint("token-", labelCount)
		f.tokens[result.(string)] = true
	case !f.tokens[r.Header.Get("vmware-api-session-id")]:
		failure = &restError{401, "UNAUTHENTICATED", "Authentication required."}
	default:
		var body tagRequest
		decoder := json.NewDecoder(r.Body)
		decoder.DisallowUnknownFields()
		if r.ContentLength > 0 && decoder.Decode(&body) != nil {
			failure = invalid("The body has an unexpected field.")
		} else {
			result, failure = tagging(r.Method, kind, id, r.URL.Query().Get("action"), body)
		}
	}
	if failure != nil {
		w.WriteHeader(failure.status)
		result = map[string]any{"error_type": failure.kind, "messages": []any{map[string]string{"default_message": failure.message}}}
	}
	if result == nil {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	must(json.NewEncoder(w).Encode(result))
}

func tagging(verb, kind, id, action string, body tagRequest) (any, *restError) {
	own := labels[kind][id]
	switch {
	case id != "" && own == nil:
		return nil, unknown
	case action == "list-attached-tags-on-objects":
		found := []any{}
		for _, object := range body.Objects {
			if ids := keys(attached[object]); len(ids) > 0 {
				found = append(found, map[string]any{"object_id": object, "tag_ids": ids})
			}
		}
		return found, nil
	case action == "list-tags-for-category":
		return without(keys(labels["Tag"]), func(id *string) bool { return labels["Tag"][*id].CategoryID != body.CategoryID }), nil
	case action == "attach":
		return nil, attach(own, *body.Object)
	case action == "detach":
		delete(attached[*body.Object], id)
		return nil, nil
	case action == "attach-tag-to-multiple-objects" || action == "detach-tag-from-multiple-objects":
		success := true
		for _, object := range body.Objects {
			_, failure := tagging(verb, kind, id, action[:6], tagRequest{Object: &object})
			success = success && failure == nil
		}
		return map[string]any{"success": success, "error_messages": []any{}}, nil
	case action != "":
		return nil, unknown
	case verb == "GET" && own == nil:
		return keys(labels[kind]), nil
	case verb == "GET":
		return own, nil
	case verb == "DELETE":
		deleteLabel(kind, id)
		return nil, nil
	case verb == "PATCH":
		return nil, saveLabel(kind, *own, body)
	}
	if body.Name == nil || body.Description == nil || kind == "Category" && (body.Cardinality == nil || body.Types == nil) {
		return nil, invalid("A required field is missing.")
	}
	if kind == "Tag" && labels["Category"][body.CategoryID] == nil {
		return nil, unknown
	}
	labelCount++
	id = fmt.Sprintf("urn:vmomi:InventoryService%s:%08d:GLOBAL", kind, labelCount)
	return id, saveLabel(kind, label{ID: id, CategoryID: body.CategoryID}, body)
}

func saveLabel(kind string, own label, body tagRequest) *restError {
	before, existed := own, labels[kind][own.ID] != nil
	for into, from := range map[*string]*string{&own.Name: body.Name, &own.Description: body.Description, &own.Cardinality: body.Cardinality} {
		if from != nil {
			*into = *from
		}
	}
	if body.Types != nil {
		own.Types = *body.Types
	}
	lost := without(before.Types, func(kind *string) bool { return contains(own.Types, *kind) })
	narrower := len(own.Types) > 0 && (len(before.Types) == 0 || len(lost) > 0)
	if existed && (narrower || before.Cardinality == "MULTIPLE" && own.Cardinality == "SINGLE") {
		return invalid("A category can only grow.")
	}
	for _, other := range labels[kind] {
		if other.ID != own.ID && other.Name == own.Name && other.CategoryID == own.CategoryID {
			return &restError{400, "ALREADY_EXISTS", "The name is taken."}
		}
	}
	labels[kind][own.ID] = &own
	return nil
}

func deleteLabel(kind, id string) {
	delete(labels[kind], id)
	for _, tags := range attached {
		delete(tags, id)
	}
	for _, tag := range labels["Tag"] {
		if tag.CategoryID == id {
			deleteLabel("Tag", tag.ID)
		}
	}
}

func attach(tag *label, object objectID) *restError {
	category := labels["Category"][tag.CategoryID]
	if !exists(ref{Type: strings.TrimPrefix(object.Type, "Vmware"), Value: object.ID}) {
		return &restError{403, "UNAUTHORIZED", "Permission to perform this operation was denied."}
	}
	if len(category.Types) > 0 && !contains(category.Types, object.Type) {
		return invalid("Tagging associable types violation.")
	}
	for other := range attached[object] {
		if other != tag.ID && labels["Tag"][other].CategoryID == category.ID && category.Cardinality == "SINGLE" {
			return invalid("Tagging cardinality violation.")
		}
	}
	if attached[object] == nil {
		attached[object] = map[string]bool{}
	}
	attached[object][tag.ID] = true
	return nil
}

// tagsByName is for tests: the categories, the tags as category:name, and who has which.
func tagsByName() map[string]any {
	categories, tags, objects := map[string]*label{}, map[string]*label{}, map[string][]string{}
	fullName := func(tag *label) string { return labels["Category"][tag.CategoryID].Name + ":" + tag.Name }
	for _, category := range labels["Category"] {
		categories[category.Name] = category
	}
	for _, tag := range labels["Tag"] {
		tags[fullName(tag)] = tag
	}
	for object, ids := range attached {
		name := nameOf(ref{Type: strings.TrimPrefix(object.Type, "Vmware"), Value: object.ID})
		for _, id := range keys(ids) {
			objects[name] = append(objects[name], fullName(labels["Tag"][id]))
		}
	}
	return map[string]any{"categories": categories, "tags": tags, "objects": objects}
}

func keys[T any](items map[string]T) []string {
	found := []string{}
	for key := range items {
		found = append(found, key)
	}
	sort.Strings(found)
	return found
}
