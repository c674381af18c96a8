package main

// Distributed switches, of whose settings VMware's simulator keeps few, and VMkernel adapters.

import (
	"fmt"
	"reflect"
	"strconv"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

type dvs = simulator.DistributedVirtualSwitch

var outdated = refuse(&types.ConcurrentAccess{}, "Cannot complete operation due to concurrent modification by another operation.")

func switchOf(object ref) (*dvs, *types.VMwareDVSConfigInfo) {
	found := simulator.Map.Get(object).(*dvs)
	return found, found.Config.(*types.VMwareDVSConfigInfo)
}

func groupOf(object ref) *simulator.DistributedVirtualPortgroup {
	return simulator.Map.Get(object).(*simulator.DistributedVirtualPortgroup)
}

// advance checks the version that a change starts from, and counts on.
func advance(version *string, given string) bool {
	number, _ := strconv.Atoi(*version)
	if given != *version {
		return false
	}
	*version = strconv.Itoa(number + 1)
	return true
}

func mergePorts(into types.BaseDVPortSetting, from types.BaseDVPortSetting) *types.VMwareDVSPortSetting {
	merged := *into.(*types.VMwareDVSPortSetting)
	if from != nil {
		merge(reflect.ValueOf(&merged).Elem(), reflect.ValueOf(from).Elem())
	}
	return &merged
}

func equipSwitch(call *simulator.Method) {
	spec := call.Body.(*types.CreateDVS_Task).Spec
	found, config := switchOf(simulator.Map.FindByName(spec.ConfigSpec.GetDVSConfigSpec().Name, *children(call.This)).Reference())
	if config.ConfigVersion != "" {
		return
	}
	no, uplinks := types.NewBool(false), []string{"uplink1", "uplink2"}
	config.ConfigVersion, config.MaxMtu, config.MulticastFilteringMode = "1", 1500, "snooping"
	config.ProductInfo, config.UplinkPortgroup = *found.Summary.ProductInfo, found.Portgroup
	config.UplinkPortPolicy = &types.DVSNameArrayUplinkPortPolicy{UplinkPortName: uplinks}
	config.LinkDiscoveryProtocolConfig = &types.LinkDiscoveryProtocolConfig{Protocol: "cdp", Operation: "listen"}
	config.DefaultPortConfig = &types.VMwareDVSPortSetting{
		Vlan:                &types.VmwareDistributedVirtualSwitchVlanIdSpec{},
		MacManagementPolicy: &types.DVSMacManagementPolicy{AllowPromiscuous: no, MacChanges: no, ForgedTransmits: no},
		UplinkTeamingPolicy: &types.VmwareUplinkPortTeamingPolicy{
			Policy:          &types.StringPolicy{Value: "loadbalance_srcid"},
			UplinkPortOrder: &types.VMwareUplinkPortOrderPolicy{ActiveUplinkPort: uplinks},
		},
	}
}

func reconfigureSwitch(r *types.ReconfigureDvs_Task) (any, *fault) {
	found, config := switchOf(r.This)
	spec := r.Spec.(*types.VMwareDVSConfigSpec)
	if !advance(&config.ConfigVersion, spec.ConfigVersion) {
		return nil, outdated
	}
	for _, member := range spec.Host {
		if failure := hostOf(member.Host).changeMembership(found, member); failure != nil {
			return nil, failure
		}
	}
	given := types.VMwareDVSConfigInfo{MaxMtu: spec.MaxMtu, MulticastFilteringMode: spec.MulticastFilteringMode, LinkDiscoveryProtocolConfig: spec.LinkDiscoveryProtocolConfig}
	merge(reflect.ValueOf(config).Elem(), reflect.ValueOf(given))
	common := types.DVSConfigInfo{Description: spec.Description, UplinkPortPolicy: spec.UplinkPortPolicy}
	if spec.Contact != nil {
		common.Contact = *spec.Contact
	}
	merge(reflect.ValueOf(&config.DVSConfigInfo).Elem(), reflect.ValueOf(common))
	config.DefaultPortConfig = mergePorts(config.DefaultPortConfig, spec.DefaultPortConfig)
	return nil, nil
}

func (h *host) changeMembership(found *dvs, member types.DistributedVirtualSwitchHostMemberConfigSpec) *fault {
	if contains(found.Summary.HostMember, h.Self) != (member.Operation != "add") {
		return badArgument("spec.host.operation")
	}
	network := h.Config.Network
	proxy := types.HostProxySwitch{DvsUuid: found.Uuid, DvsName: found.Name, Key: "DvsPortset-" + found.Uuid}
	proxy.Spec.Backing = member.Backing
	if backing, ok := member.Backing.(*types.DistributedVirtualSwitchHostMemberPnicBacking); ok {
		for _, spec := range backing.PnicSpec {
			key, failure := h.freeNic(spec.PnicDevice, found.Name)
			if failure != nil {
				return failure
			}
			proxy.Pnic = append(proxy.Pnic, key)
		}
	}
	stays := member.Operation != "remove"
	for _, nic := range network.Vnic {
		if port := nic.Spec.DistributedVirtualPort; !stays && port != nil && port.SwitchUuid == found.Uuid {
			return inUse
		}
	}
	network.ProxySwitch = without(network.ProxySwitch, func(p *types.HostProxySwitch) bool { return p.DvsUuid == found.Uuid })
	if stays {
		network.ProxySwitch = append(network.ProxySwitch, proxy)
	}
	keep(&found.Summary.HostMember, h.Self, stays)
	for _, group := range found.Portgroup {
		keep(&h.Network, group, stays)
		keep(&groupOf(group).Host, h.Self, stays)
	}
	return nil
}

// inheritPorts gives new port groups what their spec leaves to the switch.
func inheritPorts(call *simulator.Method) {
	found, config := switchOf(call.This)
	for _, object := range found.Portgroup {
		if group := &groupOf(object).Config; group.ConfigVersion == "" {
			group.ConfigVersion, group.DefaultPortConfig = "0", mergePorts(config.DefaultPortConfig, group.DefaultPortConfig)
		}
	}
}

func reconfigureGroup(r *types.ReconfigureDVPortgroup_Task) (any, *fault) {
	config := &groupOf(r.This).Config
	if !advance(&config.ConfigVersion, r.Spec.ConfigVersion) {
		return nil, outdated
	}
	given := types.DVPortgroupConfigInfo{NumPorts: r.Spec.NumPorts, Description: r.Spec.Description, Type: r.Spec.Type}
	merge(reflect.ValueOf(config).Elem(), reflect.ValueOf(given))
	config.DefaultPortConfig = mergePorts(config.DefaultPortConfig, r.Spec.DefaultPortConfig)
	return nil, nil
}

func (h *host) vnic(device string) *types.HostVirtualNic {
	return find(h.Config.Network.Vnic, func(n *types.HostVirtualNic) bool { return n.Device == device })
}

func (h *host) saveVnic(nic types.HostVirtualNic) *fault {
	ip, port := nic.Spec.Ip, nic.Spec.DistributedVirtualPort
	if ip == nil || !ip.Dhcp && (ip.IpAddress == "" || ip.SubnetMask == "") || (port == nil) == (nic.Portgroup == "") {
		return badArgument("nic")
	}
	if port == nil && h.portGroup(nic.Portgroup) == nil || port != nil && !contains(h.Network, ref{Type: "DistributedVirtualPortgroup", Value: port.PortgroupKey}) {
		return notFound
	}
	others := without(h.Config.Network.Vnic, func(n *types.HostVirtualNic) bool { return n.Device == nic.Device })
	if port == nil && find(others, func(n *types.HostVirtualNic) bool { return n.Portgroup == nic.Portgroup }) != nil {
		return alreadyExists(nic.Portgroup)
	}
	h.Config.Network.Vnic = append(others, nic)
	return nil
}

func (h *host) selectVnic(kind, device string, selected bool) *fault {
	config := find(h.Config.VirtualNicManagerInfo.NetConfig, func(c *types.VirtualNicManagerNetConfig) bool { return c.NicType == kind })
	if config == nil || h.vnic(device) == nil {
		return badArgument("nicType or device")
	}
	config.CandidateVnic = nil
	for _, nic := range h.Config.Network.Vnic {
		nic.Key = kind + "." + nic.Key
		config.CandidateVnic = append(config.CandidateVnic, nic)
	}
	keep(&config.SelectedVnic, kind+"."+h.vnic(device).Key, selected)
	return nil
}

func init() {
	afterStock["CreateDVS_Task"], afterStock["AddDVPortgroup_Task"] = equipSwitch, inheritPorts
	handle(reconfigureSwitch)
	handle(reconfigureGroup)
	handle(func(r *types.UpdateDVSHealthCheckConfig_Task) (any, *fault) {
		_, config := switchOf(r.This)
		config.HealthCheckConfig = r.HealthCheckConfig
		return nil, nil
	})
	handle(func(r *types.PerformDvsProductSpecOperation_Task) (any, *fault) {
		_, config := switchOf(r.This)
		if r.Operation != "upgrade" || r.ProductSpec.Version < config.ProductInfo.Version {
			return nil, badArgument("productSpec")
		}
		config.ProductInfo.Version = r.ProductSpec.Version
		return nil, nil
	})

	handle(func(r *types.AddVirtualNic) (any, *fault) {
		h, number := hostOf(r.This), 0
		for h.vnic(fmt.Sprint("vmk", number)) != nil {
			number++
		}
		nic := types.HostVirtualNic{Device: fmt.Sprint("vmk", number), Portgroup: r.Portgroup, Spec: r.Nic}
		nic.Key = "key-vim.host.VirtualNic-" + nic.Device
		if nic.Spec.Mtu == 0 {
			nic.Spec.Mtu = 1500
		}
		return nic.Device, h.saveVnic(nic)
	})
	onHost(func(h *host, r *types.UpdateVirtualNic) *fault {
		if h.vnic(r.Device) == nil {
			return notFound
		}
		nic := *h.vnic(r.Device)
		if r.Nic.Portgroup != "" || r.Nic.DistributedVirtualPort != nil {
			nic.Portgroup, nic.Spec.Portgroup, nic.Spec.DistributedVirtualPort = r.Nic.Portgroup, "", nil
		}
		merge(reflect.ValueOf(&nic.Spec).Elem(), reflect.ValueOf(r.Nic))
		return h.saveVnic(nic)
	})
	onHost(func(h *host, r *types.RemoveVirtualNic) *fault {
		if h.vnic(r.Device) == nil {
			return notFound
		}
		for _, config := range h.Config.VirtualNicManagerInfo.NetConfig {
			h.selectVnic(config.NicType, r.Device, false)
		}
		h.Config.Network.Vnic = without(h.Config.Network.Vnic, func(n *types.HostVirtualNic) bool { return n.Device == r.Device })
		return nil
	})
	onHost(func(h *host, r *types.SelectVnicForNicType) *fault { return h.selectVnic(r.NicType, r.Device, true) })
	onHost(func(h *host, r *types.DeselectVnicForNicType) *fault { return h.selectVnic(r.NicType, r.Device, false) })
}
