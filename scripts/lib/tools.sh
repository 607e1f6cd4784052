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

# Puts redis-server on the PATH: the system's, or else conda-forge's in target/.
need_redis() {
    PATH=$PATH:$PWD/target/redis/bin
    need_program redis-server redis-server && return
    command -v micromamba >/dev/null &&
        micromamba create --yes --quiet --prefix "$PWD/target/redis" --channel conda-forge redis-server
}

# Puts Artemis, two JMS clients and our own classes in target/jars.
need_artemis() {
    need_program javac default-jdk-headless || return
    [[ target/jars/Broker.class -nt $(find tests/java -type f -exec ls -t {} + | head -n 1) ]] && return
    need_program mvn maven || return
    rm -rf target/jars
    mvn --batch-mode --quiet --file tests/java/pom.xml -DoutputDirectory="$PWD/target/jars" \
        org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies &&
        javac -proc:none -classpath 'target/jars/*' -d target/jars tests/java/*.java
}

# Servers die with the process that started them, and their folders go with this shell.
use_throwaway_folder() {
    TMPDIR=$(mktemp -d)
    export TMPDIR
    trap 'rm -rf "$TMPDIR"' EXIT
}
