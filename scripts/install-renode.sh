#!/bin/sh
# Installs conda-forge's Renode (about 1 GB) in the folder named, unless there is one already.
set -eu
if [ -x "$1/bin/renode" ] || command -v renode >/dev/null; then exit 0; fi
for client in micromamba mamba conda; do
    command -v $client >/dev/null || continue
    echo "Installing Renode in $1 with $client"
    $client create --yes --quiet --prefix "$PWD/$1" --override-channels --channel conda-forge 'renode-cli=1.16' && exit 0
done
echo "Renode is missing, so its tests will skip. Install a conda client such as micromamba, or Renode itself." >&2
[ -z "${ANCGEN_REQUIRE_RENODE:-}" ]
