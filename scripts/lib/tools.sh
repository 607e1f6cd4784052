# shellcheck shell=bash

# Succeeds if PROGRAM is there. Only when CI=true does it install Debian's PACKAGE to get it.
need_program() {
    local program=$1 package=$2 as_root=()
    command -v "$program" >/dev/null && return
    if [[ ${CI:-} != true ]]; then
        echo "\`$program\` is missing; on Debian it is in the package $package" >&2
        return 1
    fi
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq &&
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
            apt-get install -y -qq --no-install-recommends "$package" >/dev/null
}
