package main

// What ESXi does for a VM, or refuses to do, where VMware's simulator does otherwise.

import (
	"fmt"
	"os"
	"path/filepath"
	"sort"
	"strings"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

var badPowerState = refuse(&types.InvalidPowerState{}, "The attempted operation cannot be performed in the current state.")

func vmOf(object ref) *simulator.VirtualMachine {
	return simulator.Map.Get(object).(*simulator.VirtualMachine)
}

func isTrue(flag *bool) bool { return flag != nil && *flag }

func isRunning(vm *simulator.VirtualMachine) bool {
	return vm.Runtime.PowerState == types.VirtualMachinePowerStatePoweredOn
}

// runTools starts VMware Tools in the guests that run, except in those whose notes say "no tools".
func runTools(vm *simulator.VirtualMachine) {
	vm.Guest.ToolsRunningStatus = "guestToolsNotRunning"
	if isRunning(vm) && vm.Config.Annotation != "no tools" {
		vm.Guest.ToolsRunningStatus = "guestToolsRunning"
	}
}

// settle labels the devices as ESXi does, and has the port groups know the VM.
func settle(vm *simulator.VirtualMachine) {
	runTools(vm)
	devices := object.VirtualDeviceList(vm.Config.Hardware.Device)
	disks := devices.SelectByType((*types.VirtualDisk)(nil))
	position := func(i int) int32 {
		disk := disks[i].GetVirtualDevice()
		return devices.FindByKey(disk.ControllerKey).(types.BaseVirtualController).GetVirtualController().BusNumber*100 + *disk.UnitNumber
	}
	sort.Slice(disks, func(i, j int) bool { return position(i) < position(j) })
	for i, disk := range disks {
		disk.GetVirtualDevice().DeviceInfo.GetDescription().Label = fmt.Sprint("Hard disk ", i+1)
	}
	var groups []string
	for _, found := range devices.SelectByType((*types.VirtualEthernetCard)(nil)) {
		card := found.(types.BaseVirtualEthernetCard).GetVirtualEthernetCard()
		card.DeviceInfo.GetDescription().Label = fmt.Sprint("Network adapter ", *card.UnitNumber-6)
		if card.AddressType == "" {
			card.AddressType = "generated"
		}
		if backing, ok := card.Backing.(*types.VirtualEthernetCardDistributedVirtualPortBackingInfo); ok {
			groups = append(groups, backing.Port.PortgroupKey)
		}
	}
	if len(groups) > 0 || connected[vm.Self] {
		for _, group := range simulator.Map.All("DistributedVirtualPortgroup") {
			keep(&groupOf(group.Reference()).Vm, vm.Self, contains(groups, group.Reference().Value))
		}
	}
	connected[vm.Self] = len(groups) > 0
}

// The VMs that are on a distributed switch, and the one that the last import made.
var (
	connected = map[ref]bool{}
	imported  ref
)

func checkDisks(vm *simulator.VirtualMachine, spec types.VirtualMachineConfigSpec) *fault {
	for _, change := range spec.DeviceChange {
		change := change.GetVirtualDeviceConfigSpec()
		if disk, ok := change.Device.(*types.VirtualDisk); ok && change.Operation == "edit" {
			now := object.VirtualDeviceList(vm.Config.Hardware.Device).FindByKey(disk.Key).(*types.VirtualDisk)
			if disk.CapacityInKB < now.CapacityInKB || vm.Snapshot != nil {
				return refuse(&types.InvalidDeviceOperation{}, "Invalid operation for device '0'.")
			}
		}
	}
	return checkSize(vm, spec)
}

func relocate(r *types.RelocateVM_Task) (any, *fault) {
	vm := vmOf(r.This)
	if target := r.Spec.Host; target != nil {
		h := hostOf(*target)
		if h.Runtime.InMaintenanceMode {
			return nil, badState
		}
		if *h.Parent != *hostOf(*vm.Runtime.Host).Parent && r.Spec.Pool == nil {
			return nil, badArgument("spec.pool")
		}
		place(vm, *target)
	}
	if pool := r.Spec.Pool; pool != nil {
		keep(&simulator.Map.Get(*vm.ResourcePool).(*simulator.ResourcePool).Vm, vm.Self, false)
		keep(&simulator.Map.Get(*pool).(*simulator.ResourcePool).Vm, vm.Self, true)
		vm.ResourcePool = pool
	}
	if target := r.Spec.Datastore; target != nil {
		move := func(file *string) { *file = "[" + nameOf(*target) + (*file)[strings.Index(*file, "]"):] }
		move(&vm.Config.Files.VmPathName)
		for _, disk := range object.VirtualDeviceList(vm.Config.Hardware.Device).SelectByType((*types.VirtualDisk)(nil)) {
			backing := disk.GetVirtualDevice().Backing.(*types.VirtualDiskFlatVer2BackingInfo)
			move(&backing.FileName)
			backing.Datastore = target
		}
		for _, store := range vm.Datastore {
			keep(&datastoreOf(store).Vm, vm.Self, false)
		}
		vm.Datastore = []ref{*target}
		keep(&datastoreOf(*target).Vm, vm.Self, true)
	}
	return nil, nil
}

func checkSize(vm *simulator.VirtualMachine, spec types.VirtualMachineConfigSpec) *fault {
	now := vm.Config.Hardware
	cpus, cores, memory := now.NumCPU, now.NumCoresPerSocket, now.MemoryMB
	for into, from := range map[*int32]int32{&cpus: spec.NumCPUs, &cores: spec.NumCoresPerSocket, &memory: int32(spec.MemoryMB)} {
		if from != 0 {
			*into = from
		}
	}
	if memory%4 != 0 || cores != 0 && cpus%cores != 0 {
		return badArgument("spec")
	}
	cold := cores != now.NumCoresPerSocket || cpus < now.NumCPU || memory < now.MemoryMB ||
		cpus > now.NumCPU && !isTrue(vm.Config.CpuHotAddEnabled) ||
		memory > now.MemoryMB && !isTrue(vm.Config.MemoryHotAddEnabled)
	if cold && isRunning(vm) {
		return badPowerState
	}
	return useStock
}

func init() {
	handle(func(r *types.ReconfigVM_Task) (any, *fault) { return nil, checkDisks(vmOf(r.This), r.Spec) })
	handle(func(r *types.ShutdownGuest) (any, *fault) {
		if vmOf(r.This).Guest.ToolsRunningStatus != "guestToolsRunning" {
			return nil, refuse(&types.ToolsUnavailable{}, "VMware Tools is not running in this virtual machine.")
		}
		return nil, useStock
	})
	for _, method := range []string{"PowerOnVM_Task", "PowerOffVM_Task", "SuspendVM_Task", "ShutdownGuest", "ReconfigVM_Task"} {
		afterStock[method] = func(call *simulator.Method) { settle(vmOf(call.This)) }
	}
	handle(relocate)
	afterStock["ImportVApp"] = func(call *simulator.Method) {
		r := call.Body.(*types.ImportVApp)
		imported = simulator.Map.FindByName(r.Spec.(*types.VirtualMachineImportSpec).ConfigSpec.Name, *children(*r.Folder)).Reference()
		settle(vmOf(imported))
	}
	afterStock["HttpNfcLeaseAbort"] = func(*simulator.Method) {
		vm := vmOf(imported)
		must(os.RemoveAll(filepath.Join(datastoreOf(vm.Datastore[0]).Info.GetDatastoreInfo().Url, vm.Name)))
		destroy(imported)
	}
}
