#!/bin/bash
# Follows the README from a clone, and leaves the packages in ~/agenttrace/build.
#
#     readme.sh GIT_URL [CTEST OPTION...]
set -euxo pipefail

sudo apt-get -qq update
sudo DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends git ca-certificates >/dev/null
git clone -q "$1" ~/agenttrace
cd ~/agenttrace

./dev install
[[ $(./dev run -- echo supervised) == supervised ]]
./dev package
./dev test "${@:2}"
[[ -z $(git status --porcelain) ]]
