package main

// What ESXi refuses to do to a VM, and VMware's simulator would do.

import (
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
	handle(func(r *types.ReconfigVM_Task) (any, *fault) { return nil, checkSize(vmOf(r.This), r.Spec) })
	handle(func(r *types.ShutdownGuest) (any, *fault) {
		if vmOf(r.This).Guest.ToolsRunningStatus != "guestToolsRunning" {
			return nil, refuse(&types.ToolsUnavailable{}, "VMware Tools is not running in this virtual machine.")
		}
		return nil, useStock
	})
	for _, method := range []string{"PowerOnVM_Task", "PowerOffVM_Task", "SuspendVM_Task", "ShutdownGuest", "ReconfigVM_Task"} {
		afterStock[method] = func(call *simulator.Method) { runTools(vmOf(call.This)) }
	}
}
