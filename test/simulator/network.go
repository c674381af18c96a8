package main

// DNS, standard switches and port groups, kept in each host's config.network.

import (
	"strings"

	"github.com/vmware/govmomi/vim25/types"
)

func (h *host) vswitch(name string) *types.HostVirtualSwitch {
	return find(h.Config.Network.Vswitch, func(s *types.HostVirtualSwitch) bool { return s.Name == name })
}

func (h *host) portGroup(name string) *types.HostPortGroup {
	return find(h.Config.Network.Portgroup, func(g *types.HostPortGroup) bool { return g.Spec.Name == name })
}

// freeNic returns the key of a physical adapter that no other switch has.
func (h *host) freeNic(device, switchName string) (string, *fault) {
	network := h.Config.Network
	nic := find(network.Pnic, func(p *types.PhysicalNic) bool { return p.Device == device })
	if nic == nil {
		return "", notFound
	}
	if find(network.Vswitch, func(s *types.HostVirtualSwitch) bool { return s.Name != switchName && contains(s.Pnic, nic.Key) }) != nil ||
		find(network.ProxySwitch, func(s *types.HostProxySwitch) bool { return s.DvsName != switchName && contains(s.Pnic, nic.Key) }) != nil {
		return "", inUse
	}
	return nic.Key, nil
}

func (h *host) configureSwitch(vswitch *types.HostVirtualSwitch, spec types.HostVirtualSwitchSpec) *fault {
	var uplinks, active []string
	if bridge, ok := spec.Bridge.(*types.HostVirtualSwitchBondBridge); ok {
		if uplinks = bridge.NicDevice; len(uplinks) == 0 {
			return badArgument("spec.bridge.nicDevice")
		}
	}
	if policy := spec.Policy; policy != nil && policy.NicTeaming != nil && policy.NicTeaming.NicOrder != nil {
		active = append(append(active, policy.NicTeaming.NicOrder.ActiveNic...), policy.NicTeaming.NicOrder.StandbyNic...)
	}
	for _, name := range active {
		if find(uplinks, func(uplink *string) bool { return *uplink == name }) == nil {
			return badArgument("spec.policy.nicTeaming.nicOrder")
		}
	}
	var keys []string
	for _, name := range uplinks {
		key, failure := h.freeNic(name, vswitch.Name)
		if failure != nil {
			return failure
		}
		keys = append(keys, key)
	}
	if spec.Mtu != 0 {
		if spec.Mtu < 1280 || spec.Mtu > 9190 {
			return badArgument("spec.mtu")
		}
		vswitch.Mtu = spec.Mtu
	}
	vswitch.Spec, vswitch.Pnic = spec, keys
	return nil
}

func (h *host) checkPortGroup(spec types.HostPortGroupSpec) *fault {
	if h.vswitch(spec.VswitchName) == nil {
		return notFound
	}
	if spec.VlanId < 0 || spec.VlanId > 4095 {
		return badArgument("spec.vlanId")
	}
	return nil
}

func (h *host) removePortGroups(unwanted func(*types.HostPortGroup) bool) *fault {
	for _, nic := range h.Config.Network.Vnic {
		if group := h.portGroup(nic.Portgroup); group != nil && unwanted(group) {
			return inUse
		}
	}
	h.Config.Network.Portgroup = without(h.Config.Network.Portgroup, unwanted)
	return nil
}

func init() {
	onHost(func(h *host, r *types.UpdateDnsConfig) *fault {
		config := r.Config.GetHostDnsConfig()
		if config.HostName == "" || strings.Contains(config.HostName, ".") || config.Dhcp && config.VirtualNicDevice == "" {
			return badArgument("config")
		}
		h.Config.Network.DnsConfig = config
		return nil
	})
	onHost(func(h *host, r *types.AddVirtualSwitch) *fault {
		if h.vswitch(r.VswitchName) != nil {
			return alreadyExists(r.VswitchName)
		}
		added := types.HostVirtualSwitch{Name: r.VswitchName, Key: "key-vim.host.VirtualSwitch-" + r.VswitchName, Mtu: 1500}
		if r.Spec != nil {
			if failure := h.configureSwitch(&added, *r.Spec); failure != nil {
				return failure
			}
		}
		h.Config.Network.Vswitch = append(h.Config.Network.Vswitch, added)
		return nil
	})
	onHost(func(h *host, r *types.UpdateVirtualSwitch) *fault {
		if vswitch := h.vswitch(r.VswitchName); vswitch != nil {
			return h.configureSwitch(vswitch, r.Spec)
		}
		return notFound
	})
	onHost(func(h *host, r *types.RemoveVirtualSwitch) *fault {
		if h.vswitch(r.VswitchName) == nil {
			return notFound
		}
		failure := h.removePortGroups(func(g *types.HostPortGroup) bool { return g.Spec.VswitchName == r.VswitchName })
		if failure == nil {
			h.Config.Network.Vswitch = without(h.Config.Network.Vswitch, func(s *types.HostVirtualSwitch) bool { return s.Name == r.VswitchName })
		}
		return failure
	})
	onHost(func(h *host, r *types.AddPortGroup) *fault {
		if h.portGroup(r.Portgrp.Name) != nil {
			return alreadyExists(r.Portgrp.Name)
		}
		failure := h.checkPortGroup(r.Portgrp)
		if failure == nil {
			added := types.HostPortGroup{Key: "key-vim.host.PortGroup-" + r.Portgrp.Name, Spec: r.Portgrp}
			h.Config.Network.Portgroup = append(h.Config.Network.Portgroup, added)
		}
		return failure
	})
	onHost(func(h *host, r *types.UpdatePortGroup) *fault {
		group := h.portGroup(r.PgName)
		if group == nil {
			return notFound
		}
		failure := h.checkPortGroup(r.Portgrp)
		if failure == nil {
			group.Spec = r.Portgrp
		}
		return failure
	})
	onHost(func(h *host, r *types.RemovePortGroup) *fault {
		if h.portGroup(r.PgName) == nil {
			return notFound
		}
		return h.removePortGroups(func(g *types.HostPortGroup) bool { return g.Spec.Name == r.PgName })
	})
}
