# shellcheck shell=bash

install_packages() {
    local as_root=()
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq &&
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
            apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# Succeeds if PROGRAM is there. Only when CI=true does it install Debian's PACKAGE to get it.
need_program() {
    command -v "$1" >/dev/null && return
    if [[ ${CI:-} != true ]]; then
        echo "\`$1\` is missing; on Debian it is in the package $2" >&2
        return 1
    fi
    install_packages "$2"
}

# Installs conda-forge's PACKAGE in target/FOLDER.
from_conda() {
    command -v micromamba >/dev/null || { echo "\`micromamba\` is missing, to fetch $2" >&2 && return 1; }
    micromamba create --yes --quiet --prefix "$PWD/target/$1" --channel conda-forge "$2"
}

# Puts redis-server on the PATH: the system's, or else conda-forge's in target/.
need_redis() {
    PATH=$PATH:$PWD/target/redis/bin
    need_program redis-server redis-server || from_conda redis redis-server
}

# Debian keeps the server's programs off the PATH.
need_postgres() {
    local folder
    compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || need_program initdb postgresql || return
    for folder in /usr/lib/postgresql/*/bin /usr/sbin; do PATH=$PATH:$folder; done
}

# Earlier versions let two conditional puts both succeed.
need_seaweedfs() {
    PATH=$PWD/target/seaweedfs/bin:$PATH
    command -v weed >/dev/null || from_conda seaweedfs 'seaweedfs>=4.18'
}

# Puts the jars that SOURCE/pom.xml lists, and the classes of SOURCE, in target/jars/NAME.
build_java() {
    local source=$1 jars=$PWD/target/jars/$2
    need_program javac default-jdk-headless || return
    [[ $jars/built -nt $(find "$source" -type f -exec ls -t {} + | head -n 1) ]] && return
    need_program mvn maven || return
    rm -rf "$jars"
    mvn --batch-mode --quiet --file "$source/pom.xml" -DoutputDirectory="$jars" \
        org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies >&2 &&
        find "$source" -name '*.java' -exec javac --release 17 "${@:3}" -classpath "$jars/*" -d "$jars" {} + &&
        touch "$jars/built"
}

need_jars() {
    build_java "tests/java/$1" "$1" -proc:none
}

need_camel_peer() {
    build_java benches/peers/apache-camel peer -processor org.openjdk.jmh.generators.BenchmarkProcessor
}

# Puts the programs of benches/peers/kafka in target/peers. They start from our lock file and are built
# in our target folder, so that a crate which both use alike is built once.
need_kafka_peers() {
    local source=benches/peers/kafka first_release=826d17f
    [[ target/peers/built -nt $(find "$source" -type f -exec ls -t {} + | head -n 1) ]] && return
    mkdir -p target/peers/source &&
        git archive "$first_release" | tar --extract --directory target/peers/source &&
        cp Cargo.lock "$source" &&
        cargo build --release --manifest-path "$source/Cargo.toml" --target-dir target &&
        cp target/release/{release,mq-bridge}-route target/peers &&
        touch target/peers/built
}

# Debian's is 3.10, which has no default delivery limit and no native AMQP 1.0. Set RABBITMQ_SBIN to
# test on another.
need_rabbitmq() {
    local prefix=$PWD/target/rabbitmq
    PATH=${RABBITMQ_SBIN:-$prefix/lib/rabbitmq/sbin:$prefix/bin}:$PATH
    [[ -n ${RABBITMQ_SBIN:-} || -x $prefix/lib/rabbitmq/sbin/rabbitmq-server ]] ||
        from_conda rabbitmq 'rabbitmq-server>=4.2,<4.3' || return
    need_jars rabbitmq
}

# Servers die with the process that started them, and their folders go with this shell.
use_throwaway_folder() {
    TMPDIR=$(mktemp -d)
    export TMPDIR
    chmod 711 "$TMPDIR" # PostgreSQL does not run as root
    trap 'rm -rf "$TMPDIR"' EXIT
}

# Prints the features of camel-runtime that are for users, one a line.
list_features() {
    sed -n '/^\[features\]/,/^\[d/s/^\([a-z][a-z0-9-]*\) = .*/\1/p' camel-runtime/Cargo.toml
}

# How many crates a build takes, the package included. The arguments are for `cargo tree`.
count_crates() {
    cargo tree "$@" --edges normal,build --prefix none | cut -d' ' -f1,2 | sort -u | wc -l
}

# Prints the comment at the top of the calling script, and fails.
usage() {
    sed -n '2,/^set/s/^# //p' "$0" >&2
    exit 2
}
