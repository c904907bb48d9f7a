#!/bin/sh
# Installs the package of each PROGRAM:PACKAGE whose program is missing. Asks before it uses sudo.
set -eu
[ "$(uname)" = Linux ] || exit 0

missing=
for pair in "$@"; do
    command -v "${pair%%:*}" >/dev/null || missing="$missing ${pair#*:}"
done
[ -n "$missing" ] || exit 0

if command -v apt-get >/dev/null; then install="apt-get update -qq && apt-get install -y -qq"
elif command -v dnf >/dev/null; then install="dnf install -y"
elif command -v pacman >/dev/null; then install="pacman -S --needed --noconfirm"
elif command -v zypper >/dev/null; then install="zypper install -y"
elif command -v apk >/dev/null; then install="apk add"
else
    echo "I know no package manager here. Please install:$missing" >&2
    exit 0
fi

if [ "$(id -u)" = 0 ]; then
    exec sh -c "$install$missing"
fi
printf 'Install%s with sudo? [Y/n] ' "$missing" >&2
read -r reply || reply=n
case "$reply" in
    "" | [Yy]*) exec sudo sh -c "$install$missing" ;;
    *) echo "Skipped. To do it yourself: sudo sh -c '$install$missing'" >&2 ;;
esac
