package main

// vSAN, datastore maintenance, and the one call on storage policies that VMware's simulator lacks.

import (
	"github.com/vmware/govmomi/pbm/methods"
	pbm "github.com/vmware/govmomi/pbm/simulator"
	pbmtypes "github.com/vmware/govmomi/pbm/types"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

type policyManager struct{ pbm.ProfileManager }

var policies = &policyManager{}

func (m *policyManager) PbmUpdate(r *pbmtypes.PbmUpdate) soap.HasFault {
	found := m.PbmRetrieveContent(&pbmtypes.PbmRetrieveContent{ProfileIds: []pbmtypes.PbmProfileId{r.ProfileId}})
	policy := found.(*methods.PbmRetrieveContentBody).Res.Returnval[0].(*pbmtypes.PbmCapabilityProfile)
	if r.UpdateSpec.Constraints != nil {
		policy.Constraints = r.UpdateSpec.Constraints
	}
	if r.UpdateSpec.Description != "" {
		policy.Description = r.UpdateSpec.Description
	}
	return &methods.PbmUpdateBody{Res: &pbmtypes.PbmUpdateResponse{}}
}

func policyService() *simulator.Registry {
	registry := pbm.New()
	registry.Path = "/pbm/sdk"
	policies.ManagedObjectReference = ref{Type: "PbmProfileProfileManager", Value: "ProfileManager"}
	registry.Put(policies)
	return registry
}

// policyRules is for tests: the namespace, name and value of each policy's rules.
func policyRules() map[string][][]any {
	query := &pbmtypes.PbmQueryProfile{ResourceType: pbmtypes.PbmProfileResourceType{ResourceType: "STORAGE"}}
	ids := policies.PbmQueryProfile(query).(*methods.PbmQueryProfileBody).Res.Returnval
	rules := map[string][][]any{}
	for _, found := range policies.PbmRetrieveContent(&pbmtypes.PbmRetrieveContent{ProfileIds: ids}).(*methods.PbmRetrieveContentBody).Res.Returnval {
		policy := found.(pbmtypes.BasePbmCapabilityProfile).GetPbmCapabilityProfile()
		if sets, ok := policy.Constraints.(*pbmtypes.PbmCapabilitySubProfileConstraints); ok {
			for _, rule := range sets.SubProfiles[0].Capability {
				rules[policy.Name] = append(rules[policy.Name], []any{rule.Id.Namespace, rule.Id.Id, rule.Constraint[0].PropertyInstance[0].Value})
			}
		}
	}
	return rules
}

// spareDisks are those that vSAN may claim: one for its cache, and one for capacity.
func spareDisks() (disks []types.HostScsiDisk) {
	for _, name := range []string{"naa.cache", "naa.capacity"} {
		lun := types.ScsiLun{CanonicalName: name, Uuid: name, LunType: "disk", OperationalState: []string{"ok"}}
		lun.DeviceName, lun.DeviceType = name, "disk"
		disks = append(disks, types.HostScsiDisk{ScsiLun: lun, DevicePath: name, Ssd: types.NewBool(name == "naa.cache")})
	}
	return disks
}

func datastoreOf(object ref) *simulator.Datastore {
	return simulator.Map.Get(object).(*simulator.Datastore)
}

func enterMaintenance(r *types.DatastoreEnterMaintenanceMode) (any, *fault) {
	store, answer := datastoreOf(r.This), types.StoragePlacementResult{}
	if mode := store.Summary.MaintenanceMode; mode != "" && mode != "normal" {
		return nil, badState
	}
	store.Summary.MaintenanceMode = "inMaintenance"
	if len(store.Vm) > 0 {
		// It stays so until its VMs have gone.
		store.Summary.MaintenanceMode = "enteringMaintenance"
		if store.Parent.Type == "StoragePod" {
			answer.Recommendations = []types.ClusterRecommendation{{Key: store.Self.Value}}
		}
	}
	return answer, nil
}

func init() {
	onHost(func(h *host, r *types.UpdateVsan_Task) *fault {
		if r.Config.Enabled != nil {
			h.Config.VsanHostConfig.Enabled = r.Config.Enabled
		}
		return nil
	})
	handle(func(r *types.QueryDisksForVsan) (any, *fault) {
		state := "eligible"
		if len(hostOf(r.This).Config.VsanHostConfig.StorageInfo.DiskMapping) > 0 {
			state = "inUse"
		}
		var found []types.VsanHostDiskResult
		for _, disk := range spareDisks() {
			found = append(found, types.VsanHostDiskResult{Disk: disk, State: state})
		}
		return found, nil
	})
	onHost(func(h *host, r *types.AddDisks_Task) *fault {
		if len(r.Disk) != 2 {
			return badArgument("disk")
		}
		h.Config.VsanHostConfig.StorageInfo.DiskMapping = []types.VsanHostDiskMapping{{Ssd: r.Disk[0], NonSsd: r.Disk[1:]}}
		return nil
	})

	handle(enterMaintenance)
	handle(func(r *types.ApplyStorageDrsRecommendation_Task) (any, *fault) {
		store := datastoreOf(ref{Type: "Datastore", Value: r.Key[0]})
		store.Vm, store.Summary.MaintenanceMode = nil, "inMaintenance"
		return nil, nil
	})
	handle(func(r *types.DatastoreExitMaintenanceMode_Task) (any, *fault) {
		datastoreOf(r.This).Summary.MaintenanceMode = "normal"
		return nil, nil
	})
	afterStock["ConfigureStorageDrsForPod_Task"] = func(call *simulator.Method) {
		r := call.Body.(*types.ConfigureStorageDrsForPod_Task)
		if space := r.Spec.PodConfigSpec.SpaceLoadBalanceConfig; space != nil {
			simulator.Map.Get(r.Pod).(*simulator.StoragePod).PodStorageDrsEntry.StorageDrsConfig.PodConfig.SpaceLoadBalanceConfig = space
		}
	}
}
