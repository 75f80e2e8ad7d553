#!/bin/sh
# Installs what Python and Qt need on Debian and its relatives, or names the command that does.
set -eu
command -v dpkg-query >/dev/null || exit 0

installed() { dpkg-query -W -f '${Status}\n' "$1" 2>/dev/null | grep -q 'ok installed'; }

missing=
for package in libegl1 libgl1 libglib2.0-0 libdbus-1-3 libfontconfig1 libxkbcommon0 \
    libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0 \
    fonts-dejavu-core fonts-inter; do
    # Newer releases add t64 to the names of some libraries.
    installed "$package" || installed "${package}t64" || missing="$missing $package"
done
"${PYTHON:-python3}" -c 'import ensurepip' 2>/dev/null || missing="$missing python3-venv"
[ -n "$missing" ] || exit 0

install="apt-get update -qq && apt-get install -y -qq --no-install-recommends$missing"
if [ "$(id -u)" = 0 ]; then
    DEBIAN_FRONTEND=noninteractive sh -c "$install"
elif sudo -n true 2>/dev/null; then
    sudo sh -c "$install"
else
    printf 'Some system packages are missing. Run this, then try again:\n\n  sudo sh -c "%s"\n\n' "$install" >&2
    exit 1
fi
