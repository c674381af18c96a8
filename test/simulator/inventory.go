package main

// Changes to the inventory: membership, removal, cluster settings, NFS and placement.

import (
	"reflect"
	"sort"
	"strings"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

var worksOffline = map[string]bool{
	"DisconnectHost_Task": true, "ReconnectHost_Task": true, "Destroy_Task": true, "Rename_Task": true,
	"PowerUpHostFromStandBy_Task": true, "Fetch": true,
}

func entity(object ref) *mo.ManagedEntity { return simulator.Map.Get(object).(mo.Entity).Entity() }

// children is the list in which a container names what it holds.
func children(container ref) *[]ref {
	switch found := simulator.Map.Get(container).(type) {
	case *simulator.Folder:
		return &found.ChildEntity
	case *simulator.StoragePod:
		return &found.ChildEntity
	case *simulator.ClusterComputeResource:
		return &found.Host
	case *mo.ComputeResource:
		return &found.Host
	case *simulator.HostSystem:
		return &found.Vm
	case *simulator.Datacenter:
		return &[]ref{found.VmFolder, found.HostFolder, found.DatastoreFolder, found.NetworkFolder}
	}
	return &[]ref{}
}

func destroy(object ref) {
	for _, child := range append([]ref{}, *children(object)...) {
		if exists(child) {
			destroy(child)
		}
	}
	if vm, ok := simulator.Map.Get(object).(*simulator.VirtualMachine); ok {
		simulator.RemoveReference(children(*vm.Runtime.Host), object)
		if pool := vm.ResourcePool; pool != nil {
			simulator.RemoveReference(&simulator.Map.Get(*pool).(*simulator.ResourcePool).Vm, object)
		}
	}
	simulator.RemoveReference(children(*entity(object).Parent), object)
	simulator.Map.Remove(object)
	delete(owners, object)
}

func place(vm *simulator.VirtualMachine, target ref) {
	simulator.RemoveReference(children(*vm.Runtime.Host), vm.Self)
	*children(target) = append(*children(target), vm.Self)
	vm.Runtime.Host, vm.Summary.Runtime.Host = &target, &target
}

// spreadVMs puts a cluster's first VM on its first host and so on; the stock places them at random.
func spreadVMs() {
	all := simulator.Map.All("VirtualMachine")
	sort.Slice(all, func(i, j int) bool { return all[i].Entity().Name < all[j].Entity().Name })
	for i, found := range all {
		vm := found.(*simulator.VirtualMachine)
		siblings := *children(*entity(*vm.Runtime.Host).Parent)
		place(vm, siblings[i%*vms%len(siblings)])
		settle(vm)
	}
}

// shareDatastores lists each datastore once in its folder, and every host in the datastore.
func shareDatastores() {
	for _, found := range simulator.Map.All("Datastore") {
		store := found.(*simulator.Datastore)
		siblings := children(*store.Parent)
		*siblings = append(without(*siblings, func(r *ref) bool { return *r == store.Self }), store.Self)
		store.Host = nil
	}
	for _, found := range simulator.Map.All("HostSystem") {
		for _, object := range found.(*simulator.HostSystem).Datastore {
			store := simulator.Map.Get(object).(*simulator.Datastore)
			store.Host = append(store.Host, types.DatastoreHostMount{Key: found.Reference(), MountInfo: types.HostMountInfo{AccessMode: "readWrite"}})
		}
	}
}

func mountNFS(r *types.CreateNasDatastore) (any, *fault) {
	h, spec := hostOf(r.This), r.Spec
	if find(h.Datastore, func(d *ref) bool { return nameOf(*d) == spec.LocalPath }) != nil {
		return nil, alreadyExists(spec.LocalPath)
	}
	datacenter := h.Self
	for datacenter.Type != "Datacenter" {
		datacenter = *entity(datacenter).Parent
	}
	folder := simulator.Map.Get(datacenter).(*simulator.Datacenter).DatastoreFolder
	volume := &types.HostNasVolume{
		HostFileSystemVolume: types.HostFileSystemVolume{Name: spec.LocalPath, Type: spec.Type},
		RemoteHost:           spec.RemoteHost, RemotePath: spec.RemotePath,
	}
	self := ref{Type: "Datastore", Value: strings.Join([]string{spec.RemoteHost, spec.RemotePath, folder.Value}, ":")}
	if !exists(self) {
		store := &simulator.Datastore{}
		store.Self, store.Parent, store.Name, store.Entity().Name = self, &folder, spec.LocalPath, spec.LocalPath
		store.Info = &types.NasDatastoreInfo{Nas: volume}
		store.Summary = types.DatastoreSummary{Name: spec.LocalPath, Type: spec.Type, Accessible: true, Capacity: 1 << 40, FreeSpace: 1 << 39}
		simulator.Map.Put(store)
		*children(folder) = append(*children(folder), self)
	}
	store, mount := simulator.Map.Get(self).(*simulator.Datastore), types.HostMountInfo{AccessMode: spec.AccessMode}
	store.Host = append(store.Host, types.DatastoreHostMount{Key: h.Self, MountInfo: mount})
	h.Datastore = append(h.Datastore, self)
	volumes := &h.Config.FileSystemVolume.MountInfo
	*volumes = append(*volumes, types.HostFileSystemMountInfo{MountInfo: mount, Volume: volume})
	return self, nil
}

func unmount(h *host, r *types.RemoveDatastore) *fault {
	if find(h.Datastore, func(d *ref) bool { return *d == r.Datastore }) == nil {
		return notFound
	}
	store := simulator.Map.Get(r.Datastore).(*simulator.Datastore)
	if len(store.Vm) > 0 {
		return inUse
	}
	simulator.RemoveReference(&h.Datastore, store.Self)
	volumes := &h.Config.FileSystemVolume.MountInfo
	*volumes = without(*volumes, func(m *types.HostFileSystemMountInfo) bool {
		return m.Volume != nil && m.Volume.GetHostFileSystemVolume().Name == store.Name
	})
	if store.Host = without(store.Host, func(m *types.DatastoreHostMount) bool { return m.Key == h.Self }); store.Host == nil {
		destroy(store.Self)
	}
	return nil
}

// merge applies an incremental reconfiguration: what the spec leaves unset stays as it is.
func merge(into, from reflect.Value) {
	for i := 0; i < from.NumField(); i++ {
		if field := from.Field(i); !field.IsZero() {
			into.Field(i).Set(field)
		}
	}
}

// computePercentages overrides the ones that were sent, unless vCenter is told not to.
func computePercentages(admission types.BaseClusterDasAdmissionControlPolicy, hosts int) {
	policy, ok := admission.(*types.ClusterFailoverResourcesAdmissionControlPolicy)
	if ok && hosts > 0 && (policy.AutoComputePercentages == nil || *policy.AutoComputePercentages) {
		share := 100 * policy.FailoverLevel / int32(hosts)
		policy.CpuFailoverResourcesPercent, policy.MemoryFailoverResourcesPercent = share, share
	}
}

func init() {
	handle(mountNFS)
	onHost(unmount)
	onHost(func(h *host, _ *types.DisconnectHost_Task) *fault {
		h.Runtime.ConnectionState = types.HostSystemConnectionStateDisconnected
		return nil
	})
	onHost(func(h *host, _ *types.ReconnectHost_Task) *fault {
		h.Runtime.ConnectionState = types.HostSystemConnectionStateConnected
		h.Runtime.PowerState = types.HostSystemPowerStatePoweredOn
		return nil
	})
	handle(func(r *types.Rename_Task) (any, *fault) {
		entity(r.This).Name = r.NewName
		return nil, nil
	})
	afterStock["AddHost_Task"] = func(*simulator.Method) { equipHosts() }
	afterStock["AddStandaloneHost_Task"] = afterStock["AddHost_Task"]
	afterStock["CloneVM_Task"] = func(call *simulator.Method) {
		r := call.Body.(*types.CloneVM_Task)
		if clone := simulator.Map.FindByName(r.Name, *children(r.Folder)); clone != nil {
			if settle(clone.(*simulator.VirtualMachine)); r.Spec.Location.Host != nil {
				place(clone.(*simulator.VirtualMachine), *r.Spec.Location.Host)
			}
		}
	}
	handle(func(r *types.MoveIntoFolder_Task) (any, *fault) {
		for _, moved := range r.List {
			keep(children(*entity(moved).Parent), moved, false)
			keep(children(r.This), moved, true)
			entity(moved).Parent = &r.This
		}
		return nil, nil
	})
	afterStock["UpdateConfig"] = func(call *simulator.Method) {
		simulator.Map.Get(call.This).(*simulator.ResourcePool).Config = *call.Body.(*types.UpdateConfig).Config
	}
	handle(func(r *types.MoveInto_Task) (any, *fault) {
		for _, moved := range r.Host {
			h := hostOf(moved)
			from := *h.Parent
			if from.Type == "ClusterComputeResource" && !h.Runtime.InMaintenanceMode {
				return nil, badState
			}
			if simulator.RemoveReference(children(from), moved); from.Type == "ComputeResource" {
				destroy(from)
			}
			*children(r.This), h.Parent = append(*children(r.This), moved), &r.This
		}
		return nil, nil
	})
	handle(func(r *types.Destroy_Task) (any, *fault) {
		switch r.This.Type {
		case "HostSystem":
			if h := hostOf(r.This); h.Parent.Type != "ClusterComputeResource" || isConnected(h) && !h.Runtime.InMaintenanceMode {
				return nil, badState
			}
		case "ComputeResource", "ClusterComputeResource", "Datacenter", "StoragePod":
		default:
			return nil, useStock
		}
		destroy(r.This)
		return nil, nil
	})
	handle(func(r *types.ReconfigureComputeResource_Task) (any, *fault) {
		config := simulator.Map.Get(r.This).(*simulator.ClusterComputeResource).ConfigurationEx.(*types.ClusterConfigInfoEx)
		spec, ok := r.Spec.(*types.ClusterConfigSpecEx)
		if !ok || !r.Modify {
			return nil, badArgument("spec")
		}
		if spec.DrsConfig != nil {
			merge(reflect.ValueOf(&config.DrsConfig).Elem(), reflect.ValueOf(*spec.DrsConfig))
		}
		if spec.DasConfig != nil {
			merge(reflect.ValueOf(&config.DasConfig).Elem(), reflect.ValueOf(*spec.DasConfig))
			computePercentages(config.DasConfig.AdmissionControlPolicy, len(*children(r.This)))
		}
		return nil, useStock
	})
}
