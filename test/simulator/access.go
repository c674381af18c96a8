package main

// Permissions, licences and custom attributes, which VMware's simulator does not keep per object.

import (
	"regexp"
	"strings"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

var (
	licenseKey = regexp.MustCompile(`^([0-9A-Z]{5}-){4}[0-9A-Z]{5}$`)
	licensed   = map[string]string{}
)

func decodeLicense(key string) types.LicenseManagerLicenseInfo {
	info := types.LicenseManagerLicenseInfo{LicenseKey: key, Name: "A licence"}
	if !licenseKey.MatchString(key) {
		info.Properties = []types.KeyAnyValue{{Key: "diagnostic", Value: "License is not valid for this product"}}
	}
	return info
}

func permissionsOf(role int32) (found []types.Permission) {
	for _, object := range simulator.Map.All("") {
		found = append(found, without(object.Entity().Permission, func(p *types.Permission) bool { return p.RoleId != role })...)
	}
	return found
}

func revoke(object ref, principal string, group bool) {
	held := &entity(object).Permission
	*held = without(*held, func(p *types.Permission) bool { return strings.EqualFold(p.Principal, principal) && p.Group == group })
}

func init() {
	handle(func(r *types.SetEntityPermissions) (any, *fault) {
		for _, permission := range r.Permission {
			if domain, name, ok := strings.Cut(permission.Principal, `\`); ok {
				permission.Principal = strings.ToUpper(domain) + `\` + name
			}
			permission.Entity = &r.Entity
			revoke(r.Entity, permission.Principal, permission.Group)
			entity(r.Entity).Permission = append(entity(r.Entity).Permission, permission)
		}
		return nil, nil
	})
	handle(func(r *types.RemoveEntityPermission) (any, *fault) {
		revoke(r.Entity, r.User, r.IsGroup)
		return nil, nil
	})
	handle(func(r *types.RetrieveRolePermissions) (any, *fault) { return permissionsOf(r.RoleId), nil })
	handle(func(r *types.RemoveAuthorizationRole) (any, *fault) {
		for _, permission := range permissionsOf(r.RoleId) {
			if r.FailIfUsed {
				return nil, refuse(&types.RemoveFailed{}, "The role is in use.")
			}
			revoke(*permission.Entity, permission.Principal, permission.Group)
		}
		return nil, useStock
	})

	handle(func(r *types.DecodeLicense) (any, *fault) { return decodeLicense(r.LicenseKey), nil })
	handle(func(r *types.UpdateAssignedLicense) (any, *fault) {
		known := simulator.Map.Get(ref{Type: "LicenseManager", Value: "LicenseManager"}).(*simulator.LicenseManager).Licenses
		if find(known, func(l *types.LicenseManagerLicenseInfo) bool { return l.LicenseKey == r.LicenseKey }) == nil {
			return nil, badArgument("licenseKey")
		}
		licensed[r.Entity] = r.LicenseKey
		return decodeLicense(r.LicenseKey), nil
	})
	handle(func(r *types.QueryAssignedLicenses) (any, *fault) {
		var found []types.LicenseAssignmentManagerLicenseAssignment
		for _, id := range keys(licensed) {
			found = append(found, types.LicenseAssignmentManagerLicenseAssignment{EntityId: id, AssignedLicense: decodeLicense(licensed[id])})
		}
		return found, nil
	})

	afterStock["AddCustomFieldDef"] = func(call *simulator.Method) {
		fields := simulator.Map.Get(call.This).(*simulator.CustomFieldsManager).Field
		fields[len(fields)-1].Type = "string"
	}
	// VMware's simulator adds each value to the ones before it.
	handle(func(r *types.SetField) (any, *fault) {
		held := &entity(r.Entity).CustomValue
		*held = without(*held, func(v *types.BaseCustomFieldValue) bool { return (*v).GetCustomFieldValue().Key == r.Key })
		return nil, useStock
	})
}
