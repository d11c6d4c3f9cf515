# shellcheck shell=bash
# Debian's trees and packages, of any suite.

# shellcheck disable=SC2016
debian_mirror() { apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p; }

# debian_tree SUITE VARIANT DIRECTORY PACKAGE...: the array TREE_OPTIONS may hold more options for mmdebstrap.
debian_tree() {
    rm -rf "$3"
    mmdebstrap --quiet --mode=root --variant="$2" --include="${*:4}" --dpkgopt=force-unsafe-io \
        --aptopt='Acquire::Retries "5"' "${TREE_OPTIONS[@]}" "$1" "$3" "$(debian_mirror)"
}

# debian_packages SUITE DIRECTORY PACKAGE...: unpacks them, without their dependencies.
debian_packages() (
    dir=$2
    options=(-o APT::Sandbox::User=root -o Dir::Etc::SourceList="$dir/sources.list" -o Dir::Etc::SourceParts=-
        -o Dir::State::Lists="$dir/lists" -o Dir::Cache="$dir" -o Dir::State::status=/dev/null)
    rm -rf "$dir"
    mkdir -p "$dir/lists/partial"
    cd "$dir" || exit
    echo "deb [target=Packages] $(debian_mirror) $1 main" >sources.list
    apt "${options[@]}" update
    apt "${options[@]}" download "${@:3}"
    for deb in *.deb; do dpkg-deb -x "$deb" .; done
)
