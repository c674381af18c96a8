#!/usr/bin/env bash
# Makes this machine a master or a minion. It runs before there is a Salt or a Python, so it
# installs just enough to run salt-call, and leaves the rest to the states.
set -euo pipefail
umask 022
repo=$(dirname "$(readlink -f "$0")")
repo=${repo%/bin/lib}

# The same as states/salt/defaults.yaml.
VERSION=3008
DEB_URL=https://packages.broadcom.com/artifactory/saltproject-deb
RPM_URL=https://packages.broadcom.com/artifactory/saltproject-rpm/
KEY_URL=https://packages.broadcom.com/artifactory/api/security/keypair/SaltProjectKey/public
FINGERPRINT=10857FFDD3F91EAE577A21D664CBBC8173D76B3F

CONFIG=/etc/salt/minion.d/bootstrap.conf
APT_PIN=/etc/apt/preferences.d/salt-pin-1001
DNF_REPO=/etc/yum.repos.d/salt.repo

usage() {
    cat <<END
usage: saltern bootstrap master [OPTION]...
       saltern bootstrap minion --master HOST [--master HOST]... [OPTION]...
       saltern bootstrap minion --masterless [OPTION]...

Install Salt from its package repository, then apply salt.master or salt.minion from this clone.

  --id ID                this machine's minion id (default: its host name)
  --version VERSION      a major or an exact version of Salt (default: $VERSION)
  --repository-url URL   a mirror of Salt's DEB or RPM repository
  --key-url URL          where its signing key is
  --fingerprint HEX      that key's fingerprint

The last four win over pillar for as long as they stay in $CONFIG.
END
}

fail() {
    echo "saltern: $*" >&2
    exit 2
}

say() { echo "==> $*"; }

# expect FLAG VALUE PATTERN DESCRIPTION. The value is not shown: a URL may hold a password.
expect() { [[ $2 =~ ^($3)$ ]] || fail "$1 takes $4"; }

read_arguments() {
    local url_pattern='(https?://[^/@[:space:]#]+|file://)(/[^[:space:]#]*)?'
    local a_url='an http, https or file URL without spaces or a login'
    role='' id='' version='' url='' key_url='' fingerprint='' masterless='' masters=()
    while (($#)); do
        case $1 in
        -h | --help) usage && exit ;;
        master | minion) [ -z "$role" ] || fail "give master or minion, once"; role=$1 ;;
        --masterless) masterless=yes ;;
        --*=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" && continue ;;
        --master)
            expect "$1" "${2-}" '[[:alnum:]:[][][:alnum:]_.:-]*' 'one host name or address'
            masters+=("$2") && shift ;;
        --id)
            expect "$1" "${2-}" '[^-./\[:space:][:cntrl:]][^/\[:space:][:cntrl:]]*' \
                'a name without spaces or slashes'
            id=$2 && shift ;;
        --version)
            expect "$1" "${2-}" '[0-9]{4}(\.[0-9]+(-[0-9]+)?)?' 'a version like 3008 or 3008.4'
            version=$2 && shift ;;
        --repository-url) expect "$1" "${2-}" "$url_pattern" "$a_url"; url=$2 && shift ;;
        --key-url) expect "$1" "${2-}" "$url_pattern" "$a_url"; key_url=$2 && shift ;;
        --fingerprint)
            fingerprint=$(tr -d '[:space:]' <<<"${2-}" | tr a-f A-F)
            expect "$1" "$fingerprint" '[0-9A-F]{40}|[0-9A-F]{64}' 'all 40 hex digits'
            shift ;;
        *) fail "unknown argument $1; try --help" ;;
        esac
        shift
    done
    case $role,${#masters[@]},$masterless in
    ,*) usage >&2 && exit 2 ;;
    master,0,) masters=(127.0.0.1) ;;
    master,*) fail "a master is its own minion: leave out --master and --masterless" ;;
    minion,0, | minion,[1-9]*,yes) fail "a minion needs either --master HOST or --masterless" ;;
    esac
}

os_family() {
    # shellcheck disable=SC1091
    case " $(. /etc/os-release && echo "$ID ${ID_LIKE-}") " in
    *" debian "* | *" ubuntu "*) echo debian ;;
    *" rhel "* | *" fedora "* | *" centos "* | *" photon "*) echo redhat ;;
    *) echo other ;;
    esac
}

has() { command -v "$1" >/dev/null; }

