# shellcheck shell=bash
# How the other scripts get a Debian package.

install_debian_packages() {
    local as_root=()
    dpkg --status "$@" >/dev/null 2>&1 && return
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq && "${as_root[@]}" apt-get install -y -qq --no-install-recommends "$@"
}
