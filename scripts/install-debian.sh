#!/bin/sh
# Installs whichever of the named Debian packages are missing. With --optional, going without one is no failure.
set -eu
status=1
if [ "$1" = --optional ]; then status=0; shift; fi

give_up() {
    echo "$1 Install these, or your system's equivalents:$missing" >&2
    exit $status
}

missing=
for package; do
    dpkg-query --show --showformat '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing="$missing $package"
done
[ -n "$missing" ] || exit 0
command -v apt-get >/dev/null || give_up "This system has no apt-get."
as_root=
if [ "$(id -u)" != 0 ]; then
    as_root=sudo
    sudo true || give_up "Installing packages needs root."
fi

install() { $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >/dev/null; }

echo "Installing$missing"
$as_root apt-get update -qq || true
install $missing && exit 0
# One package that this release lacks must not cost the others.
wanted=$missing missing=
for package in $wanted; do install "$package" || missing="$missing $package"; done
[ -z "$missing" ] || give_up "apt-get failed."