# A new machine is often busy with its first updates, hence the wait for the lock.
apt_get() {
    DEBIAN_FRONTEND=noninteractive apt-get --quiet=2 -o DPkg::Lock::Timeout=300 \
        -o Dpkg::Options::=--force-confold "$@" </dev/null >"$scratch/log" 2>&1 ||
        { cat "$scratch/log" >&2 && false; }
}

# fetch_key FILE: write the key that has the fingerprint, and none that came with it.
fetch_key() {
    local wanted=${fingerprint:-$FINGERPRINT} source=${key_url:-$KEY_URL} found
    local gpg=(gpg --homedir "$scratch" --batch --quiet --no-secmem-warning)
    # No agent is wanted. The gpg 2.0 of Amazon Linux 2 starts none, and lacks the option.
    printf 'ignore-invalid-option no-autostart\nno-autostart\n' >"$scratch/gpg.conf"
    curl --fail --silent --show-error --location --globoff --retry 3 --connect-timeout 30 \
        --output "$scratch/download" "$source" || fail "cannot download $source"
    # gpg would stop at a byte order mark. Any other failure shows as a missing key.
    LC_ALL=C sed '1s/^\xEF\xBB\xBF//' "$scratch/download" | "${gpg[@]}" --import 2>/dev/null || true
    found=$("${gpg[@]}" --with-colons --fingerprint |
        awk -F: 'primary { printf " %s", $10 } { primary = $1 == "pub" }')
    [[ "$found " = *" $wanted "* ]] ||
        fail "$source has no key with the fingerprint $wanted; found${found:- no key}"
    "${gpg[@]}" --armor --export "$wanted" >"$scratch/key"
    install -D -m 644 "$scratch/key" "$1"
}

