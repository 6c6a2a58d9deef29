# Functions that put a tool on the PATH, and first install it under the target folder if it is missing.
# Source this from the root of the checkout.

mkdir -p "${CARGO_TARGET_DIR:-target}"
target=$(cd "${CARGO_TARGET_DIR:-target}" && pwd)

# The release of conda-forge's Rust that has the standard libraries of other systems.
cross_release=1.96.0

# Takes a name for the folder, a hint for those without micromamba, and conda-forge's packages.
use_conda() {
    local prefix=$target/tools/$1 hint=$2
    shift 2
    if [ ! -e "$prefix/complete" ]; then
        if ! command -v micromamba >/dev/null; then
            echo "Run \`$hint\`, or install micromamba." >&2
            exit 1
        fi
        rm -rf "$prefix"
        micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$@"
        touch "$prefix/complete"
    fi
    PATH=$prefix/bin:$PATH
    # cargo prefers the subcommands in its home, which are rustup's, unless that is on the PATH too.
    PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
}

# Takes the targets that Rust must be able to compile for.
use_rust_for() {
    local triple packages=() is_missing=
    for triple in "$@"; do
        packages+=("rust-std-$triple=$cross_release")
        [ -d "$(rustc --print sysroot)/lib/rustlib/$triple" ] || is_missing=yes
    done
    if [ -n "$is_missing" ]; then
        use_conda "rust-$cross_release-$(IFS=+ && echo "$*")" "rustup target add $*" \
            "rust=$cross_release" "${packages[@]}"
    fi
}

# Takes a release, such as 1.88.
use_rust_release() {
    local toolchain
    toolchain=$(rustup toolchain list 2>/dev/null | grep -o "^$1[.-][^ ]*" | head -n 1) || true
    if [ -n "$toolchain" ]; then
        PATH=$(dirname "$(rustup which --toolchain "$toolchain" cargo)"):$PATH
    else
        use_conda "rust-$1" "rustup toolchain install $1" "rust=$1"
    fi
}

# Takes a lock file. The command must be of the same version as the crate `wasm-bindgen` in it.
use_wasm_bindgen() {
    local version root
    version=$(sed -n '/^name = "wasm-bindgen"$/{n;s/version = "\(.*\)"/\1/p;}' "$1")
    [ "$(wasm-bindgen --version 2>/dev/null)" != "wasm-bindgen $version" ] || return 0
    root=$target/tools/wasm-bindgen-$version
    if [ ! -x "$root/bin/wasm-bindgen" ]; then
        # Optimising it would take longer than it will ever run here.
        CARGO_PROFILE_DEV_DEBUG=false cargo install --quiet --debug --locked --no-default-features \
            --root "$root" --bin wasm-bindgen --bin wasm-bindgen-test-runner "wasm-bindgen-cli@$version"
    fi
    PATH=$root/bin:$PATH
}
