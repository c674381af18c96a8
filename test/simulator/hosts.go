package main

// A host's own settings. The stock simulator lacks most of them, or shares them between hosts.

import (
	"fmt"
	"reflect"
	"time"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

type host struct {
	*simulator.HostSystem
	users []types.PosixUserSearchResult
	// The host is unreachable until then, and comes back with a new boot time.
	bootsAt    time.Time
	acceptance string
	clockLag   time.Duration
}

// owners leads from a host, and from each of its managers, to the host.
var owners = map[ref]*host{}

func hostOf(object ref) *host { return owners[object] }

func exists(object ref) bool { return owners[object] != nil || simulator.Map.Get(object) != nil }

func nameOf(object ref) string {
	if h := hostOf(object); h != nil {
		return h.Name
	}
	switch found := simulator.Map.Get(object).(type) {
	case *simulator.VirtualMachineSnapshot:
		return nameOf(found.Vm)
	case mo.Entity:
		return found.Entity().Name
	}
	return ""
}

func isConnected(h *host) bool {
	if booted := h.bootsAt; !booted.IsZero() && time.Now().After(booted) {
		h.Runtime.ConnectionState = types.HostSystemConnectionStateConnected
		h.Runtime.BootTime, h.bootsAt = &booted, time.Time{}
	}
	return h.Runtime.ConnectionState == types.HostSystemConnectionStateConnected
}

func defaultOptions() (options []types.BaseOptionValue) {
	add := func(key string, value any) { options = append(options, &types.OptionValue{Key: key, Value: value}) }
	add("Annotations.WelcomeMessage", "")
	add("Config.HostAgent.log.level", "info")
	add("Config.HostAgent.plugins.solo.enableMob", false)
	add("Security.AccountLockFailures", int32(5))
	add("Syslog.global.defaultRotate", int64(8))
	add("Syslog.global.defaultSize", int64(1024))
	add("Syslog.global.logDir", "[] /scratch/log")
	add("Syslog.global.logDirUnique", false)
	add("Syslog.global.logHost", "")
	add("UserVars.ESXiShellTimeOut", int64(0))
	add("UserVars.SuppressShellWarning", int64(0))
	for i := 0; i < *padding; i++ {
		add(fmt.Sprintf("Misc.Padding%d", i), int64(i))
	}
	return options
}

const maxShellTimeout = 86400

var logLevels = []string{"none", "error", "warning", "info", "verbose", "trivia"}

func optionDefinitions() []types.OptionDef {
	levels := &types.ChoiceOption{}
	for _, level := range logLevels {
		levels.ChoiceInfo = append(levels.ChoiceInfo, &types.ElementDescription{Key: level})
	}
	named := func(key string) types.ElementDescription { return types.ElementDescription{Key: key} }
	return []types.OptionDef{
		{ElementDescription: named("Config.HostAgent.log.level"), OptionType: levels},
		{ElementDescription: named("UserVars.ESXiShellTimeOut"), OptionType: &types.LongOption{Max: maxShellTimeout}},
	}
}

func isAllowed(option *types.OptionValue) bool {
	switch option.Key {
	case "Config.HostAgent.log.level":
		return find(logLevels, func(level *string) bool { return *level == option.Value }) != nil
	case "UserVars.ESXiShellTimeOut":
		return option.Value.(int64) >= 0 && option.Value.(int64) <= maxShellTimeout
	}
	return true
}

// equipHosts gives each new host its own managers and settings.
func equipHosts() {
	for _, entity := range simulator.Map.All("HostSystem") {
		if owners[entity.Reference()] != nil {
			continue
		}
		h := &host{HostSystem: entity.(*simulator.HostSystem), acceptance: "partner", clockLag: time.Hour}
		h.Capability = &types.HostCapability{RebootSupported: true, ShutdownSupported: true, StandbySupported: true, VmotionSupported: true}
		h.users = []types.PosixUserSearchResult{{UserSearchResult: types.UserSearchResult{Principal: "root", FullName: "Administrator"}}}
		managers := &h.ConfigManager
		for kind, field := range map[string]**ref{
			"HostServiceSystem": &managers.ServiceSystem, "HostDateTimeSystem": &managers.DateTimeSystem,
			"HostAccessManager": &managers.HostAccessManager, "UserDirectory": &managers.UserDirectory,
			"HostLocalAccountManager": &managers.AccountManager, "HostVirtualNicManager": &managers.VirtualNicManager,
			"HostVsanSystem": &managers.VsanSystem, "HostImageConfigManager": &managers.ImageConfigManager,
			"HostFirmwareSystem": &managers.FirmwareSystem,
		} {
			*field = &ref{Type: kind, Value: kind + "-" + h.Self.Value}
			owners[**field] = h
		}
		for _, own := range []*ref{&h.Self, managers.AdvancedOption, managers.FirewallSystem, managers.NetworkSystem, managers.DatastoreSystem} {
			owners[*own] = h
		}
		// Other clients read the services from their manager.
		simulator.Map.Put(&mo.HostServiceSystem{
			ExtensibleManagedObject: mo.ExtensibleManagedObject{Self: *managers.ServiceSystem},
			ServiceInfo:             *h.Config.Service,
		})
		h.Config.Option, h.Config.FileSystemVolume = defaultOptions(), &types.HostFileSystemVolumeInfo{}
		simulator.Map.Get(*managers.AdvancedOption).(*simulator.OptionManager).Setting = h.Config.Option
		simulator.Map.Get(*managers.FirewallSystem).(*simulator.HostFirewallSystem).FirewallInfo = h.Config.Firewall
		h.Config.OptionDef = optionDefinitions()
		h.Config.DateTimeInfo = &types.HostDateTimeInfo{
			TimeZone:  types.HostDateTimeSystemTimeZone{Key: "UTC", Name: "UTC", Description: "UTC"},
			NtpConfig: &types.HostNtpConfig{},
		}
		serial := []types.HostSystemIdentificationInfo{{
			IdentifierValue: "SN-" + h.Self.Value,
			IdentifierType:  &types.ElementDescription{Key: "ServiceTag"},
		}}
		h.Hardware.SystemInfo.OtherIdentifyingInfo, h.Summary.Hardware.OtherIdentifyingInfo = serial, serial
	}
}

// describeHosts says that each host is reached where this simulator is.
func describeHosts(port int, thumbprint string) {
	for _, h := range owners {
		h.Summary.Config.Port, h.Summary.Config.SslThumbprint = int32(port), thumbprint
	}
}

var packages = []types.SoftwarePackage{
	{Name: "esx-base", Version: "7.0.3-0.0.1", Vendor: "VMware", AcceptanceLevel: "vmware_certified"},
	{Name: "a-driver", Version: "1.0-1", Vendor: "Example", AcceptanceLevel: "vmware_accepted"},
}

// backUp names the host only where that leads here: no client may look another name up.
func backUp(r *types.BackupFirmwareConfiguration) (any, *fault) {
	h, address := hostOf(r.This), "*"
	if !*standalone && h.Name != "127.0.0.1" {
		address = fmt.Sprint("127.0.0.1:", h.Summary.Config.Port)
	}
	return fmt.Sprintf("http://%s/downloads/a-ticket/configBundle-%s.tgz", address, h.Name), nil
}

func (h *host) changeService(key string, change func(*types.HostService)) *fault {
	service := find(h.Config.Service.Service, func(s *types.HostService) bool { return s.Key == key })
	if service == nil {
		return notFound
	}
	change(service)
	return nil
}

func (h *host) user(name string) *types.PosixUserSearchResult {
	return find(h.users, func(u *types.PosixUserSearchResult) bool { return u.Principal == name })
}

func (h *host) powerDown(force bool, state types.HostSystemPowerState) *fault {
	if !force && !h.Runtime.InMaintenanceMode {
		return badState
	}
	h.Runtime.ConnectionState, h.Runtime.PowerState = types.HostSystemConnectionStateNotResponding, state
	return nil
}

func init() {
	onHost(func(h *host, r *types.StartService) *fault {
		return h.changeService(r.Id, func(s *types.HostService) { s.Running = true })
	})
	onHost(func(h *host, r *types.RestartService) *fault {
		return h.changeService(r.Id, func(s *types.HostService) { s.Running = true })
	})
	onHost(func(h *host, r *types.StopService) *fault {
		return h.changeService(r.Id, func(s *types.HostService) { s.Running = false })
	})
	onHost(func(h *host, r *types.UpdateServicePolicy) *fault {
		if r.Policy != "on" && r.Policy != "off" && r.Policy != "automatic" {
			return badArgument("policy")
		}
		return h.changeService(r.Id, func(s *types.HostService) { s.Policy = r.Policy })
	})
	onHost(func(h *host, r *types.UpdateDateTimeConfig) *fault {
		if r.Config.NtpConfig != nil {
			h.Config.DateTimeInfo.NtpConfig = r.Config.NtpConfig
		}
		return nil
	})
	onHost(func(h *host, r *types.UpdateOptions) *fault {
		// The stock handler stores them, but would take any name and any type.
		for _, change := range r.ChangedValue {
			wanted := change.GetOptionValue()
			known := find(h.Config.Option, func(o *types.BaseOptionValue) bool { return (*o).GetOptionValue().Key == wanted.Key })
			if known == nil {
				return refuse(&types.InvalidName{Name: wanted.Key}, "'"+wanted.Key+"' is invalid.")
			}
			if reflect.TypeOf((*known).GetOptionValue().Value) != reflect.TypeOf(wanted.Value) || !isAllowed(wanted) {
				return badArgument("value")
			}
		}
		return useStock
	})
	onHost(func(h *host, r *types.UpdateRuleset) *fault {
		ruleset := find(h.Config.Firewall.Ruleset, func(s *types.HostFirewallRuleset) bool { return s.Key == r.Id })
		if ruleset == nil {
			return notFound
		}
		if failure := checkOwner(r.Id, "ipListUserConfigurable"); failure != useStock {
			return failure
		}
		ruleset.AllowedHosts = &r.Spec.AllowedHosts
		return nil
	})
	onHost(func(h *host, r *types.ChangeLockdownMode) *fault {
		h.Config.LockdownMode = r.Mode
		return nil
	})

	handle(backUp)
	handlers["fetchSoftwarePackages"] = func(*simulator.Method) (any, *fault) { return packages, nil }
	handle(func(r *types.HostImageConfigGetAcceptance) (any, *fault) { return hostOf(r.This).acceptance, nil })
	onHost(func(h *host, r *types.UpdateHostImageAcceptanceLevel) *fault {
		if r.NewAcceptanceLevel == "vmware_certified" {
			return refuse(&types.HostConfigFault{}, "Installed VIBs have a lower acceptance level.")
		}
		h.acceptance = r.NewAcceptanceLevel
		return nil
	})
	handle(func(r *types.QueryDateTime) (any, *fault) { return time.Now().Add(-hostOf(r.This).clockLag).UTC(), nil })
	onHost(func(h *host, r *types.UpdateDateTime) *fault {
		h.clockLag = time.Since(r.DateTime)
		return nil
	})

	onHost(func(h *host, r *types.CreateUser) *fault {
		spec := r.User.GetHostAccountSpec()
		if h.user(spec.Id) != nil {
			return alreadyExists(spec.Id)
		}
		if spec.Password == "" {
			return badArgument("password")
		}
		account := types.UserSearchResult{Principal: spec.Id, FullName: spec.Description}
		h.users = append(h.users, types.PosixUserSearchResult{UserSearchResult: account, Id: int32(999 + len(h.users))})
		return nil
	})
	onHost(func(h *host, r *types.UpdateUser) *fault {
		spec := r.User.GetHostAccountSpec()
		account := h.user(spec.Id)
		if account == nil {
			return notFound
		}
		if spec.Description != "" {
			account.FullName = spec.Description
		}
		return nil
	})
	onHost(func(h *host, r *types.RemoveUser) *fault {
		if h.user(r.UserName) == nil {
			return notFound
		}
		h.users = without(h.users, func(u *types.PosixUserSearchResult) bool { return u.Principal == r.UserName })
		return nil
	})
	handle(func(r *types.RetrieveUserGroups) (any, *fault) {
		h := hostOf(r.This)
		if h == nil {
			return nil, useStock
		}
		return without(h.users, func(u *types.PosixUserSearchResult) bool { return r.ExactMatch && u.Principal != r.SearchStr }), nil
	})

	onHost(func(h *host, r *types.RebootHost_Task) *fault {
		failure := h.powerDown(r.Force, types.HostSystemPowerStatePoweredOn)
		if failure == nil {
			h.bootsAt = time.Now().Add(200 * time.Millisecond)
		}
		return failure
	})
	onHost(func(h *host, r *types.ShutdownHost_Task) *fault {
		return h.powerDown(r.Force, types.HostSystemPowerStateUnknown)
	})
	onHost(func(h *host, r *types.PowerDownHostToStandBy_Task) *fault {
		return h.powerDown(true, types.HostSystemPowerStateStandBy)
	})
	onHost(func(h *host, r *types.PowerUpHostFromStandBy_Task) *fault {
		if h.Runtime.PowerState != types.HostSystemPowerStateStandBy {
			return badState
		}
		h.Runtime.PowerState, h.bootsAt = types.HostSystemPowerStatePoweredOn, time.Now().Add(-time.Second)
		isConnected(h)
		return nil
	})
}