# render TEMPLATE FILE URL KEY: fill in one of salt.repository's templates, as that state would.
render() {
    local text pattern=${version:-$VERSION}
    [[ $pattern = *.* ]] || pattern+='.*'
    text=$(<"$repo/states/salt/files/$1.jinja")
    shopt -u patsub_replacement 2>/dev/null || true
    text=${text//'{{ repository.version }}'/$pattern}
    text=${text//'{{ key }}'/${4-}}
    echo "${text//'{{ repository.url }}'/${3-}}" >"$2"
}

install_on_debian() {
    local key=/etc/apt/keyrings/salt.asc
    if ! { has curl && has gpg && [ -s /etc/ssl/certs/ca-certificates.crt ]; }; then
        apt_get update
        apt_get install --no-install-recommends ca-certificates curl gpg
    fi
    fetch_key $key
    render salt_pin $APT_PIN
    render salt.sources /etc/apt/sources.list.d/salt.sources "${url:-$DEB_URL}" $key
    rm -f /etc/apt/sources.list.d/salt.list
    { apt_get update && apt_get install salt-common; } ||
        fail "cannot install Salt ${version:-$VERSION} from ${url:-$DEB_URL}"
}

# dnf on most of the family, tdnf on Photon OS, and yum on Amazon Linux 2.
rpm_manager() { command -v dnf || command -v tdnf || command -v yum || fail "no dnf, tdnf or yum"; }

rpm_get() { "$(rpm_manager)" --quiet --assumeyes "$@" </dev/null; }

rpm_installed() { rpm --quiet --query salt && rpm --query --queryformat '%{VERSION}-%{RELEASE}' salt; }

rpm_pin() { sed -n 's/^includepkgs=salt\*-//p' $DNF_REPO; }

# shellcheck disable=SC2053
fits_rpm_pin() { [[ $1 = $(rpm_pin) || ${1%-*} = $(rpm_pin) ]]; }

# The newest release that fits the pin. Packages are asked for by that, since tdnf knows neither
# `includepkgs` nor a pattern in a version.
rpm_wanted() {
    local release all=(--showduplicates)
    [[ $(rpm_manager) != */tdnf ]] || all=()
    for release in $(rpm_get list ${all[@]+"${all[@]}"} salt | awk '/^salt\./ { print $2 }' | sort -rV); do
        if fits_rpm_pin "$release"; then echo "$release" && return; fi
    done
    false
}

install_on_redhat() {
    local key=/etc/pki/rpm-gpg/RPM-GPG-KEY-salt release wanted
    has curl || rpm_get install curl
    has gpg || rpm_get install gnupg
    fetch_key $key
    # salt-call comes only with the minion. If Salt is here without it, the minion has to match.
    release=$(rpm_installed) || release=$version
    version=$release render salt.repo $DNF_REPO "${url:-$RPM_URL}" $key
    # An older tdnf lacks this command.
    rpm_get clean expire-cache || true
    { wanted=$(rpm_wanted) && rpm_get install "salt-minion-$wanted"; } ||
        fail "cannot install Salt ${release:-$VERSION} from ${url:-$RPM_URL}"
}

install_on_other() {
    fail "Salt's packages are for the Debian and RedHat families; install Salt, then run this again"
}

# Pillar may pin another version than the one installed, and a salt-call cannot replace the Python
# that it runs on. So the packages are brought to the pin between two runs.
# shellcheck disable=SC2053
follow_pin() {
    local pattern installed wanted packages verb=install
    if [ "$family" = debian ] && [ -f $APT_PIN ]; then
        pattern=$(awk '$1 == "Pin:" { print $3; exit }' $APT_PIN)
        installed=$(dpkg-query --show --showformat '${Version}' salt-common) || return 0
        [[ $installed = $pattern ]] && return
        say "Changing Salt $installed to $pattern"
        mapfile -t packages < <(dpkg --get-selections 'salt-*' | awk '$2 == "install" { print $1 }')
        apt_get install --allow-downgrades "${packages[@]/%/=$pattern}"
    elif [ "$family" = redhat ] && [ -f $DNF_REPO ]; then
        installed=$(rpm_installed) || return 0
        if [ -z "$(rpm_pin)" ] || fits_rpm_pin "$installed"; then return; fi
        wanted=$(rpm_wanted) || fail "the repository has no Salt $(rpm_pin)"
        say "Changing Salt $installed to $wanted"
        [ "$(printf '%s\n' "$installed" "$wanted" | sort -V | head -n 1)" = "$installed" ] ||
            verb=downgrade
        mapfile -t packages < <(rpm --query --all --queryformat '%{NAME}\n' |
            grep -Ex 'salt(-(api|cloud|master|minion|ssh|syndic))?')
        rpm_get $verb "${packages[@]/%/-$wanted}"
    fi
}

quoted() { echo "'${1//\'/\'\'}'"; }

# setting INDENT KEY VALUE: a line of YAML, if there is a value.
setting() { [ -z "$3" ] || printf '%*s%s: %s\n' "$1" '' "$2" "$(quoted "$3")"; }

minion_config() {
    echo "# Written by saltern bootstrap. Pillar wins over these, but not over saltern.overrides."
    setting 0 id "$id"
    if [ ${#masters[@]} = 1 ]; then
        setting 0 master "${masters[0]}"
    elif [ -z "$masterless" ]; then
        echo master:
        for master in "${masters[@]}"; do echo "  - $(quoted "$master")"; done
    fi
    [ -z "$masterless$version$url$key_url$fingerprint" ] || echo saltern.overrides:
    [ -z "$masterless" ] || echo "  minion: {masterless: true}"
    setting 2 version "$version"
    [ -z "$url$key_url$fingerprint" ] || echo "  repository:"
    setting 4 url "$url"
    setting 4 key_url "$key_url"
    setting 4 fingerprint "$fingerprint"
}

apply() {
    say "Applying $1"
    salt-call --local --file-root "$repo/states" --pillar-root "$repo/pillar" \
        --retcode-passthrough --state-output=mixed_id state.apply "$1" </dev/null ||
        fail "$1 failed; correct the cause and run this again"
}

read_arguments "$@"
[ "$(id -u)" = 0 ] || fail "run this as root"
family=$(os_family)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

if ! has salt-call; then
    say "Installing Salt ${version:-$VERSION}"
    "install_on_$family"
fi

# The minion's package starts it, so it has to know its master by then.
minion_config >"$scratch/config"
restart=
if [ "$(cat $CONFIG 2>/dev/null)" != "$(<"$scratch/config")" ]; then
    install -D -m 644 "$scratch/config" $CONFIG
    if systemctl --quiet is-active salt-minion 2>/dev/null; then restart=yes; fi
fi
# Salt's own record of the id outlasts a later bootstrap that has no --id.
[ -z "$id" ] || echo "$id" >/etc/salt/minion_id

# A restored key means that the master's own pillar may hold secrets, which the first run reads.
if [ "$role" = master ] && [ -d /etc/salt/gpgkeys ] && [ "$family" = debian ] && ! has gpg-agent; then
    apt_get install --no-install-recommends gpg gpg-agent
fi

apply salt.repository
follow_pin
apply "salt.$role"
[ -z "$restart" ] || systemctl try-restart salt-minion
say "This machine is a $role"
